"""What the Dask tests have in common."""

import os
import signal

import pytest

from fastsvm.dask import SVC, SVR, LinearSVC

KINDS = [SVC, SVR, LinearSVC]
WORKERS = 3
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
ignore_unclosed = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def make(kind, **params):
    """An estimator whose tolerance is tight enough to compare optima."""
    tol = 1e-7 if kind is LinearSVC else 3e-4
    return kind(**{"tol": tol} | params)


def kill_a_worker(client, at_round):
    """A callback that kills one of the client's workers when it is called for that many times."""
    rounds = []

    def callback(progress):
        rounds.append(progress)
        if len(rounds) == at_round:
            pids = client.run(os.getpid)
            os.kill(min(pids.values()), signal.SIGKILL)

    return callback
