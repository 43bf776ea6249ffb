"""The linear solvers' methods, the turns from one to another, and their workers."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, LinearSVR
from fastsvm._core.linear import NormalEquations
from fastsvm._core.runtime import Team
from fastsvm._planning import routes
from fastsvm._runtime.design import as_design
from fastsvm._solve.linear import schedule
from tests.linear_reference import assert_gap_is_true, crammer_singer_objective, primal_objectives
from tests.problems import blobs, noise, task, zipf_text

JOINT = {"multi_class": "crammer_singer"}


@pytest.mark.parametrize("features", [1, 7, 70, 150, 191, 192, 420])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_gram_and_cholesky(isa, container, features):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(301, features)) * (rng.random((301, features)) < 0.2), rng.random(301)
    equations, H, A = NormalEquations(isa, Team(1)), np.eye(features + 1), np.c_[X, np.full(301, 2.0)]
    expected = H + A.T @ (weights[:, None] * A)
    equations.add_gram(as_design(container(X), 2.0), np.arange(301), weights, H)
    np.testing.assert_allclose(np.triu(H), np.triu(expected), atol=1e-10)
    np.testing.assert_allclose(equations.solve(H, A[0]), np.linalg.solve(expected, A[0]), atol=1e-12)


@pytest.mark.parametrize("params", [{"loss": "hinge"}, {}, JOINT])
def test_newton_with_conjugate_gradients_finishes_what_descent_leaves(params, monkeypatch):
    X, y = zipf_text(LinearSVC, 120, 2500)
    objective = crammer_singer_objective if params is JOINT else lambda *args: primal_objectives(*args).sum()
    expected = objective(LinearSVC(**params).fit(X, y), X, y)
    monkeypatch.setattr(routes, "MOST_PASSES", 1)
    assert objective(LinearSVC(**params).fit(X, y), X, y) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_newton_does_not_stiffen_while_kinks_cut_its_steps_short(seed):
    """With about as many features as rows, the band is often too small to give the Hessian full rank."""
    rng = np.random.default_rng(seed)
    X = 10 * rng.normal(size=(100, 60)) * np.geomspace(1, 1e-3, 60)
    y = X[:, 0] / 10 + 0.3 * rng.normal(size=100)
    model = LinearSVR(epsilon=0.1, C=100, tol=1e-8, penalize_intercept=False).fit(X, y)
    assert model.report_[0].converged
    assert model.n_iter_ < 150


def nearly_separable(rows, features, classes, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, features)) + 3 * rng.normal(size=(classes, features))[y] / features**0.5, y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("params", [{"loss": "hinge"}, {}, {"penalty": "l1"}])
def test_a_large_c_on_nearly_separable_rows_takes_few_steps(params, penalize_intercept, seed):
    X, y = nearly_separable(400, 60, 2, seed)
    model = LinearSVC(C=3000, penalize_intercept=penalize_intercept, **params).fit(X, y)
    assert_gap_is_true(model, X, y)
    assert model.n_iter_ < 80


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_descent_stretches_weights_that_separate_the_rows(loss, penalize_intercept, seed, monkeypatch):
    monkeypatch.setattr(routes, "descent_passes", lambda *_: 600)
    X, y = noise(40, 150, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.1, 10, len(y))
    model = LinearSVC(C=1e12, loss=loss, penalize_intercept=penalize_intercept).fit(X, y, weights)
    assert model.report_[0].route == "coordinate descent"
    assert_gap_is_true(model, X, y, weights)
    margins = np.where(y == model.classes_[1], 1, -1) * model.decision_function(X)
    assert margins.min() == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_crammer_singer_has_one_optimum_by_descent_and_by_newton(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = nearly_separable(rng.integers(30, 120), rng.integers(2, 30), rng.integers(3, 25), seed)
    model = LinearSVC(C=10 ** rng.uniform(-2, 4), **JOINT)
    objectives = []
    for passes in (600, 0):
        monkeypatch.setattr(routes, "descent_passes", lambda *_, passes=passes: passes)
        monkeypatch.setattr(routes, "gentle_trial_passes", lambda _: 0)
        (report,) = model.fit(X, y).report_
        objectives.append(crammer_singer_objective(model, X, y))
        assert report.converged
        assert report.primal_objective == pytest.approx(objectives[-1], rel=1e-7)
    assert objectives[0] == pytest.approx(objectives[1], rel=model.tol)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@given(seed=st.integers(0, 10**6), classes=st.integers(3, 60), exponent=st.floats(-3, 4))
def test_one_visit_solves_a_row_that_shares_no_feature(seed, classes, exponent):
    """Each row is then its own problem, in which the other classes share equally what the label gives up."""
    lengths = np.random.default_rng(seed).uniform(0.1, 3, classes)
    C = 10**exponent
    model = LinearSVC(C=C, fit_intercept=False, **JOINT)
    with patch.multiple(routes, descent_passes=lambda *_: 600, pivoting_effort=lambda *_: 0):
        model.fit(sparse.diags_array(lengths).tocsr(), np.arange(classes))
    own = np.minimum(C * lengths, (classes - 1) / classes / lengths)
    expected = own * np.where(np.eye(classes), 1, -1 / (classes - 1))
    assert model.report_[0].route == "coordinate descent"
    np.testing.assert_allclose(model.coef_, expected, rtol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_crammer_singer_takes_the_same_steps_on_short_rows_and_on_long_ones(container, monkeypatch):
    monkeypatch.setattr(routes, "descent_passes", lambda *_: 0)
    monkeypatch.setattr(routes, "cg_patience", lambda *_: 0)
    X, y = blobs(150, 6, 5)
    padded = np.pad(X, ((0, 0), (0, 70)))  # too long for packed squares
    with pytest.warns(ConvergenceWarning):
        short, long = (LinearSVC(C=3, max_iter=3, **JOINT).fit(container(rows), y) for rows in (X, padded))
    np.testing.assert_allclose(short.coef_, long.coef_[:, :6], atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_least_squares_takes_one_step_to_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    X, y = task(LinearSVR, rng.integers(40, 150), rng.integers(35, 70), 2, seed)
    model = LinearSVR(loss="squared_epsilon_insensitive", C=10 ** rng.uniform(-2, 3)).fit(X, y)
    A = np.c_[X, np.ones(len(y))]
    expected = np.linalg.solve(A.T @ A + np.eye(A.shape[1]) / (2 * model.C), A.T @ y)
    assert model.n_iter_ == 1
    np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_a_gentle_rounding_may_take_long_to_stiffen(seed):
    rng = np.random.default_rng(seed)
    X = np.tile(1e4 * rng.normal(size=(50, 60)), (2, 1))  # each row twice, with different targets
    y = 1e4 * rng.normal(size=100)
    model = LinearSVR(C=1e5, loss="squared_epsilon_insensitive", epsilon=0.1).fit(X, y)
    assert_gap_is_true(model, X, y)


@pytest.mark.parametrize(("rows", "features"), [(100, 300), (900, 300)])
def test_least_squares_at_a_small_c_takes_a_few_passes_and_no_factor(rows, features):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, features)) / features**0.5, rng.normal(size=rows)
    model = LinearSVR(loss="squared_epsilon_insensitive", C=0.01).fit(X, y)
    assert model.report_[0].route == "coordinate descent"


@pytest.mark.parametrize("seed", range(3))
def test_the_l1_path_waits_while_its_weights_outnumber_the_bands_rows(seed):
    X, y = nearly_separable(450, 1500, 2, seed)
    model = LinearSVC(penalty="l1", C=600).fit(X, y)
    assert_gap_is_true(model, X, y)
    assert model.n_iter_ < 40


def test_the_l1_penalty_takes_no_path_on_a_noisy_table_with_one_large_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 40))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    X[:, 1] = 1e5 * (2 + X[:, 1])
    assert LinearSVC(penalty="l1").fit(X, y).n_iter_ < 10


def test_the_l1_penalty_turns_to_its_path_when_tall_rows_prove_separable():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 160))
    y = X @ rng.normal(size=160) > 0
    model = LinearSVC(penalty="l1", C=1e4).fit(X, y)
    assert model.report_[0].converged
    assert model.n_iter_ < 80


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_factors_take_over_from_slow_conjugate_gradients(loss, penalize_intercept, seed, monkeypatch):
    X, y = noise(300, 80, seed=seed)
    X = X.cumsum(axis=1)
    model = LinearSVC(C=10, loss=loss, penalize_intercept=penalize_intercept)
    factorised = model.fit(X, y).report_[0]
    monkeypatch.setattr(routes, "LARGEST_CHOLESKY", 64)
    switched = model.fit(X, y).report_[0]
    assert switched.route.endswith("Newton-CG, Newton")
    assert switched.primal_objective == pytest.approx(factorised.primal_objective, rel=2 * model.tol)
    assert_gap_is_true(model, X, y)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (LinearSVC, {}),
        (LinearSVC, {"loss": "hinge"}),
        (LinearSVR, {"epsilon": 0.1}),
        (LinearSVR, {"loss": "squared_epsilon_insensitive"}),
    ],
)
def test_sparse_rows_have_one_optimum_by_conjugate_gradients_and_by_factors(
    kind, params, penalize_intercept, seed, monkeypatch
):
    rng = np.random.default_rng(seed)
    X, y = zipf_text(kind, rng.integers(300, 500), 400, seed)
    X = X @ sparse.diags_array(np.exp(seed % 3 * rng.normal(size=400)))
    y = y if kind is LinearSVR else y > 0
    model = kind(C=10 ** rng.uniform(0, 3), penalize_intercept=penalize_intercept, **params)
    monkeypatch.setattr(routes, "descent_passes", lambda *_: 0)
    monkeypatch.setattr(routes, "pivoting_effort", lambda _: 0)
    (tried,) = model.fit(X, y).report_
    assert_gap_is_true(model, X, y)
    monkeypatch.setattr(routes, "cg_patience", lambda *_: 0)
    (factorised,) = model.fit(X, y).report_
    assert tried.route.startswith("Newton-CG")
    assert factorised.route == "Newton"
    assert tried.primal_objective == pytest.approx(factorised.primal_objective, rel=2 * model.tol)


@pytest.mark.parametrize("seed", range(4))
def test_crammer_singer_has_one_optimum_by_conjugate_gradients_and_by_factors(seed, monkeypatch):
    X, y = zipf_text(LinearSVC, 200, 150, seed)
    model = LinearSVC(C=10**seed, **JOINT)
    monkeypatch.setattr(routes, "descent_passes", lambda *_: 0)
    assert "Newton-CG" in model.fit(X, y).report_[0].route
    tried = crammer_singer_objective(model, X, y)
    monkeypatch.setattr(routes, "cg_patience", lambda *_: 0)
    assert "Newton-CG" not in model.fit(X, y).report_[0].route
    assert tried == pytest.approx(crammer_singer_objective(model, X, y), rel=2 * model.tol)


def test_descent_soon_leaves_a_hard_squared_loss_on_many_rows_to_newton():
    X, y = zipf_text(LinearSVR, 8000, 3000)
    model = LinearSVR(C=50, loss="squared_epsilon_insensitive").fit(X, y)
    assert_gap_is_true(model, X, y)
    assert model.n_iter_ < 60


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("kind", "params"), [(LinearSVC, {"loss": "hinge"}), (LinearSVR, {"epsilon": 0.1})])
def test_a_kinked_loss_at_a_small_c_takes_a_few_passes_over_short_rows(kind, params, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = task(kind, rng.integers(500, 2000), rng.integers(2, 30), 2, seed)
    model = kind(C=rng.uniform(0.01, 0.2) / (1 + np.square(X).sum(axis=1).mean()), **params)
    (descended,) = model.fit(X, y).report_
    assert descended.route == "coordinate descent"
    assert_gap_is_true(model, X, y)
    monkeypatch.setattr(routes, "gentle_descent_passes", lambda *_: 0)
    (plain,) = model.fit(X, y).report_
    assert plain.route == "Newton"
    assert descended.primal_objective == pytest.approx(plain.primal_objective, rel=2 * model.tol)


def uneven_counts(rows, features, unevenness, rng):
    """Word counts from documents of very different lengths, and a linear score of them."""
    odds = 1 / np.arange(1, features + 1)
    counts = sparse.csr_matrix(rng.multinomial(20, odds / odds.sum(), size=rows))
    X = sparse.diags(rng.lognormal(0, unevenness, rows)) @ counts
    return X, X @ rng.normal(size=features)


@pytest.mark.parametrize("share", [0.5, 0.97])
def test_descent_keeps_separable_rows_of_uneven_lengths(share):
    X, scores = uneven_counts(8000, 1500, 2, np.random.default_rng(0))
    assert LinearSVC().fit(X, scores > np.quantile(scores, share)).report_[0].route == "coordinate descent"


def noisy_uneven_counts(seed):
    rng = np.random.default_rng(seed)
    X, scores = uneven_counts(3000, 900, 2, rng)
    scores += scores.std() * rng.normal(size=len(scores))
    return X, scores > np.median(scores)


@pytest.mark.parametrize("seed", range(4))
def test_factors_do_not_crawl_on_from_where_conjugate_gradients_failed(seed, monkeypatch):
    X, y = noisy_uneven_counts(seed)
    model = LinearSVC(C=50)
    (tried,) = model.fit(X, y).report_
    assert tried.route.endswith("Newton-CG, Newton")
    assert_gap_is_true(model, X, y)
    monkeypatch.setattr(routes, "cg_patience", lambda *_: 0)
    assert tried.iterations <= model.fit(X, y).n_iter_ + 15


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize(
    ("make", "loss"),
    [
        (lambda: noisy_uneven_counts(0), "squared_hinge"),
        (lambda: nearly_separable(1200, 60, 2, 0), "squared_hinge"),
        (lambda: nearly_separable(1200, 60, 2, 0), "hinge"),
    ],
)
def test_newton_keeps_its_best_point_if_it_is_cut_short_while_the_objective_is_up(make, loss, penalize_intercept):
    X, y = make()
    options = {"C": 100, "loss": loss, "penalize_intercept": penalize_intercept}
    steps = []
    LinearSVC(callback=steps.append, **options).fit(X, y)
    primals = np.array([step.primal_objective for step in steps])
    least = np.minimum.accumulate(primals)
    *_, last_high = np.flatnonzero(primals > 2 * least)
    for at in (np.argmax(primals / least), last_high):
        stop = steps[at].iterations
        model = LinearSVC(callback=lambda step, stop=stop: step.iterations >= stop, **options).fit(X, y)
        (reached,) = primal_objectives(model, X, y)
        (report,) = model.report_
        assert reached == pytest.approx(least[at], rel=1e-6)
        assert reached == pytest.approx(report.primal_objective, rel=1e-9)
        assert report.dual_objective <= primals[-1]


STEEP_MODELS = [
    LinearSVC(C=1000, loss="hinge"),
    LinearSVC(C=1000, loss="hinge", penalize_intercept=False),
    LinearSVC(C=1000, penalty="l1"),
    LinearSVC(C=1000, **JOINT),
    LinearSVR(C=1000, epsilon=0.1),
]


def steep_sparse_task(model):
    rng = np.random.default_rng(0)
    X = sparse.random(900, 300, density=0.04, format="csr", random_state=0)
    scores = X @ rng.normal(size=300) + 0.1 * rng.normal(size=900)
    if isinstance(model, LinearSVR):
        return X, scores
    return X, np.digitize(scores, [-1, 1] if model.multi_class == "crammer_singer" else [0])


def objective(model, X, y):
    if getattr(model, "multi_class", None) == "crammer_singer":
        return crammer_singer_objective(model, X, y)
    return primal_objectives(model, X, y)[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [4, 22, 30])
@pytest.mark.parametrize("model", STEEP_MODELS, ids=repr)
def test_a_fit_that_is_cut_short_ends_at_the_best_weights_that_it_passed(model, max_iter):
    X, y = steep_sparse_task(model)
    steps = []
    model = clone(model).set_params(max_iter=max_iter, callback=steps.append).fit(X, y)
    reached = objective(model, X, y)
    assert reached <= min(step.primal_objective for step in steps) * (1 + 1e-9)
    assert reached == pytest.approx(model.report_[0].primal_objective, rel=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", STEEP_MODELS, ids=repr)
def test_a_warm_start_that_is_cut_short_loses_nothing(model):
    X, y = steep_sparse_task(model)
    model = clone(model).set_params(max_iter=40, warm_start=True)
    start = objective(model.fit(X, y), X, y)
    assert objective(model.set_params(max_iter=2).fit(X, y), X, y) <= start * (1 + 1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [2, 5])
@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_short_warm_starts_go_on_through_a_rise_in_the_objective(penalize_intercept, max_iter):
    X, y = load_wine(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = LinearSVC(loss="hinge", C=100, max_iter=max_iter, warm_start=True, penalize_intercept=penalize_intercept)
    objectives = np.array([primal_objectives(model.fit(X, y), X, y) for _ in range(80)])
    assert_gap_is_true(model, X, y)
    assert (objectives[1:] <= objectives[:-1] * (1 + model.tol)).all()


@pytest.mark.parametrize("spoil", [np.negative, lambda coef: 1e13 * coef])
def test_an_l1_start_that_is_worse_than_zero_is_dropped(spoil):
    X, y = noise(40, 1200)
    model = LinearSVC(penalty="l1", C=1e4, warm_start=True)
    cold = model.fit(X, y).coef_.copy()
    steps = model.n_iter_
    model.coef_ = spoil(cold)
    np.testing.assert_allclose(model.fit(X, y).coef_, cold, atol=1e-9)
    assert model.n_iter_ == steps


def test_a_warm_start_that_is_not_finite_is_named():
    X, y = blobs()
    model = LinearSVC(warm_start=True).fit(X, y)
    model.coef_[0, 0] = np.nan
    with pytest.raises(ValueError, match="coef_ has NaN"):
        model.fit(X, y)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_absolute_errors_route_does_not_hang_on_the_targets_unit(scale):
    X, y = task(LinearSVR, 1000, 5)
    taken = [LinearSVR(C=C * scale).fit(X, scale * y / y.std()).report_[0].route for C in (0.003, 3)]
    assert taken == ["coordinate descent", "Newton"]


def test_no_late_factor_is_larger_than_the_rows(monkeypatch):
    monkeypatch.setattr(routes, "LARGEST_CHOLESKY", 64)
    X, y = noise(300, 80)
    X = sparse.csr_matrix(X * (X > 1.2)) @ sparse.diags(np.geomspace(1, 1e3, 80))
    assert LinearSVC(C=10).fit(X, y).report_[0].route.endswith("Newton-CG")


@pytest.mark.parametrize(("C", "workers"), [(0.01, [1, 1]), (1e4, [1, 3])])
def test_small_problems_get_workers_once_the_first_proves_hard(C, workers):
    X, y = noise(150, 120)
    y = np.arange(len(y)) % 8
    alone = LinearSVC(penalty="l1", C=C, n_jobs=1).fit(X, y)
    with patch.object(schedule, "map_on_workers", wraps=schedule.map_on_workers) as spy:
        shared = LinearSVC(penalty="l1", C=C, n_jobs=3).fit(X, y)
    assert [call.args[2] for call in spy.call_args_list] == workers
    np.testing.assert_array_equal(shared.coef_, alone.coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_an_l1_fit_that_is_cut_short_on_its_path_keeps_what_it_had_reached(penalize_intercept):
    X, y = nearly_separable(1200, 60, 2, 0)
    X += 2 * np.where(y == y[0], 1, -1)[:, None] / np.sqrt(60)
    options = {"penalty": "l1", "C": 1000, "penalize_intercept": penalize_intercept}
    stops = range(1, 40, 2)
    called_off = [
        LinearSVC(callback=lambda at, stop=stop: at.iterations >= stop, **options).fit(X, y) for stop in stops
    ]
    limited = [LinearSVC(max_iter=stop, **options).fit(X, y) for stop in stops]
    for models in (called_off, limited):
        objectives = np.array([model.report_[0].primal_objective for model in models])
        assert (objectives <= 2 * np.minimum.accumulate(objectives)).all()
        true = [primal_objectives(model, X, y)[0] for model in models]
        np.testing.assert_allclose(objectives, true, rtol=1e-9)
    assert any(
        one.report_[0].primal_objective != other.report_[0].primal_objective
        for one, other in zip(called_off, limited, strict=True)
    )
