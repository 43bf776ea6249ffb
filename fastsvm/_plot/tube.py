"""A regressor's targets around its predictions."""

from typing import Any

import numpy as np

from fastsvm._model.model import Model
from fastsvm._plot import style
from fastsvm._plot.rows import Shown
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Floats, to_dense


def draw(ax: Any, model: Model, shown: Shown, name: str, resolution: int, epsilon: float | None) -> Any:
    """Draw the targets and the tube against the one feature, which is called `name`, or else against the prediction."""
    features = shown.X.shape[1]
    predictor = Predictor(model)
    predicted = predictor.predict(shown.X)
    if features == 1:
        positions = to_dense(shown.X)[:, 0]
        line = line_along(positions, resolution, model)
        centre = predictor.predict(line[:, None])
    else:
        positions = predicted
        line = style.span(positions, resolution)
        centre = line
    (curve,) = ax.plot(line, centre, color="C1", zorder=4)
    entries: style.Entries = [(curve, "prediction")]
    if epsilon is None and shown.is_support.any():  # NuSVR chooses its own, and no support vector lies inside its tube
        epsilon = np.abs(shown.y - predicted)[shown.is_support].min()
    if epsilon is not None:
        tube = ax.fill_between(line, centre - epsilon, centre + epsilon, color="C1", alpha=0.2, linewidth=0)
        entries.append((tube, f"tube (\u00b1{epsilon:.3g})"))
    rows = ax.scatter(positions, shown.y, color="C0", **style.dots(len(shown.y)))
    entries.append((rows, "row"))
    rings, rings_note = style.ring_support(ax, np.c_[positions, shown.y], shown.is_support)
    across = style.name_of(name) if features == 1 else "prediction"
    title = "" if features == 1 else f"Projection of {features} features on the prediction"
    return style.finish(ax, across, target_name(model), entries + rings, [title, shown.note, rings_note])


def line_along(positions: Floats, resolution: int, model: Model) -> Floats:
    """Points that span the one feature, within the kernel's domain."""
    line = style.span(positions, resolution)
    return line if model.function.kernel.takes_negatives else line.clip(min=0)


def target_name(model: Model) -> str:
    table = model.preprocessing.table
    return style.name_of(table.target) if table and table.target else "target"
