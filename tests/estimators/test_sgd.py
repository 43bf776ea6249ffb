"""The SGD estimators."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, KernelSGDClassifier, OneClassSVM, SGDClassifier, SGDOneClassSVM, SGDRegressor
from tests.linear_reference import sgd_objective
from tests.problems import KERNELS, assert_alike, blobs, outputs, task
from tests.reference import kernel_matrix

IN_ORDER = {"shuffle": False, "max_iter": 3, "tol": None}
ALL = [SGDClassifier, SGDRegressor, KernelSGDClassifier, SGDOneClassSVM]
NAMESAKES = [SGDClassifier, SGDRegressor, SGDOneClassSVM]
ERROR_LOSSES = ["squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"]


def assert_steps_like_scikit_learn(kind, params, X, y):
    weights = np.linspace(0.5, 1.5, len(y))
    ours, theirs = (
        make(**params).fit(X, y, sample_weight=weights) for make in (kind, getattr(linear_model, kind.__name__))
    )
    for name in ("coef_", "offset_" if kind is SGDOneClassSVM else "intercept_", "t_", "n_iter_"):
        assert_alike(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    if hasattr(ours, "predict_proba"):
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("kind", NAMESAKES)
def test_parameters_and_defaults(kind):
    assert getattr(linear_model, kind.__name__)().get_params().items() <= kind().get_params().items()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "perceptron", "log_loss", "modified_huber", *ERROR_LOSSES])
def test_each_classification_loss(loss, classes):
    params = IN_ORDER | {"loss": loss, "learning_rate": "invscaling", "class_weight": {0: 2, 1: 0.7}}
    assert_steps_like_scikit_learn(SGDClassifier, params, *blobs(90, 11, classes))


@pytest.mark.parametrize("loss", ERROR_LOSSES)
def test_each_regression_loss(loss):
    assert_steps_like_scikit_learn(SGDRegressor, IN_ORDER | {"loss": loss}, *task(SGDRegressor))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"penalty": None, "fit_intercept": False},
        {"penalty": "l1", "alpha": 0.01},
        {"penalty": "elasticnet", "alpha": 0.01},
        {"average": True, "alpha": 0.01},
        {"average": 100, "alpha": 0.01},
        {"learning_rate": "constant", "eta0": 0.1, "alpha": 3},
        {"learning_rate": "pa1", "eta0": 0.3},
        {"learning_rate": "pa2", "penalty": None},
    ],
)
@pytest.mark.parametrize("kind", ALL[:2])
def test_penalties_schedules_and_averaging(kind, params, container):
    X, y = task(kind, 90, 9)
    loss = {"loss": "epsilon_insensitive"} if kind is SGDRegressor else {}
    assert_steps_like_scikit_learn(kind, IN_ORDER | loss | params, container(X * (X > 0)), y)


@pytest.mark.parametrize("learning_rate", ["optimal", "adaptive"])
def test_each_class_stops_by_the_plateau_rule(learning_rate):
    params = {"shuffle": False, "alpha": 0.01, "learning_rate": learning_rate}
    assert_steps_like_scikit_learn(SGDClassifier, params, *blobs(200, 5, 4))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("loss", ["hinge", "perceptron", "modified_huber"])
def test_an_l1_penalty_that_falls_by_itself_is_a_plateau(loss, classes, seed):
    X = np.random.default_rng(seed).normal(size=(24, 1500))
    y = np.arange(24) % classes
    params = {"loss": loss, "penalty": "l1", "shuffle": False}
    ours = SGDClassifier(**params).fit(X, y)
    theirs = linear_model.SGDClassifier(**params).fit(X, y)
    assert abs(ours.n_iter_ - theirs.n_iter_) <= 1
    assert ours.score(X, y) == 1
    assert (np.diff(ours.loss_curve_[-4:]) < -ours.tol).all()  # the curve is still the true objective


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "modified_huber"])
def test_on_sparse_rows_the_l1_penalty_does_not_hold_off_the_plateau(loss, seed):
    rng = np.random.default_rng(seed)
    X = sparse.random(600, 20_000, density=0.0015, format="csr", rng=rng)
    y = rng.integers(2, size=600)
    params = {"loss": loss, "penalty": "l1", "shuffle": False}
    ours = SGDClassifier(**params).fit(X, y)
    theirs = linear_model.SGDClassifier(**params).fit(X, y)
    assert ours.n_iter_ <= 1.5 * theirs.n_iter_
    assert ours.score(X, y) >= theirs.score(X, y) - 0.01


@pytest.mark.parametrize("used", [[0], [511, 512], [1500], [3, 1023, 1024]])
@pytest.mark.parametrize("kind", NAMESAKES)
def test_a_few_weights_among_blank_pages_are_scaled_and_measured(kind, used):
    short, y = task(kind, 60, len(used))
    wide = np.zeros((60, 1501))
    wide[:, used] = short
    models = [kind(warm_start=True, **IN_ORDER).fit(X, y).fit(X, y) for X in (short, wide)]
    np.testing.assert_allclose(models[1].coef_[..., used], models[0].coef_, rtol=1e-9)
    np.testing.assert_allclose(models[1].loss_curve_, models[0].loss_curve_, rtol=1e-9)


@pytest.mark.parametrize("kind", ALL[:2])
def test_early_stopping_holds_rows_out(kind):
    X, y = task(kind, 1000)
    model = kind(early_stopping=True, validation_fraction=0.2, n_iter_no_change=3, random_state=0).fit(X, y)
    assert 3 < model.n_iter_ == len(model.loss_curve_) < 50
    assert model.t_ == 1 + 800 * model.n_iter_
    with pytest.raises(ValueError, match="early_stopping"):
        kind(early_stopping=True).partial_fit(X, y)
    assert model.t_ + 800 == model.partial_fit(X, y).t_


@pytest.mark.parametrize(
    "params",
    [{}, {"learning_rate": "pegasos"}, {"batch_size": 16, "max_iter": 400}, {"batch_size": None, "max_iter": 3000}],
)
def test_hinge_sgd_approaches_the_objective_of_smo(params):
    (X, y), alpha = blobs(400), 0.02
    best = alpha * SVC(kernel="linear", C=1 / (alpha * 400)).fit(X, y).report_[0].dual_objective
    model = SGDClassifier(alpha=alpha, **{"max_iter": 150} | params, tol=None, random_state=0).fit(X, y)
    assert best <= sgd_objective(model, X, y) <= 1.01 * best
    assert model.loss_curve_[-1] == pytest.approx(best, rel=0.02)


@pytest.mark.parametrize("batch_size", [1, 20, None])
def test_kernel_sgd_approaches_the_objective_of_smo(batch_size):
    (X, y), alpha = blobs(300), 0.01
    best = alpha * SVC(gamma=0.3, C=1 / (alpha * 300)).fit(X, y).report_[0].dual_objective
    params = {"gamma": 0.3, "alpha": alpha, "max_iter": 100 if batch_size == 1 else 600, "tol": None, "random_state": 0}
    model = KernelSGDClassifier(batch_size=batch_size, **params).fit(X, y)
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    penalty = alpha / 2 * beta @ kernel_matrix(vectors, vectors, gamma=0.3) @ beta
    assert best <= np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X)).mean() + penalty <= 1.02 * best


@pytest.mark.parametrize("batch_size", [1, 7, 300, None])
@pytest.mark.parametrize("learning_rate", ["optimal", "pegasos", "invscaling"])
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "sigmoid_squared"])
def test_with_a_linear_kernel_it_is_the_same_descent(loss, learning_rate, batch_size):
    X, y = blobs(700, 5, 3)
    params = IN_ORDER | {"loss": loss, "learning_rate": learning_rate, "batch_size": batch_size, "alpha": 0.1}
    models = KernelSGDClassifier(kernel="linear", average=False, **params), SGDClassifier(**params)
    np.testing.assert_allclose(*(model.fit(X, y).decision_function(X) for model in models), atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_averaged_model_is_the_weighted_mean_of_the_steps(classes):
    """The long way takes one row at a time. The blocks have 256."""
    X, y = blobs(300, 3, classes)
    params = {"gamma": 0.5, "alpha": 0.01, "shuffle": False, "max_iter": 1, "tol": None}
    stepping = KernelSGDClassifier(average=False, **params)
    mean = 0
    for t in range(1, len(X) + 1):
        stepping.partial_fit(X[t - 1 : t], y[t - 1 : t], classes=range(classes))
        mean += 4 / (t + 3) * (stepping.decision_function(X) - mean)
    np.testing.assert_allclose(KernelSGDClassifier(**params).fit(X, y).decision_function(X), mean, atol=1e-8)


@pytest.mark.parametrize("alpha", [1e-3, 1e-4, 1e-5])
def test_a_budgeted_stream_is_steady_and_beats_a_fit_on_as_many_rows(alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(18_000, 8))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X)) > 0.8
    test = slice(12_000, None)
    model = KernelSGDClassifier(alpha=alpha, budget=200, random_state=0)
    batches = np.split(np.arange(12_000), 12)
    scores = [model.partial_fit(X[rows], y[rows], classes=[False, True]).score(X[test], y[test]) for rows in batches]
    assert len(model.support_) == 200
    assert min(scores[3:]) > SVC().fit(X[:200], y[:200]).score(X[test], y[test])
    assert np.ptp(scores[3:]) < 0.025


def test_a_budget_that_spans_the_features_loses_nothing():
    X, y = blobs(900, 4, 3)
    params = {"kernel": "linear", "alpha": 0.01, "max_iter": 2, "tol": None, "random_state": 0}
    free, capped = (KernelSGDClassifier("log_loss", budget=budget, **params).fit(X, y) for budget in (None, 10))
    np.testing.assert_allclose(capped.decision_function(X), free.decision_function(X), atol=1e-6)


def test_the_hinge_leaves_most_alphas_at_zero_and_the_logistic_does_not():
    X, y = blobs(600, spread=0.2)
    hinge, logistic = (KernelSGDClassifier(loss, random_state=0).fit(X, y) for loss in ("hinge", "log_loss"))
    assert min(hinge.score(X, y), logistic.score(X, y)) > 0.995
    assert (len(hinge.support_) < 60, len(logistic.support_)) == (True, 600)
    np.testing.assert_array_equal(hinge.support_vectors_, X[hinge.support_])


@pytest.mark.parametrize("container", [np.float32, sparse.csr_array])
@pytest.mark.parametrize("name", KERNELS)
def test_a_budget_caps_the_support_vectors(name, container):
    X, y = blobs(900, 5, 3, spread=0.4)
    params = KERNELS[name] | {"alpha": 0.003, "max_iter": 3, "tol": None, "random_state": 0}
    free, capped = (
        KernelSGDClassifier("log_loss", budget=budget, **params).fit(container(X), y) for budget in (None, 300)
    )
    assert (len(free.support_), len(capped.support_)) == (900, 300)
    assert capped.score(X, y) > free.score(X, y) - 0.15


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *[(kind, p) for kind in ALL[:2] for p in ({}, {"average": 50}, {"penalty": "elasticnet", "batch_size": 10})],
        (SGDOneClassSVM, {}),
        (SGDOneClassSVM, {"average": 50, "batch_size": 10}),
        (KernelSGDClassifier, {"gamma": 0.3}),
        (KernelSGDClassifier, {"gamma": 0.3, "loss": "log_loss", "batch_size": 10}),
    ],
)
def test_partial_fit_over_chunks_is_one_pass(kind, params, container):
    X, y = task(kind, 400)
    X, params = container(X * (X > 0)), params | {"shuffle": False, "max_iter": 1, "tol": None}
    params |= {} if kind is SGDOneClassSVM else {"alpha": 0.003}
    whole, streamed = kind(**params).fit(X, y), kind(**params)
    for rows in (slice(0, 10), slice(10, 20), slice(20, 330), slice(330, None)):
        streamed.partial_fit(X[rows], y[rows], **({"classes": {2, 0, 1}} if hasattr(whole, "classes_") else {}))
        streamed = pickle.loads(pickle.dumps(streamed))
    np.testing.assert_allclose(outputs(streamed, X), outputs(whole, X), atol=1e-9)
    assert (streamed.t_, len(streamed.loss_curve_)) == (whole.t_, 4)
    np.testing.assert_array_equal(getattr(streamed, "support_", 0), getattr(whole, "support_", 0))


@pytest.mark.parametrize("kind", [SGDClassifier, KernelSGDClassifier])
def test_misuse_of_partial_fit_loses_nothing(kind):
    X, y = blobs()
    with pytest.raises(ValueError, match="classes must be passed"):
        kind().partial_fit(X, y)
    model = kind().partial_fit(X[:1], y[:1], [0, 1])
    before = model.decision_function(X)
    for arguments, message in (
        ((X, y + 1), "label 2"),
        ((X, y, [0, 1, 2]), "not the same"),
        ((X[:, 1:], y), "4 features"),
    ):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    np.testing.assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(
    "model", [SGDRegressor(), SGDClassifier("squared_hinge"), KernelSGDClassifier("squared_error", kernel="linear")]
)
def test_divergence_warns_until_the_weights_overflow(model):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="diverging.*Scale the features"):
        assert np.isfinite(outputs(model.set_params(tol=None, max_iter=3, random_state=0).fit(X * 1e4, y), X)).all()
    with pytest.raises(ValueError, match=r"under-/overflow.*diverged.*Scale the features"):
        model.fit(X * 1e305, y)


@pytest.mark.parametrize("kind", NAMESAKES)
def test_raw_timestamps_give_scikit_learns_model_and_a_warning(kind):
    X, y = task(kind)
    with pytest.warns(ConvergenceWarning, match="diverging"):
        assert_steps_like_scikit_learn(kind, IN_ORDER, X * [1e5, 1, 1, 1, 1] + [1.7e9, 0, 0, 0, 0], y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"nu": 0.05, "average": 30},
        {"nu": 1, "learning_rate": "constant", "fit_intercept": False},
        {"learning_rate": "invscaling", "eta0": 0.3, "average": True},
    ],
)
def test_one_class_takes_scikit_learns_steps(params, container):
    X, y = task(SGDOneClassSVM, 90, 9)
    assert_steps_like_scikit_learn(SGDOneClassSVM, IN_ORDER | params, container(X * (X > 0)), y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("learning_rate", ["optimal", "adaptive"])
def test_one_class_stops_starts_and_answers_as_in_scikit_learn(learning_rate, dtype):
    X, params = (blobs(200)[0] + 2).astype(dtype), {"shuffle": False, "learning_rate": learning_rate, "nu": 0.2}
    ours, theirs = (
        make(**params).fit(X, coef_init=np.full(5, 0.5), offset_init=2.0)
        for make in (SGDOneClassSVM, linear_model.SGDOneClassSVM)
    )
    assert ours.n_iter_ == theirs.n_iter_
    for method in ("decision_function", "score_samples"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=2e-3)
    assert_alike(ours.predict(3 * X - 4), theirs.predict(3 * X - 4))


def test_one_class_approaches_the_exact_model():
    X, nu = blobs(400)[0] + 2, 0.2
    exact = OneClassSVM(kernel="linear", nu=nu, tol=1e-8).fit(X)
    model = SGDOneClassSVM(nu, max_iter=300, tol=None, learning_rate="constant", average=60_000, random_state=0)
    assert (model.fit_predict(X) < 0).mean() == pytest.approx(nu, abs=0.02)
    np.testing.assert_allclose(model.decision_function(X), exact.decision_function(X) / (nu * 400), atol=0.1)


def wide_rows(classes):
    rng = np.random.default_rng(0)
    y, rows = np.arange(3000) % classes, np.arange(30_000) // 10
    columns = np.where(np.arange(30_000) % 10, rng.integers(200_000, size=30_000), y[rows]).astype(np.int32)
    return sparse.csr_matrix((rng.random(30_000), (rows, columns)), (3000, 200_000)), y


@pytest.mark.parametrize("params", [{}, {"learning_rate": "adaptive"}, {"early_stopping": True}])
def test_a_wide_model_is_held_once(params):
    X, y = wide_rows(20)
    tracemalloc.start()
    model = SGDClassifier(**params, n_jobs=2, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.coef_.nbytes + 3e6


@pytest.mark.parametrize("params", [{}, {"learning_rate": "adaptive"}, {"average": True}, {"penalty": "l1"}])
def test_threads_that_share_a_wide_model_take_scikit_learns_steps(params, monkeypatch):
    monkeypatch.setattr("fastsvm._planning.routes.THREAD_START", 0)
    assert_steps_like_scikit_learn(SGDClassifier, IN_ORDER | params | {"n_jobs": 2}, *wide_rows(5))


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    "limit", [{"max_iter": 1}, {"max_time": 1e-9}, {"callback": lambda p: p.primal_objective > -9}]
)
def test_stopping_early_warns(kind, limit, capsys):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = kind(**limit, verbose=1).fit(*task(kind))
    assert (model.n_iter_, model.report_[0].converged) == (1, False)
    assert "epoch 1, objective" in capsys.readouterr().err


@pytest.mark.parametrize("kind", [SGDClassifier, KernelSGDClassifier])
def test_a_weightless_class_is_never_predicted(kind):
    X, y = blobs(classes=3)
    model = kind("log_loss", class_weight={1: 0}, random_state=0).fit(X, y)
    assert (model.predict_proba(X)[:, 1].max(), 1 in model.predict(100 * X)) == (0, False)


def test_seeds_threads_and_float32():
    X, y = blobs(8000, 60, 7)
    params = {"max_iter": 3, "tol": None}
    first, same, other = (
        SGDClassifier(**params, random_state=s, n_jobs=n).fit(X, y) for s, n in ((0, 1), (0, 3), (1, 1))
    )
    np.testing.assert_array_equal(first.coef_, same.coef_)
    assert (first.coef_ != other.coef_).all()
    assert SGDClassifier(**params).fit(X.astype(np.float32), y).coef_.dtype == np.float32


def test_warm_start_goes_on_from_the_last_weights():
    X, y = blobs(classes=3)
    params = IN_ORDER | {"learning_rate": "constant"}
    twice = SGDClassifier(**params, warm_start=True).fit(X, y).fit(X, y)
    np.testing.assert_allclose(twice.coef_, SGDClassifier(**params | {"max_iter": 6}).fit(X, y).coef_)


@pytest.mark.parametrize("kind", NAMESAKES)
def test_negative_weights_and_powers_act_as_in_scikit_learn(kind):
    (X, y), weights = task(kind), np.resize([1, 2, -0.5, 1], 120)
    params = IN_ORDER | {"learning_rate": "invscaling", "power_t": -0.1}
    with pytest.warns(FutureWarning, match="Negative values for `power_t`"):
        theirs = getattr(linear_model, kind.__name__)(**params).fit(X, y, sample_weight=weights)
    with pytest.warns(FutureWarning, match="Negative values for `power_t`"), pytest.warns(match="reverse their rows"):
        ours = kind(**params).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_)


def test_the_eta0_of_older_releases_of_scikit_learn():
    X, y = blobs()
    np.testing.assert_array_equal(*(SGDClassifier(**IN_ORDER, eta0=eta0).fit(X, y).coef_ for eta0 in (0.0, 0.01)))
    with pytest.raises(ValueError, match="eta0 must be > 0"):
        SGDRegressor(eta0=0.0).fit(X, y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
def test_a_sparse_l1_step_in_one_pass_is_the_step_in_two(penalty, dtype, seed):
    X = sparse.random(120, 40, density=0.15, format="csr", dtype=dtype, random_state=seed)
    y = np.arange(120) % (2 + seed)
    params = {"penalty": penalty, "alpha": 0.003, "random_state": seed}
    one_pass = SGDClassifier(**params).fit(X, y)
    two_passes = SGDClassifier(average=10**9, **params).fit(X, y)  # it keeps sums, but never begins to average
    assert 0 < np.count_nonzero(one_pass.coef_) < one_pass.coef_.size
    np.testing.assert_array_equal(one_pass.coef_, two_passes.coef_)
    for own, other in zip(one_pass.report_, two_passes.report_, strict=True):
        assert own.primal_objective == pytest.approx(other.primal_objective, rel=1e-10)
