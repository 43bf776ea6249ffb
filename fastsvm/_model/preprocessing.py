"""What a model that came from the command, LIBSVM or LIBLINEAR knows beyond its estimator's attributes.

It is plain data in the attribute `_intake_`, so it is saved with the model, and a new fit drops it.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypedDict

import numpy as np

from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._validation.fields import Fields

DENSITY_MARKS = 10
MOST_LABELS_SHOWN = 10


class Column(TypedDict):
    name: str
    categories: list[str] | None  # None for numbers
    fill: float | str  # for a missing value


class Intake(TypedDict, total=False):
    factors: Floats  # rows become x * factors + offsets; both are 0 for a feature that was constant
    offsets: Floats
    index_base: int  # of svmlight files
    is_open: bool  # LIBSVM's models have no feature count
    solver_type: str  # of a model of LIBLINEAR's, which leaves out the features that it has no weight for
    vote_order: Array  # the classes as LIBSVM or LIBLINEAR lists them, which settles ties
    laplace_scale: float
    density_marks: Floats
    columns: list[Column]  # of a table
    has_header: bool
    target: str
    target_position: int | None  # in the training file, like `positions`, of `width` columns
    positions: list[int]
    width: int
    decimal: str | None
    imputes: bool
    serials: Array  # of a precomputed kernel's rows, and how many there could be; only while training
    serial_count: int


def intake_of(model: object) -> Intake:
    intake: Intake = vars(model).get("_intake_", {})
    return intake


def vote_order(classifier: Any) -> Array:
    return intake_of(classifier).get("vote_order", np.arange(len(classifier.classes_)))


def is_imported(model: object) -> bool:
    """LIBSVM's and LIBLINEAR's files say nothing of C, epsilon or how training went."""
    return not intake_of(model).keys().isdisjoint(("is_open", "solver_type"))


def labels_of(model: Any) -> Array:
    """What a classifier or a one-class model can predict."""
    return np.asarray(getattr(model, "classes_", [-1, 1]))


def warn_of_unknown_labels(model: Any, labels: Collection[Any]) -> None:
    """`labels` are the distinct ones of some data."""
    known = dict.fromkeys(labels_of(model).tolist())
    if not all(label in known for label in labels):
        theirs = _listed(sorted(labels, key=lambda label: (label in known, isinstance(label, str), label)))
        warn(
            f"The data has the labels {theirs}, but the model has {_listed(list(known))}. "
            "A row whose label the model lacks is never predicted right."
        )


def _listed(labels: list[Any]) -> str:
    words = [repr(label).removesuffix(".0") for label in labels[:MOST_LABELS_SHOWN]]
    return "{" + ", ".join(words + ["..."] * (len(labels) > MOST_LABELS_SHOWN)) + "}"


def has_probabilities(model: object) -> bool:
    return hasattr(model, "predict_proba") or not intake_of(model).keys().isdisjoint(("laplace_scale", "density_marks"))


def rescale(X: Data, intake: Intake) -> Data:
    if "factors" not in intake:
        return X
    with np.errstate(over="ignore", invalid="ignore"):
        if is_sparse(X) and not intake["offsets"].any():
            return to_csr((X.data * intake["factors"][X.indices], X.indices, X.indptr), shape=X.shape)
        return to_dense(X) * intake["factors"] + intake["offsets"]


def with_width(X: Data, features: int) -> Data:
    """Columns are dropped, or zeros added, on the right."""
    if X.shape[1] >= features:
        return X if X.shape[1] == features else X[:, :features]
    X = X if is_sparse(X) else to_csr(X)
    return to_csr((X.data, X.indices, X.indptr), shape=(X.shape[0], features))


def check_intake(model: Fields) -> None:
    fields, features = Fields(model["_intake_"]), model.count("n_features_in_")
    if "factors" in fields or "offsets" in fields:
        fields.array("factors", "f", features)
        fields.array("offsets", "f", features)
    if "vote_order" in fields:
        order = np.sort(fields.array("vote_order", "i", None))
        fields.require(np.array_equal(order, np.arange(len(model["classes_"]))), "vote_order is not of the classes")
    if "density_marks" in fields:
        fields.array("density_marks", "f", DENSITY_MARKS)
    fields.require(fields.attributes.get("index_base", 0) in (0, 1), "index_base is not 0 or 1")
    fields.require(isinstance(fields.attributes.get("laplace_scale", 0.0), float), "laplace_scale is not a number")
    if "columns" in fields:
        fields.require(sum(map(_width, fields["columns"])) == features, "the columns do not give the features")
        fields.require(isinstance(fields["target"], str) and fields["has_header"] in (0, 1), "the target is malformed")
        places = [*fields["positions"], fields["target_position"] or 0]
        fits = all(isinstance(place, int) and 0 <= place < fields.count("width") for place in places)
        fields.require(fits and len(places) == len(fields["columns"]) + 1, "the columns' positions are malformed")
        fields.require(fields["decimal"] in (None, ".", ","), "the decimal mark is malformed")


def _width(column: Any) -> int:
    fields = Fields(column)
    texts = [fields["name"], *(fields["categories"] or [])]
    is_typed = isinstance(fields["fill"], str if fields["categories"] else float)
    fields.require(is_typed and all(isinstance(text, str) for text in texts), "a column is malformed")
    return len(fields["categories"] or [0])
