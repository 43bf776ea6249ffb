"""Long dense rows, most of which are support vectors: the matrix unit, a cache that overflows, a symmetric proof."""

import numpy as np
import pytest

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._core.dual import Solver
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.named import Linear
from fastsvm._kernels.spread import measure_spread
from fastsvm._solve.dual.formulations import classification
from fastsvm._solve.dual.schedule import choose_routes
from tests import route_jobs
from tests.reference import judge, kernel_matrix
from tests.sweeps import sweep

ROWS, FEATURES = 2300, 140


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, FEATURES))
    return X, X[:, 0] + rng.normal(size=ROWS)


@pytest.mark.parametrize("kind", sweep([SVC, NuSVC, SVR, NuSVR, OneClassSVM], quick=[SVC, NuSVR]))
def test_the_optimum_is_reached_whatever_the_cache_and_threads(kind, data, isa):
    X, y = data[0], data[1] > 0 if kind in (SVC, NuSVC) else data[1]
    models = [kind(gamma=0.03, cache_size=size, n_jobs=jobs).fit(X, y) for size, jobs in ((1000, 1), (12, 3))]
    assert len(models[0].support_) > 1500
    assert judge(models[0], X, y).violation <= 1e-3
    np.testing.assert_array_equal(models[0].dual_coef_, models[1].dual_coef_)


def test_a_cache_that_drops_rows_changes_no_bit(data):
    X = np.tile(data[0], 3)  # so that its values are worth caching on every processor
    y = data[1] > 0
    with route_jobs.closed("largest_batched_problem"):
        roomy, cramped = (SVC(gamma=0.01, cache_size=size).fit(X, y) for size in (1000, 12))
    assert cramped.report_[0].kernel_evaluations > roomy.report_[0].kernel_evaluations
    np.testing.assert_array_equal(cramped.dual_coef_, roomy.dual_coef_)


@pytest.mark.parametrize("kind", [SVC, NuSVC, OneClassSVM])
def test_a_small_cache_never_makes_batches_compute_a_row_twice(kind, data):
    X, y = data[0], data[1] > 0
    roomy, cramped = (kind(gamma=0.03, cache_size=size).fit(X, y) for size in (1000, 1e-3))
    assert cramped.report_[0].kernel_evaluations == roomy.report_[0].kernel_evaluations
    np.testing.assert_array_equal(cramped.dual_coef_, roomy.dual_coef_)


def test_batches_waste_few_rows():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 2
    X = rng.normal(size=(len(y), 6)) @ rng.normal(size=(6, FEATURES)) + 0.5 * y[:, None]
    model = SVC().fit(X, y)
    assert model.report_[0].kernel_evaluations < 2.5 * len(y) * len(model.support_) < len(y) ** 2


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("is_on_grid", [False, True])
def test_every_gradient_is_within_its_bound_after_the_proof(is_on_grid, isa):
    """Some rows are rechecked in float64, and the others keep the bound that their rounds added up."""
    rng, rows = np.random.default_rng(1), np.arange(3000)
    X = rng.normal(size=(len(rows), 8)) @ rng.normal(size=(8, 400)) + (rows[:, None] < 1500) * 0.3
    X = np.rint(20 * X) * rng.uniform(1, 2, 400) if is_on_grid else X
    kernel = make_kernel("rbf", 1 / X.var(axis=0).sum())
    plain = kernel.bind(X, Team(1))
    bound = plain.narrowed(Purpose.TRAINING, 10**6, Team(1)) or plain
    source = RowCache(bound.source(Team(1)), 1e8)
    variables = classification(*np.split(rows, 2), np.full(len(rows), 5.0), False).variables()
    solver = Solver(source, choose_routes, tol=1e-3, precise=False, shrinking=False, max_steps=-1, seconds=np.inf)
    solver.solve(variables)
    true = variables["linear"] - kernel_matrix(X, X, "rbf", kernel.gamma) @ variables["value"]
    assert (np.abs(variables["gradient"] - true) <= variables["error"] + 1e-10).all()
    assert (variables["error"] < 1e-6).any()
    assert (variables["error"] > 1e-3).any()


def test_batches_give_way_to_pivots_when_the_steps_keep_to_a_few_rows():
    X, y = route_jobs.low_rank(3000, FEATURES, 2)
    model = SVC(C=1000).fit(X, y)
    with route_jobs.closed("largest_batched_problem"):
        plain = SVC(C=1000).fit(X, y)
    assert judge(model, X, y).violation <= 1e-3
    assert model.n_iter_[0] < 2 * plain.n_iter_[0]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_rows_of_low_rank_do_not_compute_their_whole_matrix(kernel):
    X, y = route_jobs.low_rank(400, 1700, 3)
    model = SVC(kernel=kernel, C=1 if kernel == "rbf" else 1e-3).fit(X, y)
    assert model.report_[0].route.startswith("float32 tiles")
    assert judge(model, X, y).violation <= 1e-3


def test_rows_that_spread_get_the_same_bits_from_their_blocks_as_from_the_whole_matrix():
    X, y = np.random.default_rng(0).normal(size=(900, 384)), np.arange(900) % 10
    roomy, cramped = (SVC(cache_size=size).fit(X, y) for size in (100, 1))
    assert [model.report_[0].route for model in (roomy, cramped)] == ["whole matrix", "float64 blocks"]
    np.testing.assert_allclose(cramped.dual_coef_, roomy.dual_coef_, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("scale", "kernel"), [(0, "rbf"), (1e60, "poly")])
def test_a_sample_without_spread_or_past_float64_changes_nothing(scale, kernel):
    X = 1 + scale * np.random.default_rng(0).normal(size=(400, 900))
    source = make_kernel(kernel, 1.0, 3).bind(X, Team(1)).source(Team(1))
    assert measure_spread(source, len(X)) is None


def test_many_classes_keep_their_whole_matrix_when_most_rows_are_blank():
    X, y = np.random.default_rng(0).normal(size=(400, 900)), np.arange(400) % 10
    X[:250] = 0
    assert SVC().fit(X, y).report_[0].route.startswith("whole matrix")


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 11, 111, 112, 113])
@pytest.mark.parametrize("features", [3, 1025, 1543])
def test_a_few_rows_dot_products_fill_their_whole_matrix(rows, features, isa):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, features))
    order = rng.permutation(rows)
    gram = Linear("linear").bind(X, Team(1)).whole_matrix(order, Team(1))
    np.testing.assert_allclose(gram, X[order] @ X[order].T, atol=1e-14 * features)


def test_a_variation_that_inherits_float64_takes_no_batches():
    """Their rows would take twice the memory that was allowed for."""
    X, _ = route_jobs.low_rank(2100, FEATURES, 20)
    rows = np.arange(len(X))
    source = RowCache(make_kernel("rbf", 1e-3 / X.var(axis=0).sum()).bind(X, Team(1)).source(Team(1)), 1e8)
    variables = classification(*np.split(rows, 2), np.full(len(rows), 1e5), False).variables()
    options = {"precise": False, "shrinking": False, "max_steps": -1, "seconds": np.inf, "batched": len(X)}
    solver = Solver(source, choose_routes, tol=1e-3, **options)
    first = solver.solve(variables)
    assert first["routes"]["lazy"]
    assert first["routes"]["float64"]
    earlier = variables["value"].copy()
    variables["value"] /= 2
    second = solver.solve(variables, earlier=earlier, is_trusting=True)
    assert second["status"] == "converged"
    assert not second["routes"]["lazy"]
