"""The warning for a fit that fell short."""

from collections.abc import Sequence

from fastsvm._model.report import Report, all_converged
from fastsvm._runtime.errors import ConvergenceWarning, warn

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


def warn_unless_converged(reports: Sequence[Report], tol: float, folds_converged: bool = True) -> None:
    if not all_converged(reports):
        _warn_of_worst(reports, tol)
    elif not folds_converged:
        warn(
            "The model converged, but a fold of its calibration stopped early, so its probabilities may be poor. "
            "Raise max_time or max_iter, or scale the features.",
            ConvergenceWarning,
        )


def _warn_of_worst(reports: Sequence[Report], tol: float) -> None:
    """Explain the problem that stopped furthest from tol. A status that has no ADVICE has a warning of its own."""
    failures = [report for report in reports if report.status in ADVICE]
    if not failures:
        return
    worst = max(failures, key=lambda report: report.violation)
    cause, advice = ADVICE[worst.status]
    where = f" in {len(failures)} of {len(reports)} problems" if len(reports) > 1 else ""
    warn(
        f"Solver terminated early{where}, and so failed to converge, because {cause}. The optimality gap that "
        f"it reached is {worst.violation:.3g}, and tol is {tol:g}. {advice}",
        ConvergenceWarning,
    )
