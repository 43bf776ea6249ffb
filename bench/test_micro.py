"""Micro-benchmarks: `make microbench`."""

import math
import subprocess
import sys
import timeit
from functools import partial

import numpy as np
import pytest
from sklearn import svm
from threadpoolctl import threadpool_limits

import fastsvm
from bench.workloads import WORKLOADS
from fastsvm._core.dual import LocalShard, Solver
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._runtime.config import usable_cores
from fastsvm._solve.dual.formulations import classification
from fastsvm._solve.dual.schedule import choose_routes


def rbf_source(rows, features, team):
    X = np.random.default_rng(0).normal(size=(rows, features)).astype(np.float32)
    bound = make_kernel("rbf", 1 / features).bind(X, team)
    return X, bound.kept(team).source(team)


def noisy_problem(rows, cost):
    return classification(np.arange(0, rows, 2), np.arange(1, rows, 2), np.full(rows, cost), False)


@pytest.mark.parametrize("threads", sorted({1, usable_cores()}))
@pytest.mark.parametrize("features", [16, 128, 784])
def test_tile(benchmark, record_property, features, threads):
    """The fused RBF tile, packing included, credited with the dot products' operations only."""
    rows, targets, weights = np.arange(1536), np.arange(8192), np.ones(1536)
    with Team(threads) as team:
        X, source = rbf_source(len(targets), features, team)
        benchmark(source.apply_array, rows, weights, targets, False)
    product = np.zeros((len(rows), len(targets)), np.float32)
    with threadpool_limits(threads):
        times = timeit.repeat(lambda: np.matmul(X[: len(rows)], X.T, out=product), number=1, repeat=20)
    gigaflop = 2e-9 * product.size * features
    record_property("GFLOP/s, tile", gigaflop / benchmark.stats["min"])
    record_property("GFLOP/s, numpy's float32 matmul", gigaflop / min(times))


@pytest.mark.parametrize("rows", [256, 1024])
def test_smo_step(benchmark, record_property, rows):
    """So ill-conditioned that steps, not kernel values, take the time."""
    source, problem = rbf_source(rows, 4, Team(1))[1], noisy_problem(rows, 1e4)
    solver = Solver(
        RowCache(source, 0),
        choose_routes,
        tol=1e-9,
        precise=False,
        shrinking=False,
        max_steps=100_000,
        seconds=math.inf,
    )
    result = benchmark(lambda: solver.solve(problem.variables()))
    record_property("ns a step", 1e9 * benchmark.stats["min"] / result["steps"])


@pytest.mark.parametrize("rows", [10_000, 1_000_000])
def test_selection(benchmark, record_property, rows):
    shard, variables = LocalShard(rbf_source(rows, 1, Team(1))[1]), noisy_problem(rows, 1.0).variables()
    variables["gradient"] = np.random.default_rng(0).normal(size=rows)
    shard.load(variables.view(np.uint8))
    assert len(benchmark(shard.select, 1024)) == 1024
    record_property("ns a variable", 1e9 * benchmark.stats["min"] / rows)


@pytest.mark.parametrize("statement", ["import fastsvm", "from fastsvm import SVC"])
def test_import(record_property, statement):
    code = f"import numpy, time; began = time.perf_counter(); {statement}; print(time.perf_counter() - began)"
    command = [sys.executable, "-E", "-c", code]  # -E: write and use bytecode, as an installed package does
    record_property("ms on top of numpy", 1e3 * min(float(subprocess.check_output(command)) for _ in range(10)))


def test_one_row_predict(benchmark, record_property):
    workload = WORKLOADS["digits"]
    data = workload.load()
    ours, theirs = (kind(**workload.params).fit(data.X, data.y) for kind in (fastsvm.SVC, svm.SVC))
    row = data.X_test[:1]
    benchmark(ours.predict, row)
    seconds = [min(timeit.repeat(partial(model.predict, row), number=100, repeat=30)) / 100 for model in (ours, theirs)]
    record_property("microseconds", 1e6 * seconds[0])
    record_property("times as fast as scikit-learn", seconds[1] / seconds[0])


def test_cost_of_probability(record_property):
    workload = WORKLOADS["adult"]
    data = workload.load()
    fits = [partial(fastsvm.SVC(**workload.params, probability=on).fit, data.X, data.y) for on in (False, True)]
    plain, calibrated = (min(timeit.repeat(fit, number=1, repeat=5)) for fit in fits)
    record_property("times a plain fit", calibrated / plain)
