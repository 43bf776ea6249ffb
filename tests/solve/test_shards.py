"""The contract of the solvers' two seams, for local rows and for rows on workers alike.

The dual solver sees the data through a Shard, and Newton's method through a LossTerm. Whatever either
reports is compared with numpy in float64. The workers run in this process: tests/dask has real ones.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from fastsvm._core.dual import RemoteShard
from fastsvm._core.kernel import RowCache
from fastsvm._core.linear import NormalEquations, WorkerHinges
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design
from fastsvm._solve.dual.formulations import classification, regression
from fastsvm._solve.dual.schedule import make_solver
from fastsvm._solve.linear.classes import one_against_rest
from fastsvm._solve.linear.solve import COLD, minimise_l2
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.settings import Settings
from fastsvm.dask import _kernel, _linear
from fastsvm.dask._summary import summarise_data
from fastsvm.dask._workers import WorkerData, Workers
from tests.problems import blobs
from tests.reference import kernel_matrix

ROWS, WEIGHTLESS, GAMMA, TOL = 400, 30, 0.3, 1e-4
X, LABELS = blobs(ROWS, 3)
LABELS[::10] ^= 1  # so that many alphas reach their bound
WEIGHTS = np.r_[np.zeros(WEIGHTLESS), np.random.default_rng(0).uniform(0.5, 2, ROWS - WEIGHTLESS)]
K = kernel_matrix(X, X, "rbf", GAMMA)

# Each worker's rows.
LAYOUTS = {
    "local": None,
    "one worker": [np.arange(ROWS)],
    "three workers": np.array_split(np.arange(ROWS), 3),
    "a worker without variables, and one with a single row": np.split(np.arange(ROWS), [WEIGHTLESS, WEIGHTLESS + 1]),
    "a class on each worker": [np.flatnonzero(LABELS), np.flatnonzero(1 - LABELS)],
}


def two_classes(C, y, weights):
    positive, negative = (np.flatnonzero((y == label) & (weights > 0)) for label in (1, 0))
    return classification(positive, negative, np.where(weights > 0, C, 0) * weights, np.inf == C)


def formulation(y, weights):
    return regression(y, 3 * weights, 0.1, shift=0.5)


# The targets and the formulation. The hard margin is thin, so that the solver has to stretch it.
PROBLEMS = {
    "classification": (LABELS, partial(two_classes, 3.0)),
    "regression": (np.sin(X[:, 0]) + LABELS, formulation),
    "hard margin": ((np.sin(8 * X[:, 0]) > X[:, 1]).astype(int), partial(two_classes, np.inf)),
}
each_layout, each_problem = pytest.mark.parametrize("layout", LAYOUTS), pytest.mark.parametrize("problem", PROBLEMS)


class InProcessWorkers(Workers):
    """Messages are still pickled. The last worker loses its state just before round trip number `lost_at`."""

    def __init__(self, layout, y, lost_at=None):
        data = [WorkerData(X[rows], y[rows], WEIGHTS[rows], rows, 1, []) for rows in LAYOUTS[layout]]
        super().__init__(SimpleNamespace(restarts=0), data, [])
        self.lost_at = lost_at

    def _exchange(self, call_id, previous_id, message, own):
        if self.traffic["round_trips"] == self.lost_at:
            self.data[-1].state = self.data[-1].last_call = None
        return [data.answer(call_id, previous_id, message, item) for data, item in zip(self.data, own, strict=True)]

    def variables(self):
        variables = np.concatenate([data.state.variables for data in self.data])
        variables["row"] = np.concatenate([data.rows[data.state.variables["row"]] for data in self.data])
        return variables


@pytest.fixture(autouse=True)
def many_rounds(monkeypatch):
    """Workers offer only some of their violators, as they do on large data."""
    monkeypatch.setattr(_kernel, "SMALLEST_ACTIVE_SET", 64)


def rbf_source(team):
    """The kernel, and its values on X."""
    kernel = make_kernel("rbf", GAMMA)
    return kernel, kernel.bind(X, team).kept(team).source(team)


def solve(layout, problem, observer=None, max_iter=-1, lost_at=None):
    """The solver's result, the variables as the shard holds them, and the driver, if there is one."""
    (y, formulation), team = PROBLEMS[problem], Team(1)
    (kernel, source), whole = rbf_source(team), formulation(y, WEIGHTS)
    solver = make_solver(cache := RowCache(source, 1e7), False, Settings(TOL, max_iter))
    if layout == "local":
        return solver.solve(variables := whole.variables(), observer, **whole.kind), variables, None
    workers = InProcessWorkers(layout, y, lost_at)
    driver = _kernel.KernelDriver(workers, summarise_data(workers, False), kernel, formulation, cache, team)
    result = solver.solve(RemoteShard(driver, sum(driver.sizes)), observer, **whole.kind)
    return result, workers.variables(), driver


def coefficients(variables):
    return np.bincount(variables["row"], variables["value"], ROWS)


def assert_true_report(problem, result, variables):
    """The variables are the problem's and are feasible, and all that is said of them is true."""
    y, formulation = PROBLEMS[problem]
    given = ["row", "linear", "lower", "upper"]
    assert sorted(variables[given].tolist()) == sorted(formulation(y, WEIGHTS).variables()[given].tolist())
    b, p, lower, upper = (variables[name] for name in ("value", "linear", "lower", "upper"))
    assert ((lower <= b) & (b <= upper)).all()
    assert abs(b.sum()) <= 1e-12 * np.abs(b).sum()

    beta, rounding = coefficients(variables), 1e-14 * np.abs(b).sum()
    gradient = p - (K @ beta)[variables["row"]]
    assert (np.abs(variables["gradient"] - gradient) <= variables["error"] + rounding).all()

    top, bottom, is_free = gradient[b < upper].max(), gradient[b > lower].min(), (lower < b) & (b < upper)
    bias = gradient[is_free].mean() if is_free.any() else (top + bottom) / 2
    assert result["violation"] == pytest.approx(max(top - bottom, 0), abs=rounding)
    assert result["biases"][0] == pytest.approx(bias, abs=rounding)
    assert result["support"] == np.count_nonzero(b)
    assert result["scale"] == np.abs(p).max()
    assert result["linear"] == pytest.approx(p @ b, rel=1e-9)
    assert result["quadratic"] == pytest.approx(beta @ K @ beta, rel=1e-7)
    if problem != "hard margin":  # the primal objective's losses, which a hard margin does not have
        f = K @ beta + bias
        losses = 1 - (2 * y - 1) * f if problem == "classification" else np.abs(y - 0.5 - f) - 0.1
        assert result["penalty"] == pytest.approx(3 * WEIGHTS @ losses.clip(min=0), rel=1e-5)


def dual_objective(result):
    return result["linear"] - result["quadratic"] / 2


@each_layout
@each_problem
def test_a_shard_reaches_the_optimum(layout, problem):
    result, variables, _ = solve(layout, problem)
    assert_true_report(problem, result, variables)
    assert result["status"] == "converged"
    assert result["violation"] <= TOL
    local, local_variables, _ = solve("local", problem)
    assert dual_objective(result) == pytest.approx(dual_objective(local), rel=1e-6)
    values = K @ coefficients(variables) + result["biases"][0]
    np.testing.assert_allclose(values, K @ coefficients(local_variables) + local["biases"][0], rtol=1e-2, atol=1e-2)


@each_layout
@each_problem
@pytest.mark.parametrize("max_iter", [0, 25])
def test_max_iter_stops_at_a_true_report(layout, problem, max_iter):
    result, variables, _ = solve(layout, problem, max_iter=max_iter)
    assert (result["status"], result["steps"]) == ("max_iter", max_iter)
    assert_true_report(problem, result, variables)


@each_layout
@each_problem
def test_a_callback_stops_at_a_true_report(layout, problem):
    seen = []
    result, variables, _ = solve(layout, problem, lambda *progress: seen.append(progress) or len(seen) == 2)
    (_, _, first_objective, _), (steps, _, objective, support) = seen
    assert (result["status"], result["steps"], result["support"]) == ("callback", steps, support)
    assert first_objective < objective == pytest.approx(dual_objective(result), rel=5e-2)  # a float32 estimate
    assert_true_report(problem, result, variables)


@pytest.mark.quick_one_in(3)
@each_problem
def test_a_remote_shard_survives_a_loss_at_any_call(problem):
    """The first two calls need no state. A loss before the third or any later one must be noticed and repaired."""
    round_trips = solve("three workers", problem)[2].workers.traffic["round_trips"]
    assert round_trips > 6
    for lost_at in range(2, round_trips):
        result, variables, driver = solve("three workers", problem, lost_at=lost_at)
        assert (result["status"], driver.workers.traffic["losses"]) == ("converged", 1)
        assert_true_report(problem, result, variables)


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_remote_shard_stretches_every_alpha(is_lost):
    """The solver would converge without that, only more slowly."""
    _, before, driver = solve("three workers", "hard margin", max_iter=100)
    driver.workers.lost_at = driver.workers.traffic["round_trips"] if is_lost else None
    driver.stretch(3.0)
    certificate, after = driver.certify(TOL), driver.workers.variables()
    np.testing.assert_array_equal(after["value"], 3 * before["value"])
    assert_true_report("hard margin", certificate, after)


CONSTANT = 2.0
DESIGN, SIGNS = np.c_[X, np.full(ROWS, CONSTANT)], 2.0 * LABELS - 1


def linear_problem(is_squared, has_free_bias, y, weights):
    return one_against_rest(y == 1, weights, weights, is_squared, has_free_bias)


def loss_term(layout, is_squared, has_free_bias=False):
    formulation = partial(linear_problem, is_squared, has_free_bias)
    if layout == "local":
        return WorkerHinges(
            as_design(X, CONSTANT), *formulation(LABELS, WEIGHTS), NormalEquations(instruction_set(), Team(1))
        )
    workers = InProcessWorkers(layout, LABELS)
    form = workers.call(_linear._pose, formulation, CONSTANT, needs_state=False)[0][0]
    return _linear.RemoteLoss(workers, form, Team(1))


def true_loss(w, is_squared, stiffness):
    """The loss, and the gradient and Hessian of its rounded form, in which a dual variable is stiffness * residual."""
    residuals, highest = 1 - SIGNS * (DESIGN @ w), np.inf if is_squared else 1
    duals = (stiffness * residuals).clip(0, highest)
    curvatures = stiffness * WEIGHTS * ((duals > 0) & (duals < highest))
    loss = WEIGHTS @ residuals.clip(min=0) ** (1 + is_squared)
    return loss, -(WEIGHTS * SIGNS * duals) @ DESIGN, DESIGN.T * curvatures @ DESIGN


@each_layout
@pytest.mark.parametrize(("is_squared", "stiffness"), [(True, 2), (False, 0.7)])
def test_a_loss_term_reports_the_true_derivatives(layout, is_squared, stiffness):
    term, (w, direction, v) = loss_term(layout, is_squared), np.random.default_rng(0).normal(size=(3, 4))
    term.place(w)
    if term.has_kinks:
        term.anchor(stiffness)
    for step in (0.3, 1.0):
        (pull, found, *_), (loss, gradient, hessian) = term.evaluate(), true_loss(w, is_squared, stiffness)
        assert found == pytest.approx(loss, rel=1e-12)
        np.testing.assert_allclose(-pull, gradient)
        np.testing.assert_allclose(np.triu(term.hessian()), np.triu(hessian))
        np.testing.assert_allclose(term.hessian_diagonal(), hessian.diagonal())
        np.testing.assert_allclose(term.hessian_times(v), hessian @ v)

        term.aim(direction)
        _, gradient, hessian = true_loss(w := w + step * direction, is_squared, stiffness)
        np.testing.assert_allclose(term.slope(step), (gradient @ direction, direction @ hessian @ direction))
        term.move(step)


def minimise(term, tol):
    minimise_l2(term, w := np.zeros(4), 0, COLD, stopping := StoppingRule(Settings(tol, 1000)))
    return w, stopping.report()


@each_layout
@pytest.mark.parametrize("is_squared", [True, False])
@pytest.mark.parametrize("has_free_bias", [True, False])
def test_a_loss_term_reaches_the_optimum(layout, is_squared, has_free_bias):
    """However loose `tol` is, the two objectives enclose the optimum."""
    optimum = minimise(loss_term("local", is_squared, has_free_bias), 1e-10)[1].primal_objective
    for tol in (0.1, 1e-8):
        w, report = minimise(term := loss_term(layout, is_squared, has_free_bias), tol)
        norm = w[:-1] @ w[:-1] + (0 if has_free_bias else w[-1] ** 2)
        assert report.primal_objective == pytest.approx(norm / 2 + true_loss(w, is_squared, 1)[0], rel=1e-12)
        assert (1 - tol) * report.primal_objective <= report.dual_objective <= optimum * (1 + 1e-12)
        if has_free_bias:  # the dual's equality constraint
            assert term.certify()[0][-1] == pytest.approx(0, abs=1e-10)
