"""The kernel solver on a cluster. src/fastsvm/_core/dual/shard.pxi says what the solver's calls mean.

In each round every worker offers its violators, with their rows. The driver solves them as one active set,
and sends back the rows that moved, whose kernel values each worker takes off its own gradient. The
driver also keeps every alpha, which is all that it takes to rebuild a lost worker's state.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import JoinedStatistics, RemoteShard, Trainer, WorkerShard, by_row
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles, CrossKernel
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, stack_rows
from fastsvm._runtime.columns import UsedColumns
from fastsvm._solve.dual.formulations import VARIABLE, Problem
from fastsvm._solve.dual.schedule import make_solver
from fastsvm._solve.dual.solution import Solution
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings
from fastsvm.dask._cluster import Result
from fastsvm.dask._summary import DataSummary
from fastsvm.dask._workers import WorkerData, Workers

SMALLEST_ACTIVE_SET, LARGEST_ACTIVE_SET, SMALLEST_OFFER = 16384, 65536, 64  # variables
DRIVER_SHARE = 1 / 8  # of a worker's variables: the workers wait while the driver solves the active set

Formulation = Callable[[Array, Floats], Problem]  # from a worker's targets and weights; it must pickle
Alphas = tuple[Indices, Floats]  # some of a worker's variables, and their values


class SupportVectors(NamedTuple):
    X: Data
    weights: Floats  # the dual coefficients
    rows: Indices  # their numbers in the whole data
    y: Array

    @classmethod
    def join(cls, parts: Sequence[SupportVectors]) -> SupportVectors:
        X, *rest = zip(*parts, strict=True)
        return cls(stack_rows(*X), *map(np.concatenate, rest))

    def distinct(self) -> SupportVectors:
        order = np.unique(self.rows, return_index=True)[1]
        return SupportVectors._make(field[order] for field in self)


def solve_remotely(
    workers: Workers,
    summary: DataSummary,
    kernel: TiledKernel,
    formulations: Sequence[Formulation],
    kind: Problem,
    settings: Settings,
) -> tuple[list[Solution], SupportVectors, BoundTiles]:
    """Each problem's solution, the support vectors of them all, and the bound kernel: all in the summary's columns."""
    solutions, supports = list[Solution](), list[SupportVectors]()
    with (
        Team(settings.threads) as team,
        Monitor(len(formulations), settings.tol, settings.callback, settings.verbose) as monitor,
    ):
        bound = kernel.bind(summary.sample, team, centred=True, centre=summary.centre)
        cache, solver = RowCache(bound.source(team), settings.cache_bytes), None
        for index, formulation in enumerate(formulations):
            driver = KernelDriver(workers, summary, kernel, formulation, cache, team)
            solver = solver or make_solver(cache, driver.needs_float64, settings)
            result = solver.solve(RemoteShard(driver, sum(driver.sizes)), monitor.observer(index), **kind.kind)
            support = driver.support.distinct()
            variables = np.zeros(len(support.rows), VARIABLE)
            variables["row"], variables["value"] = support.rows, support.weights
            result["evaluations"], trainer = driver.evaluations, Trainer(solver, kernel.is_definite)
            solutions.append(Solution(*trainer.conclude(index, kind._asdict(), variables, result)))
            supports = [SupportVectors.join([*supports, support]).distinct()]
            monitor.finish(index, result["violation"], len(variables))
    return solutions, supports[0], bound


class KernelDriver:
    """Answers RemoteShard's calls for one problem, through the KernelWorker on each worker."""

    def __init__(
        self,
        workers: Workers,
        summary: DataSummary,
        kernel: TiledKernel,
        problem: Formulation,
        cache: RowCache,
        team: Team,
    ) -> None:
        self.workers, self.cache, self.team, self.evaluations = workers, cache, team, 0
        self.setup, self.problem = (kernel, summary.centre, summary.columns), problem
        self.alphas = [dict[int, float]() for _ in workers.data]  # each worker's that are not zero, by variable
        self.kkt = workers.retry(self._rebuild)

    def candidates(self) -> dict[str, Any]:
        count = sum(self.sizes)
        return {"violation": self.kkt.violation(), "variables": count, "active": count, "free": self.kkt.free}

    def gather(self) -> Array:
        free, count = self.kkt.free, sum(self.sizes)
        wanted = min(max(SMALLEST_ACTIVE_SET + 2 * free, DRIVER_SHARE * count / len(self.sizes)), LARGEST_ACTIVE_SET)
        quotas = [max(SMALLEST_OFFER, int(wanted / count * size)) for size in self.sizes]
        extremes, free_share = (self.kkt.top, self.kkt.bottom), free / max(1, sum(map(len, self.alphas)))
        offers = self._retry(lambda: self._call(KernelWorker.offer, extremes, free_share, each=quotas))
        self.origins, offered, matrices = zip(*offers, strict=True)
        for variables, first_row in zip(offered, np.cumsum([0, *(X.shape[0] for X in matrices)]), strict=False):
            variables["row"] += first_row
        self.active_set, self.X = np.concatenate(offered), stack_rows(*matrices)
        self.old_values, (kernel, centre, _) = self.active_set["value"].copy(), self.setup
        self.cache.point_at(
            kernel.bind(self.X, self.team, centred=True, centre=centre).kept(self.team).source(self.team)
        )
        return self.active_set

    def update(self, precise: bool) -> None:
        changes, new_alphas, start = self.active_set.copy(), list[Alphas](), 0
        changes["value"] -= self.old_values
        for k, origins in enumerate(self.origins):
            moved = np.flatnonzero(changes["value"][start : start + len(origins)])
            new_alphas.append((origins[moved], values := self.active_set["value"][start + moved]))
            self.alphas[k].update(zip(origins[moved].tolist(), values.tolist(), strict=True))
            for index in origins[moved][values == 0].tolist():
                del self.alphas[k][index]
            start += len(origins)
        rows, weights = by_row(changes)
        self._apply(KernelWorker.update, self.X[rows], weights, precise, each=new_alphas)
        self.evaluations += len(rows) * sum(self.sizes)

    def stretch(self, factor: float) -> None:
        self.alphas = [{index: factor * value for index, value in alphas.items()} for alphas in self.alphas]
        self._apply(KernelWorker.stretch, factor)

    def certify(self, tol: float) -> dict[str, Any]:
        return self._retry(lambda: self._certify(tol))

    def _certify(self, tol: float) -> dict[str, Any]:
        self.support = SupportVectors.join(self._call(KernelWorker.support))
        sure = self.kkt.sure_top, self.kkt.sure_bottom
        drifts, statistics = zip(*self._call(KernelWorker.refresh, *self.support[:2], sure, tol), strict=True)
        self.kkt = JoinedStatistics(statistics)
        parts = self._call(KernelWorker.summarise, self.kkt.bias())
        whole = {name: sum(part[name] for part in parts) for name in ("linear", "quadratic", "penalty", "support")}
        whole["scale"] = max(part["scale"] for part in parts)
        whole["resolution"] = math.hypot(*(part["resolution"] for part in parts))
        return whole | {"biases": parts[0]["biases"], "violation": self.kkt.violation(), "drift": max(drifts)}

    def _apply(self, method: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> None:
        """Pass on a change that is already in `alphas`, so if a worker is lost, rebuilding takes the call's place."""
        self.kkt = self.workers.retry(lambda: JoinedStatistics(self._call(method, *shared, each=each)), self._rebuild)

    def _retry(self, attempt: Callable[[], Result]) -> Result:
        def after_loss() -> Result:
            self.kkt = self._rebuild()
            return attempt()

        return self.workers.retry(attempt, after_loss)

    def _rebuild(self) -> JoinedStatistics:
        """Every worker's variables and gradient, from the alphas alone."""
        own = [(np.fromiter(alphas, np.intp), np.fromiter(alphas.values(), np.float64)) for alphas in self.alphas]
        posed = self.workers.call(_pose, self.setup, self.problem, each=own, needs_state=False)
        self.sizes, needs_float64, supports = zip(*posed, strict=True)
        self.needs_float64, no_alphas = any(needs_float64), (np.zeros(0, np.intp), np.zeros(0))
        return JoinedStatistics(self._call(KernelWorker.update, *SupportVectors.join(supports)[:2], True, no_alphas))

    def _call(self, method: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> list[Any]:
        return self.workers.call(_call_on_state, method, *shared, each=each)


def _call_on_state(data: WorkerData, method: Callable[..., Any], *arguments: Any) -> Any:
    return method(data.state, *arguments)


def _pose(
    data: WorkerData, setup: tuple[TiledKernel, Floats, UsedColumns], problem: Formulation, alphas: Alphas
) -> Any:
    data.state = data.state or KernelWorker(data, *setup)  # its packed rows serve every class pair
    return data.state.load(problem(data.y, data.weights).variables(), alphas)


class KernelWorker:
    """One worker's variables and their gradient. The methods that change the gradient return the KKT statistics."""

    def __init__(self, data: WorkerData, kernel: TiledKernel, centre: Floats, columns: UsedColumns) -> None:
        self.X, self.y, self.rows, self.team = kernel.check_rows(data.X), data.y, data.rows, data.team
        self.X = columns.narrowed(self.X)
        self.bound = kernel.bind(self.X, self.team, centred=True, centre=centre).kept(self.team)

    def load(self, variables: Array, alphas: Alphas) -> tuple[int, bool, SupportVectors]:
        """The gradient is right once `update` has had every worker's support vectors."""
        variables["gradient"], variables["value"][alphas[0]] = variables["linear"], alphas[1]
        self.variables = variables
        self.shard = WorkerShard(self.bound.tiles(self.team), variables, LARGEST_ACTIVE_SET)
        return len(variables), self.bound.needs_float64, self.support()

    def offer(self, extremes: tuple[float, float], free_share: float, quota: int) -> tuple[Indices, Array, Data]:
        chosen = np.flatnonzero(self.shard.offer(extremes, quota, free_share))
        offered = self.variables[chosen]
        rows, offered["row"] = np.unique(offered["row"], return_inverse=True)
        return chosen, offered, self.X[rows]

    def update(self, X: Data, weights: Floats, precise: bool, alphas: Alphas) -> Any:
        self.variables["value"][alphas[0]] = alphas[1]
        if len(weights):
            cross = CrossKernel(X, self.bound, self.team)
            self.shard.subtract(cross.source(self.team), weights, precise or cross.needs_float64)
        return self.shard.statistics()

    def stretch(self, factor: float) -> Any:
        self.shard.stretch(factor)
        return self.shard.statistics()

    def support(self) -> SupportVectors:
        rows, weights = by_row(self.variables)
        return SupportVectors(self.X[rows], weights, self.rows[rows], self.y[rows])

    def refresh(self, X: Data, weights: Floats, sure: tuple[float, float], tol: float) -> tuple[float, Any]:
        cross = CrossKernel(X if len(weights) else self.X[:1], self.bound, self.team)
        return self.shard.refresh(cross.source(self.team), weights, sure, tol), self.shard.statistics()

    def summarise(self, bias: float) -> dict[str, Any]:
        return self.shard.summarise(bias)
