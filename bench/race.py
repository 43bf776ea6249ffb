"""Race fastsvm against its peers: `python -m bench.race [WORKLOAD ...]`.

Prints a Markdown table. Exits with 1 if an independent check finds that fastsvm missed `tol`.
"""

from __future__ import annotations

import argparse
import datetime
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from bench import installs
from bench.cell import ENTRANTS
from bench.workloads import CACHE, GROUPS, WORKLOADS

HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # they can hold a peer's BLAS to a slower kernel
PEERS = [name for name in ENTRANTS if name != "fastsvm"]
SMALL = ("digits", "letter", "shuttle")  # the workloads on which scikit-learn can be the fastest peer
STEPS = ("fit", "predict")
COLUMNS = ["workload", "library", "fit s", "ratio", "predict s", "ratio", "peak MB", "score", "violation", "objective"]

Cell = dict[str, Any]


def run_cell(
    workload: str, entrant: str, limit: float | None = None, isa: str | None = None, folder: Path | None = None
) -> Cell:
    environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    environment |= {"FASTSVM_ISA": isa} if isa else {}
    command = [sys.executable, "-m", "bench.cell", workload, entrant, *([str(folder)] if folder else [])]
    try:
        done = subprocess.run(
            command, env=environment, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return {"skipped": f"it took over {limit:g} s"}
    if done.returncode and entrant == "fastsvm":
        sys.exit(done.stderr)
    if done.returncode:
        return {"skipped": (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]}
    return json.loads(done.stdout.splitlines()[-1])


def peer_cell(workload: str, entrant: str, options: argparse.Namespace) -> Cell:
    path = CACHE / "cells" / f"{datetime.date.today()}-{workload}-{entrant}.json"
    if not (options.reuse and path.exists()):
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = installs.package(name) if (name := ENTRANTS[entrant].package) else None
        path.write_text(json.dumps(run_cell(workload, entrant, options.limit, folder=folder)))
    return json.loads(path.read_text())


def race(workload: str, options: argparse.Namespace) -> dict[str, Cell]:
    """Print the workload's rows, and return ours with their ratios to the fastest peer."""
    WORKLOADS[workload].prepare()
    ours = {}
    for isa in (None, *options.isas):
        ours[name := f"fastsvm, {isa}" if isa else "fastsvm"] = cell = run_cell(workload, "fastsvm", isa=isa)
        if options.against:
            earlier = run_cell(workload, "fastsvm", isa=isa, folder=installs.commit(options.against))
            ours[name.replace("fastsvm", options.against)] = earlier
            cell |= {f"{step} gain": earlier[step] / cell[step] for step in STEPS}
    entered = options.peers + (options.small_peers if workload in SMALL else [])
    names = [peer for peer in entered if WORKLOADS[workload].family in ENTRANTS[peer].homes]
    peers = {name: peer_cell(workload, name, options) for name in names}
    for name in [name for name, cell in peers.items() if "skipped" in cell]:
        print(f"Skipped {name} on {workload}: {peers.pop(name)['skipped']}", file=sys.stderr)
    for cell, step in product(ours.values(), STEPS if peers else ()):
        cell[f"{step} ratio"] = min(peer[step] for peer in peers.values()) / cell[step]
    for name, cell in (ours | peers).items():
        print_row([workload * (name == "fastsvm"), name, *format_cell(cell)])
    return ours


def format_cell(cell: Cell) -> list[str]:
    def ratio(step: str) -> str:
        return f"**{cell[f'{step} ratio']:.1f}x**" if f"{step} ratio" in cell else ""

    times = [text for step in STEPS for text in (f"{cell[step]:.3g}", ratio(step))]
    violation = f"{cell['violation']:.2e}".replace("nan", "") + (" (warned)" if cell["warned"] else "")
    return [*times, f"{cell['memory']:.0f}", f"{cell['score']:.4f}", violation, f"{cell['objective']:.7g}"]


def print_heading(*columns: str) -> None:
    print_row(list(columns))
    print_row(["---"] * len(columns))


def print_row(fields: list[str]) -> None:
    print("| " + " | ".join(fields) + " |", flush=True)


def summarise(results: list[dict[str, Cell]]) -> None:
    baselines = {"ratio": "the fastest peer", "gain": "the other commit"}
    for name, step, kind in product(results[0], STEPS, baselines):
        if found := [ours[name][f"{step} {kind}"] for ours in results if f"{step} {kind}" in ours[name]]:
            mean = geometric_mean(found)
            print(f"\n{name}, {step}: {mean:.2f}x {baselines[kind]} (geometric mean), least {min(found):.2f}x")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["kernel"], help=f"any of: {' '.join([*GROUPS, *WORKLOADS])}")
    parser.add_argument("--limit", type=float, help="give up on a peer's cell after this many seconds")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--small-peers", nargs="*", choices=PEERS, default=[], help=f"more, for {', '.join(SMALL)}")
    parser.add_argument("--isas", nargs="*", default=[], help="also run fastsvm on these instruction sets")
    parser.add_argument("--against", metavar="COMMIT", help="also build and run this commit of fastsvm")
    parser.add_argument("--reuse", action="store_true", help="reuse today's peer cells: for tuning, not publishing")
    options = parser.parse_args()
    workloads = [name for group in options.workloads for name in GROUPS.get(group, [group])]
    if unknown := [name for name in workloads if name not in WORKLOADS]:
        parser.error(f"no workload is called {unknown[0]}")
    print_heading(*COLUMNS)
    results = [race(workload, options) for workload in workloads]
    summarise(results)
    if options.reuse:
        print("\nPeer cells may be from an earlier run, so these ratios are not for publishing.")
    return int(any(cell["missed"] for ours in results for cell in ours.values()))


if __name__ == "__main__":
    sys.exit(main())
