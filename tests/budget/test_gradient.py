"""The native parts of a descent, against numpy in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastsvm._core.budget import Adam, Batches, BatchGradient, MarginLoss, Span, TubeLoss
from fastsvm._core.runtime import Team, supported
from fastsvm._kernels import make_kernel
from fastsvm._runtime.design import as_design
from tests.reference import kernel_matrix

KERNELS = [
    {"kernel": "rbf", "gamma": 0.2},
    {"kernel": "laplacian", "gamma": 0.1},
    {"kernel": "poly", "gamma": 0.1, "degree": 3, "coef0": 1.0},
    {"kernel": "poly", "gamma": 0.3, "degree": 1, "coef0": 0.0},
    {"kernel": "sigmoid", "gamma": 0.1, "coef0": -0.3},
]
WIDTH = 0.5
EPSILON = 0.2


def recipe_of(params):
    return make_kernel(params["kernel"], params["gamma"], params.get("degree", 3), params.get("coef0", 0.0))


def rounded_hinge(r):
    return np.where(r > WIDTH / 2, r, np.square(np.maximum(r + WIDTH / 2, 0)) / (2 * WIDTH))


class Case:
    """Random rows, vectors and targets, and their objective in numpy."""

    def __init__(self, params, rows, features, vectors, columns, is_tube, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.params = params
        self.recipe = recipe_of(params)
        self.X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 0.5) / features**0.25
        self.centre = rng.normal(size=features) * (rng.random(features) < 0.2) * self.recipe.is_stationary
        self.Z = np.ascontiguousarray(
            ((rng.normal(size=(vectors, features)) / features**0.25 - self.centre) * self.recipe.scale).T
        )
        self.A = rng.normal(size=(columns, vectors + 1)) / np.sqrt(vectors)
        self.is_tube = is_tube
        self.labels = rng.integers(max(columns, 2), size=rows)
        self.targets = rng.normal(size=(rows, columns))
        self.costs = rng.random((rows, max(columns, 2)))

    def kernel(self, X, Z):
        return kernel_matrix(X, Z.T / self.recipe.scale + self.centre, **self.params)

    def loss(self, Z, A):
        values = self.kernel(self.X, Z) @ A[:, :-1].T + A[:, -1]
        if self.is_tube:
            errors = values - self.targets
            each = rounded_hinge(errors - EPSILON) + rounded_hinge(-errors - EPSILON)
            return (self.costs[:, : len(A)] * each).mean(axis=0).sum()
        if len(A) == 1:
            return (self.costs[:, 0] * rounded_hinge(1 - (2 * self.labels - 1) * values[:, 0])).mean()
        is_own = self.labels[:, None] == np.arange(len(A))
        each = rounded_hinge(1 - values[is_own][:, None] + values)
        return (self.costs[:, 0] * (each * ~is_own).sum(axis=1)).mean()

    def gradient(self, isa="baseline", precise=True, skips_zeros=False, form=np.asarray):
        if self.is_tube:
            loss = TubeLoss(self.targets, self.costs, EPSILON, WIDTH)
        else:
            loss = MarginLoss(self.labels, self.costs[:, 0], WIDTH)
        rows = len(self.X)
        design = as_design(form(self.X))
        batches = Batches(rows, rows, None, 0)
        arguments = self.recipe, self.Z, self.A, design, self.centre, loss, 1 / rows, batches
        return BatchGradient(*arguments, isa, precise, skips_zeros, Team(1))

    def span(self, damping=1e-12):
        return Span(self.recipe, self.Z, self.A, 1.0, damping, "baseline", Team(1))


cases = st.builds(
    Case,
    params=st.sampled_from(KERNELS),
    rows=st.sampled_from([1, 7, 132, 300]),
    features=st.sampled_from([1, 5, 13, 140]),
    vectors=st.sampled_from([1, 3, 17, 70, 140]),
    columns=st.sampled_from([1, 3, 5, 20]),
    is_tube=st.booleans(),
    seed=st.integers(0, 999),
)


@pytest.mark.parametrize("isa", supported())
@given(case=cases, skips_zeros=st.booleans(), form=st.sampled_from([np.asarray, sparse.csr_matrix]))
def test_the_gradient_is_the_losss_slope_in_any_direction(isa, case, skips_zeros, form):
    loss, by_vectors, by_weights = case.gradient(isa, True, skips_zeros, form).at(0)
    assert loss == pytest.approx(case.loss(case.Z, case.A), rel=1e-10)
    step = 1e-7
    for moves, changes in (
        (case.rng.normal(size=case.Z.shape), 0 * case.A),
        (0 * case.Z, case.rng.normal(size=case.A.shape)),
    ):
        above, below = (case.loss(case.Z + side * moves, case.A + side * changes) for side in (step, -step))
        slope = (by_vectors * moves).sum() + (by_weights * changes).sum()
        assert slope == pytest.approx((above - below) / (2 * step), rel=2e-3, abs=1e-6 * (1 + loss))

    rough = case.gradient(isa, False, skips_zeros, form).at(0)
    for found, wanted in zip(rough, (loss, by_vectors, by_weights), strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-3 * np.abs(wanted).max() + 1e-6)


@pytest.mark.parametrize("params", KERNELS[:3], ids=lambda params: params["kernel"])
def test_moving_the_vectors_projects_the_function(params):
    case = Case(params, 1, 6, 20, 3, True, 0)
    old_Z = case.Z.copy()
    old_A = case.A.copy()
    span = case.span()
    case.Z += 0.1 * case.recipe.scale * case.rng.normal(size=case.Z.shape)
    span.moved()
    vectors = case.Z.T / case.recipe.scale + case.centre
    K = case.kernel(vectors, case.Z)
    weights = np.linalg.solve(K, case.kernel(vectors, old_Z) @ old_A[:, :-1].T).T
    np.testing.assert_allclose(case.A[:, :-1], weights, atol=1e-7)
    np.testing.assert_array_equal(case.A[:, -1], old_A[:, -1])
    np.testing.assert_allclose(span.squared_norms(), np.diag(weights @ K @ weights.T), rtol=1e-7)


@pytest.mark.parametrize("params", KERNELS[:3:2], ids=lambda params: params["kernel"])
def test_a_vector_steps_down_the_slope_of_the_projected_function(params):
    case = Case(params, 200, 4, 6, 2, True, 1)
    old_Z = case.Z.copy()
    old_A = case.A.copy()

    def projected_loss(Z):
        vectors = Z.T / case.recipe.scale + case.centre
        weights = np.linalg.solve(case.kernel(vectors, Z), case.kernel(vectors, old_Z) @ old_A[:, :-1].T).T
        return case.loss(Z, np.column_stack([weights, old_A[:, -1]]))

    nudges = 1e-6 * np.eye(old_Z.size).reshape(-1, *old_Z.shape)
    slopes = np.reshape([projected_loss(old_Z + each) - projected_loss(old_Z - each) for each in nudges], old_Z.shape)
    Adam(case.gradient(), case.span(), 0.0, 0.01, 0.0, np.zeros(6), np.zeros((2, 7))).run(0, np.ones(1))
    np.testing.assert_allclose(case.Z - old_Z, -0.01 * slopes / np.linalg.norm(slopes, axis=0), atol=1e-6)


@settings(max_examples=8)
@given(seed=st.integers(0, 999), is_even=st.booleans(), size=st.integers(1, 40))
def test_every_row_counts_once_on_average(seed, is_even, size):
    rng = np.random.default_rng(seed)
    priorities = np.ones(50) if is_even else rng.choice([0, 1, 1, 9.0], size=50)
    batches = Batches(50, size, None if is_even else np.cumsum(priorities), seed)
    steps = 4000
    rows, shares = np.hstack([batches.of_step(step) for step in range(steps)])
    counted = np.bincount(rows.astype(int), shares, 50) / steps
    np.testing.assert_allclose(counted, priorities > 0, atol=0.2)
