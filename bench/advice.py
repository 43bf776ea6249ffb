"""The command's advice on the race's good fits, which should get none, and its cost: `python -m bench.advice`."""

from __future__ import annotations

import sys
import time
from statistics import median
from typing import Any

import numpy as np

import fastsvm
from bench.race import print_heading, print_row
from bench.workloads import GROUPS, WORKLOADS
from fastsvm._cli import advice
from fastsvm._model.preprocessing import Preprocessing


def review(model: Any, X: Any, y: Any) -> tuple[list[str], float]:
    labels, counts = np.unique(y if hasattr(model, "classes_") else y[:0], return_counts=True)
    flags = advice.Flags(
        getattr(model, "C", None), getattr(model, "epsilon", None), False, hasattr(model, "t_"), None, True
    )
    summary, began = advice.Summary(X, y, counts, Preprocessing()), time.perf_counter()
    found = [*advice.on_labels(labels, counts), *advice.on_fit(model._model_value(), summary, flags)]
    return found, time.perf_counter() - began


def main(names: list[str]) -> int:
    print_heading("workload", "fit s", "checks ms", "share", "advice")
    shares, is_silent = [], True
    for name in [name for group in names for name in GROUPS.get(group, [group])]:
        X, y, *_ = (workload := WORKLOADS[name]).load()
        make = getattr(fastsvm, workload.estimator)
        review(make(**workload.params).fit(X[:500], y[:500]), X[:500], y[:500])  # the imports are not timed
        began, model = time.perf_counter(), make(**workload.params).fit(X, y)
        fit, (found, checks) = time.perf_counter() - began, review(model, X, y)
        shares.append(checks / fit)
        is_silent &= not found
        print_row([name, f"{fit:.3g}", f"{1e3 * checks:.3g}", f"{shares[-1]:.1%}", " ".join(found)])
    print(f"\nThe median share is {median(shares):.1%}, and the greatest {max(shares):.1%}.")
    return int(not is_silent)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["kernel", "nu", "linear", "sgd"]))
