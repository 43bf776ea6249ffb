"""What each route of the cost model gains on a job that it was made for: `python -m bench.routes [CHOICE ...]`.

Exits with 1 if a route gains less than a tenth.
"""

from __future__ import annotations

import argparse
import math
import sys
import time
import warnings
from collections.abc import Callable

from bench.race import print_heading, print_row
from tests.route_jobs import CHOICES, JOBS, closed, run_noting

LEAST_GAIN = 1.1
ROUNDS = 5
ROUND_SECONDS = 0.1
LONG_SECONDS = 2  # a slower job gets one round


def best_time(call: Callable[[], object]) -> float:
    best = math.inf
    end = time.perf_counter() + ROUND_SECONDS
    while (began := time.perf_counter()) < end:
        call()
        best = min(best, time.perf_counter() - began)
    return best


def race(name: str) -> tuple[float, float]:
    """The job's time with the route open, and with it closed. They take turns, and each prepares the job afresh."""
    job = JOBS[name]
    opened = plain = math.inf
    for _ in range(ROUNDS):
        opened = min(opened, best_time(job.prepare()))
        with closed(name):
            plain = min(plain, best_time(job.prepare()))
        if plain > max(LONG_SECONDS, 2 * opened):
            break
    return opened, plain


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("choices", nargs="*", default=CHOICES, help=" ".join(CHOICES))
    print_heading("choice", "job", "open ms", "closed ms", "gain")
    gains = []
    for name in parser.parse_args().choices:
        _, is_taken = run_noting(name, JOBS[name])
        if not is_taken:
            print_row([f"`{name}`", JOBS[name].title, "", "", "not on this processor"])
            continue
        opened, plain = race(name)
        gains.append(plain / opened)
        print_row([f"`{name}`", JOBS[name].title, f"{1e3 * opened:.4g}", f"{1e3 * plain:.4g}", f"{gains[-1]:.2f}x"])
    return int(any(gain < LEAST_GAIN for gain in gains))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # a closed route may leave a fit short of tol
    sys.exit(main())
