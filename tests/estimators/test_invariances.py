"""A change to the problem that the maths ignores, or follows exactly, is ignored or followed by the fit.

The optimal weights w are unique, and so is the optimum's value. An intercept need not be, so values are compared
about their mean, and intercepts only where a support vector is free. A duality gap G leaves w within the root of 2 G
of the optimum. So at a `tol` of 1e-9, values agree to ROOM of their spread, and objectives far more closely.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVDD, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR
from tests.problems import assert_same_bits, blobs, outputs
from tests.reference import dense

TOL = 1e-9
ROOM = 1e-4
OBJECTIVE_ROOM = 1e-6

LINEAR = [LinearSVC, LinearSVR]
REGRESSORS = [SVR, NuSVR, QuantileSVR, LinearSVR]
KERNEL_KINDS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD, QuantileSVR]
KINDS = KERNEL_KINDS + LINEAR
DEFINITE = ["rbf", "linear", "poly", "laplacian", "chi2", "cosine", "tanimoto", "minmax"]  # these have one optimum

seeds = st.integers(0, 2**32 - 1)
factors = st.sampled_from([1e-4, 1e4, 1e-12, 1e12, 0.3])
offsets = st.sampled_from([2.0**10, -(2.0**20), 2.0**30])  # the last is the size of epoch seconds


def each(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


class Problem(NamedTuple):
    model: Any
    X: Any
    y: np.ndarray
    new_rows: Any

    def __repr__(self):
        return f"Problem({self.model!r}, X of shape {self.X.shape})"

    def with_parameters(self, **parameters):
        return self._replace(model=clone(self.model).set_params(**parameters))

    def with_rows(self, change):
        return self._replace(X=change(self.X), new_rows=change(self.new_rows))

    def fit(self, sample_weight=None):
        model = clone(self.model)
        with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning):
            model.fit(self.X, self.y, sample_weight=sample_weight)
        if type(model) is NuSVC:  # where the margin nearly vanishes, tol times it is below rounding
            assume(all(report.status != "no_margin" and report.dual_objective < -1e-2 for report in model.report_))
        assert all(report.converged for report in model.report_)
        return Fitted(model, outputs(model, self.new_rows))


class Fitted(NamedTuple):
    model: Any
    values: np.ndarray

    @property
    def objectives(self):
        return np.array([report.dual_objective for report in self.model.report_])


def on_a_grid(values):
    """Adding an offset to these loses no bit, so the shifted problem is exactly the same one."""
    return np.round(values * 2**16) / 2**16


@st.composite
def problems(draw, kind, kernels=DEFINITE):
    model = kind(tol=TOL)
    parameters = model.get_params()
    choices = {
        "C": st.sampled_from([1.0, 0.01, 30.0]),
        "nu": st.sampled_from([0.5, 0.13, 0.7]),
        "epsilon": st.sampled_from([0.125, 0.0]),
        "quantile": st.sampled_from([0.5, 0.13]),
        "kernel": st.sampled_from(kernels),
        "gamma": st.sampled_from(["scale", 0.7]),
        "coef0": st.sampled_from([1.0, 0.0]),
        "degree": st.just(2),
        "decision_function_shape": st.just("ovo"),
        "penalize_intercept": st.booleans(),
    }
    if kind is LinearSVC:
        choices["loss"] = st.sampled_from(["squared_hinge", "hinge"])
    if kind is LinearSVR:
        choices["loss"] = st.sampled_from(["epsilon_insensitive", "squared_epsilon_insensitive"])
    model.set_params(**{name: draw(values) for name, values in choices.items() if name in parameters})
    rows = draw(st.sampled_from([30, 12, 120]))  # the most are no longer solved as one float64 block
    features = draw(st.sampled_from([3, 8, 40]))
    classes = draw(st.sampled_from([2, 3]))
    rng = np.random.default_rng(draw(seeds))
    labels = np.arange(rows + 20) % classes
    X = np.abs(1 + rng.normal(size=(classes, features))[labels] + rng.normal(size=(rows + 20, features)))
    X *= rng.random(X.shape) < draw(st.sampled_from([1.0, 0.7]))
    X = on_a_grid(X / np.sqrt(features))
    y = on_a_grid(labels + rng.normal(size=len(labels))) if kind in REGRESSORS else labels
    return Problem(model, X[:rows], y[:rows], X[rows:])


def has_one_intercept(fitted):
    """It is enough that a support vector is free. That is plain to see only where each problem has one box."""
    model = fitted.model
    if type(model) in LINEAR:
        return model.penalize_intercept
    if type(model) in (NuSVC, NuSVR) or len(model.report_) > 1:
        return False
    coefficients = dense(model.dual_coef_)[0]
    bounds = getattr(model, "C", 1.0)
    if type(model) is QuantileSVR:
        bounds = bounds * np.where(coefficients > 0, model.quantile, 1 - model.quantile)
    return bool((np.abs(np.abs(coefficients) / bounds - 0.5) < 0.49).any())


def assert_same_model(found, wanted, value_factor=1.0, objective_factor=1.0, rounding=0.0):
    values = found.values / value_factor
    if type(wanted.model) is NuSVC:  # its values are divided by a second intercept, which need not be unique either
        values = values * found.model.margin_ / wanted.model.margin_
    room = ROOM * np.ptp(wanted.values, axis=0).max() + 100 * TOL + rounding
    if type(wanted.model) in LINEAR:  # its tol is a relative duality gap, and the rows are about 2 long
        room += 2 * np.sqrt(2 * TOL * wanted.objectives.max())
    differences = values - wanted.values
    if not has_one_intercept(wanted):
        differences -= differences.mean(axis=0)
    assert np.abs(differences).max() <= room
    np.testing.assert_allclose(found.objectives / objective_factor, wanted.objectives, OBJECTIVE_ROOM, 100 * TOL)


@each(KINDS)
@given(data=st.data(), seed=seeds)
@pytest.mark.quick_one_in(3)
def test_the_order_of_the_rows(kind, data, seed):
    problem = data.draw(problems(kind))
    order = np.random.default_rng(seed).permutation(len(problem.y))
    assert_same_model(problem._replace(X=problem.X[order], y=problem.y[order]).fit(), problem.fit())


@pytest.mark.quick_one_in(3)
@each(KINDS)
@given(data=st.data(), seed=seeds)
def test_a_weight_is_a_repeated_row(kind, data, seed):
    """As in scikit-learn, gamma="scale" ignores the weights. So gamma is given."""
    problem = data.draw(problems(kind))
    if kind not in LINEAR:
        problem = problem.with_parameters(gamma=0.7)
    if kind is NuSVC:  # which must be feasible with these weights
        problem = problem.with_parameters(nu=0.13 if len(problem.y) == 12 else 0.4)
    counts = np.random.default_rng(seed).choice([0, 1, 1, 2, 3], len(problem.y))
    counts[:3] = 2  # no class vanishes
    repeated = problem._replace(X=problem.X.repeat(counts, axis=0), y=problem.y.repeat(counts))
    assert_same_model(problem.fit(counts), repeated.fit())


@pytest.mark.quick_one_in(3)
@each(KINDS)
@given(
    data=st.data(), offset=offsets, is_one_column=st.booleans(), container=st.sampled_from([dense, sparse.csr_array])
)
def test_a_shift_of_the_rows(kind, data, offset, is_one_column, container):
    """A free intercept absorbs it in a linear model. OneClassSVM's plane is placed against the origin."""
    problem = data.draw(problems(kind, ["rbf", "laplacian"] if kind is OneClassSVM else ["linear", "rbf", "laplacian"]))
    if kind in LINEAR:
        problem = problem.with_parameters(penalize_intercept=False)
    elif is_one_column and problem.model.kernel == "rbf":  # its "scale" is about the mean of all the cells
        problem = problem.with_parameters(gamma=0.7)
    shift = offset * np.eye(problem.X.shape[1])[0] if is_one_column else offset
    wanted = problem.fit()
    rounding = 0.0
    if kind is not SVDD and hasattr(wanted.model, "coef_"):  # w.x and the intercept are large, and nearly cancel
        rounding = 1e-14 * abs(offset) * np.abs(wanted.model.coef_).sum()
    assert_same_model(problem.with_rows(lambda X: container(X + shift)).fit(), wanted, rounding=rounding)


@each(REGRESSORS)
@given(data=st.data(), offset=offsets)
def test_a_shift_of_the_targets(kind, data, offset):
    problem = data.draw(problems(kind))
    if kind is LinearSVR:
        problem = problem.with_parameters(penalize_intercept=False)
    found = problem._replace(y=problem.y + offset).fit()
    assert_same_model(found._replace(values=found.values - offset), problem.fit(), rounding=1e-15 * abs(offset))


@each(REGRESSORS)
@given(data=st.data(), factor=factors)
def test_a_rescaling_of_the_targets_with_c(kind, data, factor):
    problem = data.draw(problems(kind))
    model = problem.model
    changes = {}
    if "squared" not in getattr(model, "loss", ""):  # a squared loss grows as the penalty does
        changes["C"] = factor * model.C
    if hasattr(model, "epsilon"):
        changes["epsilon"] = factor * model.epsilon
    if kind in (SVR, NuSVR):  # LIBSVM's tol is in the targets' unit
        changes["tol"] = factor * TOL
    if kind is QuantileSVR:  # its tol follows a small spread, but a large one only from ten million up
        changes["tol"] = np.clip(factor, 1, 1e7) * TOL
    found = problem._replace(y=factor * problem.y).with_parameters(**changes).fit()
    assert_same_model(found, problem.fit(), factor, factor**2)


@pytest.mark.quick_one_in(3)
@each(KERNEL_KINDS)
@given(data=st.data(), factor=factors)
def test_a_rescaling_of_the_rows_where_gamma_follows_or_is_not_used(kind, data, factor):
    problem = data.draw(problems(kind, [name for name in DEFINITE if name != "linear"])).with_parameters(gamma="scale")
    assert_same_model(problem.with_rows(lambda X: factor * X).fit(), problem.fit())


@each([SVC, SVR, NuSVR, QuantileSVR, *LINEAR])
@given(data=st.data(), factor=factors)
def test_a_rescaling_of_the_rows_with_c_in_a_linear_model(kind, data, factor):
    problem = data.draw(problems(kind, ["linear"]))
    scaled = problem.with_rows(lambda X: factor * X).with_parameters(C=problem.model.C / factor**2)
    if kind in LINEAR:
        scaled = scaled.with_parameters(intercept_scaling=factor)
    assert_same_model(scaled.fit(), problem.fit(), objective_factor=factor**-2)


@given(problems(SVDD, ["linear"]), factors)
def test_a_sphere_grows_with_its_rows(problem, factor):
    assert_same_model(problem.with_rows(lambda X: factor * X).fit(), problem.fit(), factor**2, factor**2)


def strided(X):
    return np.repeat(X[::-1], 2, axis=1)[::-1, ::2]


@pytest.mark.quick_one_in(3)
@each(KINDS)
@given(data=st.data(), layout=st.sampled_from([np.asfortranarray, strided]))
def test_a_dense_layout_changes_no_bit(kind, data, layout):
    """Rows off the grid have sums that depend on their order."""
    problem = data.draw(problems(kind, [*DEFINITE, "sigmoid"])).with_parameters(tol=1e-3).with_rows(lambda X: X / 1.1)
    found = problem.with_rows(layout).fit()
    wanted = problem.fit()
    if kind in LINEAR:
        np.testing.assert_array_equal(found.model.coef_, wanted.model.coef_)
    else:
        assert_same_bits(found.model, wanted.model)
    np.testing.assert_array_equal(found.values, wanted.values)


@pytest.mark.quick_one_in(3)
@each(KINDS)
@given(data=st.data(), container=st.sampled_from([sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix]))
def test_sparse_rows_are_the_dense_ones(kind, data, container):
    problem = data.draw(problems(kind))
    assert_same_model(problem.with_rows(container).fit(), problem.fit())


@pytest.mark.parametrize("factor", [1e-12, 1e8])
def test_a_free_intercept_moves_in_the_targets_unit(factor):
    """With so small a C, no row is near the tube's edge for a while, and nothing says how far to step."""
    for seed in range(20):
        X, labels = blobs(30, 8, seed=seed)
        y = labels + np.random.default_rng(seed).normal(size=30)
        model = LinearSVR(C=0.01 * factor, epsilon=0.125 * factor, penalize_intercept=False, tol=TOL)
        assert model.fit(X / 3, factor * y).report_[0].converged


def test_a_small_sphere_far_from_the_origin():
    near = np.random.default_rng(0).normal(size=(300, 2))
    far = [48.85, 2.35] + 1e-3 * near
    model = SVDD(kernel="linear", nu=0.1).fit(far)
    assert model.radius_ == pytest.approx(1e-3 * SVDD(kernel="linear", nu=0.1, tol=TOL).fit(near).radius_, rel=1e-3)
    assert np.mean(model.predict(far) == -1) == pytest.approx(0.1, abs=0.01)


def test_a_sphere_of_values_whose_squares_underflow():
    X = np.random.default_rng(0).random((100, 4))
    wanted = SVDD(kernel="minmax", nu=0.1).fit(X).radius_
    assert SVDD(kernel="minmax", nu=0.1).fit(1e-170 * X).radius_ == pytest.approx(wanted, rel=1e-3)


def test_a_band_of_small_targets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = 1e-4 * (X[:, 0] + rng.normal(size=400))
    low, high = QuantileSVR(quantile=[0.05, 0.95], C=1e-4).fit(X, y).predict(X).T
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_the_default_gamma_suits_histograms(kernel):
    X, y = load_digits(return_X_y=True)
    X /= X.sum(axis=1, keepdims=True)
    assert SVC(kernel=kernel).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.96
