"""Each export gives the model's answers where a plain formula would cancel, underflow or overflow."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVDD, OneClassSVM
from fastsvm._planning import routes
from fastsvm.io import to_c, to_onnx
from tests.io.runtimes import Compiled, run_graph
from tests.problems import blobs

PARIS = np.array([48.85, 2.35])


def by_onnx(model, rows, folder):
    pytest.importorskip("onnx")
    return run_graph(to_onnx(model, dtype=np.float64), X=rows)


def by_skl2onnx(model, rows, folder):
    return run_graph(pytest.importorskip("skl2onnx").to_onnx(model, rows[:1]), X=rows)


def by_c(model, rows, folder):
    compiled = Compiled(to_c(model), folder)
    return [compiled("predict", row) for row in rows], compiled.filled("scores", "SCORES", rows)


@pytest.fixture(params=[by_onnx, by_skl2onnx, by_c])
def assert_exported(request, tmp_path):
    def check(model, rows, tolerance=1e-10):
        labels, scores = request.param(model, rows, tmp_path)
        wanted = model.decision_function(rows)
        np.testing.assert_allclose(scores.reshape(wanted.shape), wanted, rtol=0, atol=tolerance * np.ptp(wanted))
        np.testing.assert_array_equal(np.ravel(labels), model.predict(rows))
        assert len(np.unique(labels)) > 1

    return check


def cloud(centre, spread, seed=0):
    return centre + spread * np.random.default_rng(seed).normal(size=(300, len(centre)))


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("centre", "spread"),
    [
        (PARIS, 1e-3),
        (PARIS, 1e-7),
        (np.array([1.7e9, 0, 0]), 1),
        (np.array([1.7e9, 0, 0, 0, 0]), np.array([1, 1, 0, 0, 0])),
        (np.array([1e-60]), 1e-62),
    ],
)
def test_a_small_sphere_far_from_the_origin(assert_exported, centre, spread, form):
    X = cloud(centre, spread)
    model = SVDD(kernel="linear", nu=0.1).fit(form(X))
    assert_exported(model, cloud(centre, np.max(spread), seed=1))


def test_a_spheres_own_rows_keep_their_side(assert_exported):
    X = cloud(PARIS, 1e-3)
    assert_exported(SVDD(kernel="linear", nu=0.1).fit(X), X)


def test_a_sphere_around_the_origin(assert_exported):
    model = SVDD(kernel="linear", nu=0.1).fit(sparse.csr_array([[0.0, 1, 0], [0, -1, 0]]))
    assert_exported(model, cloud(np.zeros(3), 0.6))


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "scale"), [("minmax", 1e-170), ("minmax", 1e170), ("cosine", 1e-140), ("tanimoto", 1e-140)]
)
def test_a_similaritys_sphere_at_any_scale(assert_exported, kernel, scale, form):
    X, rows = scale * np.random.default_rng(0).random((2, 60, 3))
    rows[0] = 0
    assert_exported(SVDD(kernel=kernel, nu=0.3).fit(form(X)), rows)


def test_one_tiny_feature_is_centred(assert_exported):
    centre = np.array([1e-60])
    assert_exported(OneClassSVM().fit(cloud(centre, 1e-62)), cloud(centre, 1e-62, seed=1))


def test_linear_pairs_without_their_weights(assert_exported, monkeypatch):
    """Very many classes keep only their support vectors, whose products with a row would cancel."""
    monkeypatch.setattr(routes, "keeps_normals", lambda *_: False)
    X, y = blobs(120, 3, 4)
    X[:, 0] += 1e8
    model = SVC(kernel="linear").fit(X, y)
    assert model._model_value().function.normals is None
    assert_exported(model, X + 0.1, tolerance=1e-6)


def test_float32_is_not_chosen_for_a_small_sphere():
    onnx = pytest.importorskip("onnx")
    proto = to_onnx(SVDD(kernel="linear", nu=0.1).fit(cloud(PARIS, 1e-3)))
    assert proto.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.DOUBLE
