from collections.abc import Callable
from typing import Any

from fastsvm._core.source import Source
from fastsvm._types import Array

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
        self, variables: Array, is_cone: bool, observer: Callable[[int, float, float, int], bool] | None
    ) -> dict[str, Any]: ...
