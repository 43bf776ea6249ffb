"""Jobs drawn at random, raced against scikit-learn: `python -m bench.sweep [--first SEED] [--draws N]`.

Each draw fits once, and predicts a batch of new rows. It runs in a process of its own, so that a fit of scikit-learn's
can be given up on; its ratio is then a lower bound. Exits with 1 if fastsvm was ever the slower, or if an
independent check finds that it missed `tol`.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from bench import checks
from bench.everyday import SKLEARN, best_times, ours, real, unhandicap
from bench.race import print_heading, print_row

KERNEL_MODELS = ("SVC",) * 5 + ("NuSVC", "SVR", "SVR", "NuSVR", "OneClassSVM")
LINEAR_MODELS = ("LinearSVC",) * 4 + ("LinearSVR", "SGDClassifier", "SGDRegressor", "SGDOneClassSVM")
REAL_DATA = ("adult", "lin-adult-raw", "letter", "shuttle", "fashion", "diamonds", "flights", "lin-wordnet", "digits")
MOST_VALUES = 1e7  # stored in X
MOST_WORK = 5e9  # rows x features x classes for a linear model, and a like count for a kernel one
MOST_WEIGHTS = 2e7
PATIENCE_SECONDS, PATIENCE_RATIO = 2.0, 8.0  # scikit-learn's fit gets the first, or that many times ours


class Draw(NamedTuple):
    name: str
    params: dict[str, Any]
    X: Any
    y: Any
    queries: Any
    source: str

    def __str__(self) -> str:
        classes = f", {len(np.unique(self.y))} classes" if self.name.endswith(("SVC", "Classifier")) else ""
        params = ", ".join(f"{name}={value!r}" for name, value in self.params.items() if name != "random_state")
        layout = "sparse " * scipy.sparse.issparse(self.X) + self.X.dtype.name
        return (
            f"{self.name}({params}) on {self.source} {self.X.shape}, {layout}{classes}; {self.queries.shape[0]} queries"
        )


def spread(rng: np.random.Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return math.exp(rng.uniform(math.log(low), math.log(max(low, high))))


def synthetic(rng: np.random.Generator, rows: int, classes: int) -> tuple[Any, Any, str]:
    features, y = round(spread(rng, 2, 50000)), rng.permutation(np.arange(rows) % classes)
    signal = spread(rng, 0.7, 6)
    if features > 20 and rng.random() < 0.35:  # like words: a few columns are common, and classes favour their own
        length = round(spread(rng, 3, min(features / 3, 200)))
        columns = (features ** rng.random((rows, length))).astype(int) - 1
        columns += (rng.random(columns.shape) < signal / 10) * rng.integers(features, size=classes)[y, None]
        cells = np.repeat(np.arange(rows), length), columns.ravel() % features
        X = scipy.sparse.csr_matrix((rng.random(rows * length), cells), shape=(rows, features))
        return (X, y, "counts") if rng.random() < 0.3 else (X / math.sqrt(length / 3), y, "words")
    features = min(features, int(MOST_VALUES / rows))
    X = rng.normal(size=(rows, features)) + rng.normal(size=(classes, features))[y] * signal / math.sqrt(features)
    if rng.random() < 0.3:
        return X * np.exp(rng.normal(size=features)) + 3 * rng.normal(size=features), y, "raw noise"
    return X, y, "noise"


def sampled(rng: np.random.Generator, rows: int) -> tuple[Any, Any, str]:
    X, y = real(name := str(rng.choice(REAL_DATA)), sys.maxsize)
    chosen = rng.choice(len(y), min(rows, len(y), int(MOST_VALUES * len(y) / X.size)), replace=False)
    return X[chosen], np.digitize(y[chosen], np.quantile(y, [0.3, 0.6])) if y.dtype.kind == "f" else y[chosen], name


def draw_parameters(rng: np.random.Generator, name: str) -> dict[str, Any]:
    def one(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    C = float(f"{spread(rng, 0.01, 1e4):.1g}")
    if name.startswith("SGD"):
        losses = {"SGDClassifier": ("hinge", "hinge", "log_loss"), "SGDRegressor": ("squared_error", "huber")}
        own = {"loss": one(*losses[name]), "penalty": one("l2", "l2", "l1")} if name in losses else {}
        return own | {"random_state": 0}
    if name == "LinearSVR":
        return {"C": C, "loss": one("epsilon_insensitive", "squared_epsilon_insensitive"), "random_state": 0}
    if name == "LinearSVC":
        variant = one({}, {}, {}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"})
        return {"C": C, "random_state": 0} | variant
    params = {"kernel": one("linear", "linear", "rbf", "rbf", "rbf", "poly", "sigmoid", "precomputed")}
    params |= {"nu": one(0.05, 0.2, 0.5)} if name in ("NuSVC", "NuSVR", "OneClassSVM") else {}
    params |= {"probability": True, "random_state": 0} if name.endswith("SVC") and rng.random() < 0.15 else {}
    return params | ({} if name in ("NuSVC", "OneClassSVM") else {"C": C})


def draw(seed: int) -> Draw:
    rng = np.random.default_rng(seed)
    while True:
        name = str(rng.choice(KERNEL_MODELS + LINEAR_MODELS))
        params, rows = draw_parameters(rng, name), round(spread(rng, 20, 20000))
        classes = 2 if rng.random() < 0.35 else round(spread(rng, 2, min(300, rows / 3)))
        queries = round(spread(rng, 1, rows))
        X, y, source = sampled(rng, rows + queries) if rng.random() < 0.35 else synthetic(rng, rows + queries, classes)
        X = X.astype(np.float32) if rng.random() < 0.3 else X
        cut = len(y) * rows // (rows + queries)
        X, y, queries = X[:cut], y[:cut], X[cut:]
        problems = len(np.unique(y)) if name.endswith(("SVC", "Classifier")) else 1
        if name.endswith(("SVR", "Regressor")):
            y = (y + 0.3 * y.std() * rng.normal(size=len(y))) / (y.std() or 1)
        work = X.size * (problems * 10 if name in LINEAR_MODELS else cut / 2)
        is_huge = problems * X.shape[1] > MOST_WEIGHTS or (params.get("kernel") == "precomputed" and cut > 5000)
        if work < MOST_WORK and not is_huge and len(np.unique(y)) > 1:
            break
    if params.get("kernel") == "precomputed":
        gamma = cut / float(np.square(X.data if scipy.sparse.issparse(X) else X).sum())
        X, queries = rbf_kernel(X, gamma=gamma), rbf_kernel(queries, X, gamma=gamma)
    return Draw(name, params, X, y, queries, source)


def fitting(seed: int) -> Callable[[Any], Callable[[], Any]]:
    job = draw(seed)
    return lambda library: lambda: getattr(library, job.name)(**job.params).fit(job.X, job.y)


def race(seed: int, n_jobs: int | None, send: Callable[[Any], None]) -> None:
    """Sends the job, our first fit's time, its check, their first fit's time, and then the best times of both steps."""
    send(str(job := draw(seed)))
    fits, models, firsts = [], [], []
    for library in (ours(n_jobs), SKLEARN):
        fits.append(lambda library=library: getattr(library, job.name)(**job.params).fit(job.X, job.y))
        began = time.perf_counter()
        try:
            models.append(fits[-1]())
        except ValueError as error:
            models.append(error)
        firsts.append(time.perf_counter() - began)
        send(firsts[-1])
        if library is not SKLEARN:
            with threadpool_limits(1):  # a BLAS's threads would go on spinning beside the next fit
                send(checks.describe(checks.excess(models[0], job.X, job.y)))
    if isinstance(models[0], ValueError) or isinstance(models[1], ValueError):
        send(None if isinstance(models[1], ValueError) else f"refused: {models[0]}")
        return
    is_clear = firsts[1] > max(0.5, 3 * firsts[0]) or min(firsts) > 1
    method = "predict_proba" if job.params.get("probability") else "predict"
    predictions = [partial(getattr(model, method), job.queries) for model in models]
    send((firsts if is_clear else best_times(*fits), best_times(*predictions)))


def run(seed: int, n_jobs: int | None, limit: float) -> tuple[str, str, Any]:
    """The job, its check, and our time and theirs for each step, which are None if scikit-learn refuses it too."""
    ear, mouth = multiprocessing.Pipe(duplex=False)
    (process := multiprocessing.get_context("fork").Process(target=race, args=(seed, n_jobs, mouth.send))).start()
    mouth.close()
    try:
        job = ear.recv()
        if not ear.poll(limit):
            return job, "", f"fastsvm took over {limit:g} s"
        first, verdict = ear.recv(), ear.recv()
        if not ear.poll(patience := min(max(PATIENCE_SECONDS, PATIENCE_RATIO * first), max(limit, 1.5 * first))):
            return job, verdict, ((first, patience),)
        ear.recv()
        return job, verdict, ear.recv()
    finally:
        process.kill()
        process.join()


def warm_up() -> None:
    """Both libraries import some modules on first use, which no draw should pay for."""
    for library, name in product((ours(1), SKLEARN), set(KERNEL_MODELS + LINEAR_MODELS)):
        getattr(library, name)().fit(X := np.eye(4), [0, 0, 1, 1]).predict(X)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, help="run only these")
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--jobs", type=int, help="fastsvm's n_jobs")
    parser.add_argument("--limit", type=float, default=30, help="seconds, for a fit of fastsvm's")
    parser.add_argument("--losses", action="store_true", help="list only the jobs that fastsvm loses or fails")
    options, ratios, failures = parser.parse_args(), {"fit": list[float](), "predict": list[float]()}, 0
    warnings.simplefilter("ignore")
    warm_up()
    print_heading("seed", "job", "violation / tol", "fit ms", "ratio", "predict ms", "ratio")
    for seed in options.seeds or range(options.first, options.first + options.draws):
        job, verdict, times = run(seed, options.jobs, options.limit)
        cells = [times] if isinstance(times, str) else []
        failures += len(cells) + ("MISSED" in verdict)
        for step, (own, theirs) in zip(ratios, () if cells else times or (), strict=False):
            ratios[step].append(theirs / own)
            cells += [f"{1e3 * own:.4g}", f"{'>' * (len(times) == 1)}{theirs / own:.2f}x" + " SLOWER" * (theirs < own)]
        is_lost = isinstance(times, str) or "MISSED" in verdict or "SLOWER" in "".join(cells)
        if is_lost or not options.losses:
            print_row([str(seed), job, verdict, *(cells or ["refused by scikit-learn"])])
    for step, each in ratios.items():
        failures += (slower := sum(ratio < 1 for ratio in each))
        if each:
            worst = f"least {min(each):.2f}x, slower in {slower} of {len(each)}"
            print(f"\n{step}: {geometric_mean(each):.1f}x (geometric mean), {worst}")
    return int(failures > 0)


if __name__ == "__main__":
    unhandicap()
    sys.exit(main())
