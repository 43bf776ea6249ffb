from fastsvm._core.packing import Rows
from fastsvm._core.source import Source

class CollapsedSource(Source):
    def __init__(self, tiles: Source, rows: Rows) -> None: ...
