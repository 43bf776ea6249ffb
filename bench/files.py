"""Reading svmlight files, and the whole train command, against their peers: `python -m bench.files`."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sklearn import datasets

from bench.workloads import WORKLOADS
from fastsvm.io import load_svmlight_file


def compare(title: str, ours: Callable[[], object], theirs: Callable[[], object], their_rounds: int) -> None:
    mine, peer = (min(timeit.repeat(run, number=1, repeat=n)) for run, n in ((ours, 5), (theirs, their_rounds)))
    print(f"| {title} | {mine:.3g} | {peer:.3g} | **{peer / mine:.1f}x** |", flush=True)


def main(folder: Path) -> None:
    print("| task | fastsvm s | peer s | ratio |\n| --- | --- | --- | --- |")
    for name in ("adult", "wordnet-30k", "flights-100k"):
        data, path = WORKLOADS[name].load(), str(folder / name)
        datasets.dump_svmlight_file(data.X, data.y, path, zero_based=False)
        readers = partial(load_svmlight_file, path), partial(datasets.load_svmlight_file, path)
        compare(f"read {name}, against scikit-learn", *readers, 3)
    if not shutil.which("svm-train"):
        print("Skipped the command: svm-train is not installed.", file=sys.stderr)
        return
    arguments = ["-q", "-c", "1", "-g", "0.1", "-m", "2000", str(folder / "adult"), str(folder / "model")]
    commands = [sys.executable, "-m", "fastsvm", "train"], ["svm-train"]
    compare("train adult, against svm-train", *(partial(subprocess.check_call, c + arguments) for c in commands), 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
