"""What the rest of the package knows of a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

from fastsvm._core.kernel import Source
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Floats, Indices
from fastsvm._validation.arrays import as_matrix

KERNELS: dict[str, type[Kernel]] = {}
Operate: TypeAlias = Callable[..., Any]  # an Expression's `apply`


class Needs(NamedTuple):
    """What a fit asks of its kernel."""

    sizes: Indices  # of its problems
    labels: Indices  # of the rows, if the problems are pairs of classes
    cache_bytes: float
    may_shift: bool  # shifting the rows would change only the intercept
    has_primal: bool = False  # as in Problem
    centre: Floats | None = None  # in the used columns, if a checkpoint has settled it
    shares_rows: bool = False  # as in Plan


class BoundKernel(Protocol):
    """A kernel on the training rows: the matrix K that the dual solver reads. Threads may share it."""

    @property
    def kernel(self) -> Kernel: ...

    @property
    def rows(self) -> int: ...

    @property
    def form(self) -> str:
        """What computes the values, for a report: a tile form's name, "precomputed" or "function"."""

    @property
    def route(self) -> str:
        """How the solver gets the values, for a report. docs/architecture.md lists the names."""

    @property
    def is_definite(self) -> bool:
        """Is K positive semi-definite, so that the dual problem is convex?"""

    @property
    def needs_float64(self) -> bool:
        """Must the solver use float64 values from its start?"""

    @property
    def value_cost(self) -> float:
        """About the nanoseconds for one value."""

    @property
    def tiny(self) -> int:
        """A problem of up to so many variables is solved on one float64 block."""

    @property
    def batched(self) -> int:
        """A problem of up to so many variables starts as plain SMO, on rows that are computed a few at a time."""

    @property
    def worker_rows(self) -> int:
        """How many rows all workers together may work on. 0 keeps the fit on the caller's thread."""

    @property
    def originals(self) -> Indices | None:
        """The row that each one is a copy of, or itself, if the solver is to merge the copies."""

    def source(self, team: Team) -> Source: ...


class Expression(Protocol):
    """An exporter's way to write a formula of a row x and a support vector z. Operators have ONNX's names."""

    def dot(self, factor: float) -> Any:
        """factor * x.z"""

    def squared_distance(self, factor: float) -> Any:
        """factor * |x - z|^2"""

    def squared_lengths(self) -> tuple[Any, Any]:
        """|x|^2 and |z|^2"""

    def summed(self, term: Callable[[Operate, Any, Any], Any]) -> Any:
        """The sum over the features of term(apply, x_k, z_k), which is 0 where both are."""

    def apply(self, operator: str, *operands: Any) -> Any: ...


class _Parameters(NamedTuple):
    name: Any
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0


class Kernel(_Parameters):
    """A kernel and its parameters. A subclass with a `name` is what `kernel=name` means in estimators and files."""

    parameters: ClassVar[tuple[str, ...]] = ()  # those of gamma, degree and coef0 that the formula has
    libsvm_name: ClassVar[str | None] = None
    is_linear: ClassVar[bool] = False  # so an expansion collapses to one weight vector
    is_local: ClassVar[bool] = False  # exp(-distance): it is 1 on the diagonal, and a product over the features

    def __init_subclass__(cls, name: str | None = None, libsvm_name: str | None = None) -> None:
        cls.libsvm_name = libsvm_name
        if name:
            KERNELS[name] = cls

    @classmethod
    def for_rows(cls, name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Self:
        """The kernel for these training rows, with a gamma such as "scale" turned into a number."""
        return cls(name, 0.0)

    @classmethod
    def check_rows(cls, X: Any) -> Any:
        """X, checked and converted to what this kernel reads."""
        return as_matrix(X)

    def bind_for_training(self, X: Any, team: Team, needs: Needs) -> BoundKernel:
        """The kernel on these training rows, by the route that suits the fit."""
        raise NotImplementedError

    @classmethod
    def search_ranges(cls, X: Any) -> dict[str, tuple[float, float]]:
        """Where a search looks by default."""
        return {"C": (0.1, 1000)}

    def express(self, formula: Expression) -> Any:
        """K(x, z), written in an exporter's operations."""
        raise ValueError(f"The {self.name!r} kernel cannot be exported as a formula. Use a .fsvm file.")
