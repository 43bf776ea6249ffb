"""SVDD and quantile regression, against a general solver of their own programmes."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.metrics import d2_pinball_score

from fastsvm import SVDD, OneClassSVM, QuantileSVR
from tests.problems import CONVEX, DOMAIN_KERNELS, KERNELS, counts
from tests.reference import dense, kernel_matrix

DEFINITE = {name: KERNELS[name] for name in CONVEX} | DOMAIN_KERNELS
every_kernel = pytest.mark.parametrize("kernel", DEFINITE.values(), ids=DEFINITE)


def maximise(linear, Q, lower, upper, total):
    """linear'b - b'Qb / 2, by sequential quadratic programming."""
    found = optimize.minimize(
        lambda b: (b @ Q @ b / 2 - linear @ b, Q @ b - linear),
        upper * total / upper.sum(),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(lower, upper),
        constraints=optimize.LinearConstraint(np.ones(len(Q)), total, total),
        options={"ftol": 1e-14, "maxiter": 2000},
    )
    return found.x, -found.fun


@pytest.mark.quick_one_in(5)
@every_kernel
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("nu", [0.01, 0.27])
def test_the_sphere(kernel, nu, form):
    X, weights, new = counts(50, 4)[0], 1.0 + np.arange(50) % 3, counts(30, 4, seed=1)[0]
    model, K = SVDD(**kernel, nu=nu, tol=1e-9).fit(form(X), sample_weight=weights), kernel_matrix(X, X, **kernel)
    costs = weights / (nu * weights.sum())
    alphas, best = maximise(K.diagonal(), 2 * K, 0 * costs, costs, 1)

    def squared_distances(rows):
        own = kernel_matrix(rows, rows, **kernel).diagonal()
        return own - 2 * kernel_matrix(rows, X, **kernel) @ alphas + alphas @ K @ alphas

    primal = model.radius_**2 + costs @ np.maximum(squared_distances(X) - model.radius_**2, 0)
    assert primal == pytest.approx(best, rel=1e-5)
    inside = 2 * model.decision_function(form(new)) / model.dual_coef_.sum()
    np.testing.assert_allclose(inside, model.radius_**2 - squared_distances(new), atol=1e-4 * K.max())
    assert np.average(model.predict(X) < 0, weights=weights) <= nu
    assert model.report_[0].converged
    assert model.report_[0].gap < 1e-6


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "precomputed"])
def test_with_a_constant_diagonal_it_is_the_one_class_model(kernel):
    X = counts(300)[0]
    K = kernel_matrix(X, X, "rbf", 0.1)
    rows, options = (K if kernel == "precomputed" else X), {"kernel": kernel, "gamma": 0.1, "nu": 0.2}
    sphere, plane = (kind(**options).fit(rows) for kind in (SVDD, OneClassSVM))
    np.testing.assert_array_equal(sphere.decision_function(rows), plane.decision_function(rows))
    if kernel != "laplacian":
        called = SVDD(kernel=lambda A, B: kernel_matrix(A, B, "rbf", 0.1), nu=0.2).fit(X)
        assert sphere.radius_ == pytest.approx(called.radius_, abs=1e-4)
        np.testing.assert_allclose(called.decision_function(X), sphere.decision_function(rows), atol=5e-3)


def test_a_precomputed_diagonal_must_be_constant():
    with pytest.raises(ValueError, match="diagonal is constant"):
        SVDD(kernel="precomputed").fit((X := counts(20)[0]) @ X.T)


@every_kernel
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.83])
@pytest.mark.quick_one_in(5)
def test_the_quantile_programme(kernel, quantile):
    (X, y), costs = counts(45, 4), 2.0 * (1 + np.arange(45) % 2)
    y, K = y + np.sin(X[:, 0]) + 30, kernel_matrix(X, X, **kernel)
    model = QuantileSVR(**kernel, quantile=quantile, C=2, tol=1e-9).fit(X, y, costs / 2)
    errors, b = y - model.predict(X), dense(model.dual_coef_)[0]
    primal = b @ K[np.ix_(model.support_, model.support_)] @ b / 2
    primal += costs @ np.maximum(quantile * errors, (quantile - 1) * errors)
    assert primal == pytest.approx(maximise(y - 30, K, (quantile - 1) * costs, quantile * costs, 0)[1], rel=1e-6)
    assert model.report_[0].primal_objective == pytest.approx(primal)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_coverage(kernel):
    rng, shares = np.random.default_rng(0), [0.05, 0.5, 0.9]
    X = rng.uniform(0, 4, (12_000, 1))
    y = X[:, 0] + (0.2 + X[:, 0] / 2) * rng.exponential(size=len(X))
    model = QuantileSVR(quantile=shares, kernel=kernel).fit(X[:3000], y[:3000])
    errors = y[:, None] - model.predict(X)
    assert (np.mean(errors[:3000] < -model.tol, axis=0) <= shares).all()
    assert (np.mean(errors[:3000] <= model.tol, axis=0) >= shares).all()
    for rows in (X[3000:, 0] < 2, X[3000:, 0] > 2):
        np.testing.assert_allclose(np.mean(errors[3000:][rows] < 0, axis=0), shares, atol=0.03)
    scores = [d2_pinball_score(y, y - column, alpha=share) for share, column in zip(shares, errors.T, strict=True)]
    assert model.score(X, y) == pytest.approx(np.mean(scores))


def test_the_shape_follows_the_quantile():
    X, y = counts(30)
    shapes = [QuantileSVR(quantile=given).fit(X, y).predict(X).shape for given in (0.3, [0.3], (0.3, 0.6))]
    assert shapes == [(30,), (30, 1), (30, 2)]
    for wrong in (0, 1, [], [0.5, 1.2], [[0.5]], "median", [0.1, [0.2]]):
        with pytest.raises(ValueError, match="quantile"):
            QuantileSVR(quantile=wrong).fit(X, y)


def test_the_sphere_of_small_rows():
    X = counts(60, 4)[0]
    small, plain = (SVDD(kernel="linear", nu=0.3).fit(X * unit) for unit in (1e-4, 1))
    assert small.radius_ == pytest.approx(1e-4 * plain.radius_, rel=1e-3)


@pytest.mark.parametrize("shares", [[0.1, 0.5, 0.9], [0.5, 0.9, 0.1]])
def test_quantiles_never_cross(shares):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 150, 3))
    y = X[:, 0] + 0.1 * rng.normal(size=150)
    apart = np.column_stack([QuantileSVR(quantile=q, C=10, tol=1e-9).fit(X, y).predict(new) for q in sorted(shares)])
    assert (np.diff(apart) < 0).any()
    together = QuantileSVR(quantile=shares, C=10, tol=1e-9).fit(X, y).predict(new)
    np.testing.assert_allclose(together[:, np.argsort(shares)], np.sort(apart), atol=1e-6)
