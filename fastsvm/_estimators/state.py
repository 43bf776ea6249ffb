"""An estimator's versioned state, which pickles and .fsvm files share. docs/formats.md describes it.

It holds only built-in types, numpy arrays and CSR matrices, never a class of ours, so that
modules can move without breaking old pickles.
"""

from __future__ import annotations

import dataclasses
from numbers import Integral
from typing import Any

import numpy as np

from fastsvm._solve.report import HISTORY, HISTORY_FIELDS, Report
from fastsvm._types import Array, Data, is_sparse

FORMAT, NEWEST_FORMAT = 1, 2  # a model gets the first unless it needs the second
REPORT_COLUMNS = [field.name for field in dataclasses.fields(Report) if field.name != "history"]


def take_state(attributes: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in attributes.items() if name != "_cached"}
    if "report_" in kept:
        kept["report_"] = tabulate(kept["report_"])
    return {"format": format_of(kept), "attributes": kept}


def format_of(attributes: dict[str, Any]) -> int:
    """The oldest format whose readers get this model right."""
    if "best_estimator_" in attributes:
        return format_of(vars(attributes["best_estimator_"]))
    intake, classes = attributes.get("_intake_", {}), np.asarray(attributes.get("classes_", [-1, 1]))
    is_newer = "solver_type" in intake or "_training_rows" in attributes or not np.all(intake.get("factors", 1))
    return NEWEST_FORMAT if is_newer or classes.size < 2 or classes.dtype.kind == "T" else FORMAT


def restore_state(state: dict[str, Any]) -> dict[str, Any]:
    require_known_format(state["format"])
    attributes = dict(state["attributes"])
    if "report_" in attributes:
        attributes["report_"] = untabulate(Fields(attributes["report_"]))
    return attributes


class NewerFormatError(ValueError):
    pass


def require_known_format(version: Any) -> None:
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"its format version is {version!r}")
    if version > NEWEST_FORMAT:
        raise NewerFormatError(
            f"The model has format {version}, and this fastsvm reads up to {NEWEST_FORMAT}. Upgrade fastsvm."
        )


def tabulate(reports: list[Report]) -> dict[str, Array]:
    """By column, because there can be a great many pairs."""
    histories = [report.history for report in reports]
    return {name: np.array([getattr(report, name) for report in reports]) for name in REPORT_COLUMNS} | {
        "history_lengths": np.array([len(history) for history in histories]),
        "history": np.concatenate(histories).view(np.float64).reshape(-1, len(HISTORY_FIELDS)),
    }


def untabulate(table: Fields) -> list[Report]:
    lengths = table.array("history_lengths", "i", None)
    history = np.array(
        table.array("history", "f", lengths.sum(), len(HISTORY_FIELDS), finite=False), np.float64, order="C"
    )
    histories = np.split(history.view(HISTORY)[:, 0], np.cumsum(lengths)[:-1])
    columns = [table.array(name, "bUfi", len(lengths), finite=False).tolist() for name in REPORT_COLUMNS]
    return [Report(*row) for row in zip(*columns, histories, strict=True)]


class Fields:
    """Reads attributes that came from outside, and raises ValueError unless they are as expected."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.attributes = attributes

    def __contains__(self, name: str) -> bool:
        return name in self.attributes

    def __getitem__(self, name: str) -> Any:
        self.require(name in self.attributes, f"{name} is missing")
        return self.attributes[name]

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            raise ValueError(f"The model's attributes disagree: {problem}.")

    def count(self, name: str) -> int:
        self.require(isinstance(self[name], Integral) and self[name] >= 0, f"{name} is not a count")
        return int(self[name])

    def array(self, name: str, kinds: str, *shape: int | None, finite: bool = True) -> Array:
        """`kinds` are numpy's letters, and None in the shape is any length."""
        self.require(isinstance(self[name], np.ndarray), f"{name} is not an array")
        return np.asarray(self.matrix(name, kinds, *shape, finite=finite))

    def matrix(self, name: str, kinds: str, *shape: int | None, finite: bool = True) -> Data:
        """The same, but it may be sparse."""
        value = self[name]
        self.require(isinstance(value, np.ndarray) or is_sparse(value), f"{name} is not an array")
        is_float = value.dtype.kind == "f"
        if value.dtype.kind not in kinds or (kinds == "f" and value.dtype != np.float64):
            self.require(False, f"{name} has type {value.dtype}")  # naming a type is slow
        fits = value.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, value.shape, strict=True)
        )
        self.require(fits, f"{name} has shape {value.shape}, not {shape}")
        if finite and is_float:
            self.require(np.isfinite(value.data if is_sparse(value) else value).all(), f"{name} is not finite")
        return value
