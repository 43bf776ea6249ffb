"""Fifty-one everyday jobs, raced against scikit-learn in one process: `python -m bench.everyday [JOB ...]`.

Prints a Markdown table. A job is a function of the library that has the estimators, so both sides run the same code.
Exits with 1 if an independent check finds that a fit missed `tol`.
"""

from __future__ import annotations

import argparse
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import datasets, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, permutation_test_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import scale

import fastsvm
from bench import checks
from bench.race import HANDICAPS, print_heading, print_row
from bench.workloads import WORKLOADS

Call = Callable[[], Any]
Job = Callable[[Any], Call]  # sets up, and returns the call to time
Data = Callable[[], tuple[Any, Any]]

SKLEARN = SimpleNamespace(**vars(linear_model) | vars(svm))
ROUND_SECONDS, ROUNDS = 0.04, 4


def ours(n_jobs: int | None) -> Any:
    if n_jobs is None:
        return fastsvm
    return SimpleNamespace(
        **{name: partial(getattr(fastsvm, name), n_jobs=n_jobs) for name in fastsvm.__all__ if name[0].isupper()}
    )


def toy(name: str, is_scaled: bool = True) -> tuple[Any, Any]:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X) if is_scaled else X, y


def real(workload: str, rows: int) -> tuple[Any, Any]:
    data = WORKLOADS[workload].load()
    return data.X[:rows], data.y[:rows]


def noisy(rows: int, features: int, classes: int = 2) -> tuple[Any, Any]:
    """Faint class means under noise, as brain scans and gene arrays have."""
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    return rng.normal(size=(rows, features)) + rng.normal(size=(classes, features))[y] * 1.5 / math.sqrt(features), y


def mapped(data: Data, change: Callable[[Any, Any], tuple[Any, Any]]) -> Data:
    return lambda: change(*data())


def fit_afresh(make: Callable[[], Any], X: Any, y: Any) -> Any:
    return make().fit(X, y)


def excess_of(call: Call) -> float | None:
    return checks.excess(call(), *call.args[1:]) if isinstance(call, partial) and call.func is fit_afresh else None


def fit(data: Data, name: str, wrap: Callable[[Any], Any] = lambda model: model, **params: Any) -> Job:
    def job(library: Any) -> Call:
        return partial(fit_afresh, lambda: wrap(getattr(library, name)(**params)), *data())

    return job


def predict(data: Data, name: str, rows: int | None = None, method: str = "predict", **params: Any) -> Job:
    def job(library: Any) -> Call:
        X, y = data()
        return partial(getattr(getattr(library, name)(**params).fit(X, y), method), X[:rows])

    return job


def searchlight_step(library: Any) -> Call:
    X, y = noisy(96, 33)
    return lambda: library.SVC(kernel="linear").fit(X[:72], y[:72]).score(X[72:], y[72:])


def permutations(library: Any) -> Call:
    return partial(permutation_test_score, library.SVC(kernel="linear"), *noisy(200, 2000), n_permutations=10)


def online(library: Any) -> Call:
    X, y = noisy(32, 20)
    return partial(library.SGDClassifier().partial_fit(X, y, classes=[0, 1]).partial_fit, X, y)


IRIS, WINE, CANCER, DIABETES = (partial(toy, name) for name in ("iris", "wine", "breast_cancer", "diabetes"))
ADULT, LETTER = partial(real, "adult", 6000), partial(real, "letter", 5000)
GEMS, TEXT, WIDE = partial(real, "diamonds", 5000), partial(real, "lin-wordnet", 8000), partial(noisy, 200, 40000)
GRAM = mapped(ADULT, lambda X, y: (rbf_kernel(X, gamma=0.1), y))
PRINTS = mapped(partial(real, "fashion", 4000), lambda X, y: ((X > 0.5).astype(np.uint8), y % 2))
EMBEDDINGS = mapped(partial(noisy, 8000, 768, 20), lambda X, y: ((X / 28).astype(np.float32), y))
GRID, SEEDED = {"C": [0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1]}, {"random_state": 0}
SHARP, CALIBRATED = {"C": 16, "gamma": 4}, {"probability": True} | SEEDED
JOBS: dict[str, Job] = {
    "iris-rbf": fit(IRIS, "SVC"),
    "iris-linear": fit(IRIS, "SVC", kernel="linear"),
    "wine-linear": fit(WINE, "SVC", kernel="linear"),
    "wine-proba": fit(WINE, "SVC", **CALIBRATED),
    "cancer-linear": fit(CANCER, "SVC", kernel="linear"),
    "cancer-raw-rbf": fit(partial(CANCER, False), "SVC"),
    "cancer-liblinear": fit(CANCER, "LinearSVC"),
    "iris-liblinear": fit(IRIS, "LinearSVC"),
    "iris-sgd": fit(IRIS, "SGDClassifier", **SEEDED),
    "diabetes-svr": fit(DIABETES, "SVR", C=100),
    "diabetes-linear-svr": fit(DIABETES, "LinearSVR", **SEEDED),
    "searchlight-step": searchlight_step,
    "permutations": permutations,
    "online-sgd": online,
    "wide-linear": fit(WIDE, "SVC", kernel="linear"),
    "wide-rbf": fit(partial(noisy, 500, 10000, 4), "SVC"),
    "wide-liblinear": fit(WIDE, "LinearSVC"),
    "square-liblinear": fit(partial(noisy, 1200, 1200), "LinearSVC"),
    "embeddings": fit(EMBEDDINGS, "LinearSVC"),
    "many-classes": fit(partial(noisy, 3000, 64, 200), "SVC"),
    "many-classes-linear": fit(partial(noisy, 1500, 64, 100), "SVC", kernel="linear"),
    "fingerprints": fit(PRINTS, "SVC", C=10),
    "large-c": fit(partial(real, "adult", 3000), "SVC", C=1e4, gamma=0.01),
    "large-c-2d": fit(partial(noisy, 1000, 2), "SVC", C=1e4, gamma=1),
    "large-gamma": fit(ADULT, "SVC", gamma=10),
    "tight-tol": fit(ADULT, "SVC", gamma=0.1, tol=1e-8),
    "nu-linear": fit(ADULT, "NuSVC", kernel="linear", nu=0.4),
    "nu-svr": fit(GEMS, "NuSVR", gamma=0.04),
    "one-class": fit(partial(real, "flights", 20000), "OneClassSVM", nu=0.02),
    "precomputed": fit(GRAM, "SVC", kernel="precomputed"),
    "callable": fit(ADULT, "SVC", kernel=partial(rbf_kernel, gamma=0.1)),
    "letter-proba": fit(LETTER, "SVC", **SHARP, **CALIBRATED),
    "text-linear-svc": fit(partial(real, "lin-wordnet", 3000), "SVC", kernel="linear"),
    "text-liblinear": fit(TEXT, "LinearSVC"),
    "text-l1": fit(TEXT, "LinearSVC", penalty="l1"),
    "csr-one-hot": fit(mapped(ADULT, lambda X, y: (scipy.sparse.csr_matrix(X), y)), "SVC", gamma=0.1),
    "crammer-singer": fit(LETTER, "LinearSVC", multi_class="crammer_singer", **SEEDED),
    "grid-search": fit(CANCER, "SVC", lambda model: GridSearchCV(model, GRID)),
    "feature-elimination": fit(partial(noisy, 100, 2000), "SVC", partial(RFE, step=50), kernel="linear"),
    "calibration": fit(TEXT, "LinearSVC", partial(CalibratedClassifierCV, cv=2)),
    "one-vs-rest": fit(LETTER, "SVC", OneVsRestClassifier, **SHARP),
    "multi-output": fit(mapped(GEMS, lambda X, _: (X[:, 6:], X[:, :6])), "SVR", MultiOutputRegressor),
    "predict-one-row": predict(CANCER, "SVC", 1),
    "predict-one-text": predict(TEXT, "LinearSVC", 1),
    "predict-linear": predict(partial(real, "flights", 300000), "LinearSVC"),
    "predict-text": predict(TEXT, "LinearSVC"),
    "predict-wide": predict(WIDE, "SVC", kernel="linear"),
    "predict-precomputed": predict(GRAM, "SVC", kernel="precomputed"),
    "predict-many-classes": predict(partial(noisy, 2000, 64, 200), "SVC"),
    "predict-proba": predict(LETTER, "SVC", method="predict_proba", **SHARP, **CALIBRATED),
    "predict-svr": predict(GEMS, "SVR", gamma=0.04),
}
KERNELS = ("linear", "poly", "rbf", "sigmoid")
TOYS: dict[str, Job] = {
    f"{name}-{kernel}{'-proba' * bool(options)}-toy": fit(data, "SVC", kernel=kernel, **options)
    for name, data in (("iris", IRIS), ("wine", WINE), ("cancer", CANCER))
    for kernel in KERNELS
    for options in ({}, CALIBRATED)
} | {f"diabetes-{kernel}-toy": fit(DIABETES, "SVR", kernel=kernel) for kernel in KERNELS}
CROWD = partial(noisy, 5000, 64, 1000)
CROWDS: dict[str, Job] = {
    "1000-classes": fit(CROWD, "SVC"),
    "predict-1000-classes": predict(CROWD, "SVC", 500),
    "callable-40-classes": fit(partial(noisy, 2500, 20, 40), "SVC", kernel=partial(rbf_kernel, gamma=0.05)),
}
GROUPS = {"everyday": JOBS, "toys": TOYS, "crowds": CROWDS}


def best_times(*calls: Call) -> list[float]:
    """Each one's best. They take turns, so that a slow spell of the machine falls on them all."""
    best = [math.inf] * len(calls)
    for round_ in range(ROUNDS):
        for place, call in enumerate(calls):
            end = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end and not (round_ and best[place] > 1):
                call()
                best[place] = min(best[place], time.perf_counter() - start)
    return best


def unhandicap() -> None:
    """Start again without the settings that hold a peer's BLAS to a slower kernel."""
    if os.environ.keys() & HANDICAPS:
        os.execve(sys.executable, sys.orig_argv, {name: x for name, x in os.environ.items() if name not in HANDICAPS})


def main() -> int:
    jobs = JOBS | TOYS | CROWDS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["everyday"], help=f"any of: {' '.join([*GROUPS, *JOBS])}")
    names, ratios = [name for group in parser.parse_args().jobs for name in GROUPS.get(group, [group])], {}
    if unknown := [name for name in names if name not in jobs]:
        parser.error(f"no job is called {unknown[0]}")
    print_heading("job", "scikit-learn ms", "fastsvm ms", "ratio", "with n_jobs=1", "violation / tol")
    verdicts = []
    for name in names:
        theirs, both, alone = best_times(*(calls := [jobs[name](each) for each in (SKLEARN, ours(None), ours(1))]))
        verdicts.append(checks.describe(excess_of(calls[1])))
        ratios[name] = theirs / both, theirs / alone
        times = [f"{1e3 * each:.4g}" for each in (theirs, both)]
        print_row([name, *times, *(f"{ratio:.2f}x" for ratio in ratios[name]), verdicts[-1]])
    for title, column in zip(("All cores", "n_jobs=1"), zip(*ratios.values(), strict=True), strict=True):
        worst = f"{min(column):.2f}x ({names[np.argmin(column)]})"
        print(f"\n{title}: {geometric_mean(column):.1f}x (geometric mean), least {worst}")
    return int(any("MISSED" in verdict for verdict in verdicts))


if __name__ == "__main__":
    unhandicap()
    warnings.simplefilter("ignore")
    sys.exit(main())
