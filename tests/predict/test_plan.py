"""What a prediction keeps, and where."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVDD, LinearSVC
from fastsvm._planning import routes
from fastsvm._predict.single_row import RowByRow
from fastsvm.io import read_libsvm_model, write_libsvm_model
from tests import route_jobs
from tests.problems import blobs, noise
from tests.reference import decision_values

X, y = blobs(200, 4, 3)


@pytest.mark.parametrize("model", [SVC(), SVDD(kernel="poly"), SVDD(kernel="linear"), LinearSVC()], ids=repr)
def test_a_model_value_has_nowhere_to_keep_anything(model):
    value = model.fit(X, y)._model_value()
    for part in (value, value.function, value.rule, value.preprocessing):
        assert isinstance(part, tuple)
        assert not hasattr(part, "__dict__")


def test_the_plan_lasts_until_the_function_is_replaced():
    model = SVC(decision_function_shape="ovo").fit(X, y)
    values = model.decision_function(X)
    plan = model._planner(model._model_function()).plan_for(X)
    model.predict(X[:1])
    assert model._planner(model._model_function()).plan_for(X) is plan
    model.intercept_ = model.intercept_ + 1
    np.testing.assert_allclose(model.decision_function(X), values + 1)


@pytest.mark.parametrize(("density", "fills_lanes"), [(1, True), (0.05, False)])
def test_a_large_model_fills_the_lanes_for_one_row_unless_it_is_sparse(density, fills_lanes, isa, monkeypatch):
    monkeypatch.setattr(routes, "SMALL_MODEL", 1000)
    rows, labels = noise(150, 200, classes=3)
    rows *= np.random.default_rng(0).random(rows.shape) < density
    model = SVC(decision_function_shape="ovo").fit(rows if density == 1 else sparse.csr_matrix(rows), labels)
    plan = model._planner(model._model_function()).plan_for(rows)
    assert isinstance(plan.exact(rows[:1], None), RowByRow) == fills_lanes
    assert not isinstance(plan.exact(rows[:2], None), RowByRow)
    np.testing.assert_array_equal(model.decision_function(rows[:1]), model.decision_function(rows)[:1])


def test_a_linear_sphere_names_a_missing_value():
    with pytest.raises(ValueError, match="NaN"):
        SVDD(kernel="linear").fit(X).predict([[np.nan, 0, 0, 0]])


def test_a_linear_model_from_libsvm_names_a_missing_value_in_wider_rows(tmp_path):
    write_libsvm_model(SVC(kernel="linear").fit(X, y), tmp_path / "model")
    with pytest.raises(ValueError, match="NaN"):
        read_libsvm_model(tmp_path / "model").predict([[np.nan, 0, 0, 0, 0]])


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_sparse_normals_give_the_tiles_values_as_a_dense_matrix(classes):
    X, y = route_jobs.text(90, 2000, 8, classes)
    dense_way = SVC(kernel="linear", decision_function_shape="ovo").fit(X[:60], y[:60])
    values = dense_way.decision_function(X)
    with route_jobs.closed("densifies_normals"):
        tiled = SVC(kernel="linear", decision_function_shape="ovo").fit(X[:60], y[:60]).decision_function(X)
    np.testing.assert_allclose(values, tiled, atol=1e-12)
    np.testing.assert_array_equal(dense_way.decision_function(X[70:71]), values[70:71])


@pytest.mark.parametrize("classes", [64, 65, 95])
@pytest.mark.parametrize(("features", "density"), [(5, 1), (200, 1), (40, 0.1), (3000, 0.004)])
def test_pairs_in_several_bands_share_their_kernel_values(features, density, classes, isa):
    """A band has 2,048 pairs. There are more support vectors than a slab of the indexed form holds."""
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(1200, features)) * (rng.random((1200, features)) < density)
    X = X if density == 1 else sparse.csr_matrix(X)
    y = np.arange(1100) % classes
    X, rows = X[: len(y)], X[len(y) :]
    model = SVC(decision_function_shape="ovo").fit(X, y)
    with route_jobs.closed("tallies_votes"):
        values = model.decision_function(rows)
        labels = model.predict(rows)
        np.testing.assert_array_equal(model.decision_function(rows[37:42]), values[37:42])
    np.testing.assert_allclose(values, decision_values(model, X, y, rows), atol=1e-10)
    first, second = np.triu_indices(classes, 1)
    votes = [np.bincount(np.where(row > 0, first, second), minlength=classes) for row in values]
    np.testing.assert_array_equal(labels, np.argmax(votes, axis=1))
