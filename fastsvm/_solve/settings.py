"""The parameters that say how a fit is run, not what it finds."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

Callback: TypeAlias = Callable[[Any], object]  # of a Progress


class Settings(NamedTuple):
    tol: float
    max_iter: int
    deadline: float = math.inf  # on time.monotonic()
    threads: int = 1
    callback: Callback | None = None
    verbose: bool = False
    shrinking: bool = True
    cache_bytes: float = 0.0
    unit: float = 1.0  # of tol and of the violations that are reported: the problem's scale, in our own formulations
