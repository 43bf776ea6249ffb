"""Which cluster a fit runs on, from where it may be started, and how it waits."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fastsvm
from fastsvm.dask import SVC, LinearSVC, _cluster, _connect
from tests.dask.common import LOOPBACK, WORKERS, ignore_unclosed
from tests.problems import assert_optimal, blobs

pytestmark = ignore_unclosed
X, y = blobs(200, 2, 2)
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, key=np.arange(200) % 7)


@pytest.fixture
def full_cluster(cluster):
    """The shared cluster, once it has replaced any worker that an earlier test killed."""
    cluster.wait_for_workers(WORKERS, timeout=120)
    return cluster


@pytest.fixture
def client(full_cluster):
    """A Client for one test only, since other tests here need there to be none."""
    with Client(full_cluster) as client:
        yield client


@pytest.fixture
def empty_cluster():
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster, Client(cluster):
        yield cluster


@pytest.fixture
def own_address(monkeypatch):
    """What Dask takes for this machine's address on its network."""
    monkeypatch.setattr(distributed.utils, "_get_ip", lambda *arguments, **options: "127.0.0.2")


def fit_and_score(C):
    frame = dd.from_pandas(TABLE, npartitions=2).shuffle("key")
    model = SVC(C=C).fit(frame[["a", "b"]], frame["y"])
    return model.score(frame[["a", "b"]], frame["y"]), model._cached["traffic"]["losses"]


def test_fits_inside_tasks_that_fill_every_thread(client):
    futures = [client.submit(fit_and_score, 1), client.submit(fit_and_score, 2)]
    futures += client.compute([dask.delayed(fit_and_score)(C) for C in (3, 4)])
    for C, future in enumerate(futures, 1):
        assert future.result(timeout=120) == (pytest.approx(fastsvm.SVC(C=C).fit(X, y).score(X, y), abs=0.006), 0)


@pytest.mark.long
def test_a_search_on_joblibs_dask_backend(client):
    grid = {"C": [1e-4, 1]}
    with joblib.parallel_config(backend="dask"):
        ours = GridSearchCV(LinearSVC(), grid, cv=2, n_jobs=-1, error_score="raise").fit(X, y)
    theirs = GridSearchCV(fastsvm.LinearSVC(), grid, cv=2).fit(X, y)
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.long
def test_a_cluster_that_adapts_up_from_no_workers(empty_cluster):
    empty_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
    assert_optimal(SVC().fit(X, y).to_local(), X, y)


def test_a_wait_answers_ctrl_c(empty_cluster, ctrl_c):
    assert ctrl_c(lambda: SVC().fit(X, y), after=1) < 0.5


def test_a_long_wait_speaks_and_ends_when_its_client_closes(empty_cluster, monkeypatch, caplog):
    monkeypatch.setattr(_cluster, "LOG_AFTER", 0.1)
    caplog.set_level("WARNING", "fastsvm")  # the cluster's `silence_logs` reaches pytest's handler too
    message = "for a worker to join. The cluster has 0 worker(s)."
    client = distributed.default_client()

    def close_after_the_message():
        deadline = time.monotonic() + 60
        while message not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.05)
        client.close()

    closing = threading.Thread(target=close_after_the_message)
    closing.start()
    with pytest.raises(RuntimeError, match="Client is closed"):
        SVC().fit(X, y)
    closing.join()
    assert message in caplog.text


def test_a_client_that_is_not_the_default(full_cluster, monkeypatch):
    monkeypatch.setattr(_connect, "_own_client", None)
    with Client(full_cluster, set_as_default=False) as client:
        frame = client.persist(dd.from_pandas(TABLE, npartitions=2))
        array = client.persist(da.from_array(X, 100))
        ordered = frame.set_index("key")
        score = SVC().fit(ordered[["a", "b"]], ordered["y"]).score(frame[["a", "b"]], frame["y"])
        assert score == pytest.approx(fastsvm.SVC().fit(X, y).score(X, y), abs=0.006)
        assert_optimal(SVC().fit(array, y).to_local(), X, y)
        with dask.config.set(scheduler=client):
            assert_optimal(SVC().fit(X, y).to_local(), X, y)
        with client.as_current():
            assert_optimal(SVC().fit(X, y).to_local(), X, y)
    with pytest.raises(RuntimeError, match="Client is closed"):
        SVC().fit(array, y)


def test_the_client_is_used_whatever_scheduler_is_configured(client):
    with dask.config.set(scheduler="synchronous"):
        assert SVC().fit(da.from_array(X, 100), y)._cached["traffic"]["workers"] == 2


def test_an_asynchronous_client(full_cluster):
    async def fit():
        async with Client(full_cluster.scheduler_address, asynchronous=True):
            with pytest.raises(RuntimeError, match=r"asynchronous Client.*to_thread"):
                SVC().fit(X, y)
            return await asyncio.to_thread(SVC().fit, X, y)

    model = asyncio.run(fit())
    assert model._cached["traffic"]["workers"] == WORKERS
    assert_optimal(model.to_local(), X, y)


def test_workers_with_another_version_or_none(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fastsvm, "__version__", "99")
        with pytest.raises(RuntimeError, match=r"has fastsvm \d.*this process has fastsvm 99"):
            SVC().fit(X, y)
    client.run(exec, "import sys; sys.modules['hidden'], sys.modules['fastsvm'] = sys.modules['fastsvm'], None", {})
    try:
        with pytest.raises(RuntimeError, match="has no fastsvm"):
            SVC().fit(X, y)
    finally:
        client.run(exec, "import sys; sys.modules['fastsvm'] = sys.modules.pop('hidden')", {})


def listening():
    return {each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN}


def test_its_own_cluster_listens_only_on_loopback(own_address):
    before = listening()
    during = set()
    SVC(callback=lambda progress: during.update(listening())).fit(X, y)
    assert {address.ip for address in during - before} == {"127.0.0.1"}
    assert listening() == before


@pytest.mark.long
def test_fits_in_threads_each_with_its_own_cluster(own_address):
    with ThreadPoolExecutor(3) as pool:
        scores = [score for score, _ in pool.map(fit_and_score, (1, 2, 3))]
    assert scores == pytest.approx([fastsvm.SVC(C=C).fit(X, y).score(X, y) for C in (1, 2, 3)], abs=0.006)
    assert dask.config.get("scheduler", None) is None


def test_a_subclass_with_a_parameter_of_its_own(client):
    class Named(SVC):
        def __init__(self, name="", C=1.0):
            super().__init__(C=C)
            self.name = name

    model = clone(Named("mine", C=3)).fit(X, y)
    assert (model.name, model.to_local().C) == ("mine", 3)
    assert_optimal(model.to_local(), X, y)


@pytest.mark.long
def test_another_job_may_run_a_shared_shuffle_again_at_any_time(client, monkeypatch):
    with_repeats = TABLE.set_axis(TABLE.index // 2)  # so that the index cannot prove the pairing
    frame = dd.from_pandas(with_repeats, npartitions=2).shuffle("key")
    ask_scheduler = client.run_on_scheduler

    def ask_and_shuffle_again(function, *arguments, **options):
        answer = ask_scheduler(function, *arguments, **options)
        if function.__module__ == "fastsvm.dask._steps":
            monkeypatch.undo()
            SVC().fit(frame[["a", "b"]], frame["y"])
        return answer

    monkeypatch.setattr(client, "run_on_scheduler", ask_and_shuffle_again)
    model = SVC().fit(frame[["a", "b"]], frame["y"])
    assert model.score(TABLE[["a", "b"]], y) == pytest.approx(fastsvm.SVC().fit(X, y).score(X, y), abs=0.006)
