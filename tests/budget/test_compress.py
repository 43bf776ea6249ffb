"""`compress`: the answers are kept on new rows, and the result is a model like any other."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm import SVC, SVDD, SVR, compress
from fastsvm._compression.change import measure_change
from fastsvm._model.rules import OneVsRest
from fastsvm.explain import shapley_values
from fastsvm.io import read_libsvm_model, to_c, to_onnx, write_libsvm_model
from tests.io.runtimes import Compiled
from tests.io.test_onnx import assert_reproduced
from tests.problems import blobs, noise, outputs
from tests.route_jobs import text

X, CLASSES = blobs(6000, 3, 3, spread=0.8)
X = np.abs(X + 2)
NEW = X[3000:]
X = X[:3000]
TARGETS = {
    "two": CLASSES[:3000] > 0,
    "three": CLASSES[:3000],
    "labels": np.column_stack([CLASSES[:3000] == 0, CLASSES[:3000] == 1]).astype(int),
    "number": np.sin(X[:, 0]) + CLASSES[:3000],
    "numbers": np.column_stack([1e6 + 100 * CLASSES[:3000], np.sin(X[:, 0]) + CLASSES[:3000]]),
    "none": None,
}
MODELS = {
    "svc": (SVC(probability=True, random_state=0), "two"),
    "three classes": (SVC(probability=True, random_state=0, decision_function_shape="ovo"), "three"),
    "nu": (fastsvm.NuSVC(nu=0.7), "three"),
    "labels": (SVC(), "labels"),
    "svr": (SVR(), "number"),
    "targets": (SVR(C=10), "numbers"),
    "quantiles": (fastsvm.QuantileSVR(quantile=[0.8, 0.2]), "number"),
    "one class": (fastsvm.OneClassSVM(nu=0.2), "none"),
    "sphere": (SVDD(kernel="poly", degree=2, coef0=1, nu=0.2), "none"),
    "ball": (SVDD(kernel="linear", nu=0.2), "none"),
    "linear": (SVC(kernel="linear"), "two"),
    "linear pairs": (SVC(kernel="linear"), "three"),
    "nystroem": (fastsvm.NystroemSVC(), "three"),
    "sgd": (fastsvm.KernelSGDClassifier(loss="log_loss", alpha=0.01, random_state=0), "two"),
    "budget": (fastsvm.BudgetSVR(n_vectors=100, max_iter=25), "number"),
    **{name: (SVC(kernel=name), "two") for name in ("laplacian", "chi2", "cosine", "tanimoto")},
    "poly": (SVC(kernel="poly", gamma=0.1), "three"),
    "sigmoid": (SVC(kernel="sigmoid", gamma=0.02, coef0=-1), "two"),
}


def fitted(name):
    model, targets = MODELS[name]
    return model if model._is_fitted else model.fit(X, TARGETS[targets])


def change(model, small, rows):
    before, after = (each.predict(rows).reshape(rows.shape[0], -1) for each in (model, small))
    if model._estimator_type == "regressor":
        return (np.square(before - after).mean(axis=0) / before.var(axis=0)).max()
    return (before != after).any(axis=1).mean()


@pytest.mark.quick_one_in(4)
@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_keeps_its_answers(name, tmp_path):
    model = fitted(name)
    before = pickle.dumps(model)
    small = compress(model, X, tol=0.01)
    account = small.compression_
    assert pickle.dumps(model) == before
    assert type(small) is type(model)
    assert account["vectors"] < account["original_vectors"] / 5
    assert account["change"] <= 0.01
    assert change(model, small, NEW) < 0.016
    if hasattr(model, "predict_proba"):
        assert np.abs(small.predict_proba(NEW) - model.predict_proba(NEW)).mean() < 0.03

    fastsvm.save(small, tmp_path / "small.fsvm")
    loaded = fastsvm.load(tmp_path / "small.fsvm")
    assert loaded.compression_ == account
    np.testing.assert_array_equal(outputs(loaded, NEW), outputs(small, NEW))
    assert_reproduced(small, NEW[:50].astype(np.float32))


@pytest.mark.parametrize("name", ["svc", "three classes", "sphere", "ball", "linear pairs"])
@pytest.mark.quick_one_in(2)
def test_c(name, tmp_path):
    small = compress(fitted(name), X, n_vectors=12)
    compiled = Compiled(to_c(small), tmp_path)
    np.testing.assert_allclose(
        compiled.filled("scores", "SCORES", NEW[:20]).ravel(), outputs(small, NEW[:20]).ravel(), rtol=1e-7, atol=1e-7
    )


@pytest.mark.parametrize("name", ["svc", "three classes", "svr"])
def test_shapley_values_add_up(name):
    small = compress(fitted(name), X, n_vectors=12)
    values = shapley_values(small, NEW[:5], X[:10])
    np.testing.assert_allclose(
        values.sum(axis=1), outputs(small, NEW[:5]) - outputs(small, X[:10]).mean(axis=0), atol=1e-8
    )


@pytest.mark.parametrize("name", ["svc", "linear", "svr", "one class"])
def test_libsvm_and_scikit_learn_take_all_but_shared_vectors(name, tmp_path):
    small = compress(fitted(name), X, n_vectors=12)
    write_libsvm_model(small, tmp_path / "model")
    for twin in (read_libsvm_model(tmp_path / "model"), fastsvm.to_sklearn(small)):
        values = getattr(twin, "decision_function", twin.predict)(NEW)
        np.testing.assert_allclose(values, outputs(small, NEW), atol=1e-6)


def test_shared_vectors_are_refused_where_they_have_no_place(tmp_path):
    small = compress(fitted("three classes"), X, n_vectors=12)
    for convert in (fastsvm.to_sklearn, lambda model: write_libsvm_model(model, tmp_path / "model")):
        with pytest.raises(ValueError, match="three or more classes share"):
            convert(small)


def test_a_smaller_tol_takes_more_vectors_and_a_size_is_kept():
    model = fitted("svr")
    loose, tight = (compress(model, X, tol=tol) for tol in (0.02, 1e-4))
    assert len(loose.support_) < len(tight.support_)
    assert change(model, tight, NEW) < 3e-4
    fewer = compress(model, X, n_vectors=len(tight.support_) // 3)
    assert fewer.support_vectors_.shape == (len(tight.support_) // 3, 3)
    assert fewer.compression_["change"] > 1e-4


def test_the_change_is_measured_on_rows_that_were_not_fitted():
    rows, y = noise(1400, 12)
    model = SVR(C=100, gamma=0.3).fit(rows[:1000], y[:1000])
    small = compress(model, rows[1000:1200], n_vectors=100)  # enough numbers to match any 200 values
    assert small.compression_["checked_rows"] == 50
    assert small.compression_["change"] > change(model, small, rows[1200:]) / 2 > 0.1


def test_a_model_that_cannot_shrink_comes_back_whole_with_a_warning():
    rows, y = noise(400, 20)
    model = SVC(C=100, gamma=0.3).fit(rows, y)
    with pytest.warns(UserWarning, match="could not be made smaller within tol=0.005.*all 400 vectors"):
        small = compress(model, rows)
    assert small is not model
    assert (small.compression_["vectors"], small.compression_["change"]) == (400, 0)
    np.testing.assert_array_equal(small.decision_function(rows), model.decision_function(rows))


def rbf(A, B):
    return rbf_kernel(A, B, gamma=0.3)


@pytest.mark.parametrize("kernel", ["precomputed", rbf])
def test_given_kernels_get_picked_vectors(kernel):
    rows, new = (rbf(each, X[:1500]) if kernel == "precomputed" else each for each in (X[:1500], NEW))
    model = SVC(kernel=kernel).fit(rows, TARGETS["three"][:1500])
    small = compress(model, rows, tol=0.01)
    assert set(small.support_) < set(model.support_)
    assert len(small.support_) < len(model.support_) / 5
    assert change(model, pickle.loads(pickle.dumps(small)), new) < 0.016


def test_wide_sparse_rows_get_picked_vectors():
    rows, y = text(600, 5000, 20)
    model = SVC().fit(rows, y)
    small = compress(model, rows, n_vectors=50)
    assert sparse.issparse(small.support_vectors_)
    assert (small.support_vectors_ != rows[small.support_]).nnz == 0
    assert change(model, small, rows) < 0.35


def test_a_table_keeps_its_schema():
    frame = pd.DataFrame(X * [1, 1e3, 1e-3], columns=list("abc")).assign(kind=np.array(["u", "v"])[CLASSES[:3000] % 2])
    labels = np.where(X[:, 0] + np.sin(7 * X[:, 1]) > 2.3, "high", "low")
    pipeline = make_pipeline(fastsvm.TableEncoder(), SVC()).fit(frame, labels)
    small = compress(pipeline, frame, tol=0.02)
    assert small.compression_["vectors"] < small.compression_["original_vectors"] / 5
    assert np.mean(small.predict(frame) != pipeline.predict(frame)) < 0.02
    assert small.predict(frame[:3].to_dict("records")).tolist() == small.predict(frame[:3]).tolist()
    assert [each.name for each in to_onnx(small).graph.input] == [each.name for each in to_onnx(pipeline).graph.input]


def test_threads_change_no_bit_and_a_refit_is_an_exact_model_again():
    model = fitted("three classes")
    one, five = (compress(model, X, n_vectors=40, n_jobs=jobs) for jobs in (1, 5))
    np.testing.assert_array_equal(one.dual_coef_, five.dual_coef_)
    one.set_params(warm_start=True).fit(X, TARGETS["three"])
    assert not hasattr(one, "compression_")
    np.testing.assert_array_equal(one.dual_coef_, model.dual_coef_)


@pytest.mark.parametrize(
    ("model", "rows", "options", "words"),
    [
        (SVC(), X, {}, "not fitted"),
        (fastsvm.LinearSVC().fit(X, TARGETS["two"]), X, {}, "nothing to compress"),
        (None, X[:50], {}, "X has 50 rows, and compress needs 100"),
        (None, X[:2], {"n_vectors": 5}, "X has 2 rows, and compress needs 40"),
        (None, X[:, :2], {}, "X has 2 features"),
        (None, X * np.nan, {}, "NaN"),
        (None, X, {"tol": 0}, "'tol' parameter of compress"),
        (None, X, {"n_vectors": 2.5}, "'n_vectors' parameter of compress"),
    ],
)
def test_refusals(model, rows, options, words):
    with pytest.raises(ValueError, match=words):
        compress(model or fitted("svc"), rows, **options)


@settings(max_examples=10)
@given(seed=st.integers(0, 999), error=st.floats(0.003, 0.03), bias=st.floats(-1, 1))
def test_the_expected_change_is_near_that_of_many_rows(seed, error, bias):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=(400_000, 1))
    new = true + error * (bias + rng.normal(size=true.shape))
    rule = OneVsRest(np.arange(2))
    plain = np.mean((true > 0) != (new > 0))
    assert 0.75 * plain < measure_change(rule, true[:8000], new[:8000]).expected < 2.5 * plain


@pytest.mark.parametrize("C", [1, 100])
@pytest.mark.quick_one_in(2)
def test_more_vectors_come_nearer_even_beyond_the_rows(C):
    rng = np.random.default_rng(2)
    rows = rng.lognormal(size=(20_000, 3))
    y = rows[:, 0] * rows[:, 1] + rows[:, 2] + rng.normal(size=len(rows))
    model = SVR(C=C).fit(rows[:3000], y[:3000])
    assert change(model, compress(model, rows[:3000], n_vectors=200), rows[3000:]) < 0.003
    assert compress(model, rows[:3000]).compression_["vectors"] < 100
