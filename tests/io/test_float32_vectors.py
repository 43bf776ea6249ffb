"""Support vectors that float32 holds exactly are stored in it, and nothing else changes."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, NystroemSVC
from fastsvm.io import to_c, to_onnx
from tests.io.runtimes import Compiled
from tests.io.test_onnx import assert_reproduced
from tests.problems import noise

X64, Y = noise(120, 100)
X64 = np.abs(X64)
X32 = X64.astype(np.float32)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("kind", "name"), [(SVC, "support_vectors_"), (NystroemSVC, "components_")])
def test_files_and_pickles_are_smaller_and_open_with_the_same_bits(kind, name, layout, tmp_path):
    sizes = []
    for X in (X32, X64):
        model = kind(random_state=0).fit(layout(X), Y)
        fastsvm.save(model, tmp_path / "model.fsvm")
        pickled = pickle.dumps(model)
        sizes.append([(tmp_path / "model.fsvm").stat().st_size, len(pickled)])
        for loaded in (fastsvm.load(tmp_path / "model.fsvm"), pickle.loads(pickled)):
            assert getattr(loaded, name).dtype == getattr(model, name).dtype == np.float64
            assert abs(getattr(loaded, name) - getattr(model, name)).max() == 0
            np.testing.assert_array_equal(loaded.decision_function(X64), model.decision_function(X64))
    assert (np.divide(*sizes) < 0.75).all()


def test_one_number_that_needs_float64_keeps_them_all_in_it():
    model = SVC().fit(X32, Y)
    model.support_vectors_[-1, -1] += 1e-12
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).support_vectors_, model.support_vectors_)


@pytest.mark.parametrize(
    "kernel", ["rbf", *(pytest.param(name, marks=pytest.mark.long) for name in ("poly", "laplacian", "tanimoto"))]
)
def test_exports_are_smaller_and_as_exact(kernel, tmp_path):
    narrow, wide = (SVC(kernel=kernel).fit(X, Y) for X in (X32, X64))
    assert to_onnx(narrow).ByteSize() < 0.6 * to_onnx(wide).ByteSize()
    assert_reproduced(narrow, X32[:20])
    assert "float model_vectors[]" in to_c(narrow)
    assert "double model_vectors[]" in to_c(wide)
    with np.printoptions(legacy="1.13"):  # in which a float32 prints only six digits
        header = to_c(narrow)
    scores = Compiled(header, tmp_path).filled("scores", "SCORES", X64[:20])
    np.testing.assert_allclose(scores.ravel(), narrow.decision_function(X64[:20]), atol=1e-12)
