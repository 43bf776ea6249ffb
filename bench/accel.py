"""What fastsvm.accel gains on an unchanged script, and what it adds to a fit: `python -m bench.accel`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from sklearn import datasets, svm

import fastsvm
from bench.everyday import best_times, unhandicap
from bench.race import print_heading, print_row
from bench.workloads import WORKLOADS
from fastsvm import accel
from fastsvm._sklearn import private

SCRIPT = """
import pickle, sys
from sklearn.svm import SVC

X, y, X_test, y_test = pickle.load(open(sys.argv[1], "rb"))
print(f"{SVC(C=1, gamma=0.1).fit(X, y).score(X_test, y_test):.4f}")
"""


def race_script(script: Path) -> None:
    """The whole process, with Python's start and the imports."""
    script.write_text(SCRIPT)
    print_heading("command", "seconds", "ratio", "accuracy")
    times = []
    for command in ([], ["-m", "fastsvm.accel"]):
        arguments, began = [sys.executable, *command, script, WORKLOADS["adult"].prepare()], time.perf_counter()
        accuracy = subprocess.check_output(arguments, text=True).strip()
        times.append(time.perf_counter() - began)
        title = " ".join(["python", *command, script.name])
        print_row([f"`{title}`", f"{times[-1]:.3g}", f"{times[0] / times[-1]:.1f}x", accuracy])


def time_overhead(name: str) -> None:
    """A fit under accel is scikit-learn's checks, our own fit, and the hand-over. The last is what accel adds."""
    X, y = datasets.load_iris(return_X_y=True)
    fit = partial(getattr(svm, name)().fit, X, y)
    (plain,) = best_times(fit)
    accel.install()
    (served,) = best_times(fit)
    seam = private.seams()[-1 if name.startswith("Linear") else 0]
    with patch.object(seam.owner, seam.name, autospec=True, side_effect=getattr(seam.owner, seam.name)) as spy:
        fit()
    at_seam = partial(getattr(seam.owner, seam.name), *spy.call_args.args, **spy.call_args.kwargs)
    inside, own = best_times(at_seam, partial(getattr(fastsvm, name)().fit, X, y))
    accel.uninstall()
    print_row([name, *(f"{1e3 * each:.3f}" for each in (plain, served, own, inside - own))])


if __name__ == "__main__":
    unhandicap()
    with tempfile.TemporaryDirectory() as scratch:
        race_script(Path(scratch, "script.py"))
    print()
    print_heading("fit of iris", "scikit-learn ms", "with accel ms", "fastsvm's own ms", "hand-over ms")
    for estimator in ("SVC", "SVR", "OneClassSVM", "LinearSVC"):
        time_overhead(estimator)
