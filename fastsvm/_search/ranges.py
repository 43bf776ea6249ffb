"""Where a search looks by default."""

import math
from typing import Any

from fastsvm._kernels import kernel_class
from fastsvm._kernels.gamma import typical_square
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._search.grid import Ranges


def default_ranges(kernel: Any, X: Data, targets: Floats | None) -> Ranges:
    """The kernel's own. With a regression's `targets`, C and epsilon follow their spread."""
    ranges = kernel_class(kernel).search_ranges(X)
    if targets is None:
        return ranges
    spreads = spreads_of(targets)
    low, high = ranges["C"]
    least = min(spreads)
    return ranges | {"C": (low * least, high * max(spreads) / 10), "epsilon": (0.03 * least, 0.3 * least)}


def tolerance_for(tol: float, targets: Floats) -> float:
    """A regression's `tol` is in the targets' units, so with tiny ones each fit would stop before its first step."""
    return tol * min(1.0, *spreads_of(targets))


def spreads_of(targets: Array) -> list[float]:
    """Each target's standard deviation."""
    return [math.sqrt(typical_square(column[:, None])) for column in targets.reshape(len(targets), -1).T]
