"""From a fit's solutions to the function that it keeps, and to its reports."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from fastsvm._core.dual import DETOURS, STATUS_NAMES, Solutions
from fastsvm._core.runtime import Team
from fastsvm._kernels.base import BoundKernel
from fastsvm._kernels.given import BoundFunction
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.normals import sum_by_pair
from fastsvm._model.report import HISTORY_FIELDS, Report, Reports
from fastsvm._planning import routes
from fastsvm._planning.costs import shape_of
from fastsvm._runtime.arrays import Array, Data, Floats, count_rows, is_sparse, shifted, take, to_csr
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve.report import ADVICE, warn_unless_converged
from fastsvm._solve.settings import Settings

STATUSES = np.array(STATUS_NAMES, object)
CONVERGED, UNBOUNDED, OVERFLOW = map(STATUS_NAMES.index, ("converged", "unbounded", "overflow"))
# The fields that a Report and the solver's Outcome both have.
FIGURES = ("violation", "gap", "primal_objective", "dual_objective", "iterations", "seconds", "kernel_evaluations")


def reports_of(outcomes: Array, history: Floats, form: str, route: str) -> Reports:
    """The dual solver's outcomes as reports. `form` and `route` are the bound kernel's."""
    codes = outcomes["status"]
    forms, routes_taken = _names_by_detours(form, route).take(outcomes["detours"], axis=1)
    table = {name: outcomes[name] for name in FIGURES}
    table["converged"] = codes == CONVERGED
    table["status"] = STATUSES.take(codes)
    table["form"] = forms
    table["route"] = routes_taken
    table["history_lengths"] = outcomes["history_length"]
    table["history"] = history
    return Reports(table)


@cache
def _names_by_detours(form: str, route: str) -> Array:
    """Two rows, the form and the whole route, with a column for each value that an outcome's `detours` can have."""
    whole_routes = []
    for flags in range(sum(DETOURS.values()) + 1):
        taken = [name for name, flag in DETOURS.items() if flags & flag]
        whole_routes.append(", ".join([route, *taken]))
    return np.array([[form] * len(whole_routes), whole_routes], object)


def detours_in(route: str) -> int:
    """The flags of the detours that a report's route names."""
    return sum(DETOURS.get(name, 0) for name in route.split(", "))


def usable_reports(solutions: Solutions, bound: BoundKernel, settings: Settings) -> Reports:
    """A fit's reports, or an error if there is no model to report on. With `max_iter`, a hard margin that does not
    exist is one more way to stop early, as it is in scikit-learn."""
    codes = set(solutions.outcomes["status"].tolist())
    if OVERFLOW in codes:
        raise overflow_error("The dual coefficients are not finite: the kernel's values, times C, overflow float64.")
    if settings.max_iter < 0 and UNBOUNDED in codes:
        cause, advice = ADVICE["unbounded"]
        raise ValueError(f"{cause}. {advice}")
    outcomes = solutions.outcomes
    history = solutions.histories()
    if settings.unit != 1:
        outcomes = outcomes.copy()
        history = history.copy()
        outcomes["violation"] /= settings.unit
        history[:, HISTORY_FIELDS.index("violation")] /= settings.unit
    return reports_of(outcomes, history, bound.form, bound.route)


def warn_of(reports: Sequence[Report], outcomes: Array, tol: float) -> None:
    folds_converged = np.count_nonzero(outcomes["folds_converged"]) == len(outcomes)
    warn_unless_converged(reports, tol, folds_converged)


def assemble(bound: BoundKernel, X: Any, solutions: Solutions, threads: int) -> KernelExpansion:
    """The solutions as one function, with what this kind of kernel needs to keep of the training rows."""
    rows, weights, counts = solutions.support()
    intercepts = solutions.outcomes["intercept"].copy()
    support: Array = rows.astype(index_type(count_rows(X)))
    if isinstance(bound, BoundFunction):
        is_pairwise = bound.is_pairwise_on(rows)
        vectors = take(X, rows) if is_pairwise else X
        return KernelExpansion(bound.kernel, vectors, weights, intercepts, support, counts, None, not is_pairwise)
    if not isinstance(bound, BoundTiles):
        return KernelExpansion(bound.kernel, None, weights, intercepts, support, counts)
    vectors = X[rows].astype(np.float64, copy=False) if is_sparse(X) else np.ascontiguousarray(X[rows], np.float64)
    normals = None
    if bound.kernel.is_linear:
        with Team(threads) as team:
            normals, shifts = _collapse(bound, vectors, weights, counts, team)
        intercepts -= shifts
    coefficients = to_csr(weights) if is_sparse(X) else weights
    return KernelExpansion(bound.kernel, vectors, coefficients, intercepts, support, counts, normals)


def index_type(rows: int) -> type:
    return np.int32 if rows < 2**31 else np.int64


def _collapse(
    bound: BoundTiles, vectors: Data, weights: Floats, counts: Array | None, team: Team
) -> tuple[Data, Floats]:
    """A linear kernel's weights, if they are worth keeping, and their products with the solver's centre."""
    vectors = bound.columns.narrowed(vectors)
    centre = bound.centre
    if counts is not None and not routes.keeps_normals(shape_of(vectors), len(counts)):
        products = _times(shifted(vectors, centre), centre)[:, None]
        return None, sum_by_pair(products, np.zeros(1), weights, counts, team)[:, 0]
    normals = sum_by_pair(vectors, centre, weights, counts, team)
    return bound.columns.widened(normals), _times(normals, centre)


def _times(rows: Data, vector: Floats) -> Floats:
    """rows @ vector, but not by BLAS, whose rounding depends on its threads."""
    return np.asarray(rows @ vector if is_sparse(rows) else np.einsum("rf,f->r", rows, vector))
