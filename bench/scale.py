"""Large data: `python -m bench.scale [growth] [dask]`. Exits with 1 if a fit missed `tol`."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import fastsvm
from bench.cell import peak_megabytes
from bench.race import print_heading, print_row
from bench.workloads import WORKLOADS
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._runtime.config import usable_cores
from tests.reference import judge

FEATURES, SIZES, TEST_ROWS = 30, (10_000, 100_000, 1_000_000), 20_000
SOLVERS: dict[str, dict[str, Any]] = {
    "SVC": {"gamma": 1 / FEATURES, "cache_size": 500},
    "NystroemSVC": {"gamma": 1 / FEATURES, "cache_size": 500},
    "LinearSVC": {"loss": "hinge"},
    "SGDClassifier": {"random_state": 0},
}


def generate(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class is four Gaussian clouds. They overlap so that about a tenth of the rows are support vectors."""
    centres, rng = 0.6 * np.random.default_rng(0).normal(size=(8, FEATURES)), np.random.default_rng(rows)
    clouds = rng.integers(8, size=rows)
    return centres[clouds] + rng.normal(size=(rows, FEATURES)), clouds % 2


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tile_rate(X: np.ndarray) -> float:
    """Float32 kernel values a second, on all cores."""
    with Team(usable_cores()) as team:
        source = make_kernel("rbf", 1 / FEATURES).bind(X[:100_000], team).kept(team).source(team)
        rows, targets = np.arange(2048), np.arange(min(len(X), 100_000))
        times = timeit.repeat(lambda: source.apply_array(rows, np.ones(2048), targets, False, True), number=1, repeat=9)
    return len(rows) * len(targets) / min(times)


def fit_from_disk(solver: str, folder: str) -> dict[str, Any]:
    """In a process of its own, whose whole peak counts: the interpreter, and the pages of the memory map."""
    X, y = np.load(Path(folder, "X.npy"), mmap_mode="r"), np.load(Path(folder, "y.npy"))
    model, seconds = timed(lambda: getattr(fastsvm, solver)(**SOLVERS[solver]).fit(X, y))
    figures = {"seconds": seconds, "memory": peak_megabytes(), "score": model.score(*generate(TEST_ROWS))}
    if solver == "SVC":
        floor = len(y) * len(model.support_)
        figures |= {"support": len(model.support_), "values": model.report_[0].kernel_evaluations / floor}
        figures |= {"floors": seconds * tile_rate(X) / floor}
        fastsvm.save(model, Path(folder, "model.fsvm"))
    return figures


def growth() -> bool:
    columns = ["solver", "rows", "fit s", "peak MB", "score", "support vectors", "values / floor", "time / floor"]
    print_heading(*columns, "violation")
    missed = False
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, array in zip("Xy", (data := generate(rows)), strict=True):
                np.save(Path(folder, name), array)
            for solver in SOLVERS:
                cell, exact = in_fresh_process(fit_from_disk, solver, folder), [""] * 4
                if solver == "SVC":
                    violation = judge(fastsvm.load(Path(folder, "model.fsvm")), *data).violation
                    exact = [
                        f"{cell['support']:,}",
                        f"{cell['values']:.2f}",
                        f"{cell['floors']:.2f}",
                        f"{violation:.1e}",
                    ]
                    missed |= violation > 1e-3
                shared = [f"{cell['seconds']:.3g}", f"{cell['memory']:.0f}", f"{cell['score']:.4f}"]
                print_row([solver, f"{rows:,}", *shared, *exact])
    return missed


def dask() -> bool:
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    workload = WORKLOADS["flights-100k"]
    X, y, *_ = workload.load()
    print_heading("estimator", "local s", "Dask s", "ratio", "round trips", "MB out", "MB back", "objectives differ by")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster):
        warnings.filterwarnings("ignore", "Sending large graph")
        wait(parts := [da.from_array(array, (len(y) // 8, *array.shape[1:])).persist() for array in (X, y)])
        for name, params in (("LinearSVC", {"loss": "hinge"}), ("SVC", workload.params)):
            local, remote = getattr(fastsvm, name)(n_jobs=2, **params), getattr(fastsvm.dask, name)(**params)
            times = [
                min(timed(lambda m=m, d=d: m.fit(*d))[1] for _ in range(3))
                for m, d in ((local, (X, y)), (remote, parts))
            ]
            traffic = remote._cached["traffic"]
            apart = remote.report_[0].dual_objective / local.report_[0].dual_objective - 1
            sizes = [f"{traffic[way] / 1e6:.3g}" for way in ("bytes_out", "bytes_back")]
            ratios = [f"{value:.3g}" for value in (*times, times[1] / times[0])]
            print_row([name, *ratios, str(traffic["round_trips"]), *sizes, f"{abs(apart):.0e}"])
    return bool(judge(remote.to_local(), X, y).violation > remote.tol)


def run_parts(description: str, *functions: Callable[[], object]) -> int:
    """Those that the command line names. A part returns True if it missed."""
    parts, parser = {part.__name__: part for part in functions}, argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    return max(bool(parts[name]()) for name in parser.parse_args().parts)


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, growth, dask))
