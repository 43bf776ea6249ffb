"""Each bound that spares a fold some work holds, by the account of plain refits and of the naive judge.

The fits' own tolerances and the matrices' errors are made large here, so that a bound has no slack to hide in.
"""

from unittest import mock

import numpy as np
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR
from fastsvm._core.runtime import Team
from fastsvm._selection.gammas import fold_gammas
from fastsvm._selection.leave_one_out import LeaveOneOut
from fastsvm._selection.left_out import FOLD_SHARE, SolvedProblem
from fastsvm._selection.sharing import KernelValues, ShortRows, kernel_of
from tests.linear_reference import duality_gap
from tests.problems import outputs
from tests.reference import judge, kernel_matrix
from tests.selection.cases import Case, cases, outcome, seeds, taking_shortcuts

LOCAL_KERNELS = ["rbf", "laplacian", "chi2"]
STRAINING_KERNELS = [*LOCAL_KERNELS, "rbf", "linear", "poly", "tanimoto"]
NEAR_STYLES = ["plain", "bits", "twins", "outlier", "offset"]  # the naive judge does not centre its rows
EXACT = 1e-9  # a refit's tol

loose_tols = st.sampled_from([1e-3, 0.03, 0.3])


def two_classes(kinds):
    return cases(kinds, 1e-3, STRAINING_KERNELS, NEAR_STYLES, most_rows=45, classes=[2])


def jumping_bias():
    """Nearly every variable is at its bound, so one row's leaving can move the bias across the whole margin."""
    y = np.arange(41) % 2
    return Case(SVC(C=0.1), np.random.default_rng(69).normal(size=(41, 2)) + 0.5 * y[:, None], y)


def hard_margin():
    """Every support vector is free, and nearly every row is one."""
    y = np.arange(30) % 2
    return Case(SVC(C=100, gamma=0.02), np.random.default_rng(0).normal(size=(30, 40)) + y[:, None], y)


def quietly_fitted(model, X, y):
    fitted = outcome(model.fit, X, y)
    assume(fitted.error is None and not fitted.warnings)
    return model


def refit_without(row, case):
    model = clone(case.model).set_params(tol=EXACT)
    return quietly_fitted(model, np.delete(case.X, row, axis=0), np.delete(case.y, row))


def solved_on_all_rows(case, tol):
    model = clone(case.model).set_params(tol=tol)
    if getattr(model, "class_weight", None) == "balanced":
        model.set_params(class_weight=None)
    with taking_shortcuts():
        folds = LeaveOneOut.of(model, case.X, case.y, "predict")
    assume(folds is not None)
    problem = SolvedProblem(folds.plan.problems[0], folds.kernels, folds.settings, Team(1))
    assume(problem.is_usable)
    return case._replace(model=model), folds, problem


def kernel_of_fit(model, A, B):
    return kernel_matrix(A, B, model.kernel, model._gamma, model.degree, model.coef0)


def assert_solves_the_fold(case, row, variables, value, shift):
    """The variables are feasible and within `tol` under the refit's kernel, and `value` is their model's."""
    refit = refit_without(row, case)
    assert not variables["value"][variables["row"] == row].any()
    variables = variables[variables["row"] != row]
    b = variables["value"]
    assert abs(b.sum()) <= 1e-9 * np.abs(b).sum()
    X = case.X - case.X[0] if refit.kernel == "linear" else case.X
    sums = kernel_of_fit(refit, X, X[variables["row"]]) @ b
    gradient = variables["linear"] - sums[variables["row"]]
    top = gradient[b < variables["upper"]].max()
    bottom = gradient[b > variables["lower"]].min()
    tol = case.model.tol
    assert top - bottom <= tol
    assert min(top, bottom) - tol <= value - shift - sums[row] <= max(top, bottom) + tol


@given(two_classes([SVC]), st.sampled_from([1e-3, 10.0, 75.0]))
@example(jumping_bias(), 1e-3)
@example(hard_margin(), 1e-3)
@example(hard_margin(), 75.0)
def test_a_trusted_sign_is_the_refits_with_its_clearance(case, tol):
    case, _, problem = solved_on_all_rows(case, tol)
    refitted = np.array([outputs(refit_without(row, case), case.X[[row]])[0] for row in range(len(case.y))])
    for clearance in np.linspace(0, 2, 81):
        values = problem.sure_values(clearance, Team(1))
        is_sure = ~np.isnan(values)
        assert (np.sign(values[is_sure]) * refitted[is_sure] > clearance - 1e-6).all()


@given(two_classes([SVC, SVR]), loose_tols)
def test_a_skipped_fold_is_solved_already(case, tol):
    case, _, problem = solved_on_all_rows(case, tol)
    values = problem.unchanged_values()
    for row in np.flatnonzero(~np.isnan(values)):
        assert_solves_the_fold(case, row, problem.variables, values[row], problem.shift)


@given(two_classes([SVC, SVR]), loose_tols)
@example(jumping_bias(), 1e-3)
def test_a_fold_that_starts_from_the_whole_solution_ends_solved(case, tol):
    case, folds, problem = solved_on_all_rows(case, tol)
    kernels = folds.kernels
    solver = mock.Mock(wraps=kernels.solver(Team(1), folds.settings, FOLD_SHARE))
    first_order = None if kernels.first_order is None else kernels.source(kernels.first_order, Team(1))
    for row in range(len(case.y)):
        value = problem.value_without(row, solver, first_order)
        if not np.isnan(value):
            variables = solver.solve.call_args.args[0].copy()
            variables["linear"] = problem.variables["linear"]
            assert_solves_the_fold(case, row, variables, value, problem.shift)


def test_the_three_ways_to_spare_a_refit_are_all_taken():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    folds = LeaveOneOut.of(SVC(), rng.normal(size=(300, 4)) + y[:, None], y, "predict")
    problem = SolvedProblem(folds.plan.problems[0], folds.kernels, folds.settings, Team(1))
    is_unchanged = ~np.isnan(problem.unchanged_values())
    is_sure = ~np.isnan(problem.sure_values(0.05, Team(1)))
    assert is_unchanged.any()
    assert is_sure[problem.support].any()
    assert not (is_unchanged | is_sure).all()
    assert folds.answers(lambda *_: None)[1].mean() < 0.1


@given(cases([SVC], 1e-3, LOCAL_KERNELS, classes=[2]), seeds)
def test_the_series_in_gamma_is_within_its_error(case, seed):
    model = case.model.set_params(gamma="scale", class_weight=None)
    with taking_shortcuts():
        kernels = LeaveOneOut.of(model, case.X, case.y, "predict").kernels
    column = np.random.default_rng(seed).integers(len(case.y), size=1)
    terms = kernels.sums(column, np.ones(1), Team(1))
    for row in np.flatnonzero(~np.isnan(kernels.errors)):
        e = kernels.changes[row]
        wanted = kernel_of_fit(refit_without(row, case), case.X[column], case.X)[0]
        assert np.abs(terms[0] + e * terms[1] + e * e * terms[2] - wanted).max() <= kernels.errors[row]


@given(
    cases([SVC], 1e-3, [*LOCAL_KERNELS, "poly"]),
    st.sampled_from([np.asarray, np.float32, sparse.csr_matrix]),
    st.sampled_from([1, 1e3, 1e6]),
    seeds,
)
def test_a_folds_gamma_is_that_of_its_own_rows(case, container, outlier, seed):
    case.X[0] *= outlier
    X = container(case.X)
    model = case.model.set_params(gamma="scale")
    gammas = fold_gammas(kernel_of(model, X), X)
    everyone = np.arange(len(case.y))
    repeated = np.random.default_rng(seed).choice(everyone[1:], len(everyone))
    folds = [repeated, *(np.delete(everyone, row) for row in everyone)]
    found = np.append(gammas.of(repeated), gammas.without_each())
    wanted = np.array([kernel_of(model, X[rows]).gamma for rows in folds])
    is_known = ~np.isnan(found)
    assert is_known[2:].mean() > 0.8 or X.max() - X.min() < 1e-4 * X.max()
    np.testing.assert_allclose(found[is_known], wanted[is_known], rtol=1e-9)


def long_kernel(kernel, gamma, A, B):
    """In extended precision, where the platform has it. The linear kernel is about the first row of B."""
    A = A.astype(np.longdouble)[:, None]
    B = B.astype(np.longdouble)[None]
    if kernel.name == "poly":
        return (gamma * (A * B).sum(axis=2) + kernel.coef0) ** kernel.degree
    if kernel.name == "linear":
        return ((A - B[:, :1]) * (B - B[:, :1])).sum(axis=2)
    if kernel.name == "chi2":
        return np.exp(-gamma * (np.square(A - B) / np.maximum(A + B, 1e-300)).sum(axis=2))
    return np.exp(-gamma * (np.abs(A - B) ** (2 if kernel.name == "rbf" else 1)).sum(axis=2))


@given(cases([SVC], 1e-3, [*LOCAL_KERNELS, "poly", "linear"]), st.sampled_from([np.asarray, sparse.csr_matrix]), seeds)
def test_a_part_of_the_shared_matrix_is_within_its_error(case, container, seed):
    shared = KernelValues.of(case.model, container(case.X), 1)
    test, train = np.split(np.random.default_rng(seed).permutation(len(case.y)), [2])
    part = shared.part(train, test)
    assume(part is not None)
    found = np.vstack([part.train, part.test])
    error = part.error
    if case.model.kernel == "linear":  # any centre gives the same model
        found = found - found[:1] - found[:, :1] + found[0, 0]
        error *= 4
    gamma = shared.gamma_of(train) if shared.gamma_of else shared.kernel.gamma
    wanted = long_kernel(shared.kernel, gamma, case.X[np.append(train, test)], case.X[train])
    assert np.abs(found - wanted).max() <= error


def largest_proved_error(shared, model, y):
    """To within a tenth. It is 0 if there is none."""
    errors = 1.1 ** np.arange(50, -400, -1.0)
    return next((error for error in errors if shared.is_proved(model, y, error)), 0.0)


@given(two_classes([SVC, NuSVC, SVR, NuSVR]), loose_tols, st.sampled_from([1.0, 100.0]), seeds)
def test_a_proved_fold_is_within_tol_on_the_worst_matrix_that_its_error_allows(case, tol, size, seed):
    K = size * kernel_matrix(case.X, case.X)
    model = quietly_fitted(case.model.set_params(kernel="precomputed", tol=tol), K, case.y)
    error = largest_proved_error(KernelValues(None, K, 0.0, None), model, case.y)
    signs = np.zeros(len(K))
    signs[model.support_] = np.sign(model.dual_coef_[0])
    directions = np.random.default_rng(seed).choice([-1, 1], len(K))
    assert judge(model, K + error * np.outer(directions, signs), case.y).violation <= tol


@given(cases([LinearSVC, LinearSVR], 1e-3), st.sampled_from([1e-2, 1e-4, 1e-7]))
def test_a_proved_fit_on_short_rows_is_within_tol_of_the_optimum_on_the_long_ones(case, tol):
    shared = ShortRows.of(case.X, 1)
    assume(shared is not None)
    long_rows = case.X.astype(np.longdouble)
    short_rows = shared.rows.astype(np.longdouble)
    assert np.abs(long_rows @ long_rows.T - short_rows @ short_rows.T).max() <= shared.error
    model = case.model.set_params(tol=tol, penalize_intercept=True)
    if getattr(model, "class_weight", None) == "balanced":  # which the judge lacks
        model.set_params(class_weight=None)
    quietly_fitted(model, shared.rows, case.y)
    error = largest_proved_error(shared, model, case.y)
    signs = np.sign(model._cached["duals"][0])
    if isinstance(model, LinearSVC):
        signs *= np.where(case.y == (1 if len(model.classes_) == 2 else 0), 1, -1)
    worst_rows = np.column_stack([shared.rows, np.sqrt(error) * signs])  # each dot product is off by the error
    model.coef_ = np.insert(model.coef_, len(signs), 0, axis=-1)
    assert duality_gap(model, worst_rows, case.y) <= tol * (1 + 1e-6)
