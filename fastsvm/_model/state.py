"""An estimator's versioned state, which pickles and .fsvm files share. docs/formats.md describes it.

It holds only built-in types, numpy arrays and CSR matrices, never a class of ours, so that
modules can move without breaking old pickles.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from fastsvm._model.report import COLUMNS, HISTORY_FIELDS, Report, Reports, tabulate
from fastsvm._runtime.arrays import Array, fits_float32, is_sparse
from fastsvm._validation.fields import Fields

FORMAT = 3
NAMED_FIELDS = ("form", "route")  # of a report
VECTOR_NAMES = ("support_vectors_", "components_")


def take_state(attributes: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in attributes.items() if name != "_cached"}
    if hasattr(kept.get("classes_"), "to_numpy"):  # set by hand, from a frame
        kept["classes_"] = np.asarray(kept["classes_"])
    if "report_" in kept:
        kept["report_"] = store_reports(kept["report_"])
    for name in VECTOR_NAMES:
        numbers = _numbers_of(kept.get(name), np.float64)
        if numbers is not None and fits_float32(numbers):
            kept[name] = _converted(kept[name], np.float32)
    return {"format": FORMAT, "attributes": kept}


def restore_state(state: dict[str, Any]) -> dict[str, Any]:
    require_known_format(state["format"])
    attributes = dict(state["attributes"])
    if "report_" in attributes:
        attributes["report_"] = read_reports(Fields(attributes["report_"]))
    for name in VECTOR_NAMES:
        if _numbers_of(attributes.get(name), np.float32) is not None:
            attributes[name] = _converted(attributes[name], np.float64)
    return attributes


def _numbers_of(vectors: Any, dtype: type) -> Array | None:
    """The numbers that a dense or sparse matrix stores, if it is one and has that type."""
    numbers = vectors.data if is_sparse(vectors) else vectors
    is_matrix = isinstance(numbers, np.ndarray) and vectors.ndim == 2
    return numbers if is_matrix and numbers.dtype == dtype else None


def _converted(vectors: Any, dtype: type) -> Any:
    if not is_sparse(vectors):
        return vectors.astype(dtype)
    converted = copy(vectors)  # its own astype would also sort the entries and join repeated ones
    converted.data = vectors.data.astype(dtype)
    return converted


class NewerFormatError(ValueError):
    """The model is sound, but a later release wrote it."""


def require_known_format(version: Any) -> None:
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"its format version is {version!r}")
    if version > FORMAT:
        raise NewerFormatError(
            f"The model has format {version}, and this fastsvm reads up to {FORMAT}. Upgrade fastsvm."
        )


def store_reports(reports: Sequence[Report]) -> dict[str, Array]:
    """The reports as one array for each field. A form or a route is a position in a list of names, since thousands
    of problems share a few long ones."""
    table = dict(tabulate(reports))
    table["status"] = np.asarray(table["status"], str)
    for field in NAMED_FIELDS:
        names = table[field].tolist()
        positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
        table[f"{field}_names"] = np.array(list(positions), str)
        table[field] = np.array([positions[name] for name in names], np.int16)
    return {name: np.ascontiguousarray(column) for name, column in table.items()}


def read_reports(table: Fields) -> Reports:
    lengths = table.array("history_lengths", "i", None)
    table.require(lengths.min(initial=0) >= 0, "history_lengths is negative")
    history = table.array("history", "f", lengths.sum(), len(HISTORY_FIELDS), finite=False)
    columns = {"history_lengths": lengths, "history": np.array(history, np.float64, order="C")}
    for field in COLUMNS:
        if field in NAMED_FIELDS:
            columns[field] = _read_names(table, field, len(lengths))
        else:
            columns[field] = table.array(field, "bUfi", len(lengths), finite=False)
    return Reports(columns)


def _read_names(table: Fields, field: str, count: int) -> Array:
    if field not in table:  # earlier releases did not store it
        return np.full(count, "unknown", object)
    names = table.array(f"{field}_names", "U", None, finite=False)
    positions = table.array(field, "i", count)
    table.require(((positions >= 0) & (positions < len(names))).all(), f"{field} is out of range")
    return names.astype(object).take(positions)
