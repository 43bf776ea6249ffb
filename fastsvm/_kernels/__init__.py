"""One class a kernel. Defining one registers its name, so the built-in ones are imported here."""

from typing import Any

from fastsvm._kernels import domain  # noqa: F401
from fastsvm._kernels.base import KERNELS, Kernel
from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._validation.parameters import FUNCTION, Constraint, one_of

TILED_KERNEL = Constraint(
    " or ".join(repr(name) for name, kind in KERNELS.items() if issubclass(kind, TiledKernel)),
    lambda name: isinstance(name, str) and issubclass(KERNELS.get(name, Kernel), TiledKernel),
)
ANY_KERNEL = TILED_KERNEL | one_of("precomputed") | FUNCTION


def kernel_class(name: Any) -> type[Kernel]:
    return Function if callable(name) else KERNELS[name]


def make_kernel(name: Any, *parameters: Any, **named: Any) -> Any:
    """A kernel from a name or a function, and any of gamma (a number), degree and coef0."""
    return kernel_class(name)(name, *parameters, **named)


def resolve_kernel(name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Any:
    """A kernel from an estimator's parameters, and its training rows or their Moments."""
    return kernel_class(name).for_rows(name, gamma, degree, coef0, X)
