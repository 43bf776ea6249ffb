"""Every fit ends, says why, and leaves a whole model."""

import threading

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC
from tests.problems import FAMILY, assert_same_bits, blobs, noise, outputs, task
from tests.reference import judge

ENDLESS = {"C": 1e9, "gamma": 0.01, "tol": 1e-9}  # on noise, for all that a test can wait


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("max_iter", [0, 1, 37])
def test_max_iter_counts_pair_updates(max_iter, classes):
    X, y = noise(900, classes=classes)
    with pytest.warns(ConvergenceWarning, match=r"reached max_iter.*gap.* is \d.*Raise max_iter") as caught:
        model = SVC(max_iter=max_iter).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert set(model.n_iter_) == {max_iter}
    assert (model.fit_status_, model.report_[0].status, model.report_[0].converged) == (1, "max_iter", False)
    assert max(report.violation for report in model.report_) == pytest.approx(judge(model, X, y).violation)
    assert model.predict(X).shape == y.shape


@pytest.mark.parametrize("classes", [2, 4])
def test_max_time_gives_every_pair_a_start(classes):
    X, y = noise(4000, classes=classes)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=0.05, **ENDLESS).fit(X, y)
    assert model.n_iter_.min() > 0
    assert judge(model, X, y).imbalance < 1e-11


@pytest.mark.parametrize("kind", FAMILY)
@pytest.mark.parametrize("max_iter", [0, 20])
def test_the_whole_family_stops_with_a_usable_model(kind, max_iter):
    X, y = task(kind, 600)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = kind(max_iter=max_iter).fit(X, y)
    assert np.isfinite(outputs(model, X)).all()
    assert judge(model, X, y).imbalance < 1e-11


def test_a_tol_below_rounding_stalls_with_a_warning():
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="rounding.*raise tol"):
        model = SVC(tol=1e-30).fit(X, y)
    assert judge(model, X, y).violation < 1e-11


def test_pivots_rescue_a_fit_that_smo_alone_never_ends():
    X, y = noise(40, 2)
    model = SVC(kernel="poly", degree=1, gamma=1e6, C=1e3).fit(X, y)
    assert judge(model, X, y).violation <= model.tol
    assert model.n_iter_[0] < 100_000


@pytest.mark.long
def test_a_matrix_that_has_no_optimum_ends_with_a_warning():
    K = 5 * np.eye(6) + 40 * (np.eye(6, k=1) - np.eye(6, k=-1))  # not symmetric
    with pytest.warns(ConvergenceWarning, match="work budget|rounding"):
        model = SVC(kernel="precomputed", C=1e3).fit(K, [0, 1] * 3)
    assert model.n_iter_[0] < 21_000_000


def test_callback_sees_progress_and_changes_nothing():
    X, y = blobs(2000, classes=3)
    seen = []
    model = SVC(callback=lambda progress: seen.append((progress, threading.current_thread()))).fit(X, y)
    assert_same_bits(model, SVC().fit(X, y))
    assert {thread for _, thread in seen} == {threading.current_thread()}
    assert {(progress.problem, progress.n_problems) for progress, _ in seen} == {(0, 3), (1, 3), (2, 3)}
    first = [progress for progress, _ in seen if progress.problem == 0]
    assert (np.diff([[p.iterations, p.dual_objective, p.seconds] for p in first], axis=0) >= 0).all()
    assert 0 < first[-1].dual_objective <= model.report_[0].dual_objective + 1e-3
    assert first[-1].n_support > 0


def test_callback_stops_the_fit():
    calls = []
    with pytest.warns(ConvergenceWarning, match="3 of 3 problems.*callback"):
        model = SVC(callback=lambda p: calls.append(p) or len(calls) == 2).fit(*noise(3000, classes=3))
    assert len(calls) == 2
    assert model.n_iter_[0] == calls[-1].iterations


def test_a_failed_fit_leaves_the_earlier_model_whole():
    X, y = blobs(classes=3)
    model = SVC().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ZeroDivisionError):
        model.set_params(callback=lambda _: 1 / 0, gamma=9, kernel="poly").fit(*noise(3000))
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X[:, :2], 0 * y)
    np.testing.assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(("classes", "n_jobs"), [(2, 1), (2, 3), (4, 3)])
def test_ctrl_c_stops_the_fit_and_its_threads(classes, n_jobs, ctrl_c):
    X, y = blobs()
    model, threads = SVC().fit(X, y), threading.enumerate()
    before = model.decision_function(X)
    model.set_params(n_jobs=n_jobs, max_time=60, **ENDLESS)
    ctrl_c(lambda: model.fit(*noise(20000, classes=classes)))
    assert threading.enumerate() == threads
    np.testing.assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("classes", [2, 3])
def test_verbose_draws_a_bar(capsys, classes):
    threads = threading.enumerate()
    SVC(verbose=True).fit(*blobs(1500, classes=classes))
    out, err = capsys.readouterr()
    last = err.split("\r")[-1]
    assert out == ""
    assert all(part in last for part in ("gap closed: 100%", "00:0", "violation", "support vectors"))
    assert threading.enumerate() == threads


def test_quiet_by_default(capfd):
    SVC().fit(*blobs())
    assert capfd.readouterr() == ("", "")
