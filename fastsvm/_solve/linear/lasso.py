"""The L1 penalty with the squared hinge: proximal Newton, with coordinate descent on each model.

    primal   |w|_1 + sum of cost max(0, 1 - y w.x)^2
    dual     gain - softening,   subject to  |pull| <= 1 in every entry

Shrinking the loss's gradient until it meets that constraint gives a dual point.
"""

import numpy as np

from fastsvm._core.linear import Design, lasso
from fastsvm._model.hyperplanes import as_design
from fastsvm._runtime.arrays import Data, Floats, stack_rows
from fastsvm._solve.linear.design import inner
from fastsvm._solve.linear.losses import BinaryLoss, Totals
from fastsvm._solve.linear.newton import IDLE_STEPS
from fastsvm._solve.linear.stopping import StoppingRule

MOST_EXACT_FEATURES = 1024
SWEEPS = 100


def columns_of(X: Data, bias: float) -> Design | None:
    """The transpose, constant included. Few features do not need it: they work on the Hessian."""
    if X.shape[1] < MOST_EXACT_FEATURES:
        return None
    return as_design(stack_rows(X.T, np.full((1, X.shape[0]), bias, X.dtype)))


def proximal_newton(term: BinaryLoss, columns: Design | None, w: Floats, stopping: StoppingRule) -> None:
    """Improve w in place."""
    penalties, idle = term.penalties, 0
    term.place(w)
    totals = term.evaluate()
    while True:
        best, (primal, dual, support) = stopping.best_gap, _objectives(w, totals, penalties)
        is_over = stopping.should_stop(primal, dual - abs(inner(w * (1 - penalties), totals.pull)), support)
        if idle >= IDLE_STEPS and stopping.status == "running":
            stopping.status, is_over = "stalled", True
        if is_over and stopping.conclude(*_objectives(w, term.certify(), penalties)):
            return
        totals = _backtrack(term, w, _minimise_model(term, columns, w, totals.pull) - w, primal)
        is_idle = _objectives(w, totals, penalties)[0] >= (1 - 1e-15) * primal and not stopping.gap < 0.9 * best
        idle, stopping.iterations = idle + 1 if is_idle else 0, stopping.iterations + 1


def _objectives(w: Floats, totals: Totals, penalties: Floats) -> tuple[float, float, int]:
    shrink = 1 / max(1.0, np.abs(penalties * totals.pull).max())
    return inner(penalties, np.abs(w)) + totals.loss, shrink * (totals.gain - shrink * totals.softening), totals.support


def _backtrack(term: BinaryLoss, w: Floats, direction: Floats, primal: float) -> Totals:
    """The whole step is tried first, because only it keeps the model's exact zeros."""
    term.aim(direction)
    term.move(step := 1.0)
    while True:
        totals, moved = term.evaluate(), w + step * direction
        if _objectives(moved, totals, term.penalties)[0] <= (1 + 1e-14) * primal or step < 1e-12:
            w[:] = moved
            return totals
        term.move(-0.5 * step)
        step /= 2


def _minimise_model(term: BinaryLoss, columns: Design | None, w: Floats, pull: Floats) -> Floats:
    penalties = term.penalties
    if columns is None:
        return _feature_sign_search(term, w, pull)
    worst = np.where(w == 0, np.abs(pull) - penalties, np.abs(pull - penalties * np.sign(w))).max()
    (rows, curvatures), weights, target = term.curved_rows(), np.zeros(columns.features), w.copy()
    weights[rows] = curvatures
    lasso(columns, weights, pull, penalties, target, worst / 20, SWEEPS, term.team)
    return target


def _feature_sign_search(term: BinaryLoss, w: Floats, pull: Floats) -> Floats:
    """The model's minimum by linear solves, which no scaling slows (after Lee et al. 2006, "Efficient
    sparse coding algorithms"). Guess the signs, solve, and go as far as the signs hold."""
    H, penalties, x = term.hessian(), term.penalties, w.copy()
    H += np.triu(H, 1).T
    H.flat[:: len(H) + 1] = (1 + 1e-10) * H.diagonal().clip(min=0) + 1e-10
    signs, is_solved = np.sign(x), True
    for _ in range(SWEEPS):
        force = pull - np.einsum("ij,j->i", H, x - w)
        if is_solved:  # admit the zeros that violate most
            excess = np.where(signs == 0, (np.abs(force) - penalties) / np.sqrt(H.diagonal()), 0)
            joining = (excess > 0) & (excess >= excess.max() / 4) & (np.abs(force) > penalties + 1e-12)
            if not joining.any() and not np.array_equal(x, w):
                break
            signs[joining] = np.sign(force[joining])
        if not len(live := np.flatnonzero(signs)):
            break
        change = term.equations.solve(np.ascontiguousarray(H[np.ix_(live, live)]), (force - penalties * signs)[live])
        reach = np.where((signs[live] * change < 0) & (penalties[live] > 0), -x[live] / change, np.inf)
        step, is_solved = min(1.0, reach.min()), reach.min() >= 1
        x[live] += step * change
        x[live[reach <= step]] = signs[live[reach <= step]] = 0
    return x
