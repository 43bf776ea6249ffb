from collections.abc import Callable
from typing import Any

from fastsvm._core.cache import RowCache
from fastsvm._core.shard import Shard
from fastsvm._runtime.arrays import Array, Floats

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
        variables: Array | Shard,
        observer: Callable[[int, float, float, int], bool] | None = None,
        *,
        is_cone: bool = False,
        is_rescaled: bool = False,
        earlier: Floats | None = None,
        is_trusting: bool = False,
        effort: float = 1,
    ) -> dict[str, Any]: ...
    def latest_values(self) -> Floats: ...
