"""fastsvm.plot."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from fastsvm import SVC, SVR, plot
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
