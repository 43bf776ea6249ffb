from collections.abc import Callable
from typing import Any

from fastsvm._core.shard import Shard
from fastsvm._core.source import Source
from fastsvm._types import Array, Floats

class Solver:
    def __init__(
        self,
        source: Source,
        *,
        tol: float,
        precise: bool,
        shrinking: bool,
        max_steps: int,
        seconds: float,
        block_bytes: float,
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
    ) -> dict[str, Any]: ...
    def latest_values(self) -> Floats: ...
