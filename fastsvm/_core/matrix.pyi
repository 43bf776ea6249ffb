from typing import Any

from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Array, Floats, Indices

class Matrix:
    rows: int
    features: int
    norms: memoryview
    nonzeros: memoryview
    total_nonzeros: int
    most_nonzeros: int

class DenseMatrix(Matrix):
    def __init__(self, X: Array, centre: Floats, scale: float, team: Team) -> None: ...

class CsrMatrix(Matrix):
    def __init__(self, X: Any, centre: Floats, shifted: Indices, scale: float, team: Team) -> None: ...
