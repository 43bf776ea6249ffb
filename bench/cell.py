"""One library on one workload, in a process of its own: `python -m bench.cell WORKLOAD ENTRANT [FOLDER]`.

The library is imported from FOLDER, if that is given.
"""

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
from tests import linear_reference as linear
from tests.reference import judge

REPEAT_SECONDS = 4  # a fit is repeated until this much time has gone


class Entrant(NamedTuple):
    homes: dict[str, str]  # by the family of estimators: a module, or a module and a class
    dtype: str | None = "float64"  # or None for the data's own
    package: str | None = None  # is installed apart, since another has its module's name


ENTRANTS = {
    "fastsvm": Entrant(dict.fromkeys(["kernel", "linear", "sgd"], "fastsvm"), None),
    "scikit-learn": Entrant({"kernel": "sklearn.svm", "linear": "sklearn.svm", "sgd": "sklearn.linear_model"}),
    "onedal-f64": Entrant({"kernel": "sklearnex.svm"}),
    "onedal-f32": Entrant({"kernel": "sklearnex.svm"}, "float32"),
    "snapml": Entrant({"linear": "bench.peers:SnapML"}, "float32"),
    "liblinear": Entrant({"linear": "bench.peers:Liblinear"}),
    "liblinear-multicore": Entrant({"linear": "bench.peers:MulticoreLiblinear"}, package="liblinear-multicore"),
    "rehline": Entrant({"linear": "bench.peers:ReHLine"}),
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
    while not fits or time.perf_counter() - began < REPEAT_SECONDS:
        start = time.perf_counter()
        model = estimator(**params).fit(data.X, data.y)
        middle = time.perf_counter()
        model.predict(data.X_test)
        predictions.append(time.perf_counter() - middle)
        fits.append(middle - start)
        if len(fits) == 1:
            memory = peak_megabytes() - before
    return model, {"fit": min(fits), "predict": min(predictions), "memory": memory}


def as_entered(X: Any, dtype: str | None) -> Any:
    wanted = dtype or X.dtype
    return X.astype(wanted, copy=False) if hasattr(X, "tocsr") else X.astype(wanted, order="C", copy=False)


def score(model: Any, X: Any, y: Any) -> float:
    """Accuracy, R squared, or the share of rows that a one-class model accepts."""
    return float(model.score(X, y) if hasattr(model, "score") else (model.predict(X) == 1).mean())


def check(model: Any, family: str, data: Split) -> tuple[float, float]:
    """What `tol` bounds (NaN where that cannot be checked), and the objective."""
    if family == "kernel":
        return judge(model, data.X, data.y)[:2]
    if family == "sgd":
        return math.nan, linear.sgd_objective(model, data.X, data.y)
    gap = linear.duality_gap(model, data.X, data.y) if hasattr(model, "report_") else math.nan
    return gap, linear.primal_objectives(model, data.X, data.y).sum()


def run(workload_name: str, entrant_name: str) -> dict[str, Any]:
    workload, entrant = WORKLOADS[workload_name], ENTRANTS[entrant_name]
    module, _, name = entrant.homes[workload.family].partition(":")
    params = workload.params | ({"cache_size": 2000} if workload.family == "kernel" and module != "fastsvm" else {})
    try:
        (estimator := getattr(import_module(module), name or workload.estimator))(**params)
    except (ImportError, AttributeError) as error:
        return {"skipped": str(error)}
    data = workload.load()
    X, X_test = (as_entered(part, entrant.dtype) for part in (data.X, data.X_test))
    with warnings.catch_warnings(record=True) as caught:
        model, figures = race(estimator, params, data._replace(X=X, X_test=X_test))
    violation, objective = check(model, workload.family, data)
    return figures | {
        "score": score(model, X_test, data.y_test),
        "violation": float(violation),
        "objective": float(objective),
        "missed": bool(violation > (getattr(model, "tol", None) or math.inf)),
        "warned": any(warning.category.__name__ == "ConvergenceWarning" for warning in caught),
    }


if __name__ == "__main__":
    sys.path[:0] = sys.argv[3:]
    print(json.dumps(run(*sys.argv[1:3])))
