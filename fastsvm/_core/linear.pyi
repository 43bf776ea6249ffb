from typing import Any, Final, final

from fastsvm._core.runtime import Cholesky, Team, _Array, _Floats, _Indices

@final
class Design:
    rows: Final[int]
    features: Final[int]
    mean_length: Final[float]
    constant: Final[float]
    def __init__(
        self, values: _Array, columns: _Array | None, starts: _Indices | None, features: int, constant: float, isa: str
    ) -> None: ...
    def squared_norms(self) -> _Floats: ...
    def times(self, rows: _Indices, W: _Floats, intercepts: _Floats, team: Team) -> _Floats: ...
    def transposed_times(self, rows: _Indices, factors: _Floats, team: Team) -> _Floats: ...
    def add_gram(self, equations: NormalEquations, rows: _Indices, weights: _Floats, H: _Floats) -> None: ...
    def column_squares(self, rows: _Indices, weights: _Floats) -> _Floats: ...

def squeeze(X: _Array, room: int) -> tuple[_Array, _Array, _Indices] | None: ...

@final
class NormalEquations(Cholesky):
    def add_gram(self, design: Design, rows: _Indices, weights: _Floats, H: _Floats) -> None: ...

@final
class Hinges:
    stiffness: Final[float]
    dual: Final[_Floats]
    band: Final[_Array]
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
        team: Team,
    ) -> None: ...
    def place(self, w: _Floats) -> None: ...
    def anchor(self, stiffness: float) -> None: ...
    def evaluate(self) -> dict[str, Any]: ...
    def certify(self) -> dict[str, Any]: ...
    def aim(self, direction: _Floats) -> None: ...
    def slope(self, step: float) -> tuple[float, float]: ...
    def move(self, step: float) -> None: ...

@final
class DualDescent:
    def __init__(self, hinges: Hinges, has_free_intercept: bool, seed: int) -> None: ...
    def run(self, w: _Floats, goal: float, most_passes: float) -> float: ...

def lasso(
    columns: Design,
    weights: _Floats,
    pull: _Floats,
    penalties: _Floats,
    w: _Floats,
    goal: float,
    most_sweeps: int,
    team: Team,
) -> None: ...
def project(V: _Floats) -> None: ...
def sweep(
    design: Design,
    order: _Indices,
    rows: _Indices,
    labels: _Indices,
    costs: _Floats,
    P: _Floats,
    W: _Floats,
    team: Team,
) -> tuple[_Floats, _Floats]: ...
