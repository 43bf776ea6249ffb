"""The well-known ways to get a useless SVM, each with the flag that mends it.

The checks read a model value and a sample of its rows. A good fit must get no advice, and must show that it is good
on few rows, because each costs a kernel value for every support vector.
"""

import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.arguments import C_SVC, EPSILON_SVR, NU_SVR
from fastsvm._kernels.base import Kernel
from fastsvm._metrics.baseline import Comparison
from fastsvm._metrics.classes import Classified
from fastsvm._metrics.regression import Regressed
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.schema import EXTRAS, THRESHOLD
from fastsvm._model.table import Schema
from fastsvm._predict.predictor import Predictor
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, column_ranges, is_sparse, scatter, to_dense
from fastsvm._runtime.columns import only_columns, used_columns

FEWEST_ROWS = 20  # to judge by
SAMPLES = (128, 512, 2048, 8192)  # rows; a sample grows while the model may be bad
MANY_CLASSES = 20
RARE_SHARE = 0.1  # of the classes, that have one or two rows
SWAMPING_RANGE = 20  # times the median column's
SWAMPING_VARIANCE = 0.25  # of all the columns' together
MOST_DENSE_COLUMNS = 512  # of a sparse sample that is made dense
NEARLY_ALL = 0.9
NARROW = 0.25  # what the other rows add to a row's value, beside its own term
MOST_PROBLEMS = 50_000  # whose values are kept for a sample
SKEWED = 0.6  # the share of the commonest class
SHRUNK = 1.5  # the slope of the targets on the predictions, which is about 1 in a good fit
TUNE = "`fastsvm tune` searches for better values."


class Summary(NamedTuple):
    """Training data as the model saw it."""

    X: Data
    y: Array
    counts: Array  # of each class's rows
    preprocessing: Preprocessing


class Flags(NamedTuple):
    """The flags that the model was trained with. One that its type lacks is None."""

    cost: float | None = None
    epsilon: float | None = None
    is_weighted: bool = False  # by class weights or a threshold, so that plain accuracy is not its aim
    is_sgd: bool = False
    jobs: int | None = None
    is_optimal: bool = False  # it converged, and every row had weight
    has_sets: bool = False  # of labels

    @classmethod
    def given(cls, options: Namespace) -> "Flags":
        """The flags of this run of `train` or `tune`."""
        return cls(
            cost=options.cost if options.type in (C_SVC, EPSILON_SVR, NU_SVR) else None,
            epsilon=options.epsilon if options.type == EPSILON_SVR else None,
            is_weighted=bool(options.weight or options.threshold),
            is_sgd=options.solver == "sgd",
            jobs=options.jobs,
        )

    @classmethod
    def of(cls, estimator: Any) -> "Flags":
        """The flags of a fitted estimator that matter on new rows."""
        has_threshold = THRESHOLD in vars(estimator).get(EXTRAS, {})
        is_weighted = has_threshold or bool(getattr(estimator, "class_weight", None))
        return cls(is_weighted=is_weighted, has_sets=hasattr(estimator, "multilabel_"))


def on_labels(labels: Array, counts: Array) -> Iterator[str]:
    """Advice on labels that look like a quantity. Classes have several rows each, and are numbered from 0 or 1."""
    if labels.dtype.kind not in "iu" or len(labels) < MANY_CLASSES:
        return
    has_rare_classes = np.mean(counts <= 2) >= RARE_SHARE
    is_oddly_numbered = len(labels) >= 1.5 * MANY_CLASSES and labels[0] not in (0, 1)
    if has_rare_classes or is_oddly_numbered:
        yield (
            f"The target has {len(labels):,} distinct numbers, from {labels[0]} to {labels[-1]}, and each becomes a "
            "class. If it is a quantity, use -s 3 for regression."
        )


def on_columns(X: Data, table: Schema | None) -> Iterator[str]:
    """Advice on a table's columns that look like row identifiers. X is not yet scaled."""
    if not table or len(table.columns) < 2 or X.shape[0] < FEWEST_ROWS:
        return
    first = np.sort(to_dense(X[: SAMPLES[0]]), axis=0)
    may_count = (first == np.rint(first)).all(axis=0) & (first[1:] > first[:-1]).all(axis=0)
    for column, block in table.blocks:
        at = block.start
        if may_count[at] and column.kind == "number" and _identifies(column.name, to_dense(X[:, [at]])[:, 0]):
            word = shlex.quote(column.name) if column.name.isprintable() else "with its position"
            yield (
                f"The column {column.name!r} looks like a row identifier: it has another whole number in every "
                f"row. If so, leave it out: --drop {word}"
            )


def _identifies(name: str, values: Floats) -> bool:
    """Is it a column of distinct whole numbers, and is that no accident?"""
    if (values != np.rint(values)).any() or len(np.unique(values)) < len(values):
        return False
    is_named = re.search(r"(?i:(^|[\W_])(id|key|index))$|[a-z]I[dD]$", name)
    is_rising = (values[1:] > values[:-1]).all()
    is_crowded = np.ptp(values) < len(values) ** 2 / 16  # of n draws from a range r, about n^2 / 2r pairs are equal
    return bool(is_named or is_rising or is_crowded)


def on_ranges(kernel: type[Kernel], X: Data, preprocessing: Preprocessing, flags: Flags) -> Iterator[str]:
    """Advice on a column whose range swamps the others. The exact solvers get a linear model right in spite of it."""
    is_sensitive = "gamma" in kernel.parameters or (flags.is_sgd and kernel.is_linear)
    if is_sensitive and not preprocessing.scaling and X.shape[0] >= FEWEST_ROWS:
        yield from _on_swamping(X[sample_of(X.shape[0], SAMPLES[0])], preprocessing)


def on_fit(model: Model, data: Summary, flags: Flags) -> Iterator[str]:
    """All the advice on a model that has just been fitted."""
    if len(data.y) < FEWEST_ROWS:
        return
    swamping = list(on_ranges(type(model.function.kernel), data.X, data.preprocessing, flags))
    yield from swamping
    predictor = Predictor(model)
    share = _support_share(model, data)
    is_narrow = share >= NEARLY_ALL and _is_narrow(predictor, data, flags)
    crowd = f"Nearly every row is a support vector ({share:.0%})"
    if is_narrow:
        cure = _cure_for_narrow(data, is_swamped=bool(swamping))
        yield f"{crowd}. The rows are too far apart for the kernel, so the model only remembers them. {cure}."
    elif share >= NEARLY_ALL and model.classes is not None and flags.cost and _is_tall(data):
        yield f"{crowd}, so the classes are hardly told apart. Try a larger -c. {TUNE}"
    suspects = _suspects(model, flags)
    surely_beats_majority = suspects is not None and len(suspects) < len(data.y) - data.counts.max()
    has_targets = model.classes is not None or isinstance(model.rule, Regression)
    if surely_beats_majority or not has_targets:
        return
    judged = _judge(predictor, data, flags, is_narrow)
    subject = "On rows like these that it has not seen, the model" if is_narrow else "The model"
    yield from on_scores(judged.beside_baseline(), flags, subject)
    if isinstance(judged, Regressed):
        yield from _on_shrinkage(judged, data.y, flags)


def _cure_for_narrow(data: Summary, is_swamped: bool) -> str:
    if is_swamped:
        return "Add --scale"
    return "Lower -g, or use -g scale" if data.preprocessing.scaling else "Add --scale, or use -g scale"


def on_scores(scores: Comparison, flags: Flags, subject: str = "The model") -> Iterator[str]:
    """Advice on a model that is no better than the baseline, on its training rows or on others."""
    rows, ours, trivial, only = scores
    if rows < FEWEST_ROWS:
        return
    if "rmse" in ours:
        if trivial["rmse"] > 0 and ours["rmse"] > 0.99 * trivial["rmse"]:
            yield (
                f"{subject} is no better than the mean: its RMSE is {ours['rmse']:.4g}, and that of always predicting "
                f"{trivial['prediction']:.4g} is {trivial['rmse']:.4g}. {TUNE}"
            )
        return
    if trivial["accuracy"] == 1:  # the rows are all of one class
        return
    if flags.has_sets:
        if only:
            labels = f"the labels {only[0]}" if only[0] else "no label"
            yield f"{subject} gives every row {labels}. Try a larger -c, -g scale, or --weight balanced."
        return
    name = "balanced_accuracy" if flags.is_weighted else "accuracy"
    if ours[name] <= trivial[name]:
        constant = f"predicts one class, {only[0]!r}, and " if only else ""
        is_skewed = trivial["accuracy"] > SKEWED and not flags.is_weighted
        cure = "--weight balanced gives the rare classes their due. " if is_skewed else ""
        if is_skewed and trivial["balanced_accuracy"] == 0.5:
            cure += "So does --threshold f1. "
        yield (
            f"{subject} {constant}is no better than the majority: its {name.replace('_', ' ')} is {ours[name]:.1%}, "
            f"and that of always predicting {trivial['prediction']!r} is {trivial[name]:.1%}. {cure}{TUNE}"
        )


def sample_of(rows: int, most: int = SAMPLES[1]) -> Indices:
    """Row numbers that are evenly spread, even over sorted or periodic data. A larger sample holds a smaller one."""
    return np.arange(rows) if rows <= most else np.unique((rows * scatter(most)).astype(np.intp))


def _on_swamping(sample: Data, preprocessing: Preprocessing) -> Iterator[str]:
    used = used_columns(sample)
    sample = only_columns(sample, used)
    if len(used) <= MOST_DENSE_COLUMNS:
        sample = to_dense(sample)
    low, high = column_ranges(sample)
    ranges = high - low
    variances = _variances(sample)
    widest = int(variances.argmax())
    varying = np.sort(ranges[high > low])
    if len(varying) < 2 or variances[widest] < SWAMPING_VARIANCE * variances.sum():
        return
    usual = varying[(len(varying) - 1) // 2]
    without_strays = np.sort(to_dense(sample[:, [widest]]), axis=0)[2:-2]
    if np.ptp(without_strays) < SWAMPING_RANGE * usual:
        return
    wide = [column for column in np.argsort(-variances)[:3] if ranges[column] >= SWAMPING_RANGE * usual]
    names = " and ".join(f"{preprocessing.name_of(used[k])!r} (about {_rounded(ranges[k], 2)})" for k in wide)
    yield f"The range of {names} swamps the other columns, where it is typically {_rounded(usual, 2)}. Add --scale."


def _variances(X: Data) -> Floats:
    if not is_sparse(X):
        return np.asarray(X.var(axis=0))
    means = to_dense(X.mean(axis=0)).ravel()
    return np.asarray(to_dense(X.power(2).mean(axis=0)).ravel() - np.square(means))


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def _support_share(model: Model, data: Summary) -> float:
    """The share of support vectors within a problem. With many classes, most rows are one in some pair or other."""
    if getattr(model.function, "is_precise", True):
        return 0.0
    coefficients = model.function.coefficients  # type: ignore[union-attr]
    count = coefficients.count_nonzero() if is_sparse(coefficients) else np.count_nonzero(coefficients)
    return float(count / (coefficients.shape[0] * len(data.y)))


def _is_tall(data: Summary) -> bool:
    """Has a class many rows for the features? If not, nearly all are support vectors in a good fit too."""
    features = data.X.shape[1]
    enough = max(FEWEST_ROWS, min(10 * features, features + 1000))
    return bool(np.median(data.counts) >= enough)


def _is_narrow(predictor: Predictor, data: Summary, flags: Flags) -> bool:
    """Is the kernel's matrix nearly the identity? A row's value is then its own term and the intercept."""
    model = predictor.model
    if not model.function.kernel.is_local or len(model.function.intercepts) > MOST_PROBLEMS:
        return False
    rows = sample_of(len(data.y), SAMPLES[0])
    others = _values_as_if_new(predictor, data, rows, flags) - model.function.intercepts
    coefficients = to_dense(model.function.coefficients)  # type: ignore[union-attr]
    return bool(np.median(np.abs(others).max(axis=1)) < NARROW * np.abs(coefficients).mean())


def _values_as_if_new(predictor: Predictor, data: Summary, rows: Indices, flags: Flags) -> Floats:
    """These training rows' decision values without their own terms, in which K(x, x) = 1.

    A new row would be valued so (Jaakkola and Haussler 1999, "Probabilistic kernel regression models").
    """
    function: Any = predictor.model.function
    X = prepare_rows(predictor.model, data.X[rows])
    values = np.array(predictor.planner.values(X, flags.jobs), np.float64)
    place_in_sample = np.full(len(data.y), -1)
    place_in_sample[rows] = np.arange(len(rows))
    vectors, columns, weights = function.weights
    places = place_in_sample[function.support[vectors]]
    is_own = places >= 0
    values[places[is_own], columns[is_own]] -= weights[is_own]
    return values


def _judge(predictor: Predictor, data: Summary, flags: Flags, is_narrow: bool) -> Classified | Regressed:
    """Predict ever more rows, until the model is plainly good, or they are many and the rare classes are among them."""
    model = predictor.model
    rule: Any = model.rule
    has_many_pairs = isinstance(rule, OneVsOne) and len(rule.classes) > MANY_CLASSES
    enough = SAMPLES[0] if has_many_pairs else SAMPLES[-1]
    for size in (*SAMPLES, len(data.y)):
        rows = sample_of(len(data.y), size)
        y = data.y[rows]
        if is_narrow:
            finish = rule.scores if isinstance(rule, Regression) else model.labeller.labels
            predicted = finish(_values_as_if_new(predictor, data, rows, flags))
        else:
            predicted = _predictions(predictor, data, rows, flags)
        judged = Regressed(y, predicted) if model.classes is None else Classified.of(model.classes, y, predicted)
        is_fair = isinstance(judged, Regressed) or len(y) - judged.sizes.max() >= FEWEST_ROWS
        if size >= len(data.y) or (size >= enough and is_fair) or judged.clearly_beats_baseline():
            break
    return judged


def _suspects(model: Model, flags: Flags) -> Array | None:
    """The training rows that may be classed wrong, or None for all. At an optimum, only a support vector can be."""
    if isinstance(model.rule, OneVsOne) and flags.is_optimal:
        return getattr(model.function, "support", None)
    return None


def _predictions(predictor: Predictor, data: Summary, rows: Indices, flags: Flags) -> Array:
    """The predictions for these training rows. Only those that may be wrong are computed."""
    suspects = _suspects(predictor.model, flags)
    if suspects is None:
        return predictor.predict(data.X[rows], flags.jobs)
    predicted = data.y[rows]
    may_be_wrong = np.isin(rows, suspects, kind="table")
    if may_be_wrong.any():
        predicted[may_be_wrong] = predictor.predict(data.X[rows[may_be_wrong]], flags.jobs)
    return predicted


def _on_shrinkage(judged: Regressed, y: Floats, flags: Flags) -> Iterator[str]:
    """Advice on predictions that span far less than the targets.

    Each support vector moves a prediction by at most C, and none is needed for a target within epsilon.
    """
    truth, predicted = judged
    spread = truth.std()
    if not (flags.cost and spread):
        return
    epsilon = flags.epsilon or 0
    moved = predicted - predicted.mean()
    is_steep = moved @ (truth - truth.mean()) >= SHRUNK * (moved @ moved)
    is_shrunk = moved.std() <= spread / 2 and is_steep
    if not (is_shrunk or epsilon > spread):
        return
    spans = f"predictions span {_span(predicted)}, for targets of {_span(y)}"
    if epsilon > spread / 2:
        yield f"The tube is too wide for the target's range: {spans}. Try -p {_rounded(spread / 10, 1)}."
    else:
        yield f"C is too small for the target's range: {spans}. Try -c {_rounded(max(spread, 10 * flags.cost), 1)}."


def _span(values: Floats) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"


def on_edges(edges: dict[str, float], flags: dict[str, str]) -> Iterator[str]:
    """Advice on a search's best values that are the least or the greatest that it tried."""
    for name, value in edges.items():
        yield f"The best {name}, {value:g}, is on the edge of the grid. Give {flags[name]} more values beyond it."


def on_recall(label: Any, recall: float) -> Iterator[str]:
    """Advice on labels that are most accurate by missing most of the class of interest."""
    if recall < 0.5:
        yield (
            f"The labels aim at accuracy, and so find only {recall:.0%} of the rows that are {label!r}. To find more, "
            "add --threshold f1, or a floor such as --threshold recall=0.9."
        )
