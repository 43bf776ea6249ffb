from typing import Any

from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Array, Floats, Indices

class Hinges:
    stiffness: float
    dual: Floats
    band: Array
    def __init__(
        self,
        design: object,
        rows: Indices,
        signs: Floats,
        targets: Floats,
        costs: Floats,
        epsilon: float,
        is_two_sided: bool,
        is_squared: bool,
        team: Team,
    ) -> None: ...
    def place(self, w: Floats) -> None: ...
    def anchor(self, stiffness: float) -> None: ...
    def evaluate(self) -> dict[str, Any]: ...
    def certify(self) -> dict[str, Any]: ...
    def aim(self, direction: Floats) -> None: ...
    def slope(self, step: float) -> tuple[float, float]: ...
    def move(self, step: float) -> None: ...
