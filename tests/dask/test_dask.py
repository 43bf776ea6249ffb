"""The Dask estimators reach the local optimum, on worker processes on loopback."""

import pickle
import subprocess
import sys
from itertools import product
from types import SimpleNamespace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from fastsvm.dask import SVC, SVR, LinearSVC, _data, _distribute, _workers
from tests.dask.common import KINDS, ignore_unclosed, kill_a_worker, make
from tests.linear_reference import primal_objectives
from tests.problems import KERNELS, assert_optimal, blobs, noise, outputs, task
from tests.reference import judge
from tests.sweeps import long, sweep

pytestmark = [ignore_unclosed, pytest.mark.usefixtures("all_workers", "many_rounds")]

# No two partitions fit in one worker's share, so each gets a worker wherever Dask first puts it.
PARTITIONS = {"even": (300, 300, 300), "uneven": (1, 515, 384), "some empty": (0, 430, 0, 470, 0)}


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


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("kind", "layout"),
    sweep(product(KINDS, [*PARTITIONS, "sorted"]), quick=[(SVC, "sorted"), (SVR, "uneven"), (LinearSVC, "some empty")]),
)
def test_any_partitions(kind, layout):
    X, y = task(kind, 900)
    sizes = PARTITIONS.get(layout, PARTITIONS["even"])
    if layout == "sorted":
        order = np.argsort(y)
        X, y = X[order], y[order]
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
    assert (
        _distribute._assign_partitions(rows, dict(enumerate(map(list, holders))), dict.fromkeys("abc", 1)) == expected
    )


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        long(SVC, KERNELS["linear"]),
        (SVC, KERNELS["poly"] | {"class_weight": "balanced"}),
        long(SVC, {"gamma": "auto", "shrinking": False}),
        long(SVR, KERNELS["linear"] | {"epsilon": 0.3}),
        (LinearSVC, {"class_weight": {2: 3}}),
        long(LinearSVC, {"loss": "hinge", "penalize_intercept": False, "tol": 3e-6}),
        long(LinearSVC, {"fit_intercept": False}),
    ],
)
@pytest.mark.quick_one_in(2)
def test_parameters_sparse_chunks_and_weights_that_empty_a_worker(kind, params):
    X, y = task(kind, 900, classes=2 if "loss" in params else 3)
    weights = np.r_[np.zeros(300), np.random.default_rng(0).uniform(0.5, 2, 600)]
    rows, targets = split(X, y, (300,) * 3)
    model = make(kind, **params).fit(rows.map_blocks(sparse.csr_array), targets.rechunk(170), weights)
    assert_local_optimum(model, sparse.csr_array(X), y, weights)


@pytest.mark.parametrize(
    ("kernel", "form"),
    sweep(product(["laplacian", "chi2"], [np.asarray, sparse.csr_array]), quick=[("chi2", sparse.csr_array)]),
)
@pytest.mark.long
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


@pytest.mark.parametrize(("kind", "at_round"), [(SVC, 12), long(SVR, 12), long(LinearSVC, 2)])
def test_a_worker_killed_in_mid_fit(kind, at_round, client):
    X, y = task(kind, 3000, classes=2)
    kill = kill_a_worker(client, at_round)
    model = make(kind, callback=kill).fit(*split(X, y, (1000,) * 3))
    assert model._cached["traffic"]["losses"] >= 1
    assert_local_optimum(model, X, y)


@pytest.mark.parametrize("unlucky", sweep(range(3, 10), quick=[5]))
def test_a_loss_at_any_call(unlucky, monkeypatch):
    X, y = blobs(60, spread=0.3)
    exchange = _workers.Workers._exchange

    def forgetful(workers, call_id, previous_id, *rest):
        is_lost = workers.traffic["round_trips"] == unlucky
        return exchange(workers, call_id, "another call" if is_lost else previous_id, *rest)

    monkeypatch.setattr(_workers.Workers, "_exchange", forgetful)
    model = SVC(C=np.inf).fit(X, y)
    assert_optimal(model.to_local(), X, y)
    assert model._cached["traffic"]["losses"] == 1


def test_frames_lazy_prediction_and_saving(tmp_path):
    X, y = blobs(300, 3, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(row=range(300), label=np.array(["x", "yy", "zzz"])[y])
    frame = dd.from_pandas(table, npartitions=4)
    frame = frame[frame["row"] >= 80]
    table = table[80:]
    model = clone(SVC(C=3)).fit(frame[list("abc")], frame["label"])
    lazy = model.predict(frame[list("abc")])
    assert isinstance(lazy, da.Array)
    predicted = lazy.compute()
    values = model.decision_function(frame[list("abc")]).compute()
    fastsvm.save(model, tmp_path / "model.fsvm")
    for local in (model.to_local(), fastsvm.load(tmp_path / "model.fsvm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(local.predict(table[list("abc")]), predicted)
        np.testing.assert_array_equal(local.decision_function(table[list("abc")]), values)
    assert type(model.to_local()) is fastsvm.SVC
    assert model.score(frame[list("abc")], frame["label"]) == np.mean(predicted == table["label"])
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("cba")])


@pytest.mark.parametrize("kernel", [long("linear"), "rbf"])
def test_wide_sparse_rows_cost_only_their_columns_in_use(kernel):
    X, y = blobs(90, 4)
    X[:30, 1] = 0
    columns = np.array([5, 70, 9000, 2**20 - 1])
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, columns[narrow.indices], narrow.indptr), shape=(90, 2**20))
    model = make(SVC, kernel=kernel, gamma=0.3).fit(wide, y)
    local = fastsvm.SVC(kernel=kernel, gamma=0.3).fit(X, y)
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


@pytest.mark.long
@pytest.mark.parametrize(("classes", "negative"), [long(2, -0.7), long(3, -0.7), (3, -5)])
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


def test_no_support_vectors():
    X, y = task(SVR, 90)
    rows = da.from_array(X, (30, 2))
    assert SVR(epsilon=99).fit(rows, y).predict(rows).compute().std() < 1e-12


def test_a_class_without_weight():
    X, _ = task(SVR, 90)
    assert 1 not in SVC(class_weight={1: 0}).fit(*blobs(90, classes=3)).predict(X)


def test_rows_far_from_the_origin():
    X, y = task(SVR, 90)
    assert_optimal(SVR(gamma=0.1).fit(X + 1e9, y).to_local(), X + 1e9, y)


@pytest.mark.long
def test_a_hard_margin_that_does_not_exist():
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf, kernel="linear").fit(*noise(90, 2))


def test_max_iter():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVR(max_iter=5).fit(*task(SVR, 90)).n_iter_ == 5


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
    with pytest.warns(UserWarning, match="masked") as caught:
        SVC().fit(np.ma.masked_greater(X, 1), y)
    assert len(caught) == 1


def test_nothing_is_left_on_the_cluster(client):
    before = set(client.futures)
    SVC().fit(*split(*blobs(90), (30,) * 3))
    assert dask.delayed(1).compute() == 1
    assert not [key for key in set(client.futures) - before if "worker_data" in str(key) or "fastsvm" in str(key)]


@pytest.mark.long
def test_without_a_client_it_starts_and_stops_its_own():
    code = """if True:
        import dask.array as da, distributed, fastsvm.dask, pytest
        X = da.arange(100.0, chunks=30)[:, None]
        assert fastsvm.dask.SVC().fit(X, X[:, 0] > 49).score(X, X[:, 0] > 49) == 1
        pytest.raises(ValueError, distributed.default_client)
    """
    assert not subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stderr
