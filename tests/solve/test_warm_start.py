"""A warm start ends at the right optimum whatever changed, and sooner if little did."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC
from tests.problems import FAMILY, assert_optimal, noise, outputs, task

pytestmark = pytest.mark.parametrize("kind", FAMILY)


def steps(model):
    return int(np.sum(model.n_iter_))


def strength(kind, factor):
    return {"C": factor} if "C" in kind().get_params() else {"nu": 0.5 / factor**0.25}


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("change", ["nothing", "tol", "stronger", "weaker", "weights", "more rows"])
def test_a_small_change_takes_fewer_steps(kind, change):
    X, y = task(kind, 900)
    model = kind(gamma=0.3, tol=1e-3, warm_start=True).fit(
        *(part[: 880 if change == "more rows" else None] for part in (X, y))
    )
    params = {"tol": {"tol": 3e-4}, "stronger": strength(kind, 1.05), "weaker": strength(kind, 0.95)}.get(change, {})
    weights = 1 - 0.5 * (np.arange(900) % 100 == 0) if change == "weights" else None
    assert_optimal(model.set_params(**params).fit(X, y, weights), X, y, weights)
    cold = kind(**model.get_params() | {"warm_start": False}).fit(X, y, weights)
    assert steps(model) < (1 if change == "nothing" else steps(cold))


@pytest.mark.parametrize("change", ["fewer rows", "other data", "classes", "kernel", "sparse", "weights", "strength"])
def test_any_change_ends_at_the_optimum(kind, change):
    X, y = task(kind, 300)
    model, weights = kind(gamma=0.3, tol=1e-8, warm_start=True).fit(X, y), None
    X, y = {
        "fewer rows": (X[:50], y[:50]),
        "other data": task(kind, 400, 9, seed=1),
        "classes": task(kind, 300, classes=2),
        "sparse": (sparse.csr_array(X[::-1]), y[::-1]),
    }.get(change, (X, y))
    if change == "weights":
        weights = np.random.default_rng(0).choice([0, 0.1, 5], 300)
    model.set_params(**{"kernel": {"kernel": "poly", "coef0": 1}, "strength": strength(kind, 30)}.get(change, {}))
    assert_optimal(model.fit(X, y, weights), X, y, weights)
    cold = kind(**model.get_params() | {"warm_start": False}).fit(X, y, weights)
    np.testing.assert_allclose(outputs(model, X), outputs(cold, X), atol=1e-4)


@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"max_iter": 50}])
def test_a_stopped_fit_goes_on(kind, limit):
    X, y = task(kind, 1500) if kind is not SVC else noise(1500)
    model = kind(warm_start=True, **limit)
    objectives = []
    for _ in range(2):
        with pytest.warns(ConvergenceWarning):
            objectives.append(model.fit(X, y).report_[0].dual_objective)
    assert objectives[1] > objectives[0]
    assert_optimal(model.set_params(max_time=None, max_iter=-1).fit(X, y), X, y)
