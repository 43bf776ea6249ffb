"""Vectors that move: `python -m bench.budget [fits] [others] [compress] [sizes] [huge] [stream] [cluster]`.

Exits with 1 if a part missed a target.
"""

from __future__ import annotations

import pickle
import sys
import tempfile
import timeit
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import fastsvm
from bench.cell import peak_megabytes
from bench.race import print_heading, print_row
from bench.scale import FEATURES, generate, in_fresh_process, run_parts, timed
from bench.workloads import WORKLOADS, Split

MILLION = 1_000_000
TEST_ROWS = 200_000
# The most that the score may fall short of the exact fit's, and the least speed-up.
TARGETS = {"million": (0.002, 30), "flights": (0.0015, 5), "adult": (0.003, 0), "diamonds": (0.002, 0)}
OTHERS = [
    "digits",
    "letter",
    "shuttle",
    "adult-c100",
    "adult-poly",
    "adult-sigmoid",
    "fashion-20k",
    "wordnet-30k",
    "flights-100k",
]
SIZES = (8, 16, 32, 64, 128, 256, 512)


def job(name: str) -> tuple[Split, str, dict[str, Any]]:
    """A workload's data, the last letters of its estimators' names, and their parameters."""
    if name == "million":
        return Split(*generate(MILLION), *generate(TEST_ROWS)), "SVC", {"gamma": 1 / FEATURES}
    workload = WORKLOADS[name]
    return workload.load(), workload.estimator, workload.params


def fit(model: Any, data: Split) -> tuple[float, float]:
    """The seconds of a fit, and its test score."""
    _, seconds = timed(lambda: model.fit(data.X, data.y))
    return seconds, model.score(data.X_test, data.y_test)


def cells(result: tuple[float, float]) -> str:
    return f"{result[1]:.4f} in {result[0]:.3g} s"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "missed"


def fits() -> bool:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    print_heading("workload", "exact", "budget", "Nystroem", "HistGradientBoosting", "times sooner", "target")
    misses = []
    for name, (most_loss, least_gain) in TARGETS.items():
        data, kind, params = job(name)
        exact, budget, nystroem = (
            fit(getattr(fastsvm, family + kind)(**params), data) for family in ("", "Budget", "Nystroem")
        )
        boosting = HistGradientBoostingRegressor if kind == "SVR" else HistGradientBoostingClassifier
        boosted = fit(boosting(random_state=0), data)
        gain = exact[0] / budget[0]
        misses.append(exact[1] - budget[1] > most_loss or gain < least_gain)
        target = f"within {most_loss:g}" + (f", {least_gain}x" if least_gain else "")
        results = map(cells, (exact, budget, nystroem, boosted))
        print_row([name, *results, f"{gain:.3g}", f"{target}: {verdict(not misses[-1])}"])
    return any(misses)


def others() -> bool:
    print_heading("workload", "exact", "budget", "Nystroem", "budget less Nystroem")
    gains = []
    for name in OTHERS:
        data, kind, params = job(name)
        results = [fit(getattr(fastsvm, family + kind)(**params), data) for family in ("", "Budget", "Nystroem")]
        gains.append(results[1][1] - results[2][1])
        print_row([name, *map(cells, results), f"{gains[-1]:+.4f}"])
    return min(gains) < 0


def compress() -> bool:
    print_heading(
        "workload", "vectors", "times smaller", "predicts sooner", "change in X", "in new rows", "fit s", "compress s"
    )
    misses = []
    for name in ("adult", "flights", "diamonds", "shuttle", "digits", "letter"):
        data, kind, params = job(name)
        model = getattr(fastsvm, kind)(**params)
        fit_seconds, _ = fit(model, data)
        with warnings.catch_warnings(action="ignore"):
            small, seconds = timed(lambda model=model, data=data: fastsvm.compress(model, data.X))
        before, after = (each.predict(data.X_test) for each in (model, small))
        change = np.mean(np.square(before - after)) / before.var() if kind == "SVR" else np.mean(before != after)
        shrinkage = len(pickle.dumps(model)) / len(pickle.dumps(small))
        gain = _prediction_time(model, data.X_test) / _prediction_time(small, data.X_test)
        account = small.compression_
        misses.append(name in TARGETS and (shrinkage < 50 or gain < 25 or seconds > max(3 * fit_seconds, 2)))
        vectors = f"{account['vectors']:,} of {account['original_vectors']:,}"
        changes = f"{account['change']:.2%}", f"{change:.2%}"
        print_row([name, vectors, f"{shrinkage:.3g}", f"{gain:.3g}", *changes, f"{fit_seconds:.3g}", f"{seconds:.3g}"])
    return any(misses)


def _prediction_time(model: Any, X: Any) -> float:
    return min(timeit.repeat(lambda: model.predict(X), number=1, repeat=5))


def sizes() -> None:
    """The chart's figures."""
    print_heading("workload", "vectors", "exact", "budget", "compressed", "Nystroem")
    for name in ("adult", "flights-100k", "diamonds"):
        data, kind, params = job(name)
        exact = getattr(fastsvm, kind)(**params)
        _, exact_score = fit(exact, data)
        for size in SIZES:
            models = [
                getattr(fastsvm, "Budget" + kind)(n_vectors=size, **params).fit(data.X, data.y),
                fastsvm.compress(exact, data.X, n_vectors=size),
                getattr(fastsvm, "Nystroem" + kind)(n_components=size, **params).fit(data.X, data.y),
            ]
            print_row([name, str(size), "", *(f"{model.score(data.X_test, data.y_test):.4f}" for model in models)])
        print_row([name, str(len(exact.support_)), f"{exact_score:.4f}", "", "", ""])


def huge() -> bool:
    print_heading("rows", "fit s", "MB beyond the input", "score")
    results = []
    for millions in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            _write_rows(Path(folder), millions)
            results.append(in_fresh_process(_fit_from_disk, Path(folder)))
        seconds, megabytes, score = results[-1]
        print_row([f"{millions * MILLION:,}", f"{seconds:.3g}", f"{megabytes:.0f}", f"{score:.4f}"])
    return results[1][0] > 12 * results[0][0] or results[1][1] > 500


def _write_rows(folder: Path, millions: int) -> None:
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, (millions * MILLION, FEATURES))
    y = np.empty(len(X), np.int64)
    for part in range(millions):
        rows = slice(part * MILLION, (part + 1) * MILLION)
        X[rows], y[rows] = (each[:MILLION] for each in generate(MILLION + part))  # the count is the seed too
    X.flush()
    np.save(folder / "y.npy", y)


def _fit_from_disk(folder: Path) -> tuple[float, float, float]:
    """In a process of its own. What the input does not explain of its peak counts, the interpreter too."""
    X = np.load(folder / "X.npy", mmap_mode="r")
    y = np.load(folder / "y.npy")
    model, seconds = timed(lambda: fastsvm.BudgetSVC(gamma=1 / FEATURES).fit(X, y))
    megabytes = peak_megabytes() - (X.nbytes + y.nbytes) / 2**20
    return seconds, megabytes, model.score(*generate(TEST_ROWS))


def stream() -> bool:
    data, _, params = job("adult")
    model = fastsvm.BudgetSVC(**params)
    scores = []
    for start in range(0, len(data.y), 2000):
        model.partial_fit(data.X[start : start + 2000], data.y[start : start + 2000], classes=np.unique(data.y))
        scores.append(model.score(data.X_test, data.y_test))
    print_heading("adult, in batches of 2,000", "first", "least from the fourth on", "last")
    print_row(["accuracy", *(f"{score:.4f}" for score in (scores[0], min(scores[3:]), scores[-1]))])
    return min(scores[3:]) <= 0.84


def cluster() -> bool:
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    data, _, params = job("million")
    print_heading("the million rows", "local", "Dask", "ratio", "round trips")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    misses = []
    with LocalCluster(**options) as workers, Client(workers):
        warnings.filterwarnings("ignore", "Sending large graph")
        for title, order in (("shuffled", slice(None)), ("sorted by class", data.y.argsort(kind="stable"))):
            whole = data._replace(X=data.X[order], y=data.y[order])
            parts = [da.from_array(array, (MILLION // 8, *array.shape[1:])).persist() for array in whole[:2]]
            wait(parts)
            model = fastsvm.dask.BudgetSVC(**params)
            local = min(fit(fastsvm.BudgetSVC(n_jobs=2, **params), whole) for _ in range(3))
            remote = min(fit(model, whole._replace(X=parts[0], y=parts[1])) for _ in range(3))
            misses.append(remote[0] > 2 * local[0] or local[1] - remote[1] > 0.001)
            trips = model._cached["traffic"]["round_trips"]
            print_row([title, cells(local), cells(remote), f"{remote[0] / local[0]:.3g}", str(trips)])
    return any(misses)


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, fits, others, compress, sizes, huge, stream, cluster))
