from fastsvm._core.design import Design
from fastsvm._core.steps import Stepper
from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Floats, Indices

class LinearStepper(Stepper):
    owed: float
    def begin(
        self,
        design: Design,
        V: Floats,
        sums: Floats | None,
        intercept_sums: Floats,
        average_from: float,
        taken: Floats | None,
        owed: float,
    ) -> None: ...
    def values(self, rows: Indices) -> Floats: ...
    def stop(self, columns: Indices) -> None: ...
    def run(self, order: Indices, team: Team) -> None: ...
