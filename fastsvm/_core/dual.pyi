from collections.abc import Callable, Iterable
from typing import Any, Final, final

import numpy as np
from typing_extensions import disjoint_base

from fastsvm._core.kernel import RowCache, Source
from fastsvm._core.runtime import _Array, _Floats, _Indices

VARIABLE: np.dtype[Any]
OUTCOME: np.dtype[Any]
STATUS_NAMES: tuple[str, ...]
DETOURS: dict[str, int]

@disjoint_base
class Shard: ...

@final
class LocalShard(Shard):
    def __init__(self, source: Source) -> None: ...
    def load(self, variables: _Array) -> None: ...
    def select(self, size: int) -> _Array: ...

@final
class Solver:
    def __init__(
        self,
        source: RowCache,
        choose_routes: Callable[[bool, bool, bool], dict[str, int]],
        *,
        tol: float,
        precise: bool,
        shrinking: bool,
        max_steps: int,
        seconds: float,
        is_reused: bool = False,
        tiny: int = 0,
        batched: int = 0,
        originals: _Indices | None = None,
    ) -> None: ...
    def solve(
        self,
        variables: _Array | Shard,
        observer: Callable[[int, float, float, int], bool] | None = None,
        *,
        is_cone: bool = False,
        is_rescaled: bool = False,
        earlier: _Floats | None = None,
        is_trusting: bool = False,
        budget: int = -1,
    ) -> dict[str, Any]: ...
    def latest_values(self) -> _Floats: ...

@final
class RemoteShard(Shard):
    def __init__(self, shards: object, count: int) -> None: ...

@final
class WorkerShard:
    def __init__(self, source: Source, variables: _Array, largest: int) -> None: ...
    def statistics(self) -> tuple[float, ...]: ...
    def offer(self, ends: tuple[float, float], size: int, free_share: float) -> _Array: ...
    def subtract(self, source: Source, weights: _Floats, precise: bool) -> None: ...
    def refresh(self, source: Source, weights: _Floats, sure_ends: tuple[float, float], tol: float) -> float: ...
    def stretch(self, factor: float) -> None: ...
    def summarise(self, bias: float) -> dict[str, Any]: ...

@final
class JoinedStatistics:
    top: Final[float]
    bottom: Final[float]
    sure_top: Final[float]
    sure_bottom: Final[float]
    free: Final[int]
    def __init__(self, parts: Iterable[tuple[float, ...]]) -> None: ...
    def violation(self) -> float: ...
    def bias(self) -> float: ...

@final
class Pairs:
    classes: Final[int]
    count: Final[int]
    largest: Final[int]
    is_hard: Final[bool]
    def __init__(self, labels: _Indices, classes: int, costs: _Floats, nu: float = 0.0) -> None: ...
    def sizes(self) -> _Indices: ...
    def members_by_class(self) -> tuple[_Indices, _Indices]: ...
    def size(self, pair: int) -> int: ...
    def form(self, pair: int) -> dict[str, Any]: ...
    def variables(self, pair: int) -> _Array: ...

@final
class Solutions:
    outcomes: Final[_Array]
    def __init__(self, problems: int, rows: int, labels: _Indices | None = None, classes: int = 0) -> None: ...
    def put(
        self, problem: int, rows: _Indices, weights: _Floats, outcome: dict[str, Any], history: _Floats
    ) -> None: ...
    def support(self) -> tuple[_Indices, _Floats, _Array | None]: ...
    def histories(self) -> _Floats: ...

@final
class Trainer:
    def __init__(
        self,
        solver: Solver,
        is_convex: bool,
        rescue: Callable[[int, _Array, dict[str, Any] | None], dict[str, Any]] | None = None,
        patience: _Indices | None = None,
        weights: _Floats | None = None,
        seeds: _Array | None = None,
    ) -> None: ...
    def solve_pairs(self, pairs: Pairs, problems: _Indices, solutions: Solutions) -> None: ...
    def solve_path(
        self, problem: int, form: dict[str, Any], variables: _Array, Cs: _Floats, by_C: list[Solutions]
    ) -> None: ...
    def conclude(
        self, problem: int, form: dict[str, Any], variables: _Array, result: dict[str, Any]
    ) -> tuple[_Indices, _Floats, dict[str, Any], _Floats]: ...

def work_budget(variables: int) -> int: ...
def fill_groups(variables: _Array, totals: Iterable[float]) -> _Array: ...
def fit_sigmoid(values: _Floats, is_positive: _Indices, weights: _Floats) -> tuple[float, float]: ...
def calibration_folds(labels: _Indices, classes: int, seed: int) -> _Indices: ...
def by_row(variables: _Array) -> tuple[_Indices, _Floats]: ...
