"""An estimator's versioned state, which pickles and .fsvm files share. docs/formats.md describes it.

It holds only built-in types, numpy arrays and CSR matrices, never a class of ours, so that
modules can move without breaking old pickles.
"""

import dataclasses
from typing import Any

import numpy as np

from fastsvm._model.report import HISTORY, HISTORY_FIELDS, Report
from fastsvm._model.schema import EXTRAS
from fastsvm._runtime.arrays import Array
from fastsvm._validation.fields import Fields

FORMAT, NEWEST_FORMAT = 1, 2  # a model gets the first unless it needs the second
REPORT_COLUMNS = [field.name for field in dataclasses.fields(Report) if field.name != "history"]


def take_state(attributes: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in attributes.items() if name != "_cached"}
    if hasattr(kept.get("classes_"), "to_numpy"):  # set by hand, from a frame
        kept["classes_"] = np.asarray(kept["classes_"])
    if "report_" in kept:
        kept["report_"] = tabulate(kept["report_"])
    return {"format": format_of(kept), "attributes": kept}


def format_of(attributes: dict[str, Any]) -> int:
    """The oldest format whose readers get this model right."""
    if "best_estimator_" in attributes:
        return format_of(vars(attributes["best_estimator_"]))
    extras, classes = attributes.get(EXTRAS, {}), np.asarray(attributes.get("classes_", [-1, 1]))
    is_newer = "solver_type" in extras or "_training_rows" in attributes or not np.all(extras.get("factors", 1))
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
