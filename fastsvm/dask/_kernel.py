"""The kernel solver over many shards.

In each round every worker offers its violators, with their rows. The driver solves them as one level,
and sends back the rows that moved, whose kernel values each worker takes off its own gradient. The
driver also notes every alpha, which is all that a lost shard needs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import JoinedStatistics, RemoteShard, WorkerShard, by_row
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles, CrossKernel
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, stack_rows
from fastsvm._solve.dual.formulations import VARIABLE, Problem
from fastsvm._solve.dual.schedule import make_solver
from fastsvm._solve.dual.solution import Solution, conclude
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings
from fastsvm.dask._data import Census, narrowed
from fastsvm.dask._fleet import Fleet, Holding

SMALLEST_LEVEL, LARGEST_LEVEL, SMALLEST_OFFER = 16384, 65536, 64
DRIVER_SHARE = 1 / 8  # of a worker's variables: the workers wait while the driver solves its level

Formulation = Callable[[Array, Floats], Problem]  # from a shard's targets and weights; it must pickle


class Terms(NamedTuple):
    """Weighted rows."""

    X: Data
    weights: Floats
    rows: Indices
    y: Array

    @classmethod
    def join(cls, parts: Sequence[Terms]) -> Terms:
        X, *rest = zip(*parts, strict=True)
        return cls(stack_rows(*X), *map(np.concatenate, rest))


def solve_remotely(
    fleet: Fleet,
    census: Census,
    kernel: TiledKernel,
    formulations: Sequence[Formulation],
    kind: Problem,
    settings: Settings,
) -> tuple[list[Solution], Terms, BoundTiles]:
    """Also every support vector, and the kernel bound about the centre. Both are in the census's columns."""
    solutions, supports = list[Solution](), list[Terms]()
    with (
        Team(settings.threads) as team,
        Monitor(len(formulations), settings.tol, settings.callback, settings.verbose) as monitor,
    ):
        bound = kernel.bind(narrowed(census.sample, census.columns), team, centred=True, centre=census.centre)
        cache, solver = RowCache(bound.source(team), settings.cache_bytes), None
        for index, formulation in enumerate(formulations):
            shards = Shards(fleet, (kernel, census.centre, census.columns, formulation), cache, team)
            solver = solver or make_solver(cache, shards.needs_float64, settings)
            result = solver.solve(RemoteShard(shards, sum(shards.sizes)), monitor.observer(index), **kind.kind)
            variables = np.zeros(len(shards.support.rows), VARIABLE)
            variables["row"], variables["value"] = shards.support.rows, shards.support.weights
            variables = variables[np.argsort(variables["row"])]
            solutions.append(
                conclude(result | {"evaluations": shards.evaluations}, kind, variables, kernel.is_definite)
            )
            supports = [_distinct(Terms.join([*supports, shards.support]))]
            monitor.finish(index, solutions[-1].report.violation, len(variables))
    return solutions, supports[0], bound


def _distinct(terms: Terms) -> Terms:
    order = np.unique(terms.rows, return_index=True)[1]
    return Terms._make(part[order] for part in terms)


class Shards:
    """The driver's side of one problem. src/fastsvm/_core/dual/shard.pxi says what the solver's calls mean."""

    standing: JoinedStatistics

    def __init__(
        self, fleet: Fleet, problem: tuple[TiledKernel, Floats, Indices, Formulation], cache: RowCache, team: Team
    ) -> None:
        self.fleet, self.problem, self.cache, self.team = fleet, problem, cache, team
        self.alphas = [dict[int, float]() for _ in fleet.holdings]
        self.evaluations = 0
        fleet.persist(self._rebuild, lambda: None)

    def candidates(self) -> dict[str, Any]:
        count, standing = sum(self.sizes), self.standing
        return {"violation": standing.violation(), "variables": count, "active": count, "free": int(standing.free)}

    def gather(self) -> Array:
        free, mean_size = self.standing.free, sum(self.sizes) / len(self.sizes)
        share = min(max(SMALLEST_LEVEL + 2 * free, DRIVER_SHARE * mean_size), LARGEST_LEVEL) / sum(self.sizes)
        quotas = [max(SMALLEST_OFFER, int(share * size)) for size in self.sizes]
        free_share = free / max(1, sum(map(len, self.alphas)))
        extremes = self.standing.top, self.standing.bottom
        offers = self._persist(lambda: self._call(_Part.offer, extremes, free_share, each=quotas))
        self.places, parts, matrices = zip(*offers, strict=True)
        for part, first in zip(parts, np.cumsum([0, *(X.shape[0] for X in matrices)]), strict=False):
            part["row"] += first
        self.level, self.X = np.concatenate(parts), stack_rows(*matrices)
        self.before, (kernel, centre, *_) = self.level["value"].copy(), self.problem
        self.cache.point_at(
            kernel.bind(self.X, self.team, centred=True, centre=centre).kept(self.team).source(self.team)
        )
        return self.level

    def update(self, precise: bool) -> None:
        values, changes = self.level["value"], self.level.copy()
        changes["value"] -= self.before
        cuts, own = np.cumsum([0, *map(len, self.places)]), []
        for alphas, places, start in zip(self.alphas, self.places, cuts, strict=False):
            moved = np.flatnonzero(changes["value"][start : start + len(places)])
            own.append((places[moved], values[start + moved]))
            alphas.update(zip(places[moved].tolist(), values[start + moved].tolist(), strict=True))
            for place in places[moved][values[start + moved] == 0].tolist():
                del alphas[place]
        rows, weights = by_row(changes)
        self._advance(_Part.update, self.X[rows], weights, precise, each=own)
        self.evaluations += len(rows) * sum(self.sizes)

    def stretch(self, factor: float) -> None:
        self.alphas = [{place: factor * value for place, value in alphas.items()} for alphas in self.alphas]
        self._advance(_Part.stretch, factor)

    def certify(self, tol: float) -> dict[str, Any]:
        return self.fleet.persist(lambda: self._certify(tol), self._rebuild)

    def _certify(self, tol: float) -> dict[str, Any]:
        self.support = Terms.join(self._call(_Part.support))
        sure = self.standing.sure_top, self.standing.sure_bottom
        drifts, standings = zip(*self._call(_Part.refresh, *self.support[:2], sure, tol), strict=True)
        self.standing = JoinedStatistics(standings)
        parts = self._call(_Part.summarise, self.standing.bias())
        sums = {name: sum(part[name] for part in parts) for name in ("linear", "quadratic", "penalty", "support")}
        whole: dict[str, Any] = parts[0] | sums
        return whole | {
            "violation": self.standing.violation(),
            "drift": max(drifts),
            "scale": max(part["scale"] for part in parts),
            "resolution": math.hypot(*(part["resolution"] for part in parts)),
        }

    def _advance(self, method: Callable[..., None], *shared: Any, each: Sequence[Any] | None = None) -> None:
        """Bring the shards up to the alphas. After a loss, rebuilding them has done that."""
        steps = iter([lambda: self._call(method, *shared, each=each)])
        if standings := self._persist(lambda: next(steps, list)()):
            self.standing = JoinedStatistics(standings)

    def _rebuild(self) -> None:
        own = [(np.fromiter(alphas, np.intp), np.fromiter(alphas.values(), np.float64)) for alphas in self.alphas]
        self.sizes, needs, supports = zip(*self.fleet.call(_pose, *self.problem, each=own, afresh=True), strict=True)
        self.needs_float64, nothing = any(needs), (np.zeros(0, np.intp), np.zeros(0))
        standings = self._call(_Part.update, *Terms.join(supports)[:2], True, nothing)
        self.standing = JoinedStatistics(standings)

    def _persist(self, attempt: Callable[[], Any]) -> Any:
        return self.fleet.persist(attempt, self._rebuild)

    def _call(self, method: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> list[Any]:
        return self.fleet.call(_on_part, method, *shared, each=each)


def _pose(
    holding: Holding, kernel: TiledKernel, centre: Floats, columns: Indices, formulation: Formulation, alphas: Any
) -> tuple[int, bool, Terms]:
    X = holding.state.X if holding.state else narrowed(holding.X, columns)
    bound = holding.state.bound if holding.state else kernel.bind(X, holding.team, centred=True, centre=centre)
    variables = formulation(holding.y, holding.weights).variables()
    variables["gradient"], variables["value"][alphas[0]] = variables["linear"], alphas[1]
    holding.state = part = _Part(X, bound if holding.state else bound.kept(holding.team), variables, holding.team)
    return len(variables), bound.needs_float64, part.support(holding)


def _on_part(holding: Holding, method: Callable[..., Any], *arguments: Any) -> Any:
    return method(holding.state, holding, *arguments)


class _Part:
    """A worker's side. The methods that change the gradient return the standing."""

    def __init__(self, X: Data, bound: BoundTiles, variables: Array, team: Team) -> None:
        self.X, self.bound, self.variables = X, bound, variables
        self.shard = WorkerShard(bound.tiles(team), variables, LARGEST_LEVEL)

    def offer(self, holding: Holding, extremes: Any, free_share: float, quota: int) -> tuple[Indices, Array, Data]:
        places = np.flatnonzero(self.shard.offer(extremes, quota, free_share))
        offered = self.variables[places]
        rows, offered["row"] = np.unique(offered["row"], return_inverse=True)
        return places, offered, self.X[rows]

    def update(self, holding: Holding, X: Data, weights: Floats, precise: bool, own: Any) -> Any:
        self.variables["value"][own[0]] = own[1]
        if len(weights):
            cross = CrossKernel(X, self.bound, holding.team)
            self.shard.subtract(cross.source(holding.team), weights, precise or cross.needs_float64)
        return self.shard.statistics()

    def stretch(self, holding: Holding, factor: float) -> Any:
        self.shard.stretch(factor)
        return self.shard.statistics()

    def support(self, holding: Holding) -> Terms:
        rows, weights = by_row(self.variables)
        return Terms(self.X[rows], weights, holding.rows[rows], holding.y[rows])

    def refresh(self, holding: Holding, X: Data, weights: Floats, sure: Any, tol: float) -> tuple[float, Any]:
        cross = CrossKernel(X if len(weights) else self.X[:1], self.bound, holding.team)
        return self.shard.refresh(cross.source(holding.team), weights, sure, tol), self.shard.statistics()

    def summarise(self, holding: Holding, offset: float) -> dict[str, Any]:
        return self.shard.summarise(offset)
