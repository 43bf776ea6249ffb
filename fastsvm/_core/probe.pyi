from fastsvm._core.matrix import Matrix
from fastsvm._core.packing import Rows
from fastsvm._runtime.arrays import Array, Floats, Indices

class Probe:
    def __init__(
        self,
        vectors: Rows,
        query: Matrix,
        row: Floats,
        rows: Indices,
        columns: Indices,
        weights: Floats,
        intercepts: Floats,
    ) -> None: ...
    def values(self, X: Array) -> Floats: ...
