"""Race SVCCV against GridSearchCV: `python -m bench.search [--peers ...]`."""

from __future__ import annotations

import argparse
import time
from importlib import import_module
from typing import Any

from sklearn.model_selection import GridSearchCV

import fastsvm
from bench.cell import ENTRANTS, as_entered
from bench.race import print_heading, print_row
from bench.workloads import WORKLOADS, Split

# The rows, and a grid around the parameters of the workload of that name.
CASES = {
    "adult": (10_000, {"C": [0.25, 1, 4, 16, 64], "gamma": [0.0125, 0.025, 0.05, 0.1, 0.2]}),
    "letter": (None, {"C": [0.25, 1, 4, 16, 64], "gamma": [0.5, 1, 2, 4, 8]}),
}


def searches(grid: dict[str, Any], peers: list[str]) -> dict[str, tuple[Any, str]]:
    """Each search, and the type of its input."""
    own = {"Cs": grid["C"], "gammas": grid["gamma"]}
    found = {
        "SVCCV": (fastsvm.SVCCV(**own), "float64"),
        "SVCCV, halving": (fastsvm.SVCCV(**own, halving=True), "float64"),
        "GridSearchCV over fastsvm": (GridSearchCV(fastsvm.SVC(), grid), "float64"),
        "GridSearchCV(n_jobs=-1) over fastsvm": (GridSearchCV(fastsvm.SVC(), grid, n_jobs=-1), "float64"),
    }
    for peer in peers:
        model = import_module(ENTRANTS[peer].homes["kernel"]).SVC(cache_size=2000)
        found[f"GridSearchCV(n_jobs=-1) over {peer}"] = GridSearchCV(model, grid, n_jobs=-1), ENTRANTS[peer].dtype
    return found


def race(name: str, peers: list[str]) -> None:
    (rows, grid), data, ours = CASES[name], WORKLOADS[name].load(), None
    for title, (search, dtype) in searches(grid, peers).items():
        X, y, X_test, y_test = Split(as_entered(data.X[:rows], dtype), data.y[:rows], *data[2:])
        began = time.perf_counter()
        search.fit(X, y)
        seconds = time.perf_counter() - began
        ours, best = ours or seconds, ", ".join(f"{value:g}" for value in search.best_params_.values())
        scores = [f"{score:.4f}" for score in (search.best_score_, search.score(as_entered(X_test, dtype), y_test))]
        print_row([name * (ours == seconds), title, f"{seconds:.3g}", f"{seconds / ours:.1f}", best, *scores])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" ".join(CASES))
    parser.add_argument("--peers", nargs="*", default=["onedal-f32", "scikit-learn"])
    options = parser.parse_args()
    print_heading("data", "search", "seconds", "times SVCCV's", "C, gamma", "cross-validated", "test score")
    for name in options.cases:
        race(name, options.peers)


if __name__ == "__main__":
    main()
