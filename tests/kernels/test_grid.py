"""Long rows, on a grid or rounded to one, whose products are taken in 16-bit integers."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, OneClassSVM
from fastsvm._core.kernel import Expansion
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.forms.grid import Grid
from fastsvm._planning import routes
from tests.reference import judge, kernel_matrix

ROUNDOFF = 2.0**-24


@pytest.fixture(autouse=True)
def integers(isa, monkeypatch):
    """Where there is a matrix unit, it would take these rows."""
    if not Grid.runs_on(isa):
        pytest.skip("This instruction set has no grid form.")
    monkeypatch.setattr("fastsvm._kernels.forms.split.claim_matrix_unit", lambda: False)
    monkeypatch.setattr(routes, "GRID_VALUES", 10)
    monkeypatch.setattr(routes, "ROUNDED_VALUES", 10)


def pixels(rows=300, features=200, classes=3):
    """Noisy copies of a few patterns, in levels from 0 to 255, with some columns seldom lit and one never."""
    rng = np.random.default_rng(features)
    y = np.arange(rows) % classes
    X = np.rint(rng.uniform(100, 130, (classes, features))[y] + 70 * rng.normal(size=(rows, features))).clip(0, 255)
    X[:, :9] = rng.integers(1, 4, (rows, 9)) * (rng.random((rows, 9)) < 0.1)
    X[:, 9] = 7
    return X, y


def standardised(X):
    return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)


def bind(X, purpose=Purpose.TRAINING, threads=1):
    kernel = make_kernel("rbf", 1 / (sparse.csr_matrix(X).toarray().var(axis=0).sum()))
    with Team(threads) as team:
        plain = kernel.bind(X, team)
        return plain.narrowed(purpose, 10**6, team) or plain


def errors_and_limits(bound, X):
    rows, X = np.arange(X.shape[0]), sparse.csr_matrix(X).toarray().astype(float)
    errors = np.abs(
        bound.source(Team(1)).block_array(rows, rows, False) - (K := kernel_matrix(X, X, "rbf", bound.kernel.gamma))
    )
    return errors, ROUNDOFF * K * np.add.outer(*[bound.error_coefficients] * 2) + 2.0**-59


SCALINGS = {
    "levels": lambda X: X,
    "unit": lambda X: X / 255,
    "float32": lambda X: np.float32(X / 255),
    "standardised": standardised,
    "standardised float32": lambda X: np.float32(standardised(X)),
    "bits": lambda X: 1.0 * (X > 150),
    "mostly zeros": lambda X: sparse.csr_matrix(np.maximum(X - 160, 0)),
    "fortran": np.asfortranarray,
    "off the grid": lambda X: np.sqrt(X + np.random.default_rng(0).random(X.shape)),
}


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize(
    "features", [129, 161, *(pytest.param(count, marks=pytest.mark.long) for count in (160, 256, 300))]
)
@pytest.mark.parametrize("scaling", SCALINGS)
def test_values_stay_within_their_bound(scaling, features):
    bound = bind(X := SCALINGS[scaling](pixels(1000, features)[0]))
    assert bound.form == ("rounded" if "off" in scaling else "grid")
    errors, limits = errors_and_limits(bound, X)
    assert (errors <= limits).all()
    assert errors.max() < (2e-4 if "standardised" in scaling or "off" in scaling else 2e-6)


@pytest.mark.parametrize("levels", [255, 4000, 30000])
def test_sums_of_the_largest_products_do_not_overflow(levels, monkeypatch):
    monkeypatch.setattr(routes, "LOOSEST_GRID", np.inf)
    X = np.zeros((40, 300))
    X[:8], X[8:16], X[16] = levels, -levels, 1
    X[0, ::2] *= -1
    bound = bind(X)
    assert bound.form == "grid"
    assert np.less_equal(*errors_and_limits(bound, X)).all()


def test_a_few_values_off_the_grid_are_allowed_for(monkeypatch):
    monkeypatch.setattr(routes, "LOOSEST_GRID", np.inf)
    X = pixels()[0]
    X[::50, 20:30] += 0.37 * (np.abs(X[::50, 20:30] - 115) > 30) * (X[::50, 20:30] % 255 > 0)
    bound = bind(X)
    assert bound.form == "grid"
    assert np.less_equal(*errors_and_limits(bound, X)).all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.sqrt(X) * np.append(1e4, np.ones(len(X) - 1))[:, None],
        lambda X: X[:, :128],
        lambda X: X * (np.random.default_rng(0).random(X.shape) < 0.1),
    ],
)
def test_other_rows_keep_their_form(spoil):
    assert bind(spoil(pixels()[0])).form not in ("grid", "rounded")


def test_targets_need_not_lie_on_the_grid():
    bound, rng = bind(X := standardised(pixels()[0]), Purpose.LABELS), np.random.default_rng(1)
    Z = rng.normal(size=(150, X.shape[1]))
    Z[100:] *= np.geomspace(1e-30, 1e30, 50)[:, None]
    targets, weights = bound.view(Z, Team(1)), rng.normal(size=len(X))
    coefficients = bound.target_coefficients(targets, Team(1))
    expansion = Expansion(bound.sources.packed(False, Team(1)), np.arange(len(X)), np.zeros(len(X), int), weights, 1)
    sums = bound.tiles(Team(1), targets).expand(expansion, np.arange(len(Z)))[:, 0]
    is_bounded, K = np.isfinite(coefficients), kernel_matrix(X, Z, "rbf", bound.kernel.gamma)
    assert 120 < is_bounded.sum() < 135
    limits = (
        ROUNDOFF
        * np.abs(weights)
        @ (K[:, is_bounded] * np.add.outer(bound.error_coefficients, coefficients[is_bounded]))
    )
    assert (np.abs(sums - weights @ K)[is_bounded] <= limits + 1e-15).all()


def test_no_bit_depends_on_neighbours_or_threads():
    X, rng = standardised(pixels(1200)[0]), np.random.default_rng(0)
    everything, source = np.arange(len(X)), bind(X, threads=3).source(Team(1))
    whole = bind(X).source(Team(1)).block_array(everything, everything, False)
    for count in (1, 7, 16, 17, 65, 129):
        rows, targets = rng.permutation(len(X))[:count], rng.permutation(len(X))[:count]
        np.testing.assert_array_equal(source.block_array(rows, targets, False), whole[np.ix_(rows, targets)])


@pytest.fixture
def forms(monkeypatch):
    """The form that came of each search for a grid."""
    seen = []
    pack = Grid.pack

    def spy(*arguments):
        grid = pack(*arguments)
        seen.append(grid and grid.name)
        return grid

    monkeypatch.setattr(Grid, "pack", spy)
    return seen


@pytest.mark.parametrize(
    ("kind", "classes"),
    [(SVC, 2), *(pytest.param(*case, marks=pytest.mark.long) for case in [(SVC, 12), (SVR, 5), (OneClassSVM, 2)])],
)
def test_fits_are_optimal_and_labels_are_those_of_float64(kind, classes, forms):
    X, y = pixels(7000, 400, classes)
    X, X_test, y = standardised(X)[:2400], standardised(X)[2400:], y[:2400]
    y[::7] = y[0]
    models = [kind(cache_size=size, n_jobs=jobs).fit(X, y) for size, jobs in ((1000, 1), (12, 3))]
    np.testing.assert_array_equal(models[0].dual_coef_, models[1].dual_coef_)
    assert judge(models[0], X, y).violation <= 1e-3
    predictions = models[0].predict(X_test)
    assert forms == ["grid"] * (2 if kind is SVR else 3)
    in_threes = [models[1].predict(X_test[at : at + 3]) for at in range(0, 1500, 3)]
    np.testing.assert_array_equal(predictions[:1500], np.concatenate(in_threes))


def test_labels_on_the_boundary_are_rechecked_and_scores_keep_their_bits(forms):
    X, y = pixels(3000, 200, 2)
    y[:600] = np.arange(600) // 2 % 2
    model = SVC(C=10).fit(X := standardised(X), y)
    inner, outer = X[y == 0], X[y == 1]
    for _ in range(25):
        is_outside = (model.decision_function(middle := (inner + outer) / 2) > 0)[:, None]
        inner, outer = np.where(is_outside, inner, middle), np.where(is_outside, middle, outer)
    Z = np.concatenate([inner, outer])
    scores = model.decision_function(np.float32(X))
    np.testing.assert_array_equal(model.predict(Z), model.decision_function(Z) > 0)
    assert forms == ["grid", "grid"]
    np.testing.assert_array_equal(model.decision_function(np.float32(X)), scores)


def test_a_model_keeps_the_instruction_set_that_it_first_predicted_on(isa, monkeypatch):
    model = SVC().fit(*(data := pixels(1000)))
    monkeypatch.setenv("FASTSVM_ISA", "baseline")
    first = model.predict(data[0][:3])
    monkeypatch.setenv("FASTSVM_ISA", isa)
    np.testing.assert_array_equal(model.predict(data[0])[:3], first)
