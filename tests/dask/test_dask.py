"""The Dask estimators reach the local optimum, on worker processes on loopback."""

import os
import pickle
import signal
import subprocess
import sys
from types import SimpleNamespace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from fastsvm.dask import SVC, SVR, LinearSVC, _data, _kernel, _workers
from tests.linear_reference import primal_objectives
from tests.problems import KERNELS, assert_optimal, blobs, noise, outputs, task
from tests.reference import judge

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
KINDS = [SVC, SVR, LinearSVC]
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    """Some tests kill workers. A cluster retires one that is down when the timer from an earlier death runs out."""
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, LocalCluster(n_workers=3, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def many_rounds(client, monkeypatch):
    """Small active sets, so that small data takes the path that large data does."""
    client.wait_for_workers(3, timeout=120)
    monkeypatch.setattr(_kernel, "SMALLEST_ACTIVE_SET", 256)


def split(X, y, sizes):
    return da.from_array(X, (sizes, -1), asarray=False), da.from_array(y, (sizes,))


def assert_local_optimum(model, X, y, weights=None):
    local = type(model.to_local())(**model.get_params() | {"callback": None}).fit(X, y, weights)
    if isinstance(model, LinearSVC):
        ours, theirs = (primal_objectives(each, X, y, weights).sum() for each in (model.to_local(), local))
    else:
        ours = assert_optimal(model.to_local(), X, y, weights).dual_objective
        theirs = judge(local, X, y, weights).dual_objective
    assert ours == pytest.approx(theirs, rel=1e-5)
    assert sum(report.dual_objective for report in model.report_) == pytest.approx(theirs, rel=1e-5)
    assert np.quantile(np.abs(outputs(model, X) - outputs(local, X)), 0.99) < 0.02  # a near tie changes a vote
    assert all("Dask workers" in report.route and report.form != "unknown" for report in model.report_)
    assert vars(model.to_local()).keys() == vars(local).keys()
    assert hasattr(model, "coef_") == hasattr(local, "coef_")


def make(kind, **params):
    return kind(**({"tol": 1e-7} if kind is LinearSVC else {"tol": 3e-4}) | params)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("sizes", "is_sorted"),
    [((700,) * 3, False), ((1, 1200, 899), False), ((0, 1000, 0, 1100, 0), False), ((700,) * 3, True)],
)
def test_any_partitions(kind, sizes, is_sorted):
    """No two of these partitions fit in one worker's share, so each gets a worker wherever Dask first puts it."""
    X, y = task(kind, 2100)
    X, y = (X[order := np.argsort(y)], y[order]) if is_sorted else (X, y)
    model = make(kind).fit(*split(X, y, sizes))
    assert_local_optimum(model, X, y)
    assert model._cached["traffic"]["workers"] == np.count_nonzero(sizes)


@pytest.mark.parametrize(
    ("sizes", "holders", "expected"),
    [
        ((700, 700, 700), "cab", {"a": [1], "b": [2], "c": [0]}),
        ((700, 700, 700), "bbb", {"a": [1], "b": [0], "c": [2]}),
        ((1, 2000, 99), "cac", {"a": [1], "c": [0, 2]}),
        ((1, 2000, 99), "aaa", {"a": [1], "b": [2], "c": [0]}),
    ],
)
def test_partitions_move_only_from_an_overloaded_worker(sizes, holders, expected):
    rows = _data.Partitioned([SimpleNamespace(key=k) for k in range(3)], np.cumsum([0, *sizes]))
    assert _data._assign_partitions(rows, dict(enumerate(map(list, holders))), dict.fromkeys("abc", 1)) == expected


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (SVC, KERNELS["linear"]),
        (SVC, KERNELS["poly"] | {"class_weight": "balanced"}),
        (SVC, {"gamma": "auto", "shrinking": False}),
        (SVR, KERNELS["linear"] | {"epsilon": 0.3}),
        (LinearSVC, {"class_weight": {2: 3}}),
        (LinearSVC, {"loss": "hinge", "penalize_intercept": False, "tol": 3e-6}),
        (LinearSVC, {"fit_intercept": False}),
    ],
)
def test_parameters_sparse_chunks_and_weights_that_empty_a_worker(kind, params):
    X, y = task(kind, 900, classes=2 if "loss" in params else 3)
    weights = np.r_[np.zeros(300), np.random.default_rng(0).uniform(0.5, 2, 600)]
    rows, targets = split(X, y, (300,) * 3)
    model = make(kind, **params).fit(rows.map_blocks(sparse.csr_array), targets.rechunk(170), weights)
    assert_local_optimum(model, sparse.csr_array(X), y, weights)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_gamma_scale_follows_the_mean_distance_over_all_workers(kernel, form):
    """The workers have different classes and numbers of rows, so none has the whole data's mean."""
    X, y = load_digits(n_class=4, return_X_y=True)
    X /= X.sum(axis=1, keepdims=True)
    train = np.argsort(y[:500], kind="stable")
    rows, labels = split(X[train], y[train], (130, 170, 200))
    model = SVC(kernel=kernel).fit(rows.map_blocks(form), labels).to_local()
    local = fastsvm.SVC(kernel=kernel).fit(X[train], y[train])
    assert model._model_value().function.kernel.gamma == pytest.approx(local._model_value().function.kernel.gamma)
    assert model.score(X[500:], y[500:]) == local.score(X[500:], y[500:]) > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_a_worker_killed_in_mid_fit(kind, client):
    X, y = task(kind, 3000, classes=2)
    rounds = []

    def kill(progress):
        rounds.append(progress)
        if len(rounds) == (2 if kind is LinearSVC else 12):
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

    model = make(kind, callback=kill).fit(*split(X, y, (1000,) * 3))
    assert model._cached["traffic"]["losses"] >= 1
    assert_local_optimum(model, X, y)


def test_a_loss_at_any_call(monkeypatch):
    X, y = blobs(60, spread=0.3)
    exchange = _workers.Workers._exchange
    for unlucky in range(3, 10):

        def forgetful(workers, call_id, previous_id, *rest, unlucky=unlucky):
            is_lost = workers.traffic["round_trips"] == unlucky
            return exchange(workers, call_id, "another call" if is_lost else previous_id, *rest)

        monkeypatch.setattr(_workers.Workers, "_exchange", forgetful)
        assert_optimal((model := SVC(C=np.inf).fit(X, y)).to_local(), X, y)
        assert model._cached["traffic"]["losses"] == 1


def test_frames_lazy_prediction_and_saving(tmp_path):
    X, y = blobs(300, 3, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(row=range(300), label=np.array(["x", "yy", "zzz"])[y])
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame["row"] >= 80], table[80:]
    model = clone(SVC(C=3)).fit(frame[list("abc")], frame["label"])
    predicted, values = model.predict(frame[list("abc")]), model.decision_function(frame[list("abc")])
    assert isinstance(predicted, da.Array)
    fastsvm.save(model, tmp_path / "model.fsvm")
    for local in (model.to_local(), fastsvm.load(tmp_path / "model.fsvm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(local.predict(table[list("abc")]), predicted.compute())
        np.testing.assert_array_equal(local.decision_function(table[list("abc")]), values.compute())
    assert type(model.to_local()) is fastsvm.SVC
    assert model.score(frame[list("abc")], frame["label"]) == np.mean(predicted.compute() == table["label"])
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("cba")])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_wide_sparse_rows_cost_only_their_columns_in_use(kernel):
    X, y = blobs(90, 4)
    X[:30, 1], columns = 0, np.array([5, 70, 9000, 2**20 - 1])
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, columns[narrow.indices], narrow.indptr), shape=(90, 2**20))
    model, local = make(SVC, kernel=kernel, gamma=0.3).fit(wide, y), fastsvm.SVC(kernel=kernel, gamma=0.3).fit(X, y)
    np.testing.assert_allclose(model.decision_function(wide), local.decision_function(X), atol=0.01)
    assert (model.support_vectors_ != wide[model.support_]).nnz == 0
    assert model._cached["traffic"]["bytes_out"] + model._cached["traffic"]["bytes_back"] < 2**20


def test_negative_weights_on_every_worker_get_one_warning():
    X, y = blobs(90)
    weights = np.where(np.arange(90) % 9, 1.0, -1.0)
    with pytest.warns(UserWarning, match="negative") as caught:
        model = make(SVC).fit(*split(X, y, (30,) * 3), da.from_array(weights, 45))
    assert len(caught) == 1
    assert_optimal(model.to_local(), X, y, weights.clip(0))


@pytest.mark.parametrize(("classes", "negative"), [(2, -0.7), (3, -0.7), (3, -5)])
def test_balanced_classes_count_negative_weights_as_the_local_estimator_does(classes, negative):
    """At -5 the first class's total is negative, so it gets no weight."""
    X, y = blobs(300, classes=classes)
    weights = np.where((y == 0) & (np.arange(300) % 3 == 0), negative, 1.0)
    with pytest.warns(UserWarning, match="negative"):
        model = make(LinearSVC, class_weight="balanced").fit(*split(X, y, (100,) * 3), weights)
    with pytest.warns(UserWarning, match="negative"):
        local = fastsvm.LinearSVC(**model.get_params()).fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, local.coef_, atol=1e-3)
    np.testing.assert_allclose(model.intercept_, local.intercept_, atol=1e-3)


def test_a_linear_model_set_by_hand():
    model = LinearSVC()
    model.coef_, model.intercept_ = np.array([[1.0, -1]]), np.zeros(1)
    model.classes_ = np.array(["no", "yes"])
    assert model.predict(da.eye(2, chunks=1)).compute().tolist() == ["yes", "no"]


def test_degenerate_problems():
    X, y = task(SVR, 90)
    assert SVR(epsilon=99).fit(da.from_array(X, (30, 2)), y).predict(da.from_array(X, (30, 2))).compute().std() < 1e-12
    assert 1 not in SVC(class_weight={1: 0}).fit(*blobs(90, classes=3)).predict(X)
    assert_optimal(SVR(gamma=0.1).fit(X + 1e9, y).to_local(), X + 1e9, y)
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf, kernel="linear").fit(*noise(90, 2))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVR(max_iter=5).fit(X, y).n_iter_ == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (np.where(np.arange(30)[:, None] == 23, np.nan, X), y), r"from row 20 on\) contains NaN \(row 3"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers of samples: 30 and 29"),
        (lambda X, y: (X, 0 * y), "1 class"),
        (lambda X, y: (X, y + 0.5), "continuous"),
        (lambda X, y: (X, None), "requires y"),
        (lambda X, y: (X, y, 0 * y), "zero or negative weights"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (da.from_array(X[:, 0]), y), "2D"),
        (lambda X, y: (X, da.from_array(y.reshape(15, 2), 1)), "30 and 15"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit(*change(*blobs(30)))


def test_a_warning_about_the_data_reaches_the_driver_once():
    X, y = blobs(30)
    for arguments, words in (
        ((np.ma.masked_greater(X, 1), y), "masked"),
        ((X, y, np.resize([1, -1, 1], 30)), "negative"),
    ):
        with pytest.warns(UserWarning, match=words) as caught:
            SVC().fit(*arguments)
        assert len(caught) == 1


def test_nothing_is_left_on_the_cluster(client):
    before = set(client.futures)
    SVC().fit(*split(*blobs(90), (30,) * 3))
    assert dask.delayed(1).compute() == 1
    assert not [key for key in set(client.futures) - before if "worker_data" in str(key) or "fastsvm" in str(key)]


def test_without_a_client_it_starts_and_stops_its_own():
    code = """if True:
        import dask.array as da, distributed, fastsvm.dask, pytest
        X = da.arange(100.0, chunks=30)[:, None]
        assert fastsvm.dask.SVC().fit(X, X[:, 0] > 49).score(X, X[:, 0] > 49) == 1
        pytest.raises(ValueError, distributed.default_client)
    """
    assert not subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stderr
