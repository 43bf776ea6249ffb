"""The kernel solver's driver on a cluster. src/fastsvm/_core/dual/shard.pxi says what its calls mean.

In each round every worker offers its violators, with their rows. The driver solves them as one active set,
and sends back the rows that moved, whose kernel values each worker takes off its own gradient. The
driver also keeps every alpha, which is all that it takes to rebuild a lost worker's state.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsvm._core.dual import JoinedStatistics, RemoteShard, Trainer, by_row
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, stack_rows
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.schedule import make_solver
from fastsvm._solve.dual.solution import Solution
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings
from fastsvm.dask._cluster import Result
from fastsvm.dask._kernel_worker import (
    LARGEST_ACTIVE_SET,
    Alphas,
    Formulation,
    KernelSetup,
    KernelWorker,
    SupportVectors,
    call_on_state,
    pose,
)
from fastsvm.dask._summary import DataSummary
from fastsvm.dask._workers import Workers

SMALLEST_ACTIVE_SET = 16384  # variables
SMALLEST_OFFER = 64  # variables from one worker
DRIVER_SHARE = 1 / 8  # of a worker's variables: the workers wait while the driver solves the active set


def solve_remotely(
    workers: Workers,
    summary: DataSummary,
    kernel: TiledKernel,
    formulations: Sequence[Formulation],
    kind: Problem,
    settings: Settings,
) -> tuple[list[Solution], SupportVectors, BoundTiles]:
    """Each problem's solution, the support vectors of them all, and the bound kernel: all in the summary's columns."""
    solutions: list[Solution] = []
    supports: list[SupportVectors] = []  # joined into one after each problem, so that no row is held twice
    solver = None
    with (
        Team(settings.threads) as team,
        Monitor(len(formulations), settings.tol, settings.callback, settings.verbose) as monitor,
    ):
        bound = kernel.bind(summary.sample, team, centred=True, centre=summary.centre)
        cache = RowCache(bound.source(team), settings.cache_bytes)
        for index, formulation in enumerate(formulations):
            driver = KernelDriver(workers, summary, kernel, formulation, cache, team)
            if solver is None:
                solver = make_solver(cache, driver.needs_float64, settings)
            shard = RemoteShard(driver, sum(driver.sizes))
            result = solver.solve(shard, monitor.observer(index), **kind.kind)
            result["evaluations"] = driver.evaluations
            support = driver.support.distinct()
            variables = support.as_variables()
            trainer = Trainer(solver, kernel.is_definite)
            solutions.append(Solution(*trainer.conclude(index, kind._asdict(), variables, result)))
            supports = [SupportVectors.join([*supports, support]).distinct()]
            monitor.finish(index, result["violation"], len(variables))
    return solutions, supports[0], bound


class KernelDriver:
    """Answers RemoteShard's calls for one problem, through the KernelWorker on each worker."""

    # Set by `_rebuild`.
    sizes: Sequence[int]  # of each worker's variables
    needs_float64: bool
    # Set by `gather`, for `update`.
    active_set: Array  # the workers' offers, one after another. The solver changes it in place.
    origins: Sequence[Indices]  # for each worker, where its offered variables are among its own
    old_values: Floats  # of the active set, as it was offered
    X: Data  # the active set's rows
    # Set by `certify`.
    support: SupportVectors

    def __init__(
        self,
        workers: Workers,
        summary: DataSummary,
        kernel: TiledKernel,
        problem: Formulation,
        cache: RowCache,
        team: Team,
    ) -> None:
        self.workers = workers
        self.setup = KernelSetup(kernel, summary.centre, summary.columns)
        self.problem = problem
        self.cache = cache
        self.team = team
        self.evaluations = 0  # of the kernel, on the workers
        self.alphas: list[dict[int, float]] = [{} for _ in workers.data]  # each worker's that are not zero
        self.kkt = workers.retry(self._rebuild)

    def candidates(self) -> dict[str, Any]:
        """The whole problem's KKT summary."""
        count = sum(self.sizes)
        return {"violation": self.kkt.violation(), "variables": count, "active": count, "free": self.kkt.free}

    def gather(self) -> Array:
        """Join the workers' offers into an active set, and point the cache at its rows."""
        extremes = (self.kkt.top, self.kkt.bottom)
        nonzero = sum(len(alphas) for alphas in self.alphas)
        free_share = self.kkt.free / max(1, nonzero)
        quotas = self._quotas()
        offers = self._retry(lambda: self._call(KernelWorker.offer, extremes, free_share, each=quotas))

        self.origins, offered, matrices = zip(*offers, strict=True)
        first_row = 0
        for variables, X in zip(offered, matrices, strict=True):
            variables["row"] += first_row
            first_row += X.shape[0]
        self.active_set = np.concatenate(offered)
        self.old_values = self.active_set["value"].copy()
        self.X = stack_rows(*matrices)
        bound = self.setup.bind(self.X, self.team)
        self.cache.point_at(bound.source(self.team))
        return self.active_set

    def _quotas(self) -> list[int]:
        """How many variables each worker may offer: its share of the active set."""
        count = sum(self.sizes)
        wanted = max(SMALLEST_ACTIVE_SET + 2 * self.kkt.free, DRIVER_SHARE * count / len(self.sizes))
        wanted = min(wanted, LARGEST_ACTIVE_SET)
        return [max(SMALLEST_OFFER, int(wanted / count * size)) for size in self.sizes]

    def update(self, precise: bool) -> None:
        """Send each worker its new alphas, and send them all the rows that moved."""
        changes = self.active_set.copy()
        changes["value"] -= self.old_values
        new_alphas = self._record_moves(changes["value"])
        rows, weights = by_row(changes)
        self._apply(KernelWorker.update, self.X[rows], weights, precise, each=new_alphas)
        self.evaluations += len(rows) * sum(self.sizes)

    def _record_moves(self, steps: Floats) -> list[Alphas]:
        """Bring `alphas` up to date with the active set, which moved by `steps`. Returns each worker's that moved."""
        new_alphas = []
        start = 0
        for alphas, origins in zip(self.alphas, self.origins, strict=True):
            moved = np.flatnonzero(steps[start : start + len(origins)])
            indices = origins[moved]
            values = self.active_set["value"][start + moved]
            alphas.update(zip(indices.tolist(), values.tolist(), strict=True))
            for index in indices[values == 0].tolist():
                del alphas[index]
            new_alphas.append((indices, values))
            start += len(origins)
        return new_alphas

    def stretch(self, factor: float) -> None:
        """Multiply every alpha by `factor`."""
        self.alphas = [{index: factor * value for index, value in alphas.items()} for alphas in self.alphas]
        self._apply(KernelWorker.stretch, factor)

    def certify(self, tol: float) -> dict[str, Any]:
        """The whole problem's certificate, after the workers have corrected their gradients."""
        return self._retry(lambda: self._certify(tol))

    def _certify(self, tol: float) -> dict[str, Any]:
        self.support = SupportVectors.join(self._call(KernelWorker.support))
        sure_extremes = (self.kkt.sure_top, self.kkt.sure_bottom)
        refreshed = self._call(KernelWorker.refresh, self.support.X, self.support.weights, sure_extremes, tol)
        drifts, statistics = zip(*refreshed, strict=True)
        self.kkt = JoinedStatistics(statistics)

        parts = self._call(KernelWorker.summarise, self.kkt.bias())
        whole = {name: sum(part[name] for part in parts) for name in ("linear", "quadratic", "penalty", "support")}
        whole["scale"] = max(part["scale"] for part in parts)
        whole["resolution"] = math.hypot(*(part["resolution"] for part in parts))
        whole["biases"] = parts[0]["biases"]
        whole["violation"] = self.kkt.violation()
        whole["drift"] = max(drifts)
        return whole

    def _apply(self, method: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> None:
        """Pass on a change that is already in `alphas`, so if a worker is lost, rebuilding takes the call's place."""

        def attempt() -> JoinedStatistics:
            return JoinedStatistics(self._call(method, *shared, each=each))

        self.kkt = self.workers.retry(attempt, after_loss=self._rebuild)

    def _retry(self, attempt: Callable[[], Result]) -> Result:
        """Run `attempt`. If a worker is lost, rebuild the workers' state and run it again."""

        def after_loss() -> Result:
            self.kkt = self._rebuild()
            return attempt()

        return self.workers.retry(attempt, after_loss)

    def _rebuild(self) -> JoinedStatistics:
        """Set up every worker's variables and gradient, from the alphas alone."""
        own = [_as_arrays(alphas) for alphas in self.alphas]
        posed = self.workers.call(pose, self.setup, self.problem, each=own, needs_state=False)
        self.sizes, needs_float64, supports = zip(*posed, strict=True)
        self.needs_float64 = any(needs_float64)

        support = SupportVectors.join(supports)
        precise = True
        no_alphas = _as_arrays({})
        statistics = self._call(KernelWorker.update, support.X, support.weights, precise, no_alphas)
        return JoinedStatistics(statistics)

    def _call(self, method: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> list[Any]:
        """Call a method of every worker's KernelWorker."""
        return self.workers.call(call_on_state, method, *shared, each=each)


def _as_arrays(alphas: dict[int, float]) -> Alphas:
    return np.fromiter(alphas, np.intp), np.fromiter(alphas.values(), np.float64)
