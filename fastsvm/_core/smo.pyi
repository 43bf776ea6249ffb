from fastsvm._core.source import Source

class Smo:
    def __init__(self, source: Source) -> None: ...
