"""A bound that is weighted by the kernel values still leaves float64's labels."""

import numpy as np
import pytest

from fastsvm import SVC
from fastsvm._core.runtime import Team
from fastsvm._planning import routes
from tests.problems import blobs
from tests.reference import decision_values

pytestmark = pytest.mark.usefixtures("isa")


@pytest.fixture(autouse=True)
def always_signed(monkeypatch):
    monkeypatch.setattr(routes, "repays_signed_sums", lambda *_: True)
    monkeypatch.setattr(routes, "repays_rechecks", lambda *_: True)


@pytest.mark.parametrize("features", [4, 200])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_bound_holds_and_is_tighter(features, classes):
    X, y = blobs(600, features, classes)
    model = SVC(C=10, gamma=2 / X.var(axis=0).sum(), decision_function_shape="ovo").fit(X[:400], y[:400])
    rough = model._planner(model._model_function()).plan_for(X).plain.rough
    targets = rough.bound.view(X[400:], Team(1))
    tried, values, errors = rough.estimate(targets, Team(1))
    assert len(tried) == 200
    expected = decision_values(model, X[:400], y[:400], X[400:]).reshape(values.shape)
    assert (np.abs(values - expected) <= errors[:, None]).all()
    plain_errors = rough.plain.errors(rough.bound.target_coefficients(targets, Team(1)))
    assert np.median(errors / plain_errors) < 0.5


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("features", [4, 200])
def test_rows_on_the_boundary_and_far_away(features):
    X, y = blobs(400, features, 2)
    model = SVC(C=100).fit(X, y)
    near, far = X[y == 0][:100], X[y == 1][:100]
    for _ in range(30):
        middle = (near + far) / 2
        is_near = decision_values(model, X, y, middle).ravel() < 0
        near[is_near] = middle[is_near]
        far[~is_near] = middle[~is_near]
    rows = np.concatenate([near, X[:40] * 10.0 ** np.arange(40)[:, None], far, X])
    np.testing.assert_array_equal(model.predict(rows), decision_values(model, X, y, rows).ravel() > 0)
