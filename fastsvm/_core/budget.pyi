from typing import Any, final

from typing_extensions import disjoint_base

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team, _Floats, _Indices

@disjoint_base
class RowLoss: ...

@final
class MarginLoss(RowLoss):
    def __init__(self, labels: _Indices, costs: _Floats, width: float) -> None: ...

@final
class TubeLoss(RowLoss):
    def __init__(self, targets: _Floats, costs: _Floats, epsilon: float, width: float) -> None: ...

@final
class Batches:
    def __init__(self, rows: int, size: int, ends: _Floats | None, seed: int) -> None: ...
    @property
    def size(self) -> int: ...
    def of_step(self, step: int) -> tuple[_Indices, _Floats]: ...

@disjoint_base
class Gradient: ...

@final
class BatchGradient(Gradient):
    def __init__(
        self,
        recipe: Any,
        Z: _Floats,
        A: _Floats,
        rows: Design,
        centre: _Floats,
        loss: RowLoss,
        factor: float,
        batches: Batches,
        isa: str,
        precise: bool,
        skips_zeros: bool,
        team: Team,
    ) -> None: ...
    def at(self, step: int) -> tuple[float, _Floats, _Floats]: ...

@final
class Span(Gradient):
    def __init__(
        self, recipe: Any, Z: _Floats, A: _Floats, size: float, damping: float, isa: str, team: Team
    ) -> None: ...
    def moved(self) -> None: ...
    def interpolate(self, values: _Floats) -> None: ...
    def squared_norms(self) -> _Floats: ...

@final
class Adam:
    def __init__(
        self,
        gradient: BatchGradient,
        span: Span,
        penalty: float,
        vector_reach: float,
        value_reach: float,
        vector_squares: _Floats,
        weight_squares: _Floats,
    ) -> None: ...
    def run(self, done: int, rates: _Floats) -> float: ...
