"""A fit goes on from its checkpoint, and only from its own."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVDD, SVR, NuSVC
from fastsvm._kernels import named
from fastsvm._solve.dual import checkpoint
from fastsvm.io import dump_svmlight_file
from tests.problems import FAMILY, assert_optimal, assert_same_bits, blobs, outputs, task
from tests.release import cases
from tests.sweeps import in_turn

X, y = blobs(300)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


@pytest.fixture
def every_round(monkeypatch):
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", lambda *_: True)


def crash_at(share, steps, problem=0):
    def callback(progress):
        if progress.problem == problem and progress.iterations > share * steps:
            raise KeyboardInterrupt

    return callback


def stop_early(path, X=X, y=y, **params):
    with pytest.warns(ConvergenceWarning):
        return SVC(checkpoint=path, max_iter=20, **params).fit(X, y)


@pytest.mark.quick_one_in(2)
@pytest.mark.usefixtures("every_round")
@pytest.mark.parametrize(("kind", "share"), in_turn(FAMILY, [0.3, 0.7]))
def test_an_interrupted_fit_goes_on(kind, share, path):
    X, y = task(kind, 4000, classes=2)
    whole = kind(tol=1e-5).fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        kind(tol=1e-5, checkpoint=path, callback=crash_at(share, steps := whole.report_[0].iterations)).fit(X, y)
    resumed = kind(tol=1e-5, checkpoint=path).fit(X, y)
    assert_optimal(resumed, X, y)
    assert resumed.report_[0].iterations < steps
    assert not path.exists()


@pytest.mark.usefixtures("every_round")
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_a_fit_of_repeated_rows_goes_on(kind, path):
    X, y = task(kind, 3000, classes=2)
    X, y = np.vstack([X, X[:1500]]), np.concatenate([y, y[:1500]])
    steps = kind(tol=1e-5).fit(X, y).report_[0].iterations
    with pytest.raises(KeyboardInterrupt):
        kind(tol=1e-5, checkpoint=path, callback=crash_at(0.7, steps)).fit(X, y)
    resumed = kind(tol=1e-5, checkpoint=path).fit(X, y)
    assert_optimal(resumed, X, y)
    assert "merged rows" in resumed.report_[0].route
    assert resumed.report_[0].history["violation"][0] < 1  # a cold start's is 2 or more


@pytest.mark.usefixtures("every_round")
def test_finished_pairs_are_kept_with_their_calibration(path):
    X, y = blobs(900, classes=3)
    whole, seen = SVC(probability=True, random_state=0).fit(X, y), set()
    with pytest.raises(KeyboardInterrupt):
        SVC(probability=True, random_state=0, checkpoint=path, callback=crash_at(0, 0, 2)).fit(X, y)
    resumed = SVC(probability=True, random_state=0, checkpoint=path, callback=lambda news: seen.add(news.problem))
    assert_optimal(resumed.fit(X, y), X, y)
    assert seen == {2}
    for name in ("probA_", "probB_", "intercept_", "margin_", "n_iter_"):
        np.testing.assert_array_equal(getattr(resumed, name)[:2], getattr(whole, name)[:2])


@pytest.mark.usefixtures("every_round")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_saving_changes_no_bit(container, path):
    X, y = blobs(1200, classes=4)
    assert_same_bits(SVC(checkpoint=path, n_jobs=3).fit(container(X), y), SVC().fit(container(X), y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_can_run_in_instalments(path):
    X, y = task(SVR, 500)
    model = SVR(checkpoint=path, max_iter=200)
    calls = next(calls for calls in range(1, 50) if not model.fit(X, y).fit_status_)
    assert calls > 2
    assert_optimal(model, X, y)


def test_after_a_kill(path, tmp_path):
    code = f"""if True:
        import os, time, numpy as np, fastsvm
        from tests.problems import blobs
        def dawdle(progress):
            time.sleep(0.25)
            if "state_0" in np.load({str(path)!r}):
                os.kill(os.getpid(), 9)
        fastsvm.SVC(checkpoint={str(path)!r}, callback=dawdle).fit(*blobs(6000))
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    np.save(tmp_path / "X.npy", (data := blobs(6000))[0])
    resumed, whole = SVC(checkpoint=path).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), data[1]), SVC().fit(*data)
    assert resumed.n_iter_ < whole.n_iter_
    np.testing.assert_allclose(outputs(resumed, X), outputs(whole, X), atol=5e-3)


@pytest.mark.parametrize(
    ("params", "data"),
    [
        *[({name: value}, (X, y)) for name, value in {"C": 2, "gamma": 1, "tol": 0.1, "kernel": "poly"}.items()],
        ({"probability": True}, (X, y)),
        ({}, (X[::-1], y)),
        ({}, (X[1:], y[1:])),
        ({}, (X, 1 - y)),
        ({}, (X, y, 1 + y)),
    ],
)
def test_other_data_or_parameters_are_refused(params, data, path):
    stop_early(path, gamma=0.2)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match="other data or parameters"):
        SVC(checkpoint=path, **{"gamma": 0.2} | params).fit(*data)
    assert path.read_bytes() == saved


def test_damage_is_refused_and_a_strange_file_is_left_alone(path):
    stop_early(path)
    saved, middle = path.read_bytes(), path.stat().st_size // 2
    for content in (b"my thesis", saved[:middle], saved[:middle] + bytes([saved[middle] ^ 1]) + saved[middle + 1 :]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not a fastsvm checkpoint"):
            SVC(checkpoint=path).fit(X, y)
        assert path.read_bytes() == content


def test_unusable_paths_fail_at_once(path, tmp_path):
    for params, error, message in (
        ({"checkpoint": tmp_path / "missing" / "file"}, OSError, "missing"),
        ({"checkpoint": tmp_path}, ValueError, "not a regular file"),
        ({"checkpoint": 3}, ValueError, "must be None, or a path"),
        ({"checkpoint": path, "kernel": np.inner}, ValueError, "kernel function"),
    ):
        with pytest.raises(error, match=message):
            SVC(callback=pytest.fail, **params).fit(X, y)


@pytest.mark.usefixtures("every_round")
def test_a_failed_write_does_not_lose_the_fit(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    model = SVC(
        checkpoint=folder / "file", callback=lambda _: folder.exists() and not folder.rename(tmp_path / "moved")
    )
    with pytest.warns(UserWarning, match="could not be updated"):
        assert_optimal(model.fit(X, y), X, y)


def test_the_command(run):
    dump_svmlight_file(X, y, "data", zero_based=False)
    assert "max_iter" in run("train --checkpoint saved --max-iter 50 data").err
    assert "other data" in run("train --checkpoint saved -c 3 data", fails=True).err
    assert "also an input" in run("train --checkpoint data data", fails=True).err
    assert "of its own" in run("train --checkpoint data.model data", fails=True).err
    assert "--solver kernel" in run("train --checkpoint saved --solver linear data", fails=True).err
    assert not run("train --checkpoint saved data model.fsvm").err
    assert not Path("saved").exists()


def test_a_fit_that_can_get_no_further_leaves_no_file(path):
    labels = np.arange(len(X)) % 2
    with pytest.warns(ConvergenceWarning, match="margin vanishes"):
        NuSVC(nu=0.02, kernel="linear", checkpoint=path).fit(X, labels)
    assert not path.exists()


def test_a_checkpoint_brings_its_own_centre(path):
    """So a later release may centre rows in another way, and still resume."""
    far = X + 1000
    stop_early(path, far, gamma=0.5)
    with np.load(path) as saved:
        centre = saved["centre"]
    np.testing.assert_allclose(centre, 1000, atol=5)
    with np.load(path) as saved:
        moved = dict(saved) | {"centre": centre + 0.25}
    with open(path, "wb") as file:
        np.savez(file, **moved)
    stop_early(path, far, gamma=0.5)
    with np.load(path) as saved:
        np.testing.assert_array_equal(saved["centre"], centre + 0.25)


def test_a_sphere_resumes_where_powers_are_rounded_otherwise(path, monkeypatch):
    with pytest.warns(ConvergenceWarning):
        SVDD(kernel="poly", checkpoint=path, max_iter=5).fit(X)
    monkeypatch.setitem(named.UFUNCS, "Pow", lambda *operands: np.nextafter(np.power(*operands), np.inf))
    assert SVDD(kernel="poly", checkpoint=path).fit(X).report_[0].converged


@pytest.mark.parametrize("change", [{"coef0": 0.31}, {"nu": 0.21}, {"degree": 2}])
def test_a_first_format_sphere_of_other_parameters_is_refused(change, path):
    _, params, rows, _ = cases.CHECKPOINTS["curved_sphere"]
    shutil.copy(Path(__file__).parents[1] / "fixtures/4d6b601/curved_sphere.checkpoint", path)
    with pytest.raises(ValueError, match="other data or parameters"):
        SVDD(**params | change, checkpoint=path).fit(rows, None, cases.WEIGHTS)
