"""Shapley values, against the sum over all coalitions."""

import itertools
import math

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import sparse

from fastsvm import SVC, SVCCV, SVDD, SVR, LinearSVC, NystroemSVC, OneClassSVM, QuantileSVR, SGDRegressor
from fastsvm._predict import shapley
from fastsvm.explain import shapley_values
from tests.problems import counts, outputs
from tests.sweeps import long


def enumerated(model, x, background):
    d = len(x)
    masks = np.array(list(itertools.product([False, True], repeat=d)))
    rows = np.where(masks[:, None], x, background).reshape(-1, d)
    worth = outputs(model, rows).reshape(len(masks), len(background), -1).mean(axis=1)
    weights = np.array([1 / (d * math.comb(d - 1, min(size, d - 1))) for size in masks.sum(axis=1)])
    return np.array([weights[~has] @ (worth[has] - worth[~has]) for has in masks.T])


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("features", [1, 2, 7, long(10)])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "chi2"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (SVC, {"decision_function_shape": "ovo"}),
        (SVR, {}),
        (OneClassSVM, {}),
        (SVDD, {}),
        (NystroemSVC, {"n_components": 20}),
        (QuantileSVR, {"quantile": [0.2, 0.8]}),
    ],
)
def test_enumeration(kind, options, kernel, features, form):
    X, y = counts(90, features)
    model, rows, background = kind(kernel=kernel, **options).fit(form(X), y), X[:3].copy(), X[5:9].copy()
    rows[:, 1:2] = background[:, 1:2] = 0  # a column that only the support vectors use
    values = shapley_values(model, form(rows), form(background))
    assert values.shape == (3, features, *outputs(model, rows).shape[1:])
    for x, found in zip(rows, values, strict=True):
        np.testing.assert_allclose(found.reshape(features, -1), enumerated(model, x, background), atol=1e-9)


@pytest.mark.parametrize("model", [SVC(), SVCCV(Cs=1, gammas=1), LinearSVC(), SGDRegressor(), SVR(epsilon=9)], ids=str)
@pytest.mark.parametrize(("features", "references"), [(30, 100), long(400, 45)])
def test_they_add_up(model, features, references):
    X, y = counts(300, features, 2)
    values = shapley_values(model.fit(X, y), X[:2], X[-references:])
    wanted = outputs(model, X[:2]) - outputs(model, X[-references:]).mean()
    np.testing.assert_allclose(values.sum(axis=1), wanted, atol=1e-10)
    np.testing.assert_array_equal(values, shapley_values(model, X[:2], X[-references:], n_jobs=1))


def test_small_parts_add_up_to_the_whole(monkeypatch):
    X, y = counts(300, 12, 2)
    model = SVC().fit(X, y)
    whole = shapley_values(model, X[:2], X[-20:])
    monkeypatch.setattr(shapley, "MOST_FACTORS", 10_000)
    parts = shapley._parts(len(model.support_), 20, 12, 12)
    assert len({vectors.start for vectors, _ in parts}) > 1
    assert len({references.start for _, references in parts}) > 1
    np.testing.assert_allclose(shapley_values(model, X[:2], X[-20:]), whole, atol=1e-12)


def test_progress_and_refusals(capsys):
    X, y = counts(classes=2)
    shapley_values(SVC().fit(X, y), X[:2], X[:5], verbose=True)
    assert "explain: 100%" in capsys.readouterr().err
    for kernel in ("poly", "tanimoto", np.inner):
        with pytest.raises(ValueError, match=r"shap\.KernelExplainer"):
            shapley_values(SVC(kernel=kernel).fit(X, y), X, X)
    with pytest.raises(ValueError, match="features"):
        shapley_values(SVC().fit(X, y), X, X[:, 1:])


@pytest.mark.filterwarnings("ignore")  # shap's own
def test_shap_agrees_and_draws_them():
    shap = pytest.importorskip("shap")
    X, y = counts(80, 5, 2)
    values = shapley_values(model := SVC().fit(X, y), X[:10], X[-8:])
    explainer = shap.KernelExplainer(model.decision_function, X[-8:])
    np.testing.assert_allclose(values, explainer.shap_values(X[:10], silent=True), atol=1e-8)
    shap.summary_plot(values, X[:10], show=False)
    shap.plots.waterfall(shap.Explanation(values[0], explainer.expected_value, X[0]), show=False)
    assert pyplot.gcf().axes
    pyplot.close("all")


def test_votes_are_not_explained_as_if_they_were_sums():
    X, y = counts(classes=3)
    with pytest.raises(ValueError, match='decision_function_shape="ovo"'):
        shapley_values(SVC().fit(X, y), X[:2], X[:5])


def test_quantiles_that_cross_are_not_explained():
    X, y = counts(60, 2)
    model = QuantileSVR(quantile=[0.45, 0.5, 0.55], C=100).fit(X, y + X[:, 0])
    with pytest.raises(ValueError, match="cross"):
        shapley_values(model, 3 * X, X[:5])


def test_ctrl_c_reaches_into_many_features(ctrl_c):
    X = np.random.default_rng(0).normal(size=(40, 10_000))
    model = SVC().fit(X, np.arange(40) % 2)
    assert ctrl_c(lambda: shapley_values(model, X, X), after=1.5) < 2
