"""Models as C headers. The C itself is in c_parts.txt."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

import fastsvm
from fastsvm._export.c_source import Source, as_bytes, compact, literal, number, part
from fastsvm._export.precision import RUINOUS, float32_error
from fastsvm._kernels.base import Operate
from fastsvm._kernels.domain import TINY
from fastsvm._kernels.given import Function
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, Sigmoids, Softmax
from fastsvm._model.decisions import Cut, Likeliest
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.sphere import Ball, Sphere
from fastsvm._model.table import Column, Schema
from fastsvm._runtime.arrays import Data, all_finite, is_sparse, median_row, shifted, to_csr

MOST_NUMBERS = 20_000_000  # about 400 MB of source
MOST_PROBLEMS = 125_000  # their values take 1 MB of stack
MOST_LABEL_BYTES = 256  # of an AVR's RAM
LARGEST_LEVEL = 1e38  # of a threshold, so that a double of 32 bits holds it
OPERATORS = {  # in C, by their names in ONNX
    "Add": "({} + {})",
    "Sub": "({} - {})",
    "Mul": "({} * {})",
    "Div": "({} / {})",
    "Pow": "pow({}, {})",
    "Exp": "exp({})",
    "Tanh": "tanh({})",
    "Sqrt": "sqrt({})",
    "Abs": "fabs({})",
    "Min": "fmin({}, {})",
    "Max": "fmax({}, {})",
}


def header(model: Model, name: str) -> str:
    """The whole header, in which every name begins with `name`."""
    source = Source(name)
    _require_exportable(model)
    source.define(FEATURES=model.preprocessing.features, PROBLEMS=len(model.function.intercepts))
    if float32_error(model) > RUINOUS:
        source.add("needs digits", what="features")
    _add_values(source, model)
    if model.has_columns:
        _add_columns(source, model)
    elif isinstance(model.rule, Regression):
        source.add("regression")
    else:
        _add_decision(source, model)
        _add_label(source, model.labels.tolist())
        if model.calibration is not None:
            _add_probabilities(source, model)
    _add_names(source, model.preprocessing)
    kind = model.kind if model.kind in fastsvm.__all__ else "model"
    domain = "finite" if _takes_negatives(model) else "finite and not negative"
    return source.finish(kind=kind, version=fastsvm.__version__, domain=domain)


def _takes_negatives(model: Model) -> bool:
    return getattr(model.function.kernel, "takes_negatives", True)


def _require_exportable(model: Model) -> None:
    function = model.function
    if isinstance(function.kernel, Function):
        raise ValueError("A C header cannot hold a kernel function. Use a named kernel, or kernel='precomputed'.")
    problems = len(function.intercepts)
    if problems > MOST_PROBLEMS:
        raise ValueError(f"The model has {problems:,} decision values, and a C header can have {MOST_PROBLEMS:,}.")
    stored = _stored_numbers(model)
    numbers = sum(map(np.count_nonzero, stored))
    if numbers > MOST_NUMBERS:
        raise ValueError(f"The model has {numbers:,} numbers, and a C header can have {MOST_NUMBERS:,}. Use ONNX.")
    if not all(map(all_finite, stored)):
        raise ValueError("The model's coefficients are not all finite.")


def _stored_numbers(model: Model) -> list[Any]:
    """The arrays that a header has to hold. Of a sparse matrix, only the values count."""
    function = model.function
    if isinstance(function, KernelExpansion) and function.normals is None:
        parts = [function.vectors, function.coefficients, function.intercepts]
    else:
        parts = [function.normals, function.intercepts]
    return [each.data if is_sparse(each) else each for each in parts if each is not None]


def _operand(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return "DBL_MIN" if value == TINY else number(value)  # a double of 32 bits would round TINY to 0


class _Formula:
    """The Expression of x with the vector in `row`. It adds the functions that it comes to need."""

    def __init__(self, source: Source, preprocessing: Preprocessing, vectors: Data) -> None:
        self.source = source
        self.scaling = preprocessing.scaling
        self.vectors = vectors
        self.set_up: list[str] = []  # statements that must run once, before the loop over the vectors

    @staticmethod
    def apply(operator: str, *operands: Any) -> str:
        return OPERATORS[operator].format(*map(_operand, operands))

    def dot(self, factor: float) -> str:
        self.source.add("dot", **self.layout)
        return f"({number(factor)} * @_dot(x, row))"

    @cached_property
    def layout(self) -> dict[str, str]:
        """How to loop over a vector's entries. The first use adds the vectors to the source."""
        self.add_feature()
        return self.source.matrix("vectors", compact(self.vectors))

    def squared_lengths(self) -> tuple[str, str]:
        of_x = self.summed(lambda apply, x, z: apply("Mul", x, x))
        of_z = self.summed(lambda apply, x, z: apply("Mul", z, z))
        return of_x, of_z

    def summed(self, term: Callable[[Operate, Any, Any], Any]) -> str:
        """Sum a term over the features. A sparse vector corrects the sum against zeros where it has values."""
        layout = self.layout
        name = f"sum{len(self.source.code)}"
        formula = term(self.apply, "x", "z")
        is_dense = "_columns" not in layout["column"]
        if is_dense:
            self.source.add("dense sum", sum=name, term=formula, **layout)
            return f"@_{name}(x, row)"
        self.source.add("sparse sum", sum=name, term=formula, **layout)
        self.set_up.append(part("sum against zeros", sum=name))
        return f"@_{name}(x, row, {name})"

    def squared_distance(self, factor: float) -> str:
        """factor |x - z|^2. The sparse form subtracts sums, in which a large offset would cancel, so it is centred."""
        vectors = compact(self.vectors)
        if not is_sparse(vectors):
            self.add_feature()
            self.source.add("dense distance", **self.source.matrix("vectors", vectors))
            return f"{number(factor)} * @_squared_distance(x, row)"
        centre = median_row(vectors)
        self.add_feature(centre)
        self.source.add("squared length")
        self.source.add("sparse distance", **self.source.matrix("vectors", shifted(vectors, centre)))
        self.set_up.append(part("length"))
        return f"{number(factor)} * @_squared_distance(x, row, squared_length)"

    def add_feature(self, centre: Any = 0) -> None:
        """Add the C function that reads feature j of x, scaled and less the centre."""
        formula = "x[j]"
        if self.scaling:
            self.source.reals("factors", self.scaling.factors)
            self.source.reals("offsets", self.scaling.offsets)
            formula += " * @_factors_at(j) + @_offsets_at(j)"
        if np.any(centre):
            self.source.reals("centre", centre)
            formula += " - @_centre_at(j)"
        self.source.add("feature", formula=formula)


def _add_values(source: Source, model: Model) -> None:
    """Add the C function that computes a decision value for each problem."""
    function = model.function
    if isinstance(function, Ball):
        source.reals("intercepts", [function.value_at_centre])
        sums = _distance_from_centre(source, model.preprocessing, function)
    else:
        source.reals("intercepts", function.intercepts)
        sums = _sums(source, model)
    is_allowed = "isfinite(x[j])" if _takes_negatives(model) else "isfinite(x[j]) && x[j] >= 0"
    source.add("values", sums="\n".join(sums), is_allowed=is_allowed)


def _distance_from_centre(source: Source, preprocessing: Preprocessing, ball: Ball) -> list[str]:
    formula = _Formula(source, preprocessing, ball.centre)
    distance = formula.squared_distance(ball.own_weight)
    return [*formula.set_up, part("distance from centre", distance=distance)]


def _sums(source: Source, model: Model) -> list[str]:
    """The statements that give the values, less their intercepts."""
    function = model.function
    if not isinstance(function, KernelExpansion) or function.normals is not None:
        _Formula(source, model.preprocessing, function.normals).dot(1.0)
        return [part("linear sums")]
    sums = _kernel_sums(source, model.preprocessing, function) if len(function.support) else []
    if isinstance(function, Sphere):
        source.add("own sum", term=function.kernel.own_term(_Formula.apply, "@_feature(x, j)"))
        own = function.kernel.express_own(_Formula.apply, "@_own_sum(x)")
        sums.append(part("own term", weight=number(function.own_weight), kernel=own))
    return sums


def _kernel_sums(source: Source, preprocessing: Preprocessing, function: KernelExpansion) -> list[str]:
    vectors = None if function.vectors is None else function.vectors_for_sums()
    formula = _Formula(source, preprocessing, vectors)
    rows, columns, values = function.weights
    source.define(VECTORS=len(function.support))
    if vectors is None:  # x holds the kernel's values
        formula.add_feature()
        source.places("support", function.support)
        kernel = "@_feature(x, @_support_at(row))"
    else:
        kernel = function.kernel.express(formula)
    weights = to_csr((values, (rows, columns)), (len(function.support), len(function.intercepts)))
    return [*formula.set_up, part("kernel sums", kernel=kernel, **source.matrix("weights", compact(weights)))]


def _add_columns(source: Source, model: Model) -> None:
    """Add the answers of a model with several targets, or several labels a row."""
    if isinstance(model.rule, Regression):
        _add_targets(source, model.rule)
        return
    source.define(SCORES=len(model.labels))
    source.add("plain scores")
    source.add("several labels")
    if model.calibration is not None:
        _add_probabilities(source, model)


def _add_targets(source: Source, rule: Regression) -> None:
    if rule.ranks is None:
        source.add("several targets")
    else:
        source.places("ranks", rule.ranks)
        source.add("several quantiles")


def _add_decision(source: Source, model: Model) -> None:
    """Add the scores, and the choice of a class from them."""
    rule = model.rule
    classes = len(model.labels)
    problems = len(model.function.intercepts)
    has_votes = isinstance(rule, OneVsOne) and classes > 2
    scores_votes = has_votes and getattr(rule, "shape", "") == "ovr"
    source.define(CLASSES=classes, SCORES=classes if scores_votes else problems)
    source.add("vote scores" if scores_votes else "plain scores")
    if isinstance(model.decision, Cut):
        _add_cut(source, model.decision)
        return
    if isinstance(model.decision, Likeliest):
        if has_votes and not scores_votes:
            raise ValueError(
                'A C header of this model needs its score for each class: set decision_function_shape="ovr".'
            )
        source.add("class by sigmoid")
        return
    if classes == 2 and problems == 1:
        is_zero_positive = model.class_order[1] == 1 if isinstance(rule, OneVsOne) else model.is_zero_positive
        source.add("class by sign", comparison=">=" if is_zero_positive else ">")
        return
    breaks_ties = isinstance(rule, OneVsOne) and rule.breaks_ties()
    source.places("order", np.arange(classes) if breaks_ties else model.class_order)
    source.add("best")
    if has_votes:
        source.add("of pair")
    is_decided_by_vote = has_votes and not breaks_ties
    source.add("class by vote" if is_decided_by_vote else "class by score")


def _add_cut(source: Source, cut: Cut) -> None:
    level = number(np.clip(cut.level, -LARGEST_LEVEL, LARGEST_LEVEL))
    places = {"positive": cut.positive, "other": 1 - cut.positive}
    source.add("class by threshold", direction=number(cut.direction), level=level, **places)


def _add_label(source: Source, labels: list[Any]) -> None:
    """Add the table of labels: numbers, if a double holds them all, and else text."""
    if all(isinstance(label, int | float) and abs(label) <= 2**53 for label in labels):
        _add_number_label(source, labels)
    else:
        _add_text_label(source, [label if isinstance(label, bytes) else str(label) for label in labels])


def _add_number_label(source: Source, labels: list[float]) -> None:
    if any(float(np.float32(label)) != label for label in labels):
        source.add("needs digits", what="labels")
    source.plain_table("labels", "double", map(number, labels))
    source.add("label", type="double ", nothing="NAN", label="@_labels[place]")


def _add_text_label(source: Source, labels: list[str | bytes]) -> None:
    """Programs index the table of labels and keep its texts, so it goes to flash only if it would crowd the RAM."""
    if sum(len(as_bytes(label)) + 1 for label in labels) <= MOST_LABEL_BYTES:
        source.plain_table("labels", "char *const", map(literal, labels))
        label = "@_labels[place]"
    else:
        source.texts("labels", labels)
        label = "@_labels_at((size_t)place)"
    source.add("label", type="const char *", nothing="NULL", label=label)


def _add_probabilities(source: Source, model: Model) -> None:
    if isinstance(model.calibration, Softmax):
        source.reals("slopes", model.calibration.slopes)
        source.reals("shifts", model.calibration.offsets)
        source.add("softmax probabilities")
        return
    _add_chance(source, model)
    classes = len(model.labels)
    if model.has_columns:
        source.add("probabilities of labels")
    elif model.couples_pairs and classes > 2:
        source.add("coupled probabilities", sweeps=max(100, classes))
    elif classes > 2 or classes == len(model.function.intercepts):
        source.add("normalised probabilities")
    else:
        source.add("two probabilities")


def _add_chance(source: Source, model: Model) -> None:
    """Add the C function that turns one problem's decision value into a probability."""
    calibration = model.calibration
    is_pairwise = model.couples_pairs
    source.add("clip")
    if isinstance(calibration, Sigmoids):
        # A single pair's sigmoid is for the first class, and takes the value's negative.
        is_single_pair = is_pairwise and len(model.labels) == 2
        source.reals("slopes", calibration.slopes)
        source.reals("shifts", -calibration.offsets if is_single_pair else calibration.offsets)
        source.add("sigmoid chance", least=1e-7 if is_pairwise else 1e-15)
    elif isinstance(calibration, DensityMarks):
        source.reals("marks", calibration.marks)
        source.add("density chance", marks=DENSITY_MARKS)
    else:
        source.add(f"{calibration.loss} chance")


def _add_names(source: Source, preprocessing: Preprocessing) -> None:
    """Add the features' names and, for a table with text or gaps, the function that encodes a row."""
    table = preprocessing.table
    names = table.feature_names if table else preprocessing.names
    if names is not None:
        source.texts("feature_names", list(names))
        source.add("names")
    if table and (table.adds_features or table.imputes):
        source.define(COLUMNS=len(table.columns))
        source.texts("column_names", [column.name for column in table.columns])
        source.texts("categories", [text for column in table.columns for text in column.categories])
        source.places("category_counts", [len(column.categories) for column in table.columns])
        source.places("marks_gaps", [int(column.marks_gaps) for column in table.columns])
        source.reals("fills", [_fill(column, table) for column in table.columns])
        source.add("encode")


def _fill(column: Column, table: Schema) -> float:
    """What stands in for a missing value: a number, or a category's place."""
    if not table.imputes:
        return math.nan
    return column.categories.index(str(column.fill)) if column.categories else float(column.fill)
