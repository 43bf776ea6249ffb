"""Semismooth Newton inside an augmented Lagrangian, for the L2 penalty.

With its kinks rounded off, the objective is piecewise quadratic, and Newton's method with an exact
line search ends in a few steps, whatever the features' scales. Each outer step moves the rounding
to the new dual point and sharpens it (Li, Sun and Toh 2018, "A highly efficient semismooth Newton
augmented Lagrangian method for solving Lasso problems"). Squared losses need no outer steps.
"""

import math

import numpy as np

from fastsvm._runtime.arrays import Floats
from fastsvm._solve.linear.design import inner
from fastsvm._solve.linear.losses import LossTerm, Totals
from fastsvm._solve.linear.stopping import StoppingRule

LARGEST_CHOLESKY = 2048
GROWTH = 3.0
SOLVED = 0.05  # an outer step waits until Newton's decrement is this small beside the rounding's gap
STIFFEST = 1e10  # times the first stiffness
IDLE_STEPS = 12
CG_STEPS, CG_REDUCTION = 1000, 1e-3


def objectives(w: Floats, totals: Totals, penalties: Floats) -> tuple[float, float, int]:
    primal = inner(w * penalties, w) / 2 + totals.loss
    return primal, totals.gain - totals.softening - inner(totals.pull * penalties, totals.pull) / 2, totals.support


def newton(term: LossTerm, w: Floats, stiffness: float, stopping: StoppingRule) -> None:
    """Improve w in place."""
    penalties, stiffest = term.penalties, STIFFEST * stiffness
    step, decrement, idle = 1.0, math.inf, 0
    term.place(w)
    if term.has_kinks:
        term.anchor(stiffness)
    while True:
        totals, best = term.evaluate(), stopping.best_gap
        primal, dual, support = objectives(w, totals, penalties)
        unbalanced = abs(inner(w * (1 - penalties), totals.pull))
        is_over = stopping.should_stop(primal, dual - unbalanced, support)
        idle = idle + 1 if step * decrement <= 1e-15 * primal and not stopping.gap < 0.9 * best else 0
        if idle >= IDLE_STEPS and stopping.status == "running":
            stopping.status, is_over = "stalled", True
        if is_over:
            term.place(w)
            if stopping.conclude(*objectives(w, term.certify(), penalties)):
                return
        # The part of the gap that is due to the rounding, which no Newton step can remove.
        rounding = totals.loss - (totals.gain - totals.softening - inner(w, totals.pull))
        if term.has_kinks and rounding > max(0 if idle else decrement / SOLVED, stopping.tol * primal / 2):
            term.anchor(stiffness := min(GROWTH * stiffness, stiffest))
            totals = term.evaluate()
        step, decrement = _step(term, w, totals.pull - penalties * w)
        stopping.iterations += 1


def _step(term: LossTerm, w: Floats, descent: Floats) -> tuple[float, float]:
    """Returns the step, and the decrement: the fall that a whole one promised. A step that a kink cut short
    gains little, however far off the minimum is."""
    direction = _factorise(term, descent) if len(w) <= LARGEST_CHOLESKY else _conjugate_gradients(term, descent)
    term.aim(direction)
    penalised, steepness = term.penalties * direction, inner(descent, direction)
    step = _line_search(term, inner(penalised, w), inner(penalised, direction), steepness)
    term.move(step)
    w += step * direction
    return step, steepness / 2


def _damping(term: LossTerm, diagonal: Floats, descent: Floats) -> Floats:
    """With an empty band a free intercept has no curvature. It then takes a step of 1."""
    return np.where((term.penalties == 0) & (diagonal <= 0), np.abs(descent) + 1e-100, term.penalties)


def _factorise(term: LossTerm, descent: Floats) -> Floats:
    H = term.hessian()
    H.flat[:: len(H) + 1] += _damping(term, H.diagonal(), descent)
    return term.equations.solve(H, descent)


def _conjugate_gradients(term: LossTerm, descent: Floats) -> Floats:
    diagonal = term.hessian_diagonal()
    damping = _damping(term, diagonal, descent)
    scaling = 1 / (damping + diagonal / 100)  # the full diagonal would spread the eigenvalues that are 1
    x, residual, search = np.zeros(len(descent)), descent.copy(), scaling * descent
    size = first = inner(residual, search)
    for _ in range(CG_STEPS):
        image = damping * search + term.hessian_times(search)
        if not (size > CG_REDUCTION * first and (curvature := inner(search, image)) > 0):
            break
        x += size / curvature * search
        residual -= size / curvature * image
        size, before = inner(residual, scaled := scaling * residual), size
        search = scaled + size / before * search
    return x


def _line_search(term: LossTerm, norm_slope: float, norm_curvature: float, steepness: float) -> float:
    """The root in [0, 1] of the derivative, which rises piecewise linearly: Newton's method in a bracket."""
    low, high, step = 0.0, 1.0, 1.0
    for _ in range(100):
        slope, curvature = term.slope(step)
        slope, curvature = slope + norm_slope + step * norm_curvature, curvature + norm_curvature
        if abs(slope) <= 1e-3 * steepness or (step == 1 and slope < 0):
            return step
        low, high = (step, high) if slope < 0 else (low, step)
        guess = step - slope / curvature if curvature > 0 else low
        step = guess if low < guess < high else (low + high) / 2 if low else high / 8
        if high - low < 1e-6 * high:
            break
    return step
