"""The picture of `fastsvm explain`."""

from typing import Any

import numpy as np

from fastsvm._plot import style
from fastsvm._plot.margins import BINS, swarm_offsets
from fastsvm._runtime.arrays import Array, Floats, scatter

MOST_COLUMNS = 20
MOST_DOTS = 1000  # for each column
FEWEST_NAMED = 3  # rows of a category, for it to be named
COLOURS = "coolwarm"


def draw(figure: Any, names: list[str], values: Floats, cells: list[Array], subject: str) -> None:
    """Draw each column's importance, and beside it a dot for each row's value. `cells` are the columns' own."""
    figure.set_size_inches(11, 1.9 + 0.4 * len(names))
    bars, swarms = figure.subplots(1, 2, sharey=True, width_ratios=[1, 2.6])
    bars.barh(range(len(names)), np.abs(values).mean(axis=0), height=0.6)
    bars.set_yticks(range(len(names)), list(map(style.name_of, names)), parse_math=False)
    bars.set_ylim(len(names) - 0.4, -0.7)
    style.finish(bars, "mean size of the effect", "", [], ["Importance"])

    is_shown = scatter(len(values)) < MOST_DOTS / len(values)
    edges = style.span(np.append(values[is_shown], 0), BINS + 1)
    coloured = None
    for height, column in enumerate(cells):
        own = values[is_shown, height]
        heights = height + 0.8 * swarm_offsets(own, edges)
        dots = style.dots(2 * len(own))
        if column.dtype == object:
            swarms.scatter(own, heights, color="0.45", **dots)
            _name_extremes(swarms, height, column, values[:, height])
        else:
            coloured = swarms.scatter(own, heights, c=_ranks(column[is_shown]), cmap=COLOURS, vmin=0, vmax=1, **dots)
    if coloured is not None:
        bar = figure.colorbar(
            coloured, ax=swarms, ticks=[0, 1], aspect=10 + 2 * len(names), label="the column's number"
        )
        bar.set_ticklabels(["low", "high"])
    swarms.axvline(0, color=style.INK, linewidth=0.8)
    swarms.tick_params(axis="y", length=0)
    notes = ["A dot for each row", style.sample_note(int(is_shown.sum()), len(values))]
    style.finish(swarms, f"effect on {style.name_of(subject, 70)}", "", [], notes)


def _ranks(numbers: Floats) -> Floats:
    """Each number's rank, from 0 to 1, so that a few wild ones do not take all the colour."""
    ordered = np.sort(numbers)
    middles = np.searchsorted(ordered, numbers) + np.searchsorted(ordered, numbers, side="right")
    spread = np.ptp(middles)
    return np.asarray((middles - middles.min()) / spread) if spread else np.full(len(numbers), 0.5)


def _name_extremes(ax: Any, height: int, texts: Array, values: Floats) -> None:
    """Name the categories that lower and raise the score most, on the outer side of their mean effects."""
    categories, codes, counts = np.unique(texts, return_inverse=True, return_counts=True)
    means = np.bincount(codes, values) / counts
    common = np.flatnonzero(counts >= min(FEWEST_NAMED, counts.max()))
    ends = {common[means[common].argmin()]: "right", common[means[common].argmax()]: "left"}
    for k, side in ends.items():
        text = {"ha": side, "va": "bottom", "fontsize": "x-small", "parse_math": False, "zorder": 5}
        ax.text(means[k], height - 0.2, f" {style.name_of(categories[k], 16)} ", **text)
