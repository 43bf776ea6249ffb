"""`tune` and the advice follow the data's units."""

import json

import numpy as np
import pytest

import fastsvm
from fastsvm.io import dump_svmlight_file
from tests.problems import blobs

X, y = blobs(90, 3)
HISTOGRAMS = 1 + np.abs(X) / 100  # near each other, so that the chi-squared distance is far below the 1-norm


@pytest.mark.parametrize(
    ("kernel", "term"), [("laplacian", lambda x, z: np.abs(x - z)), ("chi2", lambda x, z: (x - z) ** 2 / (x + z))]
)
def test_the_gammas_are_centred_on_the_kernels_own_distance(run, monkeypatch, kernel, term):
    monkeypatch.setattr("fastsvm._cli.tune.WIDENINGS", 0)
    dump_svmlight_file(HISTOGRAMS, y, "data", zero_based=False)
    gammas = json.loads(run(f"tune --json -v 2 -c 1 -t {kernel} data m.fsvm").out)["cv_results"]["param_gamma"]
    centre = 1 / term(HISTOGRAMS, HISTOGRAMS.mean(axis=0)).sum(axis=1).mean()
    assert (min(gammas), max(gammas)) == pytest.approx((centre / 16, 16 * centre), rel=0.01)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_the_advised_gamma_mends_a_narrow_kernel(run, kernel):
    dump_svmlight_file(HISTOGRAMS, y, "data", zero_based=False)
    assert "use -g scale" in run(f"train -t {kernel} -g 1e9 data m.fsvm").err
    assert not run(f"train -t {kernel} -g scale data m.fsvm").err


@pytest.mark.parametrize("flags", ["", "--scale", "--solver linear"])
def test_tiny_targets_give_the_model_of_large_ones_scaled_down(run, flags):
    targets = X[:, 0] + np.sin(2 * X[:, 1])
    targets /= targets.std()
    scores = []
    predictions = []
    for unit in (1, 1e-5):
        dump_svmlight_file(X, unit * targets, "data", zero_based=False)
        ran = run(f"tune --json -s 3 -v 3 -c {3 * unit} -p {unit / 10} -g 0.5 {flags} data m.fsvm")
        assert "warning" not in ran.err
        scores.append(json.loads(ran.out)["best_score"])
        predictions.append(fastsvm.load("m.fsvm").predict(X) / unit)
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
    np.testing.assert_allclose(predictions[1], predictions[0], atol=0.02)


def test_the_best_flags_train_the_same_model_of_tiny_targets(run):
    dump_svmlight_file(X, 1e-5 * X[:, 0], "data", zero_based=False)
    best = run("tune -q -s 3 -v 3 -g 0.5 data tuned.fsvm").out.removeprefix("Best: ").partition(",")[0]
    run(f"train -s 3 {best} data again.fsvm")
    np.testing.assert_array_equal(fastsvm.load("again.fsvm").predict(X), fastsvm.load("tuned.fsvm").predict(X))
