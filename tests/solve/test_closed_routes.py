"""Each route of the cost model can be closed, and the answer stays. For a native solver's, the work visibly changes."""

import numpy as np
import pytest

from fastsvm import SVC, LinearSVC
from fastsvm._core.runtime import supported
from fastsvm._runtime.config import usable_cores
from tests import route_jobs
from tests.problems import assert_optimal, blobs, noise

NEED_THREADS = ("repays_threads", "repays_workers")


@pytest.fixture(autouse=True)
def one_instruction_set(monkeypatch):
    """Whether a job reaches a route can hang on its rounding, so these were chosen on one instruction set."""
    if "avx2" in supported():
        monkeypatch.setenv("FASTSVM_ISA", "avx2")


def work(model):
    (report,) = model.report_
    return report.iterations, report.kernel_evaluations, report.dual_objective


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("route", "options", "make"),
    [
        ("starts_lazily", {}, lambda: blobs(400)),
        ("largest_batched_problem", {}, lambda: blobs(400, 150)),
        ("most_merged_rows", {}, lambda: route_jobs.levels(600, 5, [0.0])),
        ("solves_whole_blocks", {"C": 10}, lambda: route_jobs.levels(700, 500, [0.9])),
        ("gathers_neighbourhoods", {"C": 100, "gamma": 0.6}, lambda: noise(3500, 7)),
        ("gathers_afresh", {"C": 10}, lambda: route_jobs.text(4000, 20_000, 8)),
        ("computes_own_rows", {"n_jobs": 1}, lambda: blobs(2500)),
        ("caches_eagerly", {"C": 30}, lambda: noise(2500, 40)),
        ("pivots_slow_blocks", {"C": 1e4}, lambda: noise(200, 2)),
        ("mirrors_proof", {"C": 10}, lambda: noise(1500, 20)),
    ],
)
def test_a_route_of_the_dual_solver(route, options, make):
    X, y = make()
    opened = SVC(**options).fit(X, y)
    with route_jobs.closed(route):
        closed = SVC(**options).fit(X, y)
    assert work(closed) != work(opened)
    assert_optimal(closed, X, y)


@pytest.mark.parametrize(
    ("route", "options", "make"),
    [
        ("factorises_hessian", {}, lambda: blobs(400, 20)),
        ("eases_steep_losses", {"C": 1e5}, lambda: blobs(300, 30, spread=0.4)),
        ("starts_from_sample", {}, lambda: blobs(20_000)),
        ("follows_l1_path", {"penalty": "l1", "C": 100}, lambda: noise(60, 1100)),
        ("follows_l1_path", {"penalty": "l1", "C": 100}, lambda: noise(60, 50)),
        ("gentle_trial_passes", {"C": 0.01}, lambda: blobs(20, 12)),
        ("pivots_l1_models", {"penalty": "l1", "C": 10}, lambda: noise(60, 1100)),
    ],
)
def test_a_route_of_the_linear_solvers(route, options, make):
    X, y = make()
    opened = LinearSVC(**options).fit(X, y)
    with route_jobs.closed(route):
        closed = LinearSVC(**options).fit(X, y)
    assert work(closed) != work(opened)
    assert closed.report_[0].converged
    assert closed.report_[0].primal_objective == pytest.approx(opened.report_[0].primal_objective, rel=2 * closed.tol)


def test_every_choice_has_a_job():
    assert sorted(route_jobs.JOBS) == sorted(route_jobs.CHOICES)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # the plain way may be too slow for tol
@pytest.mark.parametrize("choice", route_jobs.CHOICES)
def test_closing_a_route_keeps_its_jobs_answer(choice, monkeypatch):
    if choice == "repays_matrix_unit":
        if "amx" not in supported():
            pytest.skip("This processor has no matrix unit.")
        monkeypatch.setenv("FASTSVM_ISA", "amx")
    job = route_jobs.JOBS[choice]
    numbers, is_taken = route_jobs.run_noting(choice, job)
    if not is_taken and choice in NEED_THREADS and usable_cores() == 1:
        pytest.skip("There is one core.")
    assert is_taken
    with route_jobs.closed(choice):
        plain = job.prepare()()
    np.testing.assert_allclose(numbers, plain, rtol=0, atol=job.tolerance * np.abs(plain).max())
