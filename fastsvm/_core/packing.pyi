from fastsvm._core.matrix import Matrix
from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Indices

class Formula:
    def __init__(
        self, isa: str, name: str, form: str, features: int, degree: int, coef0: float, gain: float, common: Indices
    ) -> None: ...

class PackedRows: ...

class Rows:
    def __init__(self, formula: Formula, matrix: Matrix) -> None: ...
    def keep(self, team: Team) -> None: ...
