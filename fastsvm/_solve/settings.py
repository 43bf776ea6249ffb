"""The parameters that say how a fit is run, not what it finds."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from fastsvm._runtime.config import memory_share

AUTO_MEGABYTES = 1024  # what cache_size="auto" allows on any machine
AUTO_SHARE = 0.25  # of the memory that is available, which the cache of rows may then grow to

Callback: TypeAlias = Callable[[Any], object]  # of a Progress


def cache_bytes(cache_size: Any) -> float:
    """The limit that routes are chosen by. It does not follow the machine, since a route can change a model's bits."""
    return 2.0**20 * (AUTO_MEGABYTES if isinstance(cache_size, str) else float(cache_size))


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
    may_grow_cache: bool = False

    def row_cache_bytes(self, rows: int) -> float:
        """The limit on the caches of kernel rows, whose size changes no bit."""
        if not self.may_grow_cache or 4 * rows**2 <= self.cache_bytes:
            return self.cache_bytes
        return max(self.cache_bytes, AUTO_SHARE * memory_share(self.threads))
