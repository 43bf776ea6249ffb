"""The candidates of a search."""

import math
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from fastsvm._selection.engine import Candidate

Ranges: TypeAlias = dict[str, tuple[float, float]]  # the least and greatest value to try, by parameter

RUNGS = {"C": math.sqrt(10), "gamma": 2.0, "epsilon": math.sqrt(10)}  # the factor between neighbours


class Grid:
    """Every combination of some parameters' values, for one *family* of candidates, such as those of one kernel."""

    def __init__(self, given: dict[str, Any], ranges: Ranges, marks: Candidate | None = None) -> None:
        """Each parameter is given its values, or else a count of them, which are then spread over its range.

        `marks` are the settings that tell this family's candidates from the others'.
        """
        self.marks = marks or {}
        self.counted = {name for name, values in given.items() if isinstance(values, Integral)}
        self.axes: dict[str, list[float]] = {}
        for name in sorted(given):
            if name in self.counted:
                self.axes[name] = _log_spaced(*ranges[name], int(given[name]))
            else:
                self.axes[name] = list(map(float, given[name]))

    def candidates(self) -> list[Candidate]:
        """The combinations, in the order of scikit-learn's ParameterGrid."""
        return [dict(zip(self.axes, values, strict=True)) | self.marks for values in product(*self.axes.values())]

    def holds(self, candidate: Candidate) -> bool:
        return self.marks.items() <= candidate.items()

    def widen(self, edges: Candidate) -> None:
        """Add a value past each of these ends. Values that the caller listed are left as they are."""
        for name, edge in edges.items():
            if name in self.counted:
                self.axes[name] = _widened(self.axes[name], edge)

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        """The candidates that are one step away: along each axis, and along the ridge where a larger C makes up for a
        smaller gamma (Keerthi and Lin 2003, "Asymptotic behaviors of support vector machines with Gaussian kernel")."""
        moves = [{name: 1} for name in self.axes] + [{"C": 1, "gamma": -1}] * ("gamma" in self.axes)
        found = []
        for move, sign in product(moves, (1, -1)):
            stepped = {name: self._stepped(name, candidate[name], sign * steps) for name, steps in move.items()}
            found.append(candidate | stepped)
        return found

    def _stepped(self, name: str, value: float, steps: int) -> float:
        """A listed value's neighbour in its list. Others lie on an endless ladder, which has the axis's own values."""
        values = sorted(self.axes[name])
        if name not in self.counted:
            return values[min(max(values.index(value) + steps, 0), len(values) - 1)]
        rung = round(math.log(value / values[0], RUNGS[name])) + steps
        stepped = values[0] * RUNGS[name] ** rung
        return next((known for known in values if math.isclose(known, stepped, rel_tol=0.05)), _rounded(stepped, 2))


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


def _rounded(value: float, digits: int = 3) -> float:
    """The value to a few digits, so that it can be typed."""
    return float(f"{value:.{digits}g}")
