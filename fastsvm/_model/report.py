"""What a fit says about each problem that it solved."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array

HISTORY_FIELDS = ("iterations", "seconds", "violation", "dual_objective")
HISTORY: np.dtype[Any] = np.dtype([(name, np.float64) for name in HISTORY_FIELDS])


@dataclass(frozen=True)
class Report:
    """One binary problem's entry in `report_`. docs/api.md defines the fields."""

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
