"""Runs the manual's benchmarks in turn, and saves what they print: `python -m bench.record`.

`make docs` puts the saved run into docs/benchmarks.md. `--resume` goes on with a run that was cut short.
"""

from __future__ import annotations

import argparse
import datetime
import json
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from fastsvm._runtime.config import instruction_set

ROOT = Path(__file__).parents[1]
SAVED = ROOT / "bench" / "run.json"
PEERS = ("scikit-learn", "scikit-learn-intelex", "snapml", "liblinear-official", "rehline")

# Each table's name, and the module and arguments that print it.
COMMANDS = {
    "kernel": "race kernel --peers onedal-f32 --small-peers scikit-learn",
    "wide": "race wide --peers onedal-f32 snapml",
    "tables": "tables",
    "routes": "routes",
    "everyday": "everyday",
    "folds": "sharing folds",
    "linear": "race linear --limit 15",
    "sgd": "race sgd",
    "growth": "scale growth",
    "dask": "scale dask",
    "budget": "budget fits",
    "budget-others": "budget others",
    "budget-huge": "budget huge",
    "budget-stream": "budget stream",
    "budget-cluster": "budget cluster",
    "compress": "budget compress",
    "sizes": "budget sizes",
    "search": "search --peers",
    "tuning": "tuning",
    "outputs": "sharing outputs",
    "sweep": "sweep --first 11000 --losses",
    "hard": "race hard --peers onedal-f32 --limit 60",
    "threads": "limits threads",
    "accel": "accel",
    "files": "files",
}


def processor() -> str:
    with suppress(OSError, KeyError):  # only Linux on x86 has these
        facts = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
        return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return platform.processor()


def versions() -> dict[str, str]:
    found = {}
    for name in PEERS:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def new_run() -> dict[str, Any]:
    machine = {"processor": processor(), "cores": os.cpu_count(), "instruction set": instruction_set()}
    return {"machine": machine, "date": str(datetime.date.today()), "peers": versions(), "tables": {}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", action="store_true", help="keep the saved run's tables, and add those it lacks")
    run = new_run()
    if parser.parse_args().resume:
        saved = json.loads(SAVED.read_text())
        if saved["machine"] != run["machine"]:
            sys.exit(f"The saved run is from another machine: {saved['machine']}. Start a new one.")
        run = saved
    for name, command in COMMANDS.items():
        if name in run["tables"]:
            continue
        module, *arguments = command.split()
        done = subprocess.run(
            [sys.executable, "-m", f"bench.{module}", *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True
        )
        print(f"{command}: exit status {done.returncode}\n{done.stdout}", flush=True)
        run["tables"][name] = {"command": command, "lines": done.stdout.strip().splitlines()}
        SAVED.write_text(json.dumps(run, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
