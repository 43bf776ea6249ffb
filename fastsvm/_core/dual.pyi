from collections.abc import Callable, Iterable
from typing import Any, Final, final

from typing_extensions import disjoint_base

from fastsvm._core.kernel import RowCache, Source
from fastsvm._core.runtime import _Array, _Floats, _Indices

@disjoint_base
class Shard: ...

@final
class LocalShard(Shard):
    def __init__(self, source: Source) -> None: ...
    def load(self, variables: _Array) -> None: ...
    def select(self, size: int) -> _Array: ...

@final
class Solver:
    def __init__(
        self,
        source: RowCache,
        *,
        tol: float,
        precise: bool,
        shrinking: bool,
        max_steps: int,
        seconds: float,
        is_reused: bool = False,
    ) -> None: ...
    def solve(
        self,
        variables: _Array | Shard,
        observer: Callable[[int, float, float, int], bool] | None = None,
        *,
        is_cone: bool = False,
        is_rescaled: bool = False,
        earlier: _Floats | None = None,
        is_trusting: bool = False,
        effort: float = 1.0,
    ) -> dict[str, Any]: ...
    def latest_values(self) -> _Floats: ...

@final
class RemoteShard(Shard):
    def __init__(self, shards: object, count: int) -> None: ...

@final
class WorkerShard:
    def __init__(self, source: Source, variables: _Array, largest: int) -> None: ...
    def statistics(self) -> tuple[float, ...]: ...
    def offer(self, ends: tuple[float, float], size: int, free_share: float) -> _Array: ...
    def subtract(self, source: Source, weights: _Floats, precise: bool) -> None: ...
    def refresh(self, source: Source, weights: _Floats, sure_ends: tuple[float, float], tol: float) -> float: ...
    def stretch(self, factor: float) -> None: ...
    def summarise(self, bias: float) -> dict[str, Any]: ...

@final
class JoinedStatistics:
    top: Final[float]
    bottom: Final[float]
    sure_top: Final[float]
    sure_bottom: Final[float]
    free: Final[int]
    def __init__(self, parts: Iterable[tuple[float, ...]]) -> None: ...
    def violation(self) -> float: ...
    def bias(self) -> float: ...

def by_row(variables: _Array) -> tuple[_Indices, _Floats]: ...
def widen(variables: _Array, ratio: float) -> None: ...
