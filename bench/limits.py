"""Where the time goes, and behaviour at the limits: `python -m bench.limits [profile] [threads] [leaks] [huge]`."""

from __future__ import annotations

import gc
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import fastsvm
from bench.cell import peak_megabytes
from bench.race import print_heading, print_row
from bench.scale import run_parts, timed
from bench.workloads import KERNEL, WORKLOADS
from fastsvm._runtime.config import usable_cores
from tests.problems import FAMILY, OTHERS, task

TILES = ("tile", "tile_sum", "group_dots", "grid_dots", "split_dots", "piece_dots", "stored_sum", "streamed_sum")
# Under these frames work is shared between threads. The leader looks out for Ctrl-C while the others work, and a large
# team computes a block in place of the single rows.
SHARED = ("Team_work", "Team_must_abandon", "TileSource_row")
PAIRS = "solve_pairs"


def fitter(name: str, **params: Any) -> Callable[[], Any]:
    workload = WORKLOADS[name]
    data = workload.load()
    return lambda: getattr(fastsvm, workload.estimator)(**workload.params, **params).fit(data.X, data.y)


def sample_stacks(fit: Callable[[], Any]) -> list[list[str]]:
    """By Linux's perf, over three seconds or more of fits. Each is a list of functions, the innermost first."""
    with tempfile.NamedTemporaryFile() as samples:
        record = ["perf", "record", "-q", "-N", "-F", "999", "--call-graph", "dwarf,65528", "-o", samples.name]
        with subprocess.Popen([*record, "-m", "32M", "-p", str(os.getpid())]) as perf:
            time.sleep(1)
            end = time.monotonic() + 3
            while fit() and time.monotonic() < end:
                pass
            perf.send_signal(signal.SIGINT)
        script = subprocess.check_output(
            ["perf", "script", "-i", samples.name, "-F", "ip,sym", "--no-inline"], text=True
        )
    return [re.findall(r"^\s*\w+ (\w*)", stack, re.MULTILINE) for stack in script.strip().split("\n\n")]


def floor_of(model: Any, y: np.ndarray) -> int:
    """Rows x support vectors, summed over the class pairs."""
    support = np.bincount(model._model_function().weights.columns, minlength=len(model.report_))
    if not hasattr(model, "classes_"):
        return len(y) * int(support[0])
    sizes = np.unique(y, return_counts=True)[1]
    return int(support @ sum(sizes[side] for side in np.triu_indices(len(sizes), 1)))


def profile() -> None:
    """On one thread, so that no waiting is counted."""
    print_heading("workload", "kernel values", "times the floor", "time outside the tiles", "serial")
    for name in (*KERNEL, "glosses-odd"):
        model = (fit := fitter(name, n_jobs=1))()
        values = sum(report.kernel_evaluations for report in model.report_)
        floors = values / floor_of(model, WORKLOADS[name].load().y)
        stacks, shared = sample_stacks(fit), (*SHARED, PAIRS) if len(model.report_) > 1 else SHARED
        outside = np.mean([not stack[0].endswith(TILES) for stack in stacks])
        serial = np.mean([not any(name.endswith(shared) for name in stack) for stack in stacks])
        print_row([name, f"{values:.2g}", f"{floors:.1f}", f"{outside:.0%}", f"{serial:.1%}"])


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def slow_down(fit: Callable[[], Any]) -> float:
    """Beside twice as many busy processes as cores. A thread's share is then a third of a core."""
    alone = timed(fit)[1]
    with busy_processes(2 * usable_cores()):
        time.sleep(0.5)  # the scheduler favours a new process
        return timed(fit)[1] / alone


def side_by_side(fit: Callable[[], Any]) -> None:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(fit)
        fit()
        other.result()


def threads() -> None:
    """The ceiling is what the machine gives two one-thread fits that never wait for each other."""
    print_heading("workload", "one thread s", "two threads s", "speed-up", "ceiling", "slow-down when busy")
    for name in ("adult", "letter", "flights-100k"):
        single, double = (fitter(name, n_jobs=count) for count in (1, 2))
        jobs = single, double, partial(side_by_side, single)
        one, two, both = np.min([[timed(job)[1] for job in jobs] for _ in range(15)], axis=0)
        crowded = np.median([slow_down(double) for _ in range(5)])
        print_row([name, *(f"{value:.3g}" for value in (one, two, one / two, 2 * one / both, crowded))])


def leaks() -> bool:
    """Resident memory after 200 fits and predictions, and after 1,000 more."""
    print_heading("estimator", "MB gained in 1,000 fits")
    worst = 0.0
    for kind in FAMILY + OTHERS:
        (X, y), sizes = task(kind, 100, classes=2), []
        params = {"max_iter": 3, "tol": None} if "SGD" in kind.__name__ else {}
        for count in (200, 1000):
            for _ in range(count):
                kind(n_jobs=2, **params).fit(X, y).predict(X)
            gc.collect()
            sizes.append(peak_megabytes(reset=True))
        worst = max(worst, sizes[1] - sizes[0])
        print_row([kind.__name__, f"{sizes[1] - sizes[0]:.2f}"])
    return worst > 1


def huge() -> bool:
    """It needs 9 GB. Only the rows past element 2^31 say anything about the last feature."""
    rng, features = np.random.default_rng(0), 64
    block = rng.normal(size=(1 << 16, features)).astype(np.float32)
    block[:, -1] = 0
    X = np.tile(block, (2**31 // block.size + 8, 1))
    X[2**31 // features :] = 0
    X[2**31 // features :, -1] = rng.normal(size=8 * len(block))
    model, seconds = timed(lambda: fastsvm.LinearSVC(C=1e-3).fit(X, X[:, 0] + X[:, -1] > 0))
    score = model.score(X[-10_000:], X[-10_000:, -1] > 0)
    print(f"{X.size:,} elements: {seconds:.0f} s, gap {model.report_[0].gap:.1e}, {score:.3f} on the last rows")
    return not (model.report_[0].converged and score > 0.99)


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, profile, threads, leaks, huge))
