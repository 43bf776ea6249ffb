"""Kernel rows against numpy, on every instruction set, at sizes that fit no tile."""

import numpy as np
import pytest

from fastsvm._core.dual import Solver
from fastsvm._core.kernel import Expansion, RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._solve.dual.formulations import classification
from fastsvm._solve.dual.schedule import choose_routes
from tests.problems import KERNELS
from tests.reference import kernel_matrix

pytestmark = pytest.mark.usefixtures("isa")

SHAPES = [(1, 1, 1), (7, 3, 1), (65, 17, 1), (131, 129, 1), (50, 300, 1), (259, 40, 0.2), (140, 5000, 0.004)]


def bind(name, X):
    params = dict(KERNELS[name])
    kernel = make_kernel(params.pop("kernel"), **params)
    return kernel.bind(X, Team(1))


def sample(rows, features, density):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < density)
    return X / np.sqrt(max(1, features * density / 4)), rng


def roundoff(precise):
    return 2.0**-52 if precise else 2.0**-24  # the float64 reference rounds too


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", KERNELS)
def test_values_and_sums_stay_within_their_error_bound(name, shape, precise):
    X, rng = sample(*shape)
    bound = bind(name, X)
    source, error_coefficients = bound.source(Team(1)), bound.error_coefficients
    rows, targets = rng.permutation(len(X))[: 1 + len(X) * 3 // 4], rng.permutation(len(X))
    weights = rng.normal(size=len(rows))
    expected = kernel_matrix(X[rows], X[targets], **KERNELS[name])
    limit = roundoff(precise) * (error_coefficients[rows, None] + error_coefficients[targets])
    assert limit.max() <= 1e-3 * max(1, np.abs(expected).max())
    assert (np.abs(source.block_array(rows, targets, precise) - expected) <= limit).all()
    sums = source.apply_array(rows, weights, targets, precise)
    assert (np.abs(sums - weights @ expected) <= np.abs(weights) @ limit).all()


@pytest.mark.parametrize("degree", [0, 1, 2, 5, 12])
def test_polynomial_degrees(degree):
    X, _ = sample(70, 4, 1)
    source = make_kernel("poly", 0.1, degree, -0.5).bind(X, Team(1)).source(Team(1))
    expected = kernel_matrix(X, X, "poly", 0.1, degree, -0.5)
    np.testing.assert_allclose(source.block_array(np.arange(70), np.arange(70), True), expected, 1e-12, 1e-13)


@pytest.mark.parametrize("name", ["rbf", "sigmoid"])
def test_exp_and_tanh_over_their_whole_range(name):
    X = np.geomspace(1e-6, 600, 500)[:, None] * np.resize([1, -1], (500, 1))
    source = make_kernel(name, 0.5).bind(X, Team(1)).source(Team(1))
    values = source.block_array(np.arange(500), np.arange(500), True)
    np.testing.assert_allclose(values, kernel_matrix(X, X, name, 0.5), *((1e-9, 1e-200) if name == "rbf" else (1e-14,)))


def test_long_dense_rows_go_to_the_matrix_unit_where_there_is_one(isa):
    forms = [bind("rbf", sample(20, features, 1)[0]).form for features in (128, 129)]
    assert forms == ["dense", "split" if isa == "amx" else "dense"]


def test_a_refusal_of_the_matrix_unit_leaves_the_dense_form(monkeypatch):
    monkeypatch.setattr("fastsvm._kernels.forms.split.claim_matrix_unit", lambda: False)
    assert bind("rbf", sample(20, 200, 1)[0]).form == "dense"


@pytest.mark.parametrize("features", [129, 144, 145, 160, 161, 256, 1000])
@pytest.mark.parametrize("value", [1 + 2.0**-8 - 2.0**-17, 1 + 2.0**-9 + 2.0**-17, 1 - 2.0**-24, 1 / 3])
def test_long_rows_whose_roundings_all_go_one_way(features, value):
    X = value * 2.0 ** np.arange(-25, 25)[:, None] * np.ones(features)
    bound, rows = bind("linear", X), np.arange(50)
    errors = np.abs(bound.tiles(Team(1)).block_array(rows, rows, False) - X @ X.T)
    assert (errors <= roundoff(False) * np.sqrt(4 * np.outer(*[bound.error_coefficients] * 2))).all()


@pytest.mark.parametrize("features", [17, 300])
def test_a_value_does_not_depend_on_its_neighbours(features):
    X, rng = sample(200, features, 1)
    source, everything = bind("rbf", X).source(Team(1)), np.arange(200)
    whole = source.block_array(everything, everything, False)
    for count in (1, 15, 16, 17, 33, 48, 49, 65, 129):
        rows, targets = rng.permutation(200)[:count], rng.permutation(200)[:count]
        np.testing.assert_array_equal(source.block_array(rows, targets, False), whole[np.ix_(rows, targets)])


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("shape", [(1700, 5, 1), (900, 1500, 1), (1600, 40, 0.2), (1600, 5000, 0.004)])
def test_a_symmetric_sum_is_the_plain_one_on_any_threads(shape):
    X, rng = sample(*shape)
    bound, rows, weights = bind("rbf", X), rng.permutation(len(X)), rng.normal(size=len(X))
    sums = bound.source(Team(1)).within_array(rows, weights)
    np.testing.assert_allclose(sums, bound.source(Team(1)).apply_array(rows, weights, rows, True), atol=1e-11)
    with Team(3) as team:
        np.testing.assert_array_equal(bound.source(team).within_array(rows, weights), sums)


def test_rbf_takes_differences_where_norms_would_cancel():
    X, _ = sample(100, 3, 1)
    X[::2] += 1e9
    bound = bind("rbf", X)
    assert bound.form == "distance"
    values = bound.source(Team(1)).block_array(np.arange(100), np.arange(100), True)
    np.testing.assert_allclose(values, kernel_matrix(X, X, **KERNELS["rbf"]), atol=1e-14)


@pytest.mark.parametrize("columns", [1, 7, 5000])
def test_expansions_with_several_columns(columns):
    X, rng = sample(150, 6, 1)
    bound = bind("rbf", X)
    weights = rng.normal(size=(150, columns)) * (rng.random((150, columns)) < 2 / columns)
    expansion = Expansion(bound.sources.packed(True, Team(1)), *weights.nonzero(), weights[weights != 0], columns)
    values = bound.tiles(Team(1)).expand(expansion, np.arange(150))
    np.testing.assert_allclose(values, kernel_matrix(X, X, **KERNELS["rbf"]) @ weights, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES[3:])
def test_the_kept_copy_changes_no_bit(shape):
    X, rng = sample(*shape)
    plain = bind("rbf", X)
    kept = plain.kept(Team(1))
    rows = rng.permutation(len(X))
    np.testing.assert_array_equal(*(e.source(Team(1)).block_array(rows, rows, False) for e in (plain, kept)))


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("lines", [0, 1200, 2000])
def test_the_cache_changes_no_bit(lines, precise):
    X, rng = sample(1500, 9, 1)
    bound, everything = bind("rbf", X), np.arange(1500)
    plain, cached = bound.source(Team(1)), RowCache(bound.source(Team(1)), lines * 1536 * (8 if precise else 4))
    for size in (700, 700, 30, 700, 1400, 200, 300, 1, 450, 90, 600, 1150, 10):
        rows, weights = rng.permutation(1500)[:size], rng.normal(size=size)
        for targets in (everything, rows):
            sums = [source.apply_array(rows, weights, targets, precise, True) for source in (plain, cached)]
            np.testing.assert_array_equal(*sums)
        block = everything[::7].copy()
        np.testing.assert_array_equal(*(source.block_array(block, block, precise) for source in (plain, cached)))


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.quick_one_in(3)
def test_a_gradient_stays_within_its_error_bound(name, copies):
    """Copies of a row round alike, so their errors add up instead of cancelling."""
    distinct, rng = sample(3000 // copies, 12, 1)
    bound = bind(name, np.tile(distinct, (copies, 1)))
    variables = classification(*np.split(rng.permutation(3000), 2), np.full(3000, 0.7), False).variables()
    originals = variables["row"] % len(distinct)
    K = kernel_matrix(distinct[originals[::7]], distinct, **KERNELS[name])[:, originals]
    options = {"tol": 1e-3, "precise": False, "shrinking": True, "max_steps": 1000, "seconds": np.inf}
    bounded = []

    def check(*_):
        true = variables["linear"][::7] - K @ variables["value"]
        bounded.append((np.abs(variables["gradient"][::7] - true) <= variables["error"][::7]).all())

    Solver(RowCache(bound.source(Team(1)), 0), choose_routes, **options).solve(variables, check)
    assert bounded
    assert all(bounded)
