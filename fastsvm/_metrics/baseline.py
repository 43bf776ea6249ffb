"""Comparing a model with a baseline: a model that ignores the features."""

import math
from typing import Any, NamedTuple

from fastsvm._runtime.arrays import Floats


class Comparison(NamedTuple):
    """A model's figures, beside the baseline's."""

    rows: int
    ours: dict[str, float]
    trivial: dict[str, Any]  # the baseline's, and its "prediction"
    only: list[Any]  # the one label that is ever predicted, if there is one


def is_clear_gain(gains: Floats) -> bool:
    """Is the mean of the rows' gains over the baseline more than two standard errors?"""
    return bool(gains.mean() > 2 * gains.std() / math.sqrt(len(gains)))
