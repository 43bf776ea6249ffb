from collections.abc import Mapping
from typing import Any

from fastsvm._runtime.arrays import Array, Floats, Indices

Schedule: Mapping[str, int]  # an enumeration, used only by name

class Stepper:
    t: float
    peak: float
    intercept: Floats
    def __init__(
        self,
        rule: dict[str, Any],
        targets: Floats,
        weights: Floats,
        positives: Floats | None,
        positive_weights: Floats | None,
        negative_weight: float,
        intercepts: Floats,
        t: float,
    ) -> None: ...
    def set_rate(self, eta0: float) -> None: ...
    def take_objectives(self) -> Floats: ...

class KernelStepper(Stepper):
    def run(self, rows: Indices, values: Floats, gram: Array) -> tuple[float, Floats]: ...
