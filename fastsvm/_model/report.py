"""What a fit says about each problem that it solved."""

import math
from collections import UserList
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array

HISTORY_FIELDS = ("iterations", "seconds", "violation", "dual_objective")
HISTORY: np.dtype[Any] = np.dtype([(name, np.float64) for name in HISTORY_FIELDS])


@dataclass(frozen=True)
class Report:
    """How the solve of one problem ended: an entry in an estimator's `report_`.

    SGD and the budget estimators have no dual problem, so their `violation`, `gap` and `dual_objective` are NaN, and
    their `history` is empty.

    Attributes
    ----------
    converged : bool
        Whether the violation is at most `tol`. In SGD, whether the descent levelled off. In a budget
        estimator, whether it took all its steps.
    status : str
        `"converged"`; what stopped it early: `"max_iter"`, `"max_time"`, `"callback"`, `"budget"` (the work
        budget of `max_iter=-1`) or `"stalled"` (rounding hides any further progress); `"unbounded"` (no hard
        margin exists); `"no_margin"` (`nu` was raised, and the other fields are for that `nu`); or `"unknown"`
        (the model came from scikit-learn, or from a LIBSVM or LIBLINEAR file).
    violation : float
        In a kernel SVM, the KKT violation: the maximal violating pair's gap, which is LIBSVM's stopping
        quantity, as float64 gives it from scratch. For NuSVC it is divided by the scale r, where r < 1, and the
        objectives are those before scaling. For SVDD and QuantileSVR it is divided by the problem's scale, as `tol`
        describes. In the linear and Nystroem estimators it equals `gap`.
    gap : float
        The relative difference of the two objectives. At a large C it can be wide though the KKT violation is
        small, because each slack is multiplied by C.
    primal_objective : float
        An upper bound on the optimum. In SGD it is the last epoch's mean objective, and in a budget
        estimator an estimate from a sample, with the loss's corners rounded. Like `gap`, it is NaN for an indefinite
        kernel.
    dual_objective : float
        A lower bound on the optimum. In a kernel SVM with over 1,024 support vectors, both objectives may share
        a float32 error of about one part in a million.
    iterations : int
        The iterations that it took, as `max_iter` counts them.
    seconds : float
        The time that it took.
    kernel_evaluations : int
        The kernel values that it computed. Only the kernel SVMs count them, and the others give 0.
    history : ndarray
        Up to 129 rounds, as a structured array of `iterations`, `seconds`, `violation` and `dual_objective`.
        With more than 127 problems each keeps fewer, but always its last.
    form : str
        How the rows were laid out for the arithmetic: `"dense"` or `"sparse"`, and for a kernel also `"indexed"`,
        `"split"`, `"grid"`, `"distance"`, `"bits"`, `"precomputed"` or `"function"`. It is `"none"` if there was
        nothing to solve, and `"unknown"` if the model was solved elsewhere, or stored by a release that lacked it.
    route : str
        The ways that the solve took, joined by commas, such as `"coordinate descent, Newton"`, or else `"none"` or
        `"unknown"`. The manual's page on the architecture lists them. Like `form`, it is there to explain a fit's
        speed, and its words may change between releases.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> report = SVC().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).report_[0]
    >>> report.status, report.violation <= 1e-3
    ('converged', True)
    """

    converged: bool
    status: str
    violation: float
    gap: float
    primal_objective: float
    dual_objective: float
    iterations: int
    seconds: float
    kernel_evaluations: int
    history: Array = field(repr=False, compare=False)
    form: str = "unknown"
    route: str = "unknown"


UNKNOWN = Report(False, "unknown", math.nan, math.nan, math.nan, math.nan, 0, 0.0, 0, np.zeros(0, HISTORY))
COLUMNS = [each.name for each in fields(Report) if each.name != "history"]


class Reports(UserList[Report]):
    """A list that is held as a table, by column, since there can be a great many pairs. Entries are made on demand.

    Beside the COLUMNS, the table has all the problems' `history`, one after another, and their `history_lengths`.
    """

    def __init__(self, table: dict[str, Array]) -> None:
        self.table = table

    @cached_property
    def data(self) -> list[Report]:  # type: ignore[override]
        return list(self)

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum(self.table["history_lengths"])

    @property
    def is_listed(self) -> bool:
        """Has the whole list been made? A user may then have changed it, so the table no longer counts."""
        return "data" in vars(self)

    def __len__(self) -> int:
        return len(self.data if self.is_listed else self.table["converged"])

    def __getitem__(self, index: Any) -> Any:
        if self.is_listed:
            return self.data[index]
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self._entry(at) for at in chosen]
        return self._entry(chosen)

    def _entry(self, at: int) -> Report:
        end = self._ends[at]
        start = end - self.table["history_lengths"][at]
        history = self.table["history"][start:end].view(HISTORY)[:, 0]
        return Report(history=history, **{name: self.table[name].item(at) for name in COLUMNS})

    def __add__(self, other: Any) -> Any:
        return self.data + list(other)

    def __radd__(self, other: Any) -> Any:
        return list(other) + self.data

    def __mul__(self, times: Any) -> Any:
        return self.data * times

    def __rmul__(self, times: Any) -> Any:
        return self.data * times

    def copy(self) -> Any:
        return list(self)

    __copy__ = copy


def all_converged(reports: Sequence[Report]) -> bool:
    if isinstance(reports, Reports):
        return bool(np.count_nonzero(reports.table["converged"]) == len(reports))
    return all(report.converged for report in reports)


def tabulate(reports: Sequence[Report]) -> dict[str, Array]:
    """The table that Reports would hold."""
    if isinstance(reports, Reports) and not reports.is_listed:
        return reports.table
    table = {name: np.array([getattr(report, name) for report in reports]) for name in COLUMNS}
    histories = [report.history for report in reports]
    table["history_lengths"] = np.array([len(history) for history in histories])
    table["history"] = np.concatenate(histories).view(np.float64).reshape(-1, len(HISTORY_FIELDS))
    return table
