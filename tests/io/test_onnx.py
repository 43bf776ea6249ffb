"""onnxruntime reproduces our predictions."""

import numpy as np
import onnx
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVR, LinearSVC
from fastsvm.io import to_onnx
from tests.problems import FAMILY, KERNELS, OTHERS, assert_alike, blobs, noise, outputs, task

onnxruntime = pytest.importorskip("onnxruntime")


def assert_reproduced(model, rows):
    onnx.checker.check_model(proto := to_onnx(model, dtype=rows.dtype), full_check=True)
    results = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"X": rows})
    assert_alike(results[-1], outputs(model, rows.astype(np.float64)), atol=1e-9)
    if len(results) > 1:
        assert results[0].tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("kind", "params"), [(k, p) for k in FAMILY for p in KERNELS.values()] + [(k, {}) for k in OTHERS]
)
def test_every_estimator(kind, params, classes):
    X, y = task(kind, 80, 20, classes)
    assert_reproduced(kind(**params).fit(sparse.csr_array(X), y), np.float32(X + 0.1))


@pytest.mark.parametrize("params", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}])
def test_ties_text_labels_and_offsets(params):
    X, y = noise(200, 2, 5)
    model = SVC(gamma=2, **params).fit(X + 1e6, np.array(list("éabcd"))[y])
    assert_reproduced(model, noise(1000, 2, seed=1)[0] + 1e6)


@pytest.mark.parametrize("model", [*(SVC(**params) for params in KERNELS.values()), LinearSVC(penalty="l1")], ids=str)
def test_only_the_used_columns_are_stored(model):
    X, y = blobs(40, 4, 3)
    wide = np.zeros((40, 30_000))
    wide[:, [5, 70, 900, 20_000]] = X
    model.fit(sparse.csr_array(wide), y)
    model = model.sparsify() if hasattr(model, "sparsify") else model
    wide[:, 77] = 0.01
    assert_reproduced(model, wide)
    assert to_onnx(model).ByteSize() < 10_000


def test_a_graph_of_parts_that_fit_but_not_together():
    """The support vectors would take 1.6 GB, and their weights 0.7 GB."""
    model, count, classes = SVC().fit(np.eye(2), [0, 1]), 14_000, 110
    model.support_vectors_, model.n_features_in_ = sparse.identity(count, format="csr"), count
    pairs, model.classes_, model.class_weight_ = classes * (classes - 1) // 2, np.arange(classes), np.ones(classes)
    model.intercept_, model.margin_, model.n_iter_ = np.zeros(pairs), np.ones(pairs), np.ones(pairs, int)
    model.support_, model.n_support_ = np.arange(count), np.bincount(np.arange(count) % classes)
    model.dual_coef_, model.shape_fit_ = sparse.csr_array((classes - 1, count)), (count, count)
    model.report_ = model.report_ * pairs
    with pytest.raises(ValueError, match=r"too large for ONNX.* 2\.2 GB"):
        to_onnx(model)


def test_precomputed_constant_and_callable():
    X, y = blobs(30)
    assert_reproduced(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    assert_reproduced(SVR(epsilon=9).fit(X, y), X)
    with pytest.raises(ValueError, match="kernel function"):
        to_onnx(SVC(kernel=np.inner).fit(X, y))


def test_an_intercept_too_small_for_float32_still_counts():
    X = np.random.default_rng(0).integers(0, 2, (500, 3)).astype(float)
    model = fastsvm.OneClassSVM(nu=0.01, kernel="linear").fit(X)
    model.intercept_ = np.array([1e-300])
    assert model.predict(np.zeros((1, 3))) == 1
    assert_reproduced(model, X)
