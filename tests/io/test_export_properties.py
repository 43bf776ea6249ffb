"""Whatever the estimator, kernel and data, an export gives the model's answers."""

import inspect
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

from fastsvm import SVDD, QuantileSVR
from fastsvm._predict.plan import Planner
from fastsvm.io import to_c, to_onnx
from tests.io.runtimes import Compiled, run_graph
from tests.problems import DOMAIN_KERNELS, FAMILY, KERNELS, OTHERS, outputs, task

ROWS = 40
STATIONARY = ("rbf", "laplacian")


@st.composite
def models(draw):
    """A fitted model, and new rows for it."""
    kind = draw(st.sampled_from([*FAMILY, *OTHERS, SVDD, QuantileSVR]))
    kernel = draw(st.sampled_from([*KERNELS, *DOMAIN_KERNELS]))
    features = draw(st.integers(1, 6))
    X, y = task(kind, 2 * ROWS, features, classes=draw(st.integers(2, 5)), seed=draw(st.integers(0, 1000)))
    scale = draw(st.sampled_from([1e-3, 1, 1e3]))
    wishes = {
        "kernel": kernel,
        "gamma": 0.3 / scale ** (1 if kernel in ("laplacian", "chi2") else 2),
        "probability": draw(st.booleans()),
        "decision_function_shape": draw(st.sampled_from(["ovr", "ovo"])),
        "quantile": draw(st.sampled_from([0.3, [0.6, 0.4, 0.5]])),
        "nu": 0.2,
        "max_iter": 200,  # a model that has not converged is as good a test
        "random_state": 0,
    }
    known = inspect.signature(kind).parameters
    # With a product of rows, a huge offset leaves no digits in float64 either.
    sizes = [0, 10, 1e4, 1e9] if "kernel" in known and kernel in STATIONARY else [0, 10]
    offsets = draw(st.lists(st.sampled_from(sizes), min_size=features, max_size=features))
    X = scale * (np.abs(X) + offsets)
    form = draw(st.sampled_from([np.asarray, sparse.csr_array]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = kind(**{name: wishes[name] for name in wishes if name in known}).fit(form(X[:ROWS]), y[:ROWS])
        except ValueError:  # as when nu is infeasible
            assume(False)
    return model, X[ROWS:]


def duels(model, rows):
    """The values before any vote."""
    return Planner(model._model_function()).values(rows)


def rounding(model, rows):
    """What two orders of computing in float64 may differ by. A value can be a sum of huge terms that cancel."""
    terms = abs(getattr(model, "dual_coef_", np.zeros(1))).sum()
    if getattr(model, "kernel", None) in ("linear", "poly"):
        terms *= model._model_value().function.kernel.diagonal(rows).max()
    return 1e-7 * max(np.abs(duels(model, rows)).max(), 1) + 1e-12 * terms


def clear_rows(model, rows):
    """Those whose decisions do not hang on the rounding."""
    if not hasattr(model, "decision_function"):
        return rows
    values = duels(model, rows)
    margins = np.abs(values).min(axis=1)
    if values.shape[1] > 1:
        margins = np.minimum(margins, np.diff(np.sort(values, axis=1)[:, -2:]).ravel())
    return rows[margins > 2 * rounding(model, rows)]


def assert_agrees(model, rows, labels, values, chances):
    wanted = outputs(model, rows)
    np.testing.assert_allclose(np.reshape(values, wanted.shape), wanted, atol=rounding(model, rows))
    if hasattr(model, "decision_function"):
        assert list(labels) == model.predict(rows).tolist()
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(chances, model.predict_proba(rows), atol=100 * rounding(model, rows))


@given(models())
def test_onnx_agrees(drawn):
    model, rows = drawn
    rows = clear_rows(model, rows)
    assume(len(rows))
    proto = to_onnx(model, dtype=np.float64)
    found = dict(zip([each.name for each in proto.graph.output], run_graph(proto, X=rows), strict=True))
    values = found.get("scores", found.get("prediction"))
    assert_agrees(model, rows, found.get("label"), values, found.get("probabilities"))


@given(models())
def test_a_default_of_float32_loses_little(drawn):
    onnx = pytest.importorskip("onnx")
    model, rows = drawn
    if to_onnx(model).graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
        exact = duels(model, rows)
        rounded = duels(model, rows.astype(np.float32).astype(np.float64))
        assert np.abs(rounded - exact).max() <= 2e-3 * np.ptp(exact, axis=0).max() + rounding(model, rows)


@pytest.mark.long
@pytest.mark.timeout(1800)  # the long profile compiles a thousand headers
@given(models())
def test_c_agrees(tmp_path_factory, drawn):
    model, rows = drawn
    rows = clear_rows(model, rows)
    assume(len(rows))
    compiled = Compiled(to_c(model), tmp_path_factory.mktemp("header"))
    if compiled.kinds["predict"] == "void ":
        predictions = compiled.filled("predict", "PROBLEMS", rows)
    else:
        predictions = [compiled("predict", row) for row in rows]
    values = compiled.filled("scores", "SCORES", rows) if "scores" in compiled.kinds else predictions
    chances = compiled.filled("probabilities", "CLASSES", rows) if "probabilities" in compiled.kinds else None
    assert_agrees(model, rows, predictions, values, chances)
