from collections.abc import Callable
from typing import Any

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
        variables: Array,
        observer: Callable[[int, float, float, int], bool] | None = None,
        *,
        is_cone: bool = False,
        is_rescaled: bool = False,
        earlier: Floats | None = None,
    ) -> dict[str, Any]: ...
