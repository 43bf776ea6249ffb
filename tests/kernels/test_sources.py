"""The contract that every kernel source must keep, whatever computes its values."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from fastsvm._core import kernel as native
from fastsvm._core.dual import Solver
from fastsvm._core.runtime import Team
from fastsvm._kernels import KERNELS, TILED_KERNEL, bits, make_kernel
from fastsvm._kernels.base import Needs
from fastsvm._kernels.tiles import CrossKernel
from fastsvm._solve.dual.formulations import classification
from fastsvm._solve.dual.schedule import choose_routes
from tests.reference import kernel_matrix

pytestmark = pytest.mark.usefixtures("isa")

ROWS, PARAMETERS = 203, {"gamma": 0.2, "degree": 2, "coef0": 0.5}
FORMS = {"dense": (19, 1), "sparse": (40, 0.2), "indexed": (3000, 0.004), "distance": (5, 1)}  # features, density


def rows_for(form):
    (features, density), rng = FORMS[form], np.random.default_rng(0)
    X = rng.normal(size=(ROWS, features)) * (rng.random((ROWS, features)) < density) / np.sqrt(features * density / 4)
    X[::2] += 1e6 * (form == "distance")
    return X


def tiled(name, form, container, team, is_crossed=False):
    X = rows_for(form) if KERNELS[name].takes_negatives else np.abs(rows_for(form))
    bound = make_kernel(name, **PARAMETERS).bind(container(X), team).kept(team)
    assert bound.form == ("distance" if form == "dense" and name in ("laplacian", "chi2") else form)
    source = CrossKernel(container(X), bound, team).source(team) if is_crossed else bound.source(team)
    return source, bound, kernel_matrix(X, X, name, **PARAMETERS)


def in_bits(name, features, team):
    X = 1.0 * (np.random.default_rng(0).random((ROWS, features)) < np.linspace(0, 1, ROWS)[:, None])
    bound = bits.in_bits(make_kernel(name).bind(X, team), team, True)
    return bound.source(team), bound, kernel_matrix(X, X, name)


def needs(cache_bytes):
    return Needs(np.array([ROWS]), np.zeros(0, np.intp), cache_bytes, False)


def precomputed(container, team):
    K = container(kernel_matrix(X := rows_for("dense"), X, "poly", **PARAMETERS))
    bound = make_kernel("precomputed").bind_for_training(K, team, needs(0))
    return bound.source(team), bound, K.astype(np.float64)


def called(cache_bytes, team):
    function, X = partial(kernel_matrix, kernel="rbf", **PARAMETERS), rows_for("dense")
    bound = make_kernel(function).bind_for_training(X, team, needs(cache_bytes))
    return bound.source(team), bound, function(X, X)


def cached(make, team):
    source, *rest = make(team)
    return native.RowCache(source, 1 << 22), *rest


SOURCES = {
    f"{name}-{form}-{container.__name__}": partial(tiled, name, form, container)
    for name in filter(TILED_KERNEL.accepts, KERNELS)
    for form in FORMS
    for container in (np.asarray, sparse.csr_matrix)
    if form != "distance" or name == "rbf"
}
SOURCES |= {
    f"precomputed-{kind.__name__}": partial(precomputed, kind) for kind in (np.array, np.asfortranarray, np.float32)
}
SOURCES |= {"function-whole": partial(called, np.inf), "function-blocks": partial(called, 0)}
SOURCES |= {
    f"{name}-{features}-bits": partial(in_bits, name, features)
    for name, features in (("tanimoto", 9), ("tanimoto", 2100), ("minmax", 64), ("cosine", 167))
}
SOURCES |= {"crossed": partial(tiled, "rbf", "dense", np.asarray, is_crossed=True)}
SOURCES |= {f"cached-{name}": partial(cached, SOURCES[name]) for name in ("rbf-dense-asarray", "function-blocks")}

every_source = pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)


def requests():
    """Rows, weights and targets: in any order, with repeated targets, and of sizes that fill no vector."""
    rng = np.random.default_rng(1)
    for rows, targets in ((1, 1), (1, ROWS), (ROWS, 1), (77, 130), (ROWS, 300)):
        yield rng.permutation(ROWS)[:rows], rng.normal(size=rows), rng.integers(ROWS, size=targets)


def test_no_kind_of_source_is_left_out():
    kinds = {kind for kind in vars(native).values() if isinstance(kind, type) and issubclass(kind, native.Source)}
    assert {type(make(Team(1))[0]) for make in SOURCES.values()} == kinds - {native.Source}


@every_source
@pytest.mark.parametrize("precise", [False, True])
def test_values_and_sums_are_within_the_error_coefficients(make, precise):
    source, bound, K = make(Team(1))
    coefficients, precise = bound.error_coefficients, precise or bound.needs_float64
    roundoff = 2.0**-52 if precise else 2.0**-24  # the float64 reference rounds too
    for rows, weights, targets in requests():
        expected, limit = K[np.ix_(rows, targets)], roundoff * (coefficients[rows, None] + coefficients[targets])
        assert limit.max() < 1e-3 * np.abs(K).max()
        values = source.block_array(rows, targets, precise)
        assert values.dtype == (np.float64 if precise else np.float32)
        assert (np.abs(values - expected) <= limit).all()
        assert (
            np.abs(source.apply_array(rows, weights, targets, precise) - weights @ expected) <= abs(weights) @ limit
        ).all()


@every_source
@pytest.mark.parametrize("precise", [False, True])
def test_threads_and_the_hint_of_repeats_change_no_bit(make, precise):
    with Team(3) as team:
        (alone, bound, _), shared = make(Team(1)), make(team)[0]
        precise = precise or bound.needs_float64
        for rows, weights, targets in requests():
            for is_repeated in (False, True, True):
                sums = shared.apply_array(rows, weights, targets, precise, is_repeated)
                np.testing.assert_array_equal(sums, alone.apply_array(rows, weights, targets, precise))
                values = shared.block_array(rows, targets, precise, is_repeated)
                np.testing.assert_array_equal(values, alone.block_array(rows, targets, precise))


@every_source
@pytest.mark.parametrize("precise", [False, True])
def test_single_rows_have_a_blocks_bits(make, precise):
    source, bound, _ = make(Team(1))
    if (precise := precise or bound.needs_float64) and hasattr(bound, "kept"):
        bound.kept(Team(1), True)
    for rows, _, targets in [*requests(), (np.arange(20), None, np.arange(9))]:
        np.testing.assert_array_equal(*(get(rows, targets, precise) for get in (source.rows_array, source.block_array)))


@every_source
def test_rows_as_their_own_targets(make):
    (source, bound, K), rng = make(Team(1)), np.random.default_rng(2)
    for count in (1, 70, ROWS):
        rows, weights = rng.permutation(ROWS)[:count], rng.normal(size=count)
        limit = 2.0**-52 * (bound.error_coefficients[rows, None] + bound.error_coefficients[rows])
        assert (abs(source.within_array(rows, weights) - weights @ K[np.ix_(rows, rows)]) <= abs(weights) @ limit).all()


@every_source
def test_an_empty_sum_is_zero(make):
    sums = make(Team(1))[0].apply_array(np.zeros(0, np.intp), np.zeros(0), np.arange(ROWS), True)
    np.testing.assert_array_equal(sums, np.zeros(ROWS))


@every_source
def test_the_solver_meets_the_kkt_conditions_through_it(make):
    source, _, K = make(Team(1))
    variables = classification(np.arange(90), np.arange(90, ROWS), np.ones(ROWS), False).variables()
    options = {"tol": 1e-6, "precise": True, "shrinking": True, "max_steps": -1, "seconds": np.inf}
    assert Solver(native.RowCache(source, 0), choose_routes, **options).solve(variables)["status"] == "converged"
    rows, values = variables["row"], variables["value"]
    gradient = variables["linear"] - K[np.ix_(rows, rows)] @ values
    assert gradient[values < variables["upper"]].max() - gradient[values > variables["lower"]].min() <= 1.001e-6


def test_a_source_that_has_only_float64_says_so():
    with pytest.raises(ValueError, match="float64"):
        SOURCES["precomputed-array"](Team(1))[0].block_array(np.arange(9), np.arange(9), False)
