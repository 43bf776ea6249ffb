"""A regressor's targets around its predictions."""

from typing import Any

import numpy as np

from fastsvm._plot import style
from fastsvm._plot.rows import Shown
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import to_dense


def draw(ax: Any, model: Predictor, shown: Shown, name: str, resolution: int, epsilon: float | None) -> Any:
    """Against the one feature, which is called `name`, or else against the prediction."""
    X, y, is_support = shown[:3]
    predicted, is_flat = model.predict(X), X.shape[1] == 1
    positions = to_dense(X)[:, 0] if is_flat else predicted
    line = style.span(positions, resolution)
    line = line if model.function.kernel.takes_negatives or not is_flat else line.clip(min=0)
    centre = model.predict(line[:, None]) if is_flat else line
    entries: style.Entries = [(ax.plot(line, centre, color="C1", zorder=4)[0], "prediction")]
    if epsilon is None and is_support.any():  # NuSVR chooses its own, and no support vector lies inside its tube
        epsilon = np.abs(y - predicted)[is_support].min()
    if epsilon is not None:
        tube = ax.fill_between(line, centre - epsilon, centre + epsilon, color="C1", alpha=0.2, linewidth=0)
        entries.append((tube, f"tube (\u00b1{epsilon:.3g})"))
    entries.append((ax.scatter(positions, y, color="C0", **style.dots(len(y))), "row"))
    rings, crowd = style.ring_support(ax, np.c_[positions, y], is_support)
    notes = ["" if is_flat else f"Projection of {X.shape[1]} features on the prediction", shown.note, crowd]
    target = table.target if (table := model.preprocessing.table) else ""
    return style.finish(
        ax, style.name_of(name) if is_flat else "prediction", style.name_of(target or "target"), entries + rings, notes
    )
