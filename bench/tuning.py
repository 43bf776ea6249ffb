"""`fastsvm tune` on raw tables, beside untuned boosting and its own search of C and gamma alone.

`python -m bench.tuning [TABLE ...]` exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score

from bench.race import print_heading, print_row
from bench.raw_tables import TABLES

MOST_TEST_ROWS = 20_000
LEAST_MEAN_GAIN = -0.003  # over boosting
LEAST_GAIN = -0.015
MOST_TIMES = 3  # the narrow search's
LEAST_LIMIT = 30  # seconds. The narrow search is stopped then, if it has taken longer than the wide one
NARROW = ("-t", "rbf", "--scale")


class Tuned(NamedTuple):
    score: float  # AUC or R2, on the test rows
    seconds: float  # of the whole command
    best: dict[str, Any]


def command(*words: Any, limit: float | None = None) -> Any:
    words = (sys.executable, "-m", "fastsvm", *words, "--json")
    return json.loads(subprocess.run(words, capture_output=True, check=True, timeout=limit).stdout)


def tuned(folder: Path, is_regression: bool, *flags: str, limit: float | None = None) -> Tuned:
    """Its score is NaN if it passes the limit."""
    files = folder / "train.csv", folder / "m.fsvm"
    began = time.perf_counter()
    try:
        found = command("tune", "-s", "3" if is_regression else "0", *flags, *files, limit=limit)
    except subprocess.TimeoutExpired:
        return Tuned(np.nan, time.perf_counter() - began, {})
    seconds = time.perf_counter() - began
    figures = command("evaluate", folder / "test.csv", folder / "m.fsvm")
    return Tuned(figures["r2" if is_regression else "auc"], seconds, found["best_params"])


def boosted(table: pd.DataFrame, rows: int, is_regression: bool) -> float:
    """Its test score. Text columns are its own kind of categories."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")).rename(columns=str)
    if is_regression:
        model = HistGradientBoostingRegressor(random_state=0).fit(X[:rows], y[:rows])
        return r2_score(y[rows:], model.predict(X[rows:]))
    model = HistGradientBoostingClassifier(random_state=0).fit(X[:rows], y[:rows])
    return roc_auc_score(y[rows:], model.predict_proba(X[rows:])[:, 1])


def race(name: str) -> tuple[float, float]:
    """Print a table's row, and return the gain over boosting and the ratio of the searches' times."""
    make, rows, is_regression = TABLES[name]
    table = make().sample(frac=1, random_state=0)[: rows + MOST_TEST_ROWS]
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        table[:rows].to_csv(folder / "train.csv", index=False)
        table[rows:].to_csv(folder / "test.csv", index=False)
        wide = tuned(folder, is_regression)
        narrow = tuned(folder, is_regression, *NARROW, limit=max(LEAST_LIMIT, wide.seconds))
    peer = boosted(table, rows, is_regression)
    choice = ", ".join(value for value in wide.best.values() if isinstance(value, str) and value != "equal")
    scores = [
        f"{peer:.4f}",
        f"{wide.score:.4f}",
        f"{wide.score - peer:+.4f}",
        f"{narrow.score:.4f}" if narrow.best else "",
    ]
    times = [f"{wide.seconds:.3g}", f"{'' if narrow.best else '>'}{narrow.seconds:.3g}"]
    print_row([name, f"{rows:,}", "R2" if is_regression else "AUC", *scores, *times, choice])
    return wide.score - peer, wide.seconds / narrow.seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help=", ".join(TABLES))
    names = parser.parse_args().tables
    print_heading("table", "rows", "score", "boosting", "tune", "gain", "narrow", "tune s", "narrow s", "chosen")
    gains, ratios = np.array([race(name) for name in names]).T
    print(f"\ngain over boosting: {gains.mean():+.4f} on average, least {gains.min():+.4f}")
    mean_ratio = np.exp(np.log(ratios).mean())
    print(f"\ntime: at most {mean_ratio:.2f}x the narrow search's (geometric mean), and at worst {ratios.max():.2f}x")
    return int(gains.mean() < LEAST_MEAN_GAIN or gains.min() < LEAST_GAIN or ratios.max() > MOST_TIMES)


if __name__ == "__main__":
    sys.exit(main())
