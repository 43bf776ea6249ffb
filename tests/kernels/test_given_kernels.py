"""kernel="precomputed", and kernel functions."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import cross_val_score

from fastsvm import SVC
from fastsvm._kernels import make_kernel
from fastsvm._kernels.given import BoundFunction
from tests.problems import FAMILY, assert_optimal, blobs, outputs, task
from tests.reference import dense, kernel_matrix


def gaussian(A, B):
    return kernel_matrix(dense(A), dense(B), gamma=0.3)


def shared_letters(A, B):
    return [[len(set(a) & set(b)) for b in B] for a in A]


@pytest.mark.parametrize("kind", FAMILY)
def test_both_match_the_built_in_kernel(kind):
    (X, y), rows = task(kind, 700), blobs(33, seed=1)[0]
    expected = outputs(kind(gamma=0.3, tol=1e-8).fit(X, y), rows)
    for kernel, train, test in ((gaussian, X, rows), ("precomputed", gaussian(X, X), gaussian(rows, X))):
        model = kind(kernel=kernel, tol=1e-8).fit(train, y)
        assert_optimal(model, train, y)
        np.testing.assert_allclose(outputs(pickle.loads(pickle.dumps(model)), test), expected, atol=1e-5)
        theirs = getattr(svm, kind.__name__)(kernel=kernel).fit(train, y)
        assert (model.support_vectors_.shape, model.shape_fit_) == (theirs.support_vectors_.shape, theirs.shape_fit_)


@pytest.mark.parametrize("layout", [np.asfortranarray, np.float32, lambda K: K[::-1].copy()[::-1], np.ndarray.tolist])
def test_precomputed_in_any_layout(layout):
    X, y = blobs()
    K = layout(gaussian(X, X))
    model = SVC(kernel="precomputed").fit(K, y)
    assert_optimal(model, K, y)
    np.testing.assert_allclose(model.decision_function(K), SVC(gamma=0.3).fit(X, y).decision_function(X), atol=5e-3)


def test_cross_validation_slices_a_precomputed_kernel_both_ways():
    X, y = blobs()
    scores = cross_val_score(SVC(kernel="precomputed"), gaussian(X, X), y)
    np.testing.assert_array_equal(scores, cross_val_score(SVC(gamma=0.3), X, y))


def test_bad_precomputed_kernels():
    X, y = blobs(20)
    with pytest.raises(ValueError, match="square"):
        SVC(kernel="precomputed").fit(X, y)
    with pytest.raises(TypeError, match="Sparse precomputed"):
        SVC(kernel="precomputed").fit(sparse.eye(20), y)
    with pytest.raises(ValueError, match="expecting 20"):
        SVC(kernel="precomputed").fit(X @ X.T, y).predict(X)


def test_an_indefinite_matrix_has_no_margin():
    X, y = blobs(50)
    assert np.isnan(SVC(kernel="precomputed").fit(np.tanh(X @ X.T), y).margin_).all()


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, dict.fromkeys])
def test_rows_need_not_be_numbers(container):
    words = container(["cat", "act", "tact", "dog", "god", "good", "fish", "his", "if"])
    model = SVC(kernel=shared_letters, probability=True).fit(words, [0, 0, 0, 1, 1, 1, 2, 2, 2])
    assert model.predict(["at", "goo", "hi"]).tolist() == [0, 1, 2]
    assert model.predict_proba(words).shape == (9, 3)


@pytest.mark.parametrize("container", [sparse.coo_array, pd.DataFrame, np.ndarray.tolist])
def test_a_function_gets_its_own_kind_of_rows(container):
    X, y = blobs()
    kinds = set()
    SVC(kernel=lambda A, B: kinds.update([type(A), type(B)]) or gaussian(A, B)).fit(container(X), y).predict(
        container(X)
    )
    assert kinds == {sparse.csr_array if container is sparse.coo_array else type(container(X))}


def test_beyond_cache_size_a_function_is_asked_for_blocks_on_the_calling_thread():
    X, y = blobs(6000, classes=3, spread=0.2)
    calls = []

    def kernel(A, B):
        calls.append((len(A) * len(B), threading.current_thread()))
        return A @ B.T

    SVC(kernel=kernel, n_jobs=4, cache_size=100).fit(X, y)
    sizes, threads = zip(*calls, strict=True)
    assert set(threads) == {threading.current_thread()}
    assert max(sizes) < 1e6
    assert sum(sizes) < len(X) ** 2 / 4


def test_within_cache_size_a_function_is_called_for_the_whole_matrix_and_only_support_vectors_are_kept():
    (X, y), shapes = blobs(600, classes=6, spread=0.2), []
    model = SVC(kernel=lambda A, B: shapes.append((len(A), len(B))) or A @ B.T).fit(X, y)
    model.predict(X[:9])
    whole, check, query = shapes
    assert (whole, check[0] < 5, query) == ((600, 600), True, (9, len(model.support_)))


TRAIN, TEST = blobs(150, classes=3)[0] + 0.5, blobs(40, seed=1)[0]


def looked_up(A, B):
    assert B is TRAIN
    return gaussian(TRAIN if A is B else TEST, TRAIN)


def against_the_training_rows(A, _):
    return gaussian(A, TRAIN)


def scaled_by_the_batch(A, B):
    return gaussian(A / B.std(), B / B.std())


def with_a_ridge(A, B):
    return gaussian(A, B) + (np.eye(len(A)) if A is B else 0)


@pytest.mark.parametrize("cache_size", [1024, 0.01])
@pytest.mark.parametrize("kernel", [looked_up, against_the_training_rows, scaled_by_the_batch, with_a_ridge])
@pytest.mark.parametrize("kind", FAMILY)
def test_a_function_of_the_whole_batch_is_called_as_scikit_learn_calls_it(kind, kernel, cache_size):
    y = task(kind, 150)[1]
    if kernel is with_a_ridge and cache_size < 1:
        kernel = lambda A, B: gaussian(A, B) + (np.eye(len(A)) if len(A) == len(B) else 0)  # noqa: E731
    model = kind(kernel=kernel, tol=1e-8, cache_size=cache_size).fit(TRAIN, y)
    expected = outputs(getattr(svm, kind.__name__)(kernel=kernel, tol=1e-8).fit(TRAIN, y), TEST)
    np.testing.assert_allclose(outputs(model, TEST), expected, atol=1e-3)


def test_such_a_model_pickles_and_is_refitted_with_another_function():
    y = task(SVC, 150)[1]
    model = SVC(kernel=scaled_by_the_batch).fit(TRAIN, y)
    np.testing.assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), TEST), outputs(model, TEST))
    model.set_params(kernel=gaussian).fit(TRAIN[:99], y[:99])
    np.testing.assert_array_equal(outputs(model, TEST), outputs(SVC(kernel=gaussian).fit(TRAIN[:99], y[:99]), TEST))


@pytest.mark.parametrize("healthy_calls", [0, 1, 4])
def test_a_functions_exception_reaches_the_caller(healthy_calls):
    answers = iter([gaussian] * healthy_calls)
    with pytest.raises(LookupError, match="mine"):
        SVC(kernel=lambda A, B: next(answers, lambda *_: {}["mine"])(A, B), cache_size=10).fit(*blobs(2000))


@pytest.mark.parametrize(
    ("kernel", "message"),
    [(lambda A, B: 1.0, "two batches"), (lambda A, B: A, "two batches"), (lambda A, B: A @ B.T * np.nan, "NaN")],
)
def test_a_function_that_answers_wrongly(kernel, message):
    with pytest.raises(ValueError, match=message):
        SVC(kernel=kernel).fit(*blobs())


@pytest.mark.parametrize("cache_size", [1024, 0.01])
@pytest.mark.parametrize("seed", range(10))
def test_a_batch_statistic_that_few_rows_attain_is_noticed(seed, cache_size):
    X = np.random.default_rng(seed).poisson(1, (400, 4)).astype(float)
    y, params = X[:, 0] + X[:, 1] > 2, {"kernel": lambda A, B: A @ B.T / B.max(), "tol": 1e-5}
    ours, theirs = SVC(**params, cache_size=cache_size).fit(X, y), svm.SVC(**params).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_a_batch_statistic_of_counts_is_noticed_before_solving():
    kernel = make_kernel(lambda A, B: A @ B.T / B.max())
    for seed in range(200):
        X = np.random.default_rng(seed).poisson(1, (400, 4)).astype(float)
        assert BoundFunction(kernel, X, 0).K is not None


def test_a_precomputed_kernel_in_sparse_pandas_columns():
    X, y = blobs(60)
    frame = pd.DataFrame(K := X @ X.T).astype(pd.SparseDtype(float, 0))
    ours, expected = (SVC(kernel="precomputed").fit(each, y).decision_function(each) for each in (frame, K))
    np.testing.assert_array_equal(ours, expected)
