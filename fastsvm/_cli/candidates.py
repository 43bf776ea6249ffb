"""One family's candidates in `tune`, and the route by which they are fitted."""

import math
from typing import Any

import fastsvm
from fastsvm._cli.arguments import C_SVC, QUANTILE
from fastsvm._cli.cross_validation import search_route
from fastsvm._cli.families import Family
from fastsvm._cli.models import choose, explain_flags, gamma_for
from fastsvm._estimators.protocol import defaults_of
from fastsvm._search.grid import Grid, Ranges
from fastsvm._search.ranges import default_ranges
from fastsvm._selection.engine import Route

COARSE_COUNTS = {"C": 3, "gamma": 4, "epsilon": 1}


def grid_and_route(family: Family, is_wide: bool) -> tuple[Grid, Route]:
    """A wide search starts from a coarse grid. Any other has that of SVCCV or SVRCV."""
    options = family.data.options
    X, y, _ = family.data.whole()
    listed = dict(options.grid)
    named = {word: gamma_for(options, word, X) for word in listed.get("gamma", ()) if isinstance(word, str)}
    if named:
        listed["gamma"] = [named.get(gamma, gamma) for gamma in listed["gamma"]]
    explain_flags(fastsvm.SVRCV(**{name + "s": values for name, values in listed.items()}))

    is_classifier = options.type == C_SVC
    ranges = default_ranges(choose(options).kernel, X, None if is_classifier else y)
    if family.data.weights is not None:  # they multiply C
        low, high = ranges["C"]
        mean_weight = float(family.data.weights.mean())
        ranges["C"] = (low / mean_weight, high / mean_weight)
    if options.type == QUANTILE:
        del ranges["epsilon"]
    usual = defaults_of(fastsvm.SVCCV if is_classifier else fastsvm.SVRCV)
    counts: dict[str, Any] = COARSE_COUNTS if is_wide else {name: usual[name + "s"] for name in ranges}
    given = {name: listed.get(name, counts[name]) for name in ranges}
    grid = Grid(given, _likeliest(ranges) if is_wide else ranges, family.marks)
    return grid, search_route(family.data, named.get("scale"))


def _likeliest(ranges: Ranges) -> Ranges:
    """The part of each range that a wide search starts in. Costly fits of a large C or gamma are left to its climb."""
    least_c = ranges["C"][0] * math.sqrt(10)
    narrowed = ranges | {"C": (least_c, 100 * least_c)}
    if "gamma" in ranges:
        least_gamma, most_gamma = ranges["gamma"]
        narrowed["gamma"] = (least_gamma, min(64 * least_gamma, most_gamma))
    return narrowed
