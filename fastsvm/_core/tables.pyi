from collections.abc import Callable

from fastsvm._core.source import Source
from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Array, Floats, Indices

class TableSource(Source):
    def __init__(self, values: Array, roughness: Floats, isa: str, team: Team) -> None: ...

class FunctionSource(TableSource):
    def __init__(
        self, function: Callable[[Indices, Indices], Array], roughness: Floats, isa: str, team: Team
    ) -> None: ...

def weigh(values: Array, places: Indices, columns: Indices, weights: Floats, out: Floats) -> None: ...
