"""`tol` is true: fitted models face a float64 judge that starts from scratch."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, NuSVC
from fastsvm._solve.dual import solution
from tests import route_jobs
from tests.problems import CONVEX, FAMILY, KERNELS, assert_optimal, assert_same_bits, blobs, noise, task
from tests.reference import decision_values, kernel_matrix, pair_coefficients
from tests.sweeps import in_turn


@pytest.mark.parametrize("shape", [(2, 1), (37, 3), (331, 19), (1201, 7)])
@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_on_every_instruction_set(isa, name, shape):
    X, y = blobs(*shape)
    model = SVC(**KERNELS[name]).fit(X, y)
    verdict = assert_optimal(model, X, y)
    assert model.report_[0].violation == pytest.approx(verdict.violation, abs=1e-9)
    assert model.report_[0].dual_objective == pytest.approx(verdict.dual_objective, rel=1e-5)
    np.testing.assert_allclose(model.decision_function(X), decision_values(model, X, y, X)[:, 0], atol=1e-9)


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("seed", range(120))
def test_kkt_conditions_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(rng.integers(8, 500), rng.integers(1, 40), rng.integers(2, 5), rng.uniform(0.1, 2), seed)
    X *= rng.random(X.shape) < rng.choice([0.2, 1])
    X[: len(X) // 8] = X[-1]
    weights = rng.choice([0.01, 1, 3], len(X)) if seed % 2 else np.ones(len(X))
    params = KERNELS[rng.choice(list(KERNELS))] | {"C": 10 ** rng.uniform(-3, 2), "tol": 10 ** rng.uniform(-8, -2)}
    X = X.astype(rng.choice([np.float32, np.float64]))
    model = SVC(**params, shrinking=bool(seed % 3), decision_function_shape="ovo").fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    # The intercept must satisfy them too: only a support vector is inside the margin.
    inside = model.slack(X.astype(float), y).max(axis=-1 if len(model.classes_) > 2 else ()) > model.tol
    assert set(np.flatnonzero(inside)) <= set(model.support_)


@pytest.mark.parametrize(
    ("name", "kind", "container", "weighted"),
    in_turn(product(KERNELS, FAMILY), product([np.asarray, sparse.csr_array], [False, True])),
)
def test_the_whole_family_on_random_problems(kind, name, container, weighted):
    for seed in range(3):
        rng = np.random.default_rng([seed, FAMILY.index(kind), len(name), weighted])
        X, y = task(kind, rng.integers(60, 900), rng.integers(8, 40), rng.integers(2, 4), seed)
        X = container(X * (rng.random(X.shape) < rng.choice([0.5, 1])))
        weights = rng.choice([0, 0.5, 1, 1.5], len(y)) if weighted else None
        options = {"C": 10 ** rng.uniform(-2, 0.5), "nu": rng.uniform(0.7, 0.75), "epsilon": rng.choice([0, 0.2])}
        params = KERNELS[name] | {key: value for key, value in options.items() if key in kind().get_params()}
        model = kind(**params, tol=10 ** rng.uniform(-7, -3)).fit(X, y, weights)
        objective = assert_optimal(model, X, y, weights).dual_objective
        assert sum(report.dual_objective for report in model.report_) == pytest.approx(objective, rel=1e-6)
        assert name == "sigmoid" or all(0 <= report.gap < 0.05 for report in model.report_)


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("kind", FAMILY[1:])
def test_the_whole_family_through_nested_levels(kind):
    X, y = task(kind, 5000, 6, 2)
    assert_optimal(kind(**({"nu": 0.6} if kind is NuSVC else {})).fit(X, y), X, y)


def test_a_hard_tube():
    X, y = task(SVR, 60, 3)
    assert np.abs(SVR(C=math.inf, gamma=1).fit(X, y).predict(X) - y).max() <= 0.101
    with pytest.raises(ValueError, match="within epsilon"):
        SVR(C=math.inf, kernel="linear").fit(X, y)


@pytest.fixture
def results(monkeypatch):
    """What the solver returned for each problem that was watched."""
    seen, conclude = [], solution.ProblemSolver._conclude
    monkeypatch.setattr(solution.ProblemSolver, "_conclude", lambda *given: seen.append(given[-1]) or conclude(*given))
    return seen


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("shape", "params", "taken", "avoided"),
    [
        ((200, 4), {}, "lazy", "nested working_set float64"),
        ((6000, 6), {}, "nested working_set", "lazy float64"),
        ((6000, 6), {"shrinking": False}, "working_set", "nested"),
        ((3500, 12), {"C": 100, "gamma": 0.2}, "working_set", "lazy"),  # more free variables than a set holds
        ((600, 3), {"C": 1e4, "gamma": 1}, "whole_block pivoting", ""),
        ((600, 2), {"C": 1e6, "gamma": 1}, "whole_block float64 pivoting", ""),
        ((500, 4), {"C": 1e3, "gamma": 1e-6}, "lazy", ""),
        ((500, 4), {"tol": 1e-11}, "lazy whole_block", ""),
    ],
)
def test_each_route_through_the_solver(shape, params, taken, avoided, results):
    X, y = noise(*shape)
    assert_optimal(SVC(**params, callback=lambda _: False).fit(X, y), X, y)
    routes = {name for name, rounds in results[0]["routes"].items() if rounds}
    assert (set(taken.split()) - routes, set(avoided.split()) & routes) == (set(), set())


def test_the_row_cache_saves_values_and_changes_no_bit():
    X, y = noise(1500, 300)
    with route_jobs.closed("largest_batched_problem"):  # whose rows are kept whatever the limit is
        cached, uncached = (SVC(C=3, cache_size=size).fit(X, y) for size in (1024, 1e-3))
    assert_optimal(cached, X, y)
    assert_same_bits(cached, uncached)
    assert cached.report_[0].kernel_evaluations < uncached.report_[0].kernel_evaluations / 2


@pytest.mark.parametrize("name", CONVEX)
def test_report_and_margin_match_their_definitions(name):
    X, y = blobs(150, classes=3)
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    model = SVC(C=2, **KERNELS[name], tol=1e-6).fit(X, y, weights)
    beta, vectors = pair_coefficients(model, y), X[model.support_]
    squared_norms = np.einsum("sp,st,tp->p", beta, kernel_matrix(vectors, vectors, **KERNELS[name]), beta)
    primal = squared_norms / 2 + 2 * weights @ model.slack(X, y)
    np.testing.assert_allclose(model.margin_, 2 / np.sqrt(squared_norms), 1e-6)
    np.testing.assert_allclose([report.primal_objective for report in model.report_], primal, 1e-6)
    for report, iterations in zip(model.report_, model.n_iter_, strict=True):
        assert 0 <= report.gap < 1e-5
        assert report.iterations == iterations == report.history["iterations"][-1]
        assert report.history["violation"][-1] == report.violation


def test_an_indefinite_kernel_has_no_margin_or_primal():
    model = SVC(**KERNELS["sigmoid"]).fit(*blobs())
    assert np.isnan([model.margin_[0], model.report_[0].primal_objective, model.report_[0].gap]).all()


def test_hard_margin_by_hand(isa):
    # The hulls are closest between (2, 1) and the edge x = 0, so the boundary is x = 1.
    X, y = [[0, 0], [0, 4], [-3, 1], [2, 1], [5, 5], [4, -2]], [0, 0, 0, 1, 1, 1]
    model = SVC(C=math.inf, kernel="linear", tol=1e-10).fit(X, y)
    assert model.support_.tolist() == [0, 1, 3]
    np.testing.assert_allclose(model.dual_coef_, [[-3 / 8, -1 / 8, 1 / 2]])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_, *model.margin_], [1, 0, -1, 2], atol=1e-9)
    np.testing.assert_allclose(model.slack([[0.5, 9], [0.5, 9], [7, 0]], [0, 1, 1]), [0.5, 1.5, 0], atol=1e-8)
    assert model.report_[0].primal_objective == pytest.approx(0.5)


@pytest.mark.parametrize("width", [1, 1e-2, 1e-4])
def test_a_thin_hard_margin_is_found(width):
    X, _ = blobs(400, 3)
    y = X[:, 0] > 0
    X[:, 0] += np.where(y, width, -width)
    model = SVC(C=math.inf, kernel="linear").fit(X, y)
    assert_optimal(model, X, y)
    assert model.margin_[0] >= 2 * width * 0.999


def test_rbf_separates_noise_with_a_hard_margin():
    X, y = noise(300, 3)
    model = SVC(C=math.inf, gamma=2).fit(X, y)
    assert_optimal(model, X, y)
    assert model.slack(X, y).max() <= model.tol


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("rows", [4, 60, 1500])
def test_hard_margin_on_inseparable_data_says_so(name, rows):
    X, y = noise(rows, 2)
    if name == "rbf" or rows == 4:
        X[1], y[:2] = X[0], [0, 1]
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=math.inf, **KERNELS[name]).fit(X, y)
