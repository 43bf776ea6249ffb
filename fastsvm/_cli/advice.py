"""The well-known ways to get a useless SVM, each with the flag that mends it.

The checks read a model value and a sample of its rows. A good fit must get no advice, and must show that it is good
on few rows, because each costs a kernel value for every support vector.
"""

import math
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastsvm._kernels.base import Kernel
from fastsvm._model.metrics import Classified, Regressed, Scores
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.table import Schema
from fastsvm._predict.predictor import Predictor
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, column_ranges, is_sparse, scatter, to_dense
from fastsvm._runtime.columns import only_columns, used_columns

FEWEST_ROWS = 20  # to judge by
SAMPLES = (128, 512, 2048, 8192)  # rows; a sample grows while the model may be bad
MANY_CLASSES, RARE_SHARE = 20, 0.1  # the second is of the classes, that have one or two rows
SWAMPING_RANGE, SWAMPING_VARIANCE = 20, 0.25  # times the median column's; of the whole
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
    """Those that the model was trained with, or None for one that its type lacks."""

    cost: float | None = None
    epsilon: float | None = None
    is_weighted: bool = False
    is_sgd: bool = False
    jobs: int | None = None
    is_optimal: bool = False  # it converged, and every row had weight
    has_sets: bool = False  # of labels

    @classmethod
    def of(cls, estimator: Any) -> "Flags":
        """What matters on new rows."""
        return cls(
            is_weighted=bool(getattr(estimator, "class_weight", None)), has_sets=hasattr(estimator, "multilabel_")
        )


def on_labels(labels: Array, counts: Array) -> Iterator[str]:
    """Classes have several rows each, and are numbered from 0 or 1."""
    if labels.dtype.kind not in "iu" or len(labels) < MANY_CLASSES:
        return
    if np.mean(counts <= 2) >= RARE_SHARE or (len(labels) >= 1.5 * MANY_CLASSES and labels[0] not in (0, 1)):
        yield (
            f"The target has {len(labels):,} distinct numbers, from {labels[0]} to {labels[-1]}, and each becomes a "
            "class. If it is a quantity, use -s 3 for regression."
        )


def on_columns(X: Data, table: Schema | None) -> Iterator[str]:
    """X is not yet scaled."""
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
    """Among n whole numbers that are drawn from a range r, about n^2 / 2r pairs would be equal."""
    if (values != np.rint(values)).any() or len(np.unique(values)) < len(values):
        return False
    is_named = re.search(r"(?i:(^|[\W_])(id|key|index))$|[a-z]I[dD]$", name)
    return bool(is_named or (values[1:] > values[:-1]).all() or np.ptp(values) < len(values) ** 2 / 16)


def on_ranges(kernel: type[Kernel], X: Data, preprocessing: Preprocessing, flags: Flags) -> Iterator[str]:
    """The exact solvers get a linear model right whatever the ranges."""
    is_sensitive = "gamma" in kernel.parameters or (flags.is_sgd and kernel.is_linear)
    if is_sensitive and not preprocessing.scaling and X.shape[0] >= FEWEST_ROWS:
        yield from filter(None, [_swamping(X[sample_of(X.shape[0], SAMPLES[0])], preprocessing)])


def on_fit(model: Model, data: Summary, flags: Flags) -> Iterator[str]:
    if len(data.y) < FEWEST_ROWS:
        return
    yield from (swamping := list(on_ranges(type(model.function.kernel), data.X, data.preprocessing, flags)))
    predictor = Predictor(model)
    share = _support_share(model, data)
    is_narrow = share >= NEARLY_ALL and _is_narrow(predictor, data, flags)
    crowd = f"Nearly every row is a support vector ({share:.0%})"
    if is_narrow:
        cure = (
            "Add --scale"
            if swamping
            else f"{'Lower -g' if data.preprocessing.scaling else 'Add --scale'}, or use -g scale"
        )
        yield f"{crowd}. The rows are too far apart for the kernel, so the model only remembers them. {cure}."
    elif share >= NEARLY_ALL and model.classes is not None and flags.cost and _is_tall(data):
        yield f"{crowd}, so the classes are hardly told apart. Try a larger -c. {TUNE}"
    if (suspects := _suspects(model, flags)) is not None and len(suspects) < len(data.y) - data.counts.max():
        return
    if model.classes is not None or isinstance(model.rule, Regression):
        judged = _judge(predictor, data, flags, is_narrow)
        yield from on_predictions(judged, flags, "On rows like these that it has not seen" if is_narrow else "")
        if isinstance(judged, Regressed):
            yield from _on_shrinkage(judged, data.y, flags)


def on_predictions(judged: Classified | Regressed, flags: Flags, where: str = "") -> Iterator[str]:
    only = (
        [judged.labels[judged.predicted[0]]] if isinstance(judged, Classified) and not np.ptp(judged.predicted) else []
    )
    return on_scores(Scores(len(judged.truth), judged.figures(), judged.baseline(), only), flags, where)


def on_scores(scores: Scores, flags: Flags, where: str = "") -> Iterator[str]:
    """These may be of held-out rows."""
    (rows, ours, trivial, only), subject = scores, f"{where}, the model" if where else "The model"
    if rows < FEWEST_ROWS:
        return
    if "rmse" in ours:
        if ours["rmse"] > 0.99 * trivial["rmse"] > 0:
            yield (
                f"{subject} is no better than the mean: its RMSE is {ours['rmse']:.4g}, and that of always predicting "
                f"{trivial['prediction']:.4g} is {trivial['rmse']:.4g}. {TUNE}"
            )
        return
    if flags.has_sets:
        if trivial["accuracy"] < 1 and only:
            labels = f"the labels {only[0]}" if only[0] else "no label"
            yield f"{subject} gives every row {labels}. Try a larger -c, -g scale, or --weight balanced."
        return
    name = "balanced_accuracy" if flags.is_weighted else "accuracy"
    if trivial["accuracy"] < 1 and ours[name] <= trivial[name]:
        constant = "".join(f"predicts one class, {label!r}, and " for label in only)
        is_skewed = trivial["accuracy"] > SKEWED and not flags.is_weighted
        yield (
            f"{subject} {constant}is no better than the majority: its {name.replace('_', ' ')} is {ours[name]:.1%}, "
            f"and that of always predicting {trivial['prediction']!r} is {trivial[name]:.1%}. "
            f"{'--weight balanced gives the rare classes their due. ' * is_skewed}{TUNE}"
        )


def sample_of(rows: int, most: int = SAMPLES[1]) -> Indices:
    """Evenly spread, even if the data is sorted or periodic. A larger sample holds a smaller one."""
    return np.arange(rows) if rows <= most else np.unique((rows * scatter(most)).astype(np.intp))


def _swamping(sample: Data, preprocessing: Preprocessing) -> str | None:
    used = used_columns(sample)
    if is_sparse(sample := only_columns(sample, used)) and len(used) > SAMPLES[-1] // 16:
        low, high = column_ranges(sample)
        variances = to_dense(sample.power(2).mean(axis=0)).ravel() - np.square(to_dense(sample.mean(axis=0)).ravel())
    else:
        (low, high), variances = column_ranges(sample := to_dense(sample)), sample.var(axis=0)
    ranges, widest = np.sort((high - low)[high > low]), int(variances.argmax())
    if len(ranges) < 2 or variances[widest] < SWAMPING_VARIANCE * variances.sum():
        return None
    usual = ranges[(len(ranges) - 1) // 2]
    if np.ptp(np.sort(to_dense(sample[:, [widest]]), axis=0)[2:-2]) < SWAMPING_RANGE * usual:  # a stray value is not it
        return None
    wide = [k for k in np.argsort(-variances)[:3] if high[k] - low[k] >= SWAMPING_RANGE * usual]
    names = " and ".join(f"{preprocessing.name_of(used[k])!r} (about {_rounded(high[k] - low[k], 2)})" for k in wide)
    return f"The range of {names} swamps the other columns, where it is typically {_rounded(usual, 2)}. Add --scale."


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def _support_share(model: Model, data: Summary) -> float:
    """Of the rows in its problems. With many classes, most rows are a support vector of some pair."""
    if getattr(model.function, "is_precise", True):
        return 0.0
    coefficients = model.function.coefficients  # type: ignore[union-attr]
    count = coefficients.count_nonzero() if is_sparse(coefficients) else np.count_nonzero(coefficients)
    return float(count / (coefficients.shape[0] * len(data.y)))


def _is_tall(data: Summary) -> bool:
    """With few rows for each feature or class, a good fit has that many support vectors too."""
    return bool(np.median(data.counts) >= max(FEWEST_ROWS, min(10 * data.X.shape[1], data.X.shape[1] + 1000)))


def _is_narrow(predictor: Predictor, data: Summary, flags: Flags) -> bool:
    """Is the kernel's matrix nearly the identity? A row's value is then its own term and the intercept."""
    model = predictor.model
    if not model.function.kernel.is_local or len(model.function.intercepts) > MOST_PROBLEMS:
        return False
    others = _values(predictor, data, sample_of(len(data.y), SAMPLES[0]), flags, True) - model.function.intercepts
    coefficients = to_dense(model.function.coefficients)  # type: ignore[union-attr]
    return bool(np.median(np.abs(others).max(axis=1)) < NARROW * np.abs(coefficients).mean())


def _values(predictor: Predictor, data: Summary, rows: Indices, flags: Flags, without_own: bool) -> Floats:
    """Without its own term, where K(x, x) = 1, a training row is valued as a new one would be (Jaakkola and Haussler
    1999, "Probabilistic kernel regression models")."""
    function: Any = predictor.model.function
    X = prepare_rows(predictor.model, data.X[rows])
    values = np.array(predictor.planner.values(X, flags.jobs), np.float64)
    if without_own:
        (place := np.full(len(data.y), -1))[rows] = np.arange(len(rows))
        vectors, columns, weights = function.weights
        is_own = (at := place[function.support[vectors]]) >= 0
        values[at[is_own], columns[is_own]] -= weights[is_own]
    return values


def _judge(predictor: Predictor, data: Summary, flags: Flags, is_narrow: bool) -> Classified | Regressed:
    """On ever more rows, until the model is plainly good, or they are many and the rare classes are among them."""
    model = predictor.model
    rule: Any = model.rule
    enough = SAMPLES[0] if isinstance(rule, OneVsOne) and len(rule.classes) > MANY_CLASSES else SAMPLES[-1]
    for size in (*SAMPLES, len(data.y)):
        y = data.y[rows := sample_of(len(data.y), size)]
        if is_narrow:
            predicted = getattr(rule, "labels", rule.scores)(_values(predictor, data, rows, flags, True))
        else:
            predicted = _predictions(predictor, data, rows, flags)
        judged = Regressed(y, predicted) if model.classes is None else Classified.of(model.classes, y, predicted)
        is_fair = isinstance(judged, Regressed) or len(y) - judged.sizes.max() >= FEWEST_ROWS
        if size >= len(data.y) or (size >= enough and is_fair) or _is_plainly_good(judged):
            break
    return judged


def _suspects(model: Model, flags: Flags) -> Array | None:
    """At an optimum, only a support vector can be classed wrong."""
    return getattr(model.function, "support", None) if isinstance(model.rule, OneVsOne) and flags.is_optimal else None


def _predictions(predictor: Predictor, data: Summary, rows: Indices, flags: Flags) -> Array:
    suspects = _suspects(predictor.model, flags)
    if suspects is None:
        return predictor.predict(data.X[rows], flags.jobs)
    predicted, may_be_wrong = data.y[rows], np.isin(rows, suspects, kind="table")
    if may_be_wrong.any():
        predicted[may_be_wrong] = predictor.predict(data.X[rows[may_be_wrong]], flags.jobs)
    return predicted


def _is_plainly_good(judged: Classified | Regressed) -> bool:
    """Better than the baseline by two standard errors."""
    if isinstance(judged, Regressed):
        gains = np.square(judged.truth - judged.truth.mean()) - np.square(judged.truth - judged.predicted)
    else:
        gains = 1.0 * (judged.predicted == judged.truth) - (judged.truth == judged.sizes.argmax())
    return bool(gains.mean() > 2 * gains.std() / math.sqrt(len(gains)))


def _on_shrinkage(judged: Regressed, y: Floats, flags: Flags) -> Iterator[str]:
    """Each support vector moves a prediction by at most C, and none is needed for a target within epsilon."""
    truth, predicted = judged
    spread, moved = truth.std(), predicted - predicted.mean()
    is_shrunk = moved.std() <= spread / 2 and moved @ (truth - truth.mean()) >= SHRUNK * (moved @ moved)
    if not (flags.cost and spread and (is_shrunk or (flags.epsilon or 0) > spread)):
        return
    given, wanted = (f"{values.min():.4g} to {values.max():.4g}" for values in (predicted, y))
    spans, cost = f"predictions span {given}, for targets of {wanted}", _rounded(max(spread, 10 * flags.cost), 1)
    if flags.epsilon and flags.epsilon > spread / 2:
        yield f"The tube is too wide for the target's range: {spans}. Try -p {_rounded(spread / 10, 1)}."
    else:
        yield f"C is too small for the target's range: {spans}. Try -c {cost}."


def on_edges(edges: dict[str, float], flags: dict[str, str]) -> Iterator[str]:
    """`edges` are a search's best values that are the least or the greatest that it tried."""
    for name, value in edges.items():
        yield f"The best {name}, {value:g}, is on the edge of the grid. Give {flags[name]} more values beyond it."
