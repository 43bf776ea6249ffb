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
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, Sigmoids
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
OPERATORS = {"Add": "({} + {})", "Pow": "pow({}, {})", "Exp": "exp({})", "Tanh": "tanh({})", "Sqrt": "sqrt({})"}
OPERATORS |= {"Sub": "({} - {})", "Mul": "({} * {})", "Div": "({} / {})", "Abs": "fabs({})"}
OPERATORS |= {"Min": "fmin({}, {})", "Max": "fmax({}, {})"}


def header(model: Model, name: str) -> str:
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
    if (problems := len(function.intercepts)) > MOST_PROBLEMS:
        raise ValueError(f"The model has {problems:,} decision values, and a C header can have {MOST_PROBLEMS:,}.")
    is_expanded = isinstance(function, KernelExpansion) and function.normals is None
    parts = [function.vectors, function.coefficients] if is_expanded else [function.normals]  # type: ignore[union-attr]
    stored: list[Any] = [
        each.data if is_sparse(each) else each for each in (*parts, function.intercepts) if each is not None
    ]
    if (numbers := sum(map(np.count_nonzero, stored))) > MOST_NUMBERS:
        raise ValueError(f"The model has {numbers:,} numbers, and a C header can have {MOST_NUMBERS:,}. Use ONNX.")
    if not all(map(all_finite, stored)):
        raise ValueError("The model's coefficients are not all finite.")


def _operand(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return "DBL_MIN" if value == TINY else number(value)  # a double of 32 bits would round TINY to 0


class _Formula:
    """The Expression of x with the vector in `row`. It adds the functions that it comes to need."""

    def __init__(self, source: Source, preprocessing: Preprocessing, vectors: Data) -> None:
        self.source, self.scaling, self.vectors, self.set_up = source, preprocessing.scaling, vectors, list[str]()

    @staticmethod
    def apply(operator: str, *operands: Any) -> str:
        return OPERATORS[operator].format(*map(_operand, operands))

    def dot(self, factor: float) -> str:
        self.source.add("dot", **self.layout)
        return f"({number(factor)} * @_dot(x, row))"

    @cached_property
    def layout(self) -> dict[str, str]:
        self.add_feature()
        return self.source.matrix("vectors", compact(self.vectors))

    def squared_lengths(self) -> tuple[str, str]:
        return self.summed(lambda apply, x, z: apply("Mul", x, x)), self.summed(lambda apply, x, z: apply("Mul", z, z))

    def summed(self, term: Callable[[Operate, Any, Any], Any]) -> str:
        """A sparse vector starts from the sum against zeros, and corrects it where it has values."""
        layout, name, formula = self.layout, f"sum{len(self.source.code)}", term(self.apply, "x", "z")
        if "_columns" not in layout["column"]:
            self.source.add("dense sum", sum=name, term=formula, **layout)
            return f"@_{name}(x, row)"
        self.source.add("sparse sum", sum=name, term=formula, **layout)
        self.set_up.append(part("sum against zeros", sum=name))
        return f"@_{name}(x, row, {name})"

    def squared_distance(self, factor: float) -> str:
        """The sparse form takes a difference of sums, in which a large offset would cancel, so it is centred."""
        if not is_sparse(vectors := compact(self.vectors)):
            self.add_feature()
            self.source.add("dense distance", **self.source.matrix("vectors", vectors))
            return f"{number(factor)} * @_squared_distance(x, row)"
        self.add_feature(centre := median_row(vectors))
        self.source.add("squared length")
        self.source.add("sparse distance", **self.source.matrix("vectors", shifted(vectors, centre)))
        self.set_up.append(part("length"))
        return f"{number(factor)} * @_squared_distance(x, row, squared_length)"

    def add_feature(self, centre: Any = 0) -> None:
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
    rule, classes, problems = model.rule, len(model.labels), len(model.function.intercepts)
    has_votes = isinstance(rule, OneVsOne) and classes > 2
    scores_votes = has_votes and getattr(rule, "shape", "") == "ovr"
    source.define(CLASSES=classes, SCORES=classes if scores_votes else problems)
    source.add("vote scores" if scores_votes else "plain scores")
    if classes == 2 and problems == 1:
        is_zero_positive = model.class_order[1] == 1 if isinstance(rule, OneVsOne) else model.is_zero_positive
        source.add("class by sign", comparison=">=" if is_zero_positive else ">")
        return
    breaks_ties = isinstance(rule, OneVsOne) and rule.breaks_ties()
    source.places("order", np.arange(classes) if breaks_ties else model.class_order)
    source.add("best")
    if has_votes:
        source.add("of pair")
    source.add("class by vote" if has_votes and not breaks_ties else "class by score")


def _add_label(source: Source, labels: list[Any]) -> None:
    """Numbers, if a double holds them all, and else text."""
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
    """Programs index the table and keep its texts, so it goes to flash only if it would crowd the RAM."""
    if sum(len(as_bytes(label)) + 1 for label in labels) <= MOST_LABEL_BYTES:
        source.plain_table("labels", "char *const", map(literal, labels))
        label = "@_labels[place]"
    else:
        source.texts("labels", labels)
        label = "@_labels_at((size_t)place)"
    source.add("label", type="const char *", nothing="NULL", label=label)


def _add_probabilities(source: Source, model: Model) -> None:
    calibration, classes, is_pairwise = model.calibration, len(model.labels), isinstance(model.rule, OneVsOne)
    source.add("clip")
    if isinstance(calibration, Sigmoids):
        # A single pair's sigmoid is for the first class, and takes the value's negative.
        source.reals("slopes", calibration.slopes)
        source.reals("shifts", -calibration.offsets if is_pairwise and classes == 2 else calibration.offsets)
        source.add("sigmoid chance", least=1e-7 if is_pairwise else 1e-15)
    elif isinstance(calibration, DensityMarks):
        source.reals("marks", calibration.marks)
        source.add("density chance", marks=DENSITY_MARKS)
    else:
        source.add(f"{calibration.loss} chance")
    if model.has_columns:
        source.add("probabilities of labels")
    elif is_pairwise and classes > 2:
        source.add("coupled probabilities", sweeps=max(100, classes))
    else:
        source.add("normalised probabilities" if classes == len(model.function.intercepts) else "two probabilities")


def _add_names(source: Source, preprocessing: Preprocessing) -> None:
    table = preprocessing.table
    if (names := table.feature_names if table else preprocessing.names) is not None:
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
    """For a missing value: a number, or a category's place."""
    if not table.imputes:
        return math.nan
    return column.categories.index(str(column.fill)) if column.categories else float(column.fill)
