"""The Laplacian, chi-squared, cosine, Tanimoto and min-max kernels, wherever a kernel can go."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise

import fastsvm
from fastsvm import SVC, SVCCV, SVR, KernelSGDClassifier, NystroemSVC, NystroemSVR
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.forms.bits import Bits
from fastsvm.io import dump_svmlight_file, write_libsvm_model
from fastsvm.kernels import check_mercer, kernel_matrix
from tests import reference
from tests.problems import DOMAIN_KERNELS, FAMILY, assert_optimal, assert_same_bits, counts, outputs

every_kernel = pytest.mark.parametrize("kernel", DOMAIN_KERNELS.values(), ids=DOMAIN_KERNELS)
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])


@pytest.mark.parametrize("name", ["laplacian", "chi2", "cosine"])
def test_scikit_learns_values(name):
    X, options = counts()[0], DOMAIN_KERNELS[name].copy()
    wanted = pairwise.pairwise_kernels(X, X[:40], metric=options.pop("kernel"), **options)
    np.testing.assert_allclose(kernel_matrix(X, X[:40], **DOMAIN_KERNELS[name]), wanted, atol=1e-14)
    assert check_mercer(name, X)


@FORMS
@every_kernel
@pytest.mark.parametrize(
    "kind", [kind if kind in (SVC, SVR) else pytest.param(kind, marks=pytest.mark.long) for kind in FAMILY]
)
@pytest.mark.parametrize(("features", "density"), [(12, 0.9), (60, 0.15), (900, 0.01), (300, 1)])
@pytest.mark.quick_one_in(3)
def test_the_optimum_and_the_predictions(kind, kernel, form, features, density):
    (X, y), new = counts(220, features, density=density), counts(70, features, density=density, seed=1)[0]
    X, new = (np.float32(each) * 4 / (features * density) for each in (X[1:], new))
    model = kind(**kernel).fit(form(X), y := y[1:] % 2)
    assert_optimal(model, X, y)
    wanted = reference.expansions(model, X, new, reference.dense(model.dual_coef_).T)[:, 0] + model.intercept_
    np.testing.assert_allclose(outputs(model, form(np.float64(new))), wanted, atol=1e-9 * (1 + np.abs(wanted).max()))
    np.testing.assert_allclose(outputs(model, form(new)), wanted, atol=1e-3 * (1 + np.abs(wanted).max()))
    assert outputs(model, np.float64(new[5:6])) == outputs(model, np.float64(new))[5]


@every_kernel
@pytest.mark.parametrize(
    ("rows", "classes"),
    [(700, 3), pytest.param(2500, 2, marks=pytest.mark.long), pytest.param(2500, 9, marks=pytest.mark.long)],
)
def test_larger_fits(kernel, rows, classes, isa):
    X, y = counts(rows, 20, classes)
    model = SVC(**kernel, C=5).fit(X, y)
    assert_optimal(model, X, y)
    assert_same_bits(model, SVC(**kernel, C=5, n_jobs=1).fit(X, y))
    np.testing.assert_array_equal(model.predict(X)[:60], [model.predict(row[None])[0] for row in X[:60]])


@FORMS
@pytest.mark.parametrize("name", ["tanimoto", "minmax", "cosine"])
@pytest.mark.quick_one_in(5)
def test_counting_bits_changes_no_prediction(name, form, isa, monkeypatch):
    X, y = counts(700, 300, 2)
    X = X > 1
    made = []
    original = Bits.__init__
    monkeypatch.setattr(Bits, "__init__", lambda *given: made.append(given[-1]) or original(*given))
    model = SVC(kernel=name).fit(form(X), y)
    counted = model.decision_function(form(X))
    assert made == [Purpose.TRAINING, Purpose.VALUES]
    assert_optimal(model, X, y)
    lookalike = np.r_[[0.5] * 4, 2.0, [0.0] * 295]  # its squares add up to its count of values
    mixed = model.decision_function(form(np.vstack([X, lookalike])))
    np.testing.assert_array_equal(mixed[:-1], counted)
    assert mixed[-1] == model.decision_function(form(lookalike[None]))


@every_kernel
def test_hashed_columns(kernel):
    X, y = counts(60, 9, 2)
    known = X * (np.arange(9) < 6)

    def hashed(rows):
        rows = sparse.csr_matrix(rows)
        return sparse.csr_matrix((rows.data, rows.indices * 10**8, rows.indptr), shape=(60, 2**30))

    wanted = SVC(**kernel).fit(known, y).decision_function(X)
    np.testing.assert_allclose(SVC(**kernel).fit(hashed(known), y).decision_function(hashed(X)), wanted, atol=5e-3)


@every_kernel
def test_searches_and_approximations(kernel):
    X, y = counts(200, 6, 2, 0.9)
    exact = SVC(**kernel).fit(X, y)
    assert np.mean(NystroemSVC(**kernel, n_components=200).fit(X, y).predict(X) == exact.predict(X)) > 0.97
    scores = [model.fit(X, y).score(X, y) for model in (NystroemSVR(**kernel, n_components=200), SVR(**kernel))]
    assert scores[0] == pytest.approx(scores[1], abs=0.1)
    assert KernelSGDClassifier(**kernel, alpha=0.005, random_state=0).fit(X, y).score(X, y) > exact.score(X, y) - 0.1
    search = SVCCV(kernel=kernel["kernel"], Cs=3, gammas=3).fit(X, y)
    assert ("gamma" in search.best_params_) == ("gamma" in kernel)
    assert search.best_score_ > 0.6


@FORMS
@pytest.mark.parametrize("name", ["chi2", "minmax"])
def test_a_negative_cell_is_named(name, form):
    X, y = counts()
    (bad := X.copy())[17, 4] = -0.5
    message = f"has -0.5 \\(row 17, column 4\\), but the '{name}' kernel"
    for kind in (SVC, SVR, SVCCV, NystroemSVC, KernelSGDClassifier):
        with pytest.raises(ValueError, match=message):
            kind(kernel=name).fit(form(bad), y)
        with pytest.raises(ValueError, match=message):
            kind(kernel=name).fit(X, y).predict(form(bad))
    with pytest.raises(ValueError, match=f"Y {message}"):
        kernel_matrix(X, form(bad), kernel=name)


@every_kernel
def test_extreme_scales(kernel):
    X, y = counts(90, 5, 2)
    wanted = SVC(**kernel).fit(X, y).decision_function(X)
    for unit in (1e-100, 1e-12, 1e12, 1e100):
        scaled = kernel | ({"gamma": kernel["gamma"] / unit} if "gamma" in kernel else {})
        np.testing.assert_allclose(SVC(**scaled).fit(X * unit, y).decision_function(X * unit), wanted, atol=5e-3)
    with pytest.raises(ValueError, match="Row 1 has values too large"):
        SVC(**kernel).fit(np.r_[X[:1], 1e300 * X[1:2], X[2:]], y)


def test_the_laplacian_of_timestamps():
    X, y = counts(200, 3, 2, 1)
    near, far = (SVC(kernel="laplacian", gamma=1).fit(X + at, y).decision_function(X + at) for at in (0, 1.7e9))
    np.testing.assert_allclose(far, near, atol=5e-3)


@every_kernel
@pytest.mark.quick_one_in(3)
def test_files_and_the_command(kernel, run):
    X, y = counts()
    dump_svmlight_file(X, y, "data", zero_based=False)
    run(f"train -t {kernel['kernel']} -g 0.2 data")
    model = fastsvm.load("data.fsvm")
    np.testing.assert_allclose(model.decision_function(X), SVC(**kernel).fit(X, y).decision_function(X), atol=1e-2)
    run(f"tune -t {kernel['kernel']} -c 1 --scale data m.fsvm")
    run("predict data m.fsvm out")
    run("plot m.fsvm data --columns 1,2 -o plane.png")
    assert f"cannot hold the {kernel['kernel']!r}" in run(f"train -t {kernel['kernel']} data m.model", fails=True).err
    for convert in (fastsvm.to_sklearn, lambda model: write_libsvm_model(model, "m")):
        with pytest.raises(ValueError, match=kernel["kernel"]):
            convert(SVC(**kernel).fit(X, y))
