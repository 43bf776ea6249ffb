from enum import IntEnum
from typing import Any, Final, final

from typing_extensions import disjoint_base

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team, _Array, _Floats, _Indices

class Loss(IntEnum):
    HINGE = 0
    SQUARED_HINGE = 1
    PERCEPTRON = 2
    LOG_LOSS = 3
    SIGMOID_SQUARED = 4
    MODIFIED_HUBER = 5
    ZERO_ONE = 6
    SQUARED_ERROR = 7
    HUBER = 8
    EPSILON_INSENSITIVE = 9
    SQUARED_EPSILON_INSENSITIVE = 10

class Schedule(IntEnum):
    CONSTANT = 0
    OPTIMAL = 1
    INVSCALING = 2
    PEGASOS = 3
    PA1 = 4
    PA2 = 5

@disjoint_base
class Stepper:
    t: float
    peak: float
    intercept: Final[_Floats]
    def __init__(
        self,
        rule: dict[str, Any],
        targets: _Floats,
        weights: _Floats,
        positives: _Floats | None,
        positive_weights: _Floats | None,
        negative_weight: float,
        intercepts: _Floats,
        t: float,
    ) -> None: ...
    def set_rate(self, eta0: float) -> None: ...
    def take_objectives(self) -> _Floats: ...

@final
class BlockMean:
    of_mean: Final[float]
    of_alphas: Final[float]
    additions: Final[memoryview]
    def __init__(self, intercepts: _Floats, rows: int) -> None: ...

@final
class KernelStepper(Stepper):
    def run(self, rows: _Indices, values: _Floats, gram: _Array, mean: BlockMean) -> tuple[float, _Floats]: ...

@final
class Plateau:
    problems: Final[int]
    def __init__(self, problems: int, tol: float, patience: int, adaptive_rate: float) -> None: ...
    def states(self) -> list[tuple[int, float, bool]]: ...
    def rate(self, problem: int) -> float: ...
    def note(self, problem: int, objective: float, loss: float) -> bool: ...

@final
class LinearStepper(Stepper):
    ends: Final[memoryview]
    running: Final[int]
    def begin(
        self,
        design: Design,
        V: _Floats,
        sums: _Floats | None,
        intercept_sums: _Floats,
        average_from: float,
        taken: _Floats | None,
        owed: float,
    ) -> None: ...
    def values(self, rows: _Indices) -> _Floats: ...
    def run(
        self,
        rows: _Indices,
        seeds: _Array,
        shuffles: bool,
        plateau: Plateau,
        first: int,
        curves: _Floats,
        judge: object,
        team: Team,
    ) -> int: ...
    def finish(self) -> None: ...

def measure_margins(loss: Loss, margins: _Floats) -> _Floats: ...
def shuffled(rows: _Indices, seed: int) -> _Indices: ...
