"""Checkpoints of the first format, which do not store what their fit derived from the rows. It is derived again, by
the rules of that format, and the fingerprint confirms it."""

from typing import Any

import numpy as np

import fastsvm
from fastsvm._kernels import kernel_class, resolve_kernel
from fastsvm._kernels.domain import OfSums
from fastsvm._kernels.gamma import resolve_gamma
from fastsvm._kernels.named import TiledKernel, apply_in_numpy
from fastsvm._runtime.arrays import Data, Floats, is_sparse, median_row
from fastsvm._runtime.columns import UsedColumns
from fastsvm._solve.dual.checkpoint import Checkpoint, fingerprint
from fastsvm._solve.dual.formulations import sphere
from fastsvm._solve.dual.solution import Plan


def migrate(checkpoint: Checkpoint, estimator: Any, X: Data, plan: Plan) -> None:
    if issubclass(kernel_class(estimator.kernel), OfSums) and checkpoint.derives_gamma:
        checkpoint.gamma = resolve_gamma("scale", X, True)  # from the variance, as for the RBF kernel
    kernel = resolve_kernel(estimator.kernel, checkpoint.gamma, estimator.degree, estimator.coef0, X)
    tol = float(estimator.tol)
    is_sphere = isinstance(estimator, fastsvm.SVDD)
    if is_sphere and isinstance(kernel, TiledKernel) and not kernel.is_local:
        diagonal = _diagonal(kernel, X)
        plan = plan._replace(problems=[sphere(plan.problems[0], diagonal)])
        tol *= min(1.0, float(np.abs(diagonal).max()) or 1.0)
    checkpoint.require_same_fit(checkpoint.saved["fingerprint"] == fingerprint(plan, X, kernel, tol))
    if kernel.is_linear:  # no other kernel's gradients and intercepts depend on the centre
        used = UsedColumns(X).narrowed(X)
        checkpoint.saved["centre"] = np.zeros(used.shape[1]) if is_sphere else median_row(used)


def _diagonal(kernel: TiledKernel, X: Data) -> Floats:
    """K(x, x) for each row. It is summed in the order of X's layout, since the fingerprint has every bit of it."""
    X = X.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        squares = np.asarray(X.power(2).sum(axis=1)).ravel() if is_sparse(X) else np.square(X).sum(axis=1)
        return np.asarray(kernel.express_own(apply_in_numpy, squares))
