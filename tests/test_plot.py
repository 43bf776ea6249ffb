"""fastsvm.plot."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from fastsvm import SVC, SVR, LinearSVC, NystroemSVC, plot
from fastsvm._model import projection as _projection
from tests.problems import FAMILY, OTHERS, blobs, task


def legend_of(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("features", [1, 2, 5])
@pytest.mark.parametrize("kind", FAMILY + OTHERS)
def test_every_estimator(kind, features):
    X, y = task(kind, 60, features, 2)
    model, ax = kind(**{"nu": 0.9} if "nu" in kind().get_params() else {}).fit(X, y), Figure().add_subplot()
    assert plot.decision_boundary(model, X, y, ax=ax, resolution=12) is ax
    assert ("Projection" in ax.get_title()) == (features > (1 if "prediction" in legend_of(ax) else 2))
    if hasattr(model, "support_"):
        assert len(ax.collections[-1].get_offsets()) == len(model.support_)
    assert plot.convergence(model, ax=Figure().add_subplot()).lines


def test_the_boundary_and_margins_lie_where_the_model_says():
    X, y = blobs(80, 2)
    model = SVC(kernel="linear").fit(X, y)
    drawn = plot.decision_boundary(model, X, y, ax=Figure().add_subplot()).collections
    lines = [path for collection in drawn for path in collection.get_paths()][:3]
    values = [model.decision_function(line.vertices).mean() for line in lines]
    np.testing.assert_allclose(values, [0, -1, 1], atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="poly"), SVC(kernel="linear"), LinearSVC(), NystroemSVC()], ids=str
)
def test_the_projected_model_is_the_model_in_the_principal_plane(model, container, monkeypatch):
    monkeypatch.setattr(_projection, "SMALL_MATRIX", 0)
    X = sparse.random(50, 40, 0.1, random_state=0).toarray()
    model.fit(container(X), np.arange(50) % 3)
    points, shares, twin, origin = _projection.project(model._model_value(), container(X[:30]))
    U, sizes, V = np.linalg.svd(X[:30] - X[:30].mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(shares, sizes[:2] ** 2 / (sizes**2).sum())
    np.testing.assert_allclose(np.abs(points), np.abs(U * sizes)[:, :2], atol=1e-12)
    in_plane = X[:30].mean(axis=0) + (U * sizes)[:, :2] @ V[:2]
    values = twin.decision_function(origin + points @ np.eye(2, 4))
    np.testing.assert_allclose(values, model.decision_function(in_plane), atol=1e-9)


def test_sparse_rows_that_are_all_alike(monkeypatch):
    monkeypatch.setattr(_projection, "SMALL_MATRIX", 0)
    model = SVC().fit(X := sparse.identity(40, format="csr"), np.arange(40) % 2)
    for rows in (X[[3] * 9], 0 * X, X[:1]):
        np.testing.assert_allclose(_projection.project(model._model_value(), rows).points, 0, atol=1e-12)


def test_wide_sparse_rows_stay_sparse():
    X = sparse.csr_array(([1.0, 1.0, 1.0], ([0, 0, 1], [0, 10**7 - 1, 1])))
    ax = plot.decision_boundary(SVC(gamma=1).fit(X, [1, -1]), X, [1, -1], ax=Figure().add_subplot())
    np.testing.assert_allclose(np.abs(ax.collections[-1].get_offsets()), [[0.75**0.5, 0]] * 2, atol=1e-12)
    assert {"boundary", "support vector"} < set(legend_of(ax))


def test_labels_stay_text_and_the_tube_has_its_width():
    X, y = blobs(40, 2)
    labels = np.array([r"$\nope$", "_hidden"])[y]
    assert set(labels) < set(
        legend_of(plot.decision_boundary(SVC().fit(X, labels), X, labels, ax=Figure().add_subplot()))
    )
    assert "tube (±0.3)" in legend_of(
        plot.decision_boundary(SVR(epsilon=0.3).fit(X, y), X, y, ax=Figure().add_subplot())
    )


def test_loss_curves():
    assert legend_of(plot.loss_curves(["hinge", "zero_one"], ax=Figure().add_subplot())) == ["hinge", "zero one"]
    with pytest.raises(ValueError, match="no loss called"):
        plot.loss_curves(["hing"])
