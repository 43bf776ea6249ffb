"""Rows that are rounded to a grid: the tight bound on their sums, and the certificates and labels that rest on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastsvm import SVC, SVR, NuSVC
from fastsvm._core.kernel import RoundingBound
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.forms.grid import Grid
from fastsvm._planning import routes
from fastsvm._runtime.config import instruction_set
from tests.reference import judge, kernel_matrix

pytestmark = pytest.mark.skipif(not Grid.runs_on(instruction_set()), reason="This processor has no grid form.")


@pytest.fixture(autouse=True, scope="module")
def integers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastsvm._kernels.forms.split.claim_matrix_unit", lambda: False)
        patch.setattr(routes, "ROUNDED_VALUES", 10)
        patch.setattr(routes, "LOOSEST_GRID", np.inf)
        yield


def unit_rows(rng, rows, features):
    X = rng.normal(size=(rows, features))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def errors_and_bounds(X, weights, Z, gamma, threads=1):
    """The real errors of the integer sums at Z, their tight bounds, and the local ones."""
    with Team(threads) as team:
        plain = make_kernel("rbf", gamma).bind(X, team, centre=np.zeros(X.shape[1]))
        bound = plain.narrowed(Purpose.LABELS, 10**6, team)
        view = bound.view(Z, team)
        tiles = bound.tiles(team, view)
        rows, targets = np.arange(len(X)), np.arange(len(Z))
        above, below = (tiles.apply_array(rows, np.maximum(sign * weights, 0), targets, False) for sign in (1, -1))
        tight = RoundingBound(bound.sources, rows, weights, team).errors(tiles, targets, above + below)
        coefficients = np.add.outer(bound.error_coefficients, bound.target_coefficients(view, team))
    K = kernel_matrix(X, Z, "rbf", gamma)
    with np.errstate(invalid="ignore"):
        return np.abs(above - below - weights @ K), tight, 2.0**-24 * np.abs(weights) @ (K * coefficients)


def aligned_losses(rng, rows, features, signs):
    """Rows that each lose nearly half a step in every feature, all in one direction but for their signs."""
    direction = rng.choice([-1.0, 1.0], features)
    X = unit_rows(rng, rows, features)
    X[0] = np.eye(features)[0] * 2  # its one value fixes the step
    step = 2 / 32766
    X[1:] = step * (np.rint(X[1:] / step) + 0.49 * signs[1:, None] * direction)
    return X, direction / np.sqrt(features)


@given(
    seed=st.integers(0, 10**6),
    features=st.sampled_from([129, 135, 160, 300]),
    gamma=st.sampled_from([1e-3, 0.3, 1, 8]),
    shape=st.sampled_from(["apart", "clusters", "line", "lengths", "offset", "aligned"]),
    signs=st.sampled_from(["alike", "random", "by the first target"]),
)
def test_sums_stay_within_the_tight_bound(seed, features, gamma, shape, signs):
    rng = np.random.default_rng(seed)
    X, Z = unit_rows(rng, 150, features), unit_rows(rng, 30, features)
    if shape == "clusters":
        X = X[rng.integers(3, size=150)] + 1e-3 * X
    elif shape == "line":
        X = rng.normal(size=(150, 1)) * X[0] / 2
    elif shape == "lengths":
        X *= rng.uniform(0, 1.2, (150, 1)) ** 4
    elif shape == "offset":
        X = (X + X[0]) / 2
    by_sign = {"alike": np.ones(150), "random": rng.normal(size=150), "by the first target": X @ Z[0]}
    weights = np.copysign(rng.lognormal(size=150), by_sign[signs])
    if shape == "aligned":
        X, Z[0] = aligned_losses(rng, 150, features, np.sign(weights))
    Z = np.vstack([Z, X[:10], -X[:3], 0 * Z[:1], 3 * Z[:2], 1e4 * Z[:1]])
    errors, tight, _ = errors_and_bounds(X, weights, Z, gamma)
    assert (errors <= tight).all()
    assert np.isfinite(tight[:-1]).all()


def test_the_linear_part_of_the_bound_can_be_reached():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], 400)
    X, direction = aligned_losses(rng, 400, 256, signs)
    errors, tight, _ = errors_and_bounds(X, signs, direction[None], 0.5)
    assert 0.7 * tight < errors <= tight


def test_the_curved_part_of_the_bound_is_needed():
    """The losses cancel in the linear part, but each has the sign of its row's product with the target."""
    rng = np.random.default_rng(0)
    sides = np.resize([1.0, -1.0], 400)
    X, direction = aligned_losses(rng, 400, 256, sides)
    X[1:] += np.outer(sides[1:], np.sign(direction)) * 1000 * (2 / 32766)
    errors, tight, _ = errors_and_bounds(X, np.ones(400), direction[None], 0.5)
    assert 0.3 * tight < errors <= tight


@pytest.mark.threads
def test_nearly_orthogonal_rows_have_a_far_tighter_bound_on_any_threads():
    rng = np.random.default_rng(0)
    job = unit_rows(rng, 3000, 384), rng.normal(size=3000), unit_rows(rng, 40, 384), 1.0
    _, tight, local = errors_and_bounds(*job)
    assert (tight < local / 8).all()
    np.testing.assert_array_equal(errors_and_bounds(*job, threads=3)[1], tight)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (SVC, {"C": 10, "tol": 2e-4}),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in [(SVC, {"C": 0.7, "tol": 1e-7}), (SVR, {"C": 10, "tol": 2e-4}), (NuSVC, {"tol": 1e-4})]
        ),
    ],
)
@pytest.mark.threads
def test_later_certificates_give_the_violation_that_a_sum_from_scratch_does(kind, params):
    """At these tolerances the integers' real errors fail the first."""
    rng = np.random.default_rng(0)
    X = unit_rows(rng, 2500, 160)
    y = 1 * (X[:, 0] + 0.04 * rng.normal(size=2500) > 0)
    model, twin = (kind(**params, cache_size=size, n_jobs=jobs).fit(X, y) for size, jobs in (("auto", 1), (12, 3)))
    np.testing.assert_array_equal(model.dual_coef_, twin.dual_coef_)
    assert model.report_[0].form == "rounded"
    assert judge(model, X, y).violation == pytest.approx(model.report_[0].violation, abs=1e-10)
    assert model.report_[0].violation <= params["tol"]


@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.long)])
def test_labels_at_every_distance_from_the_boundary_are_those_of_float64(classes, monkeypatch):
    monkeypatch.setattr(routes, "repays_rounding_bounds", lambda *_: True)
    rng = np.random.default_rng(0)
    X, y = unit_rows(rng, 900, 160), np.arange(900) % classes
    model = SVC(C=10, gamma=1).fit(X, y)
    inner, outer = X[y == 0][:60], X[y == 1][:60]
    steps = []
    for _ in range(24):
        middle = (inner + outer) / 2
        is_inside = np.array([model.predict(row[None]) == 0 for row in middle])
        inner, outer = np.where(is_inside, middle, inner), np.where(is_inside, outer, middle)
        steps += [inner, outer]
    labels = model.predict(np.vstack(steps)).reshape(24, 2, 60)
    assert (labels[:, 0] == 0).all()
    assert (labels[:, 1] != 0).all()
    rough = model._cached["planner"].plan_for(X)._narrow[Purpose.LABELS].rough
    assert len(rough._rounding) == len(model.intercept_)
