"""Linear functions."""

from typing import NamedTuple

from fastsvm._kernels.named import Linear
from fastsvm._runtime.arrays import Data, Floats

NEVER = -1e30  # the intercept of a class that has no weight


class Hyperplanes(NamedTuple):
    """f(x) = normals @ x + intercepts."""

    normals: Data  # (problems, features)
    intercepts: Floats  # (problems,)
    cancellation: float = 0.0  # sum |w x| over the spread of f, in training rows with large values; 0 if unknown

    @property
    def kernel(self) -> Linear:
        return Linear("linear")
