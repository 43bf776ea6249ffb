"""An independent check that a timed fit reached its tolerance."""

from __future__ import annotations

from typing import Any

import numpy as np

from tests import linear_reference as linear
from tests.reference import judge

MOST_PAIR_VALUES = 2e8  # rows x pairs: the naive judge holds them all


def excess(model: Any, X: Any, y: Any) -> float | None:
    """What `tol` bounds, over `tol`, by the tests' judges. None for SGD and for a fit that warned, which claim no
    optimum, and for what the judges cannot read: a meta-estimator, or a model of very many pairs."""
    reports = getattr(model, "report_", None)
    if "SGD" in type(model).__name__ or not reports or not all(report.converged for report in reports):
        return None
    if hasattr(model, "support_"):
        is_readable = len(y) * len(reports) <= MOST_PAIR_VALUES
        return float(judge(model, X, y).violation / model.tol) if is_readable else None
    X = X.astype(np.float64)
    if getattr(model, "multi_class", "ovr") == "ovr":
        return float(linear.duality_gap(model, X, y) / model.tol)
    return float((1 - reports[0].dual_objective / linear.crammer_singer_objective(model, X, y)) / model.tol)


def describe(found: float | None) -> str:
    return "" if found is None else f"{found:.2f}" + " MISSED" * (not found <= 1)
