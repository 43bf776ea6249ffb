"""The candidates of a search."""

import math
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from fastsvm._selection.engine import Candidate

Ranges: TypeAlias = dict[str, tuple[float, float]]  # the least and greatest value to try, by parameter


class Grid:
    """Every combination of some parameters' values."""

    def __init__(self, given: dict[str, Any], ranges: Ranges) -> None:
        """Each parameter is given its values, or else a count of them, which are then spread over its range."""
        self.counted = {name for name, values in given.items() if isinstance(values, Integral)}
        self.axes: dict[str, list[float]] = {}
        for name in sorted(given):
            if name in self.counted:
                self.axes[name] = _log_spaced(*ranges[name], int(given[name]))
            else:
                self.axes[name] = list(map(float, given[name]))

    def candidates(self) -> list[Candidate]:
        """The combinations, in the order of scikit-learn's ParameterGrid."""
        return [dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())]

    def widen(self, edges: Candidate) -> None:
        """Add a value past each of these ends. Values that the caller listed are left as they are."""
        for name, edge in edges.items():
            if name in self.counted:
                self.axes[name] = _widened(self.axes[name], edge)


def _log_spaced(low: float, high: float, count: int) -> list[float]:
    """Values that are evenly spaced on a logarithmic scale. A single one is in the middle."""
    if count == 1:
        return [_rounded(math.sqrt(low) * math.sqrt(high))]
    return [_rounded(value) for value in np.geomspace(low, high, count)]


def _widened(values: list[float], edge: float) -> list[float]:
    """The values, with one more step past that end."""
    low = min(values)
    high = max(values)
    step = (high / low) ** (1 / (len(values) - 1))
    added = high * step if edge == high else low / step
    return sorted([*values, _rounded(added)])


def _rounded(value: float) -> float:
    """The value to three digits, so that it can be typed."""
    return float(f"{value:.3g}")
