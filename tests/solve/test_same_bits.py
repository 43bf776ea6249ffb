"""Neither threads nor batches change a bit."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, LinearSVC, NuSVC, OneClassSVM
from tests.problems import FAMILY, KERNELS, assert_optimal, assert_same_bits, blobs, noise, outputs, task
from tests.sweeps import sweep


@pytest.mark.parametrize(
    ("data", "params"),
    [
        *[(blobs(2500, 9), params) for params in KERNELS.values()],
        (blobs(1500, 9, classes=6), {}),
        (blobs(3000, 300, classes=3), {"cache_size": 20}),  # each lane's share of the cache differs
        (noise(3500, 12), {"C": 100, "gamma": 0.2}),
    ],
)
@pytest.mark.quick_one_in(2)
def test_fit_and_predict_ignore_n_jobs(data, params):
    first, *others = [SVC(n_jobs=n_jobs, **params).fit(*data) for n_jobs in (1, 2, 5)]
    for other in others:
        assert_same_bits(first, other)
        np.testing.assert_array_equal(first.decision_function(data[0]), other.decision_function(data[0]))


@pytest.mark.threads
@pytest.mark.parametrize(
    ("kind", "rows"), sweep(product(FAMILY, [4096, 8193]), quick=[(SVC, 8193), (NuSVC, 4096), (SVR, 4096)])
)
def test_threads_share_the_variables_in_chunks(kind, rows):
    X, y = task(kind, rows, 4, classes=2)
    first, *others = [kind(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 5)]
    assert_optimal(first, X, y)
    for other in others:
        assert_same_bits(first, other)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", KERNELS)
def test_a_row_ignores_its_batch(isa, name, classes, dtype):
    X, y = blobs(300, 11, classes)
    model, rows = SVC(**KERNELS[name]).fit(X, y), X.astype(dtype)
    rows[5] *= 1e4
    for method in (model.decision_function, model.predict):
        pieces = [method(piece) for piece in np.split(rows, [1, 5, 6, 70, 199])]
        np.testing.assert_array_equal(np.concatenate(pieces), method(rows))


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("kind", FAMILY)
@pytest.mark.parametrize("form", ["dense", "text", "precomputed"])
def test_the_whole_family_ignores_n_jobs_and_batches(kind, form):
    X, y = task(kind, 1500, 8)
    if form == "text":
        X = sparse.hstack([sparse.csr_array(X), sparse.random(1500, 3000, 0.003, random_state=0)], format="csr")
    X, params = (np.exp(X @ X.T / 20), {"kernel": form}) if form == "precomputed" else (X, {})
    first, *others = [kind(n_jobs=n_jobs, **params).fit(X, y) for n_jobs in (1, 2, 5)]
    for other in others:
        assert_same_bits(first, other)
    pieces = [outputs(first, X[start:stop]) for start, stop in ((0, 1), (1, 4), (4, 700), (700, None))]
    np.testing.assert_array_equal(np.concatenate(pieces), outputs(others[0], X))


def test_layout_and_type_of_x_change_no_bit():
    X, y = blobs(300)
    X = np.round(4 * X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    strided = np.repeat(X[::-1], 2, axis=1)[::-1, ::2]
    expected = SVC(gamma=0.01).fit(X, y)
    for same in (np.asfortranarray(X), strided, unaligned, X.astype(">f8"), X.astype("f4"), X.astype("i1"), X.tolist()):
        assert_same_bits(SVC(gamma=0.01).fit(same, y), expected)
        np.testing.assert_array_equal(expected.predict(same), expected.predict(X))


def on_the_boundary(model, X):
    """Bisect between rows that are labelled differently, until float32 cannot tell the sides apart."""
    labels = model.predict(X)
    differ = labels[:-1] != labels[1:]
    near, far, side = X[:-1][differ], X[1:][differ], labels[:-1][differ]
    for _ in range(35):
        middle = (near + far) / 2
        same = (model.predict(middle) == side)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    return np.concatenate([near, far])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", KERNELS)
def test_labels_are_the_float64_ones_even_on_the_boundary(name, classes):
    X, y = blobs(300, 5, classes)
    model = SVC(**KERNELS[name], break_ties=True).fit(X, y)
    close = on_the_boundary(model, X)
    for rows in (close, close.astype(np.float32)):
        for scores in (model.decision_function(rows), model.decision_function(rows.astype(np.float64))):
            np.testing.assert_array_equal(model.predict(rows), scores.argmax(axis=1) if classes > 2 else scores >= 0)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_a_large_team_computes_whole_blocks_for_the_same_model(kernel):
    X, y = blobs(5000, 6, 2)
    few, many = (SVC(kernel=kernel, C=3, n_jobs=jobs).fit(X, y) for jobs in (1, 24))
    assert_same_bits(few, many)
    assert few.report_[0].kernel_evaluations < many.report_[0].kernel_evaluations


@pytest.mark.parametrize("seed", range(5))
def test_a_few_float64_variables_ignore_the_team(seed):
    X = np.random.default_rng(seed).normal(size=(600, 6))
    assert_same_bits(*(NuSVC(kernel="linear", nu=0.3, n_jobs=jobs).fit(X, X[:, :3].sum(axis=1) > 0) for jobs in (1, 8)))


@pytest.mark.parametrize("kind", [SVC, NuSVC, OneClassSVM, SVR])
def test_a_linear_kernels_sums_never_come_from_the_cache(kind):
    """They are products with w, which round otherwise than sums of kernel values."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 300)) / 17
    y = (X @ rng.normal(size=(300, 3))).argmax(axis=1)
    first, *others = (
        kind(kernel="linear", cache_size=size, n_jobs=jobs).fit(X, y) for size, jobs in ((1000, 1), (0.01, 1), (1, 3))
    )
    for other in others:
        assert_same_bits(first, other)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [3, 9, 37])
def test_a_linear_models_values_ignore_the_height_of_their_tile(isa, classes, dtype):
    X, y = blobs(120, 300, classes)
    model = LinearSVC().fit(X, y)
    rows = X[:12].astype(dtype)
    values = model.decision_function(rows)
    np.testing.assert_allclose(values, rows @ model.coef_.T + model.intercept_, atol=1e-12)
    for count in range(1, 12):
        np.testing.assert_array_equal(model.decision_function(rows[:count]), values[:count])
