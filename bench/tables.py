"""Reading a table of a million rows, and serving one raw record: `python -m bench.tables`.

With `--against FOLDER`, the reading is also timed in another build of fastsvm.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from fastsvm import SVC, LinearSVC, TableEncoder, from_sklearn
from fastsvm.io import read_table

READ = r"""
import re, sys, time
from fastsvm.io import read_table
began = time.perf_counter()
read_table(sys.argv[1], impute=True)
seconds = time.perf_counter() - began
print(seconds, int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def customers(rows: int) -> pd.DataFrame:
    """Six numbers, one with gaps, three texts, a flag and a moment."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).round(4), columns=list("abcd"))
    frame["income"] = np.where(rng.random(rows) < 0.05, np.nan, rng.normal(4e4, 9e3, rows).round(2))
    frame["calls"] = rng.poisson(2, rows)
    for name, count in (("plan", 3), ("region", 12), ("device", 6)):
        frame[name] = rng.choice([f"{name} {k}" for k in range(count)], rows)
    frame["member"] = rng.random(rows) < 0.3
    frame["joined"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3 * 10**8, rows), "s")
    return frame.assign(left=np.where(frame.a * frame.b + rng.normal(size=rows) > 0, "yes", "no"))


def read_in_new_process(path: Path, build: str) -> str:
    environment = os.environ | {"PYTHONPATH": build}
    command = [sys.executable, "-c", READ, str(path)]
    runs = [subprocess.check_output(command, env=environment, cwd=path.parent).split() for _ in range(2)]
    seconds, megabytes = np.array(runs, float).min(axis=0)
    return f"{seconds:.2f} | {megabytes:.0f}"


def reading(folder: Path, rows: int, builds: list[str]) -> None:
    frame = customers(rows)
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 10)), columns=list("abcdefghij"))
    files: dict[str, tuple[pd.DataFrame, dict[str, Any]]] = {
        "10 numbers of 17 digits": (numbers, {}),
        "12 mixed columns": (frame, {}),
        "The same, in German": (frame, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}),
    }
    print("| file | s | MB |" + " other build's s | its MB |" * (len(builds) - 1))
    print("| --- " * (1 + 2 * len(builds)) + "|")
    for title, (table, options) in files.items():
        table.to_csv(folder / "table.csv", index=False, **options)
        figures = [read_in_new_process(folder / "table.csv", build) for build in builds]
        print(f"| {title} | {' | '.join(figures)} |", flush=True)


def microseconds(call: Callable[[Any], object], rows: list[Any]) -> float:
    return 1e6 * min(timeit.repeat(lambda: list(map(call, rows)), number=1, repeat=7)) / len(rows)


def serving() -> None:
    frame = customers(2500)
    table = frame.drop(columns="left")
    new = table[2000:]
    as_text = new.astype(str).fillna("")
    print("\n| model | encoded row, µs | record | record of strings | one-row frame |\n" + "| --- " * 5 + "|")
    for last in (SVC(), LinearSVC()):
        model = from_sklearn(make_pipeline(TableEncoder(), last).fit(table[:2000], frame.left[:2000]))
        encoded = microseconds(model.predict, list(read_table(new, like=model).X[:, None]))
        forms = (
            [[record] for record in new.to_dict("records")],
            [[record] for record in as_text.to_dict("records")],
            [new[k : k + 1] for k in range(50)],
        )
        ratios = " | ".join(f"{microseconds(model.predict, rows) / encoded:.1f}x" for rows in forms)
        print(f"| {type(last).__name__} | {encoded:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--against", metavar="FOLDER")
    arguments = parser.parse_args()
    here = str(Path(__file__).parent.parent)
    with tempfile.TemporaryDirectory() as scratch:
        reading(Path(scratch), arguments.rows, [here, *filter(None, [arguments.against])])
    serving()
