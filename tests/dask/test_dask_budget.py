"""BudgetSVC and BudgetSVR on a cluster."""

import dask.array as da
import numpy as np
import pytest

import fastsvm
from fastsvm._solve.budget import start
from fastsvm.dask import BudgetSVC, BudgetSVR, _budget
from tests.budget.test_estimators import rings, waves
from tests.dask.common import ignore_unclosed, kill_a_worker
from tests.route_jobs import text

pytestmark = [ignore_unclosed, pytest.mark.usefixtures("client", "all_workers")]
PARAMS = {"n_vectors": 12, "max_iter": 150, "gamma": 0.3}


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that small data is too large for the driver to fit alone, and the start leaves much to gain."""
    monkeypatch.setattr(start, "PILOT_ROWS", 150)
    monkeypatch.setattr(_budget, "MOST_DRIVER_ROWS", 150)


def sorted_parts(X, y):
    order = y.argsort(kind="stable")
    return da.from_array(X[order], (len(y) // 6, -1)), da.from_array(y[order], len(y) // 5)


@pytest.mark.parametrize(("kind", "make"), [(BudgetSVC, lambda rows, seed: rings(rows, 3, seed)), (BudgetSVR, waves)])
def test_sorted_partitions_score_as_a_local_fit(kind, make):
    X, y = make(9000, 0)
    new = make(9000, 1)
    model = kind(**PARAMS).fit(*sorted_parts(X, y))
    local = getattr(fastsvm, kind.__name__)
    assert model.score(*new) > local(**PARAMS).fit(X, y).score(*new) - 0.01
    assert model.score(*new) > kind(**PARAMS | {"max_iter": 0}).fit(X, y).score(*new) + 0.01
    assert model._cached["traffic"]["round_trips"] <= 10
    np.testing.assert_array_equal(model.predict(da.from_array(X[:99], 50)).compute(), model.to_local().predict(X[:99]))


def test_weights_count_and_may_leave_workers_with_none():
    X, y = rings(6000)
    weights = (np.arange(6000) < 1500) * 1.0
    spoilt = np.where(weights > 0, y, 1 - y)
    model = BudgetSVC(class_weight={1: 20}, **PARAMS).fit(da.from_array(X, (1000, -1)), spoilt, weights)
    exact = fastsvm.SVC(class_weight={1: 20}, gamma=PARAMS["gamma"]).fit(X, spoilt, weights)
    assert np.mean(model.predict(X) == exact.predict(X)) > 0.88
    assert model.predict(X).mean() > y.mean() + 0.04


@pytest.mark.long
def test_a_lost_worker_is_survived(client):
    X, y = rings(9000)
    model = BudgetSVC(callback=kill_a_worker(client, at_round=2), **PARAMS).fit(*sorted_parts(X, y))
    assert model.report_[0].converged
    assert model.score(X, y) > 0.94


def test_few_rows_are_fitted_on_the_driver_and_wide_sparse_ones_refused():
    X, y = rings(60)
    assert BudgetSVC().fit(da.from_array(X, (7, -1)), y).report_[0].route == "exact fit"
    with pytest.raises(ValueError, match="so wide and sparse"):
        BudgetSVC().fit(*text(200, 5000, 10))
