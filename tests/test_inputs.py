"""Every kind of container gives the same model, and is left as it was."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fastsvm import SVC
from tests.problems import FAMILY, KERNELS, assert_optimal, assert_same_bits, blobs, outputs, task
from tests.reference import decision_values

FORMATS = [
    getattr(sparse, f"{name}_{kind}")
    for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    for kind in ("array", "matrix")
]


def holey(kind=SVC, rows=40, features=6):
    X, y = task(kind, rows, features)
    return np.round(X * (X > 0.5) * 8) / 8, y


@pytest.mark.parametrize("container", FORMATS)
def test_every_sparse_format(container):
    X, y = holey()
    expected = SVC(gamma=0.3).fit(X, y)
    model = SVC(gamma=0.3).fit(container(X), y)
    np.testing.assert_allclose(outputs(model, X), outputs(expected, container(X)), atol=1e-9)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("kind", FAMILY)
def test_fit_on_one_kind_and_predict_on_the_other(kind, name):
    X, y = holey(kind, 80, 30)
    models = [kind(**KERNELS[name], tol=1e-8).fit(rows, y) for rows in (X, sparse.csr_array(X))]
    first, *others = [outputs(model, rows) for model in models for rows in (X, sparse.csr_array(X))]
    np.testing.assert_allclose(others, [first] * 3, atol=1e-5)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("is_tidy", [True, False])
def test_untidy_read_only_csr_is_accepted_and_unchanged(is_tidy, dtype, index_type):
    X, y = holey()
    X = 16 * X
    matrix = sparse.csr_array(X)
    if not is_tidy:  # each entry as two halves, in falling column order
        flipped = sparse.csr_array(X[:, ::-1] / 2)
        matrix.data, matrix.indices, matrix.indptr = (
            flipped.data.repeat(2),
            5 - flipped.indices.repeat(2),
            2 * flipped.indptr,
        )
    matrix.data = matrix.data.astype(dtype)
    matrix.indices, matrix.indptr = matrix.indices.astype(index_type), matrix.indptr.astype(index_type)
    parts = [matrix.data, matrix.indices, matrix.indptr]
    for part in parts:
        part.flags.writeable = False
    model, expected = SVC().fit(matrix, y), SVC().fit(X, y)
    np.testing.assert_allclose(outputs(model, matrix), outputs(expected, X), atol=5e-3)
    assert model._gamma == pytest.approx(expected._gamma, rel=1e-12)
    assert all(a is b for a, b in zip(parts, [matrix.data, matrix.indices, matrix.indptr], strict=True))


@pytest.mark.parametrize("name", KERNELS)
def test_wide_text_like_rows(isa, name):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(700, size=9000), rng.zipf(1.3, 9000) % 50_000
    X, y = sparse.csr_array((rng.random(9000) / 3, (rows, columns)), shape=(703, 50_000)), np.arange(703) % 3
    model = SVC(**KERNELS[name], decision_function_shape="ovo").fit(X[:500], y[:500])
    assert_optimal(model, X[:500], y[:500])
    np.testing.assert_allclose(model.decision_function(X), decision_values(model, X[:500], y[:500], X), atol=1e-9)


def test_a_wide_matrix_is_never_densified():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((np.ones(6000), (np.arange(6000) % 2000, rng.integers(10**6, size=6000))), (2000, 10**6))
    tracemalloc.start()
    score = SVC(C=10, gamma=1, n_jobs=2).fit(X, np.arange(2000) % 2).score(X, np.arange(2000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (score, peak < 60e6) == (1, True)


@pytest.mark.parametrize("features", [3, 5000])
def test_a_matrix_with_no_entries(features):
    X = sparse.csr_array((6, features))
    assert SVC().fit(X, [0, 1, 1] * 2).predict(X).tolist() == [1] * 6


def test_booleans():
    X, y = blobs()
    assert_same_bits(SVC().fit(X > 0, y), SVC().fit((X > 0) * 1.0, y))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("kind", FAMILY)
def test_data_frames(kind, library):
    X, y = task(kind, features=3)
    X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 0
    frame = library.DataFrame({"b": X[:, 0], "a": X[:, 1].astype(int), "c": X[:, 2].astype(bool)})
    model = kind(gamma=0.3).fit(frame, library.Series(y), library.Series(np.ones(len(y))))
    assert_same_bits(model, kind(gamma=0.3).fit(X, y))
    np.testing.assert_array_equal(model.feature_names_in_, np.array(["b", "a", "c"], object), strict=True)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_array_equal(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["a", "b", "c"]])
    with pytest.raises(ValueError, match="now missing:\n- c"):
        model.predict(frame[["b", "a"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.predict(frame)


def test_a_column_may_have_any_name():
    assert SVC().fit(pd.DataFrame({"column_names": [0, 1]}), [0, 1]).feature_names_in_ == "column_names"


def test_missing_values_in_a_frame():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [0.5, 1]})
    with pytest.raises(ValueError, match=r"NaN \(row 1, column 0\)"):
        SVC().fit(frame, [0, 1])
