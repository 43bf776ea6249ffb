"""Class labels."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from fastsvm._core.runtime import rank_labels
from fastsvm._runtime.arrays import Array, Indices, is_sparse, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._validation.arrays import as_vector, has_columns, refuse_mask, require_finite

MOST_SCARCE_CLASSES = 4096  # with fewer than two rows each
FEW_ROWS = 20
MOST_LABELS_SHOWN = 10
LABEL_KINDS = "biufUSTOMm"  # numpy's letters
REGRESSION_ADVICE = "If y is a regression target, use SVR."


class UnsortableError(ValueError, TypeError):
    """scikit-learn raises one or the other, by the first label's type."""


def encode_labels(y: Any, rows: int, most: float = math.inf) -> tuple[Array, Indices]:
    """The sorted classes, and each row's position among them."""
    classes, labels = distinct_labels(as_vector(y, rows))
    require_trainable(classes, rows, most)
    return classes, labels


def as_indicators(y: Any, rows: int) -> Array | None:
    """A multi-label y as booleans, or None if y has only one column."""
    if not has_columns(y):
        return None
    refuse_mask(y, "y")
    matrix = y.tocsr() if is_sparse(y) else np.asarray(y)
    as_vector(np.empty(matrix.shape[0]), rows)  # for its check of the length
    is_set = to_dense(matrix == 1)
    strays = np.argwhere(to_dense(matrix != 0) != is_set)
    if len(strays):
        row, column = strays[0]
        raise ValueError(
            f"y should be a 1d array of labels, or a multi-label matrix of 0 and 1, but it has shape {matrix.shape} "
            f"and holds {to_dense(matrix[[row]]).item(column)!r} (row {row}, column {column}). Fit such columns apart."
        )
    return is_set


def distinct_labels(y: Array) -> tuple[Array, Indices]:
    """The sorted distinct labels, and each row's position among them. There may be any number of them."""
    _require_discrete(y)
    try:
        return _distinct(y)
    except TypeError as error:
        raise UnsortableError(
            f"Unknown label type: the labels in y cannot be sorted: {error}. Give them all one type."
        ) from None


def require_trainable(classes: Array, rows: int, most: float = math.inf) -> None:
    if len(classes) < 2:
        raise ValueError(
            "The number of classes has to be greater than one; got 1 class. y needs samples of at least 2 classes."
        )
    counts = f"y has {len(classes):,} distinct labels in {rows:,} rows"
    if len(classes) > min(most, max(MOST_SCARCE_CLASSES, rows // 2)):
        raise ValueError(f"{counts}, too many classes to train. {REGRESSION_ADVICE}")
    if rows > FEW_ROWS and len(classes) > round(rows / 2):
        warn(f"The number of unique classes is greater than 50% of the rows: {counts}. {REGRESSION_ADVICE}")


def _distinct(y: Array) -> tuple[Array, Indices]:
    if y.dtype.kind in "iub":
        ranked = rank_labels(y.astype(np.int64, copy=False))  # much quicker than sorting
        if ranked:
            classes, labels = ranked
            return classes.astype(y.dtype, copy=False), labels
    return np.unique(y, return_inverse=True)


def _require_discrete(y: Array) -> None:
    if hasattr(y.dtype, "na_object"):  # numpy's StringDType, with a marker for missing text
        y = y.astype(object)
    if y.dtype.kind == "O":
        if any(label is None for label in y):
            raise ValueError("Input y contains None. Fill in the missing labels, or drop their rows.")
        y = np.array([label if isinstance(label, float | np.floating) else 0.0 for label in y])
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported in y. Use whole numbers or text as labels.")
    if y.dtype.kind == "f":
        require_finite(y, "y")
        if (y != np.floor(y)).any():
            raise ValueError(f"Unknown label type: continuous. A classifier needs classes. {REGRESSION_ADVICE}")


def locate_labels(y: Any, rows: int, classes: Array) -> Indices:
    """Each row's position among the classes of a fitted model."""
    positions = {label: position for position, label in enumerate(classes.tolist())}
    try:
        return np.fromiter(map(positions.__getitem__, as_vector(y, rows).tolist()), np.intp, rows)
    except KeyError as error:
        raise ValueError(
            f"y has the label {error}, which is not one of the model's classes. Those must include all valid labels."
        ) from None


def warn_of_unknown_labels(classes: Array, labels: Collection[Any]) -> None:
    """Warn if the distinct `labels` of some data include any that are not among a model's `classes`."""
    known = dict.fromkeys(classes.tolist())
    if not all(label in known for label in labels):
        unknown_first = sorted(labels, key=lambda label: (label in known, isinstance(label, str), label))
        warn(
            f"The data has the labels {_listed(unknown_first)}, but the model has {_listed(list(known))}. "
            "A row whose label the model lacks is never predicted right."
        )


def _listed(labels: list[Any]) -> str:
    words = [repr(label).removesuffix(".0") for label in labels[:MOST_LABELS_SHOWN]]
    if len(labels) > MOST_LABELS_SHOWN:
        words.append("...")
    return "{" + ", ".join(words) + "}"
