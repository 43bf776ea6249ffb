"""Linear functions."""

from typing import NamedTuple

from fastsvm._kernels.named import Linear
from fastsvm._runtime.arrays import Data, Floats

NEVER = -1e30  # the intercept of a class that has no weight


class Hyperplanes(NamedTuple):
    """f(x) = normals @ x + intercepts."""

    normals: Data  # (problems, features)
    intercepts: Floats  # (problems,)
    term_size: float = 0.0  # about the largest sum of |w x| in a training row, if the rows had large values

    @property
    def kernel(self) -> Linear:
        return Linear("linear")
