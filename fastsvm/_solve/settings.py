"""The parameters that say how a fit is run, not what it finds."""

from __future__ import annotations

import math
from typing import NamedTuple

from fastsvm._solve.progress import Callback


class Settings(NamedTuple):
    tol: float
    max_iter: int
    deadline: float = math.inf  # on time.monotonic()
    threads: int = 1
    callback: Callback | None = None
    verbose: bool = False
    shrinking: bool = True
    cache_bytes: float = 0.0
