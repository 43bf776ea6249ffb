"""One cluster of worker processes on loopback, which all the Dask tests share."""

import multiprocessing.forkserver

import dask
import pytest
from distributed import Client, LocalCluster

from fastsvm.dask import _kernel
from tests.dask.common import LOOPBACK, WORKERS

# Imports are most of what a worker costs, so workers are forked from a process that has made them once.
# A worker that runs a test's own function imports that test's module, and with it the tests' packages.
PRELOADED = ["distributed", "dask.array", "dask.dataframe", "fastsvm.dask"]
PRELOADED += ["sklearn.datasets", "sklearn.model_selection", "hypothesis", "pytest"]
CONFIG = {
    "distributed.worker.multiprocessing-method": "forkserver",
    # Some tests kill workers. A cluster retires one that is down when the timer from an earlier death runs out.
    "distributed.deploy.lost-worker-timeout": "1h",
    # Dask's watch on its own health takes more time than these small fits do.
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@pytest.fixture(scope="package")
def cluster():
    multiprocessing.forkserver.set_forkserver_preload(PRELOADED)
    multiprocessing.forkserver.ensure_running()
    with dask.config.set(CONFIG), LocalCluster(n_workers=WORKERS, **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture
def all_workers(client):
    """Waits for the worker that replaces one which an earlier test killed."""
    client.wait_for_workers(WORKERS, timeout=120)


@pytest.fixture
def many_rounds(monkeypatch):
    """Small active sets, so that small data takes the path that large data does."""
    monkeypatch.setattr(_kernel, "SMALLEST_ACTIVE_SET", 256)
