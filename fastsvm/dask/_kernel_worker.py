"""A worker's side of the kernel solver on a cluster, and the values that it exchanges with the driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import WorkerShard, by_row
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles, CrossKernel
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, stack_rows
from fastsvm._runtime.columns import UsedColumns
from fastsvm._solve.dual.formulations import VARIABLE, Problem
from fastsvm.dask._workers import WorkerData

LARGEST_ACTIVE_SET = 65536  # variables

Formulation = Callable[[Array, Floats], Problem]  # from a worker's targets and weights; it must pickle
Alphas = tuple[Indices, Floats]  # some of a worker's variables, and their values


class KernelSetup(NamedTuple):
    """What the driver and every worker must agree on, for their kernel values to be the same."""

    kernel: TiledKernel
    centre: Floats
    columns: UsedColumns

    def bind(self, X: Data, team: Team) -> BoundTiles:
        """The kernel on rows that are in `columns` already, with those rows kept packed."""
        return self.kernel.bind(X, team, centred=True, centre=self.centre).kept(team)


class SupportVectors(NamedTuple):
    """Rows whose dual coefficients are not zero."""

    X: Data
    weights: Floats  # the dual coefficients
    rows: Indices  # their numbers in the whole data
    y: Array

    @classmethod
    def join(cls, parts: Sequence[SupportVectors]) -> SupportVectors:
        return cls(
            X=stack_rows(*(part.X for part in parts)),
            weights=np.concatenate([part.weights for part in parts]),
            rows=np.concatenate([part.rows for part in parts]),
            y=np.concatenate([part.y for part in parts]),
        )

    def distinct(self) -> SupportVectors:
        """Each row once, in the order of the whole data."""
        _, firsts = np.unique(self.rows, return_index=True)
        return SupportVectors(self.X[firsts], self.weights[firsts], self.rows[firsts], self.y[firsts])

    def as_variables(self) -> Array:
        """One variable for each row, with its coefficient as the value."""
        variables = np.zeros(len(self.rows), VARIABLE)
        variables["row"] = self.rows
        variables["value"] = self.weights
        return variables


def call_on_state(data: WorkerData, method: Callable[..., Any], *arguments: Any) -> Any:
    """Call a method of this worker's KernelWorker."""
    return method(data.state, *arguments)


def pose(data: WorkerData, setup: KernelSetup, problem: Formulation, alphas: Alphas) -> Any:
    """Load a worker's share of the problem. Returns what `KernelWorker.load` does."""
    if data.state is None:  # its packed rows serve every class pair
        data.state = KernelWorker(data, setup)
    variables = problem(data.y, data.weights).variables()
    return data.state.load(variables, alphas)


class KernelWorker:
    """One worker's variables and their gradient. The methods that change the gradient return the KKT statistics."""

    def __init__(self, data: WorkerData, setup: KernelSetup) -> None:
        self.X = setup.columns.narrowed(setup.kernel.check_rows(data.X))
        self.y = data.y
        self.rows = data.rows
        self.team = data.team
        self.bound = setup.bind(self.X, self.team)

    def load(self, variables: Array, alphas: Alphas) -> tuple[int, bool, SupportVectors]:
        """Take a problem's variables. Returns their number, whether the kernel needs float64, and the support.

        The gradient is right once `update` has had every worker's support vectors.
        """
        self.variables = variables
        variables["gradient"] = variables["linear"]
        self._set(alphas)
        self.shard = WorkerShard(self.bound.tiles(self.team), variables, LARGEST_ACTIVE_SET)
        return len(variables), self.bound.needs_float64, self.support()

    def _set(self, alphas: Alphas) -> None:
        indices, values = alphas
        self.variables["value"][indices] = values

    def offer(self, extremes: tuple[float, float], free_share: float, quota: int) -> tuple[Indices, Array, Data]:
        """Choose variables for the active set. Returns their places, copies of them, and the rows that these name."""
        chosen = np.flatnonzero(self.shard.offer(extremes, quota, free_share))
        offered = self.variables[chosen]
        rows, positions = np.unique(offered["row"], return_inverse=True)
        offered["row"] = positions
        return chosen, offered, self.X[rows]

    def update(self, X: Data, weights: Floats, precise: bool, alphas: Alphas) -> Any:
        """Set these alphas, and take the kernel values of X, times `weights`, off the gradient."""
        self._set(alphas)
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
        """Correct the gradient, given all the support vectors. Returns the largest correction, and the statistics."""
        if not len(weights):
            X = self.X[:1]  # a kernel needs a row
        cross = CrossKernel(X, self.bound, self.team)
        drift = self.shard.refresh(cross.source(self.team), weights, sure, tol)
        return drift, self.shard.statistics()

    def summarise(self, bias: float) -> dict[str, Any]:
        """This worker's share of the certificate."""
        return self.shard.summarise(bias)
