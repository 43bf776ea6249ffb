"""Checkpoints of the first format, which do not store what their fit derived from the rows. It is derived again, by
the rules of that format, and the fingerprint confirms it."""

import math
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.runtime import Team
from fastsvm._kernels import kernel_class, resolve_kernel
from fastsvm._kernels.domain import OfSums
from fastsvm._kernels.gamma import resolve_gamma
from fastsvm._kernels.named import TiledKernel, apply_in_numpy
from fastsvm._runtime.arrays import Data, Floats, is_sparse, median_row
from fastsvm._runtime.columns import UsedColumns
from fastsvm._solve.dual.checkpoint import Checkpoint, fingerprint
from fastsvm._solve.dual.formulations import Problem, sphere
from fastsvm._solve.dual.solution import Plan


def migrate(checkpoint: Checkpoint, estimator: Any, X: Data, plan: Plan) -> None:
    if issubclass(kernel_class(estimator.kernel), OfSums) and checkpoint.derives_gamma:
        checkpoint.gamma = resolve_gamma("scale", X, True)  # from the variance, as for the RBF kernel
    kernel = resolve_kernel(estimator.kernel, checkpoint.gamma, estimator.degree, estimator.coef0, X)
    tol = float(estimator.tol)
    is_sphere = isinstance(estimator, fastsvm.SVDD)
    if is_sphere and isinstance(kernel, TiledKernel) and not kernel.is_local:
        diagonal = _diagonal(kernel, X)
        problem = sphere(plan.problems[0], diagonal)._replace(has_diagonal=False)  # that format's digest has it
        plan = plan._replace(problems=[problem])
        tol *= min(1.0, float(np.abs(diagonal).max()) or 1.0)
    is_same = checkpoint.saved["fingerprint"] == fingerprint(plan, X, kernel, tol)
    if not is_same and is_sphere and kernel.name in ("poly", "sigmoid"):
        # numpy rounds their diagonals differently on other processors, so the state must speak for itself.
        is_same = _is_state_of(checkpoint.saved.get("state_0"), plan.problems[0], kernel, X)
    checkpoint.require_same_fit(is_same)
    if kernel.is_linear:  # no other kernel's gradients and intercepts depend on the centre
        used = UsedColumns(X).narrowed(X)
        checkpoint.saved["centre"] = np.zeros(used.shape[1]) if is_sphere else median_row(used)


def _is_state_of(state: Floats | None, problem: Problem, kernel: Any, X: Data) -> bool:
    """Are the state's values feasible for this problem, and is its gradient theirs, within its stored bound?"""
    variables = problem.variables()
    if state is None or state.shape != (4, len(variables)):
        return False
    _, values, gradient, error = state
    is_in_box = ((values >= 0) & (values <= variables["upper"])).all()
    if not (is_in_box and math.isclose(values.sum(), problem.total)):
        return False
    rows = variables["row"].astype(np.intp)
    is_support = values > 0
    team = Team(1)
    sums = kernel.bind(X, team).source(team).apply_array(rows[is_support], values[is_support], rows, True)
    bound = error + 1e-12 * (np.abs(sums) + np.abs(gradient))
    return bool((np.abs(variables["linear"] - sums - gradient) <= bound).all())


def _diagonal(kernel: TiledKernel, X: Data) -> Floats:
    """K(x, x) for each row. It is summed in the order of X's layout, since the fingerprint has every bit of it."""
    X = X.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        squares = np.asarray(X.power(2).sum(axis=1)).ravel() if is_sparse(X) else np.square(X).sum(axis=1)
        return np.asarray(kernel.express_own(apply_in_numpy, squares))
