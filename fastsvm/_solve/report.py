"""From a solver's result to a report, and to a warning if it fell short."""

import math
from collections.abc import Sequence
from typing import Any

from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.errors import ConvergenceWarning, overflow_error, warn
from fastsvm._solve.dual.formulations import Problem

ADVICE = {
    "max_iter": ("it reached max_iter", "Raise max_iter."),
    "max_time": ("it reached max_time", "Raise max_time, or set it to None."),
    "callback": ("the callback asked it to", "Let it run longer for the optimum."),
    "budget": (
        "it used up its work budget",
        "Scale the features, or lower C (raise nu). With C=inf, the classes may not be separable.",
    ),
    "stalled": ("float64 rounding hides any further progress", "Scale the features, lower C (raise nu), or raise tol."),
    "unbounded": (
        "C=inf asks for a hard margin, but the classes are not separable with this kernel (in regression: no "
        "function keeps every target within epsilon), as far as float64 can tell",
        "Use a finite C, or remove rows that conflict.",
    ),
}


def make_report(result: dict[str, Any], problem: Problem, scale: float, is_convex: bool) -> Report:
    """From what Solver.solve returns. Raises if there is no model to report on."""
    half_norm, violation = result["quadratic"] / 2, result["violation"] / min(1, scale)
    if result["status"] == "overflow" or not math.isfinite(half_norm):
        raise overflow_error("The dual coefficients are not finite: the kernel's values, times C, overflow float64.")
    dual, primal = result["linear"] - half_norm, half_norm + result["penalty"]
    if problem.is_cone:
        primal = half_norm
    if problem.is_cone and problem.has_margin:  # no slack exceeds the violation, so w / (1 - violation) is feasible
        primal = half_norm / (1 - violation) ** 2 if violation < 1 else math.inf
    if not is_convex:
        primal = math.nan
    return Report(
        converged=result["status"] == "converged",
        status=result["status"],
        violation=violation,
        gap=relative_gap(primal, dual),
        primal_objective=primal,
        dual_objective=dual,
        iterations=result["steps"],
        seconds=result["seconds"],
        kernel_evaluations=result["evaluations"],
        history=result["history"].view(HISTORY)[:, 0],
    )


def relative_gap(primal: float, dual: float) -> float:
    if primal <= dual:
        return 0.0
    return 1.0 if primal == math.inf else (primal - dual) / max(abs(primal), abs(dual))


def warn_unless_converged(reports: Sequence[Report], tol: float, folds_converged: bool = True) -> None:
    failures = [report for report in reports if report.status in ADVICE]
    if failures:
        worst = max(failures, key=lambda report: report.violation)
        cause, advice = ADVICE[worst.status]
        where = f" in {len(failures)} of {len(reports)} problems" if len(reports) > 1 else ""
        warn(
            f"Solver terminated early{where}, and so failed to converge, because {cause}. The optimality gap that "
            f"it reached is {worst.violation:.3g}, and tol is {tol:g}. {advice}",
            ConvergenceWarning,
        )
    elif not folds_converged and all(report.converged for report in reports):
        warn(
            "The model converged, but a fold of its calibration stopped early, so its probabilities may be poor. "
            "Raise max_time or max_iter, or scale the features.",
            ConvergenceWarning,
        )
