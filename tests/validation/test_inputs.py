"""Every kind of container gives the same model, and is left as it was."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fastsvm import SVC, SVCCV, SVR, KernelSGDClassifier, LinearSVC, LinearSVR, NystroemSVC, OneClassSVM
from fastsvm._validation.arrays import as_matrix
from tests.problems import FAMILY, KERNELS, OTHERS, assert_optimal, assert_same_bits, blobs, outputs, task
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


EVERY_KIND = [*FAMILY, *OTHERS]


def quietly(kind, **params):
    offered = {"random_state": 0, "gamma": 0.3} | ({"tol": None, "max_iter": 5} if "SGD" in kind.__name__ else {})
    return kind(**{name: x for name, x in offered.items() if name in kind().get_params()} | params)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_frame_of_sparse_columns_stays_sparse(kind, monkeypatch):
    X, y = holey(kind, 80, 30)
    frame, matrix = pd.DataFrame(X).add_prefix("x").astype(pd.SparseDtype(float, 0)), sparse.csr_array(X)
    monkeypatch.setattr(pd.DataFrame, "__array__", None)
    monkeypatch.setattr(pd.DataFrame, "to_numpy", None)
    model = quietly(kind).fit(frame, y)
    np.testing.assert_array_equal(outputs(model, frame), outputs(quietly(kind).fit(matrix, y), matrix))
    assert model.feature_names_in_[-1] == "x29"


def test_sparse_columns_that_leave_out_something_other_than_zero():
    X, y = holey()
    assert_same_bits(SVC().fit(pd.DataFrame(X + 1).astype(pd.SparseDtype(float, 1)), y), SVC().fit(X + 1, y))
    with pytest.raises(ValueError, match="contains NaN"):
        SVC().fit(pd.DataFrame(np.where(X, X, np.nan)).astype(pd.SparseDtype(float)), y)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="it needs numpy 2")
@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if kind._estimator_type == "classifier"] + [SVCCV])
def test_labels_of_numpys_string_type(kind):
    (X, y), text = blobs(90, classes=3, spread=0.2), np.dtypes.StringDType
    labels = np.array(["elm", "fir", "oak"], text())[y]
    model = pickle.loads(pickle.dumps(quietly(kind, class_weight={"elm": 2}).fit(X, labels)))
    np.testing.assert_array_equal(model.predict(X), labels, strict=True)
    assert model.score(X, labels) == 1
    with pytest.raises(ValueError, match="y contains None"):
        kind().fit(X, np.array([None, *labels[1:]], text(na_object=None)))


@pytest.mark.parametrize("kind", [*EVERY_KIND, SVCCV])
def test_a_dask_frame_is_pointed_to_the_dask_estimators(kind):
    X, y = blobs()
    with pytest.raises(TypeError, match=r"fastsvm\.dask"):
        kind().fit(dd.from_pandas(pd.DataFrame(X), npartitions=2), y)


def test_arrays_from_a_dask_frame_get_a_warning():
    X, y = blobs()
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=y), npartitions=2)
    with pytest.warns(UserWarning, match=r"may not pair.*fastsvm\.dask"):
        assert_same_bits(SVC().fit(frame.drop(columns="y").values, frame["y"].values), SVC().fit(X, y))


def test_a_mask_is_ignored_with_a_warning():
    X, y = blobs()
    with pytest.warns(UserWarning, match="X has masked values"):
        assert_same_bits(SVC().fit(np.ma.masked_greater(X, 1), y), SVC().fit(X, y))


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if "SGD" not in kind.__name__])
def test_a_negative_weight_drops_its_row(kind):
    (X, y), weights = task(kind), np.resize([1, 2, -1.5, 1], 120)
    with pytest.warns(UserWarning, match="sample_weight has negative values.*left out") as caught:
        model = quietly(kind).fit(X, y, weights)
    assert len(caught) == 1
    np.testing.assert_array_equal(outputs(model, X), outputs(quietly(kind).fit(X, y, weights.clip(min=0)), X))


def spread_out(X, width):
    """The same columns, far apart."""
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, (X.indices + 1) * (width // (X.shape[1] + 1)), X.indptr), (X.shape[0], width))


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *[
            (kind, params)
            for kind in (SVC, SVR, OneClassSVM, NystroemSVC, KernelSGDClassifier)
            for params in KERNELS.values()
        ],
        (SVCCV, {"Cs": 2, "gammas": 2, "cv": 2}),
        (SVCCV, {"Cs": 2, "kernel": "linear", "cv": 2}),
    ],
)
def test_cost_follows_the_columns_in_use(kind, params):
    X, y = holey(kind, 60, 12)
    queries, X = X, X * (np.arange(12) % 4 > 0)  # they use columns that training did not
    params = params | ({} if kind is KernelSGDClassifier else {"tol": 1e-9})
    expected = quietly(kind, **params).fit(sparse.csr_array(X), y)
    tracemalloc.start()
    model = quietly(kind, **params).fit(spread_out(X, 2**30), y)
    values = outputs(pickle.loads(pickle.dumps(model)), spread_out(queries, 2**30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    np.testing.assert_allclose(values, outputs(expected, queries), atol=1e-5)
    if hasattr(model, "coef_"):
        assert abs(model.coef_ - spread_out(expected.coef_, 2**30)).data.max(initial=0) < 1e-5


@pytest.mark.parametrize(("kind", "params"), [(LinearSVC, {}), (LinearSVC, {"penalty": "l1"}), (LinearSVR, {})])
def test_a_wide_linear_fit_holds_little_but_its_model(kind, params):
    X, y = holey(kind, 60, 12)
    tracemalloc.start()
    model = kind(**params, tol=1e-9).fit(wide := spread_out(X, 2**20), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * model.coef_.nbytes
    np.testing.assert_allclose(outputs(model, wide), outputs(kind(**params, tol=1e-9).fit(X, y), X), atol=1e-3)
    assert model.n_iter_ > model.set_params(warm_start=True).fit(wide, y).n_iter_


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("value_type", [np.float32, np.float64])
def test_unsorted_rows_are_sorted_and_summed_as_scipy_does(value_type, index_type, seed):
    rng = np.random.default_rng(seed)
    width = [700, 2**31 - 1][seed % 2]
    longest = [4, 40, 600][seed % 3]
    rows = [rng.choice(width, length, replace=False) for length in rng.integers(longest, size=12)]
    rows.append([width - 1, 0, 5, 0] if seed % 4 == 0 else [width - 1, 0])
    starts = np.cumsum([0, *map(len, rows)])
    X = sparse.csr_matrix((rng.normal(size=starts[-1]).astype(value_type), np.concatenate(rows), starts), (13, width))
    X.indices = X.indices.astype(index_type)
    X.indptr = X.indptr.astype(index_type)
    before = pickle.dumps((X.data, X.indices, X.indptr))
    expected = X.copy()
    expected.sum_duplicates()
    found = as_matrix(X)
    assert found.dtype == value_type
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))
    assert pickle.dumps((X.data, X.indices, X.indptr)) == before
