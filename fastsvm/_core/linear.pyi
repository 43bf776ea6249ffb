from collections.abc import Callable
from typing import Any, Final, final

from typing_extensions import disjoint_base

from fastsvm._core.runtime import Cholesky, Team, _Array, _Floats, _Indices

METHODS: dict[str, int]

@final
class Design:
    rows: Final[int]
    features: Final[int]
    mean_length: Final[float]
    constant: Final[float]
    form: Final[str]
    def __init__(
        self, values: _Array, columns: _Array | None, starts: _Indices | None, features: int, constant: float, isa: str
    ) -> None: ...
    def times(self, rows: _Indices | None, W: _Floats, intercepts: _Floats, team: Team) -> _Floats: ...
    def transposed_times(self, rows: _Indices, factors: _Floats, team: Team) -> _Floats: ...

def fetching_nanoseconds(features: int, width: int) -> float: ...
def squeeze(X: _Array, room: int) -> tuple[_Array, _Array, _Indices] | None: ...

@final
class NormalEquations(Cholesky):
    def add_gram(self, design: Design, rows: _Indices, weights: _Floats, H: _Floats) -> None: ...

@disjoint_base
class LossTerm:
    size: Final[int]
    has_free_bias: Final[bool]
    has_kinks: Final[bool]
    def __init__(self, size: int, has_free_bias: bool, has_kinks: bool, equations: NormalEquations) -> None: ...
    @property
    def steepness(self) -> float: ...

@disjoint_base
class Hinges(LossTerm):
    def __init__(
        self,
        design: object,
        rows: _Indices,
        signs: _Floats,
        targets: _Floats,
        costs: _Floats,
        epsilon: float,
        is_two_sided: bool,
        is_squared: bool,
        has_free_bias: bool,
        equations: NormalEquations,
        seed: int = 0,
    ) -> None: ...
    def start_at(self, duals: _Floats) -> None: ...
    def proof(self) -> _Floats: ...

@final
class WorkerHinges(Hinges):
    design: Final[Design]
    def place(self, w: _Floats) -> None: ...
    def anchor(self, stiffness: float) -> None: ...
    def evaluate(self) -> tuple[Any, ...]: ...
    def sides(self) -> _Floats: ...
    def certify(self, sides: _Floats | None = None) -> tuple[Any, ...]: ...
    def aim(self, direction: _Floats) -> None: ...
    def slope(self, step: float) -> tuple[float, float]: ...
    def move(self, step: float) -> None: ...
    def hessian(self) -> _Floats: ...
    def hessian_diagonal(self) -> _Floats: ...
    def hessian_times(self, v: _Floats) -> _Floats: ...

@final
class Simplices(LossTerm):
    def __init__(
        self, design: Design, rows: _Indices, labels: _Indices, costs: _Floats, equations: NormalEquations, seed: int
    ) -> None: ...
    def start_at(self, duals: _Floats) -> None: ...
    def proof(self) -> _Floats: ...

@disjoint_base
class Stopping:
    tol: Final[float]
    primal: Final[float]
    dual: Final[float]
    gap: Final[float]
    support: Final[int]
    iterations: float
    share: float
    ending: Final[int]
    methods: int
    def __init__(self, tol: float, max_iter: float, seconds: float, observer: Callable[..., bool] | None) -> None: ...
    def finish_history(self) -> _Floats: ...

def minimise(
    term: LossTerm,
    w: _Floats,
    stopping: Stopping,
    *,
    passes: float,
    smooth_passes: float,
    pivoting: float,
    stiffness: float,
    unit: float,
    factorises: bool,
    cg_patience: float,
    cg_budget: float,
    may_ease: bool,
    detour: _Floats | None,
) -> _Floats | None: ...
def minimise_l1(
    term: Hinges, columns: Design | None, w: _Floats, stopping: Stopping, *, may_follow_path: bool, may_pivot: bool
) -> None: ...
