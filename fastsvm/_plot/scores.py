"""A search's scores, by C and gamma."""

from typing import Any

import numpy as np

from fastsvm._plot.style import finish
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.optional import optional

MOST_LABELLED_COLUMNS = 10
UNTRIED = -1


def draw(ax: Any, results: dict[str, Any], family: Indices) -> Any:
    """Draw the candidates of one family, which holds the best. A cell that was not tried is blank."""
    ranks = results["rank_test_score"][family]
    best = results["params"][family[ranks.argmin()]]
    second = next((name for name in ("gamma", "epsilon") if name in best), "")
    Cs, columns = np.unique(results["param_C"][family], return_inverse=True)
    all_alike = np.zeros(len(results["params"]))
    values, rows = np.unique(results.get(f"param_{second}", all_alike)[family], return_inverse=True)
    shown = np.full((len(values), len(Cs)), UNTRIED)  # each cell's best candidate
    for member in np.argsort(ranks, kind="stable")[::-1]:
        shown[rows[member], columns[member]] = family[member]
    sizes = np.append(results.get("n_resources", all_alike), UNTRIED)[shown]
    _draw_scores(ax, np.append(results["mean_test_score"], np.nan)[shown], sizes)
    corner = columns[ranks.argmin()] - 0.5, rows[ranks.argmin()] - 0.5
    ax.add_patch(optional("matplotlib.patches", "plot").Rectangle(corner, 1, 1, fill=False, color="C3", linewidth=2))
    ax.set_xticks(range(len(Cs)), [f"{C:.3g}" for C in Cs])
    ax.set_yticks(range(len(values)), [f"{value:.3g}" if second else "" for value in values])
    marks = ", ".join(f"{name}: {value}" for name, value in best.items() if isinstance(value, str))
    is_dropped = (sizes != UNTRIED) & (sizes < sizes.max())
    legend = "grey: dropped early, with a score from fewer rows" if is_dropped.any() else ""
    return finish(ax, "C", second, [], [marks, legend])


def _draw_scores(ax: Any, scores: Floats, sizes: Array) -> None:
    """Shade the cells and, if they are few, write in their scores. `sizes` are the rows that each was fitted on."""
    is_finalist = sizes == sizes.max()
    comparable = np.where(is_finalist, scores, np.nan)
    finite = comparable[np.isfinite(comparable)] if np.isfinite(comparable).any() else np.zeros(1)
    layout = {"origin": "lower", "aspect": "auto"}
    image = ax.imshow(comparable, vmin=np.quantile(finite, 0.25), **layout)  # failures would hide the rest
    ax.imshow(np.where(is_finalist | (sizes == UNTRIED), np.nan, 0.85), cmap="gray", vmin=0, vmax=1, **layout)
    ax.figure.colorbar(image, ax=ax, extend="min", label="mean test score")
    if scores.shape[1] > MOST_LABELLED_COLUMNS:
        return
    for row, column in np.argwhere(sizes != UNTRIED):
        score = scores[row, column]
        text = f"{score:.4g}" if is_finalist[row, column] else f"({score:.4g})"
        colour = "white" if is_finalist[row, column] and image.norm(score) < 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", fontsize="small", color=colour)
