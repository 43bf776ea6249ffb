"""One library on one workload, in a process of its own: `python -m bench.cell WORKLOAD ENTRANT`."""

from __future__ import annotations

import json
import math
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from bench.workloads import WORKLOADS, Split
from tests.reference import judge

REPEATS = 7
REPEAT_SECONDS = 4  # a fit is repeated until this much time has gone


class Entrant(NamedTuple):
    module: str
    dtype: str
    params: dict[str, Any]


PEER_CACHE = {"cache_size": 2000}
ENTRANTS = {
    "fastsvm": Entrant("fastsvm", "float64", {}),
    "scikit-learn": Entrant("sklearn.svm", "float64", PEER_CACHE),
    "onedal-f64": Entrant("sklearnex.svm", "float64", PEER_CACHE),
    "onedal-f32": Entrant("sklearnex.svm", "float32", PEER_CACHE),
}


def peak_megabytes(reset: bool = False) -> float:
    try:
        if reset:
            Path("/proc/self/clear_refs").write_text("5")
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    except OSError:  # not Linux
        return math.nan


def race(estimator: Any, params: dict[str, Any], data: Split) -> tuple[Any, dict[str, float]]:
    """The best times of a few rounds. Each predict is its model's first, so nothing is warm."""
    began, before = time.perf_counter(), peak_megabytes(reset=True)
    fits, predictions = [], []
    while not fits or (len(fits) < REPEATS and time.perf_counter() - began < REPEAT_SECONDS):
        start = time.perf_counter()
        model = estimator(**params).fit(data.X, data.y)
        middle = time.perf_counter()
        model.predict(data.X_test)
        predictions.append(time.perf_counter() - middle)
        fits.append(middle - start)
        if len(fits) == 1:
            memory = peak_megabytes() - before
    return model, {"fit": min(fits), "predict": min(predictions), "memory": memory}


def as_entered(X: Any, dtype: str) -> Any:
    return X.astype(dtype, copy=False) if hasattr(X, "tocsr") else X.astype(dtype, order="C", copy=False)


def score(model: Any, X: Any, y: Any) -> float:
    """Accuracy, R squared, or the share of rows that a one-class model accepts."""
    return float(model.score(X, y) if hasattr(model, "score") else (model.predict(X) == 1).mean())


def run(workload_name: str, entrant_name: str) -> dict[str, Any]:
    workload, entrant = WORKLOADS[workload_name], ENTRANTS[entrant_name]
    try:
        estimator = getattr(import_module(entrant.module), workload.estimator)
    except (ImportError, AttributeError) as error:
        return {"skipped": str(error)}
    data = workload.load()
    X, X_test = (as_entered(part, entrant.dtype) for part in (data.X, data.X_test))
    with warnings.catch_warnings(record=True) as caught:
        model, figures = race(estimator, workload.params | entrant.params, data._replace(X=X, X_test=X_test))
    verdict = judge(model, data.X, data.y)
    return figures | {
        "score": score(model, X_test, data.y_test),
        "violation": float(verdict.violation),
        "objective": float(verdict.dual_objective),
        "warned": any(warning.category.__name__ == "ConvergenceWarning" for warning in caught),
    }


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:])))
