from fastsvm._core.packing import Rows
from fastsvm._core.source import Source
from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Floats, Indices

class Expansion:
    def __init__(
        self,
        sources: Rows,
        precise: bool,
        rows: Indices,
        columns: Indices,
        weights: Floats,
        column_count: int,
        team: Team,
    ) -> None: ...

class TileSource(Source):
    def __init__(self, sources: Rows, targets: Rows, roughness: Floats, team: Team) -> None: ...
    def expand(self, expansion: Expansion, targets: Indices) -> Floats: ...
