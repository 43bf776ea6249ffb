"""What the pictures have in common. Names and labels are the user's text, so a dollar sign is not maths."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.optional import optional

INK = "0.15"
MOST_LEGEND_ENTRIES, LONGEST_NAME = 20, 32
MOST_RINGS = 200  # more would hide the rows
Entries: TypeAlias = list[tuple[Any, str]]  # of a legend


def colours(count: int) -> Floats:
    maps = optional("matplotlib", "plot").colormaps
    found = maps["tab10"](np.arange(count)) if count <= 10 else maps["turbo"](np.linspace(0, 1, count))
    return np.asarray(found[:, :3])


def name_of(label: Any) -> str:
    """Short, and without the control characters that SVG cannot hold."""
    text = f"{label:.15g}" if isinstance(label, float) else str(label)
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}\u2026"


def dots(rows: int) -> dict[str, Any]:
    """Smaller and fainter as they crowd."""
    return {
        "s": float(np.clip(9000 / max(rows, 1), 5, 18)),
        "alpha": 0.9 if rows < 500 else 0.6,
        "linewidths": 0,
        "zorder": 3,
    }


def ring_support(ax: Any, points: Floats, is_support: Array) -> tuple[Entries, str]:
    """Behind the rows. If they are too many, there is a note for the title in their place."""
    if np.count_nonzero(is_support) > MOST_RINGS:
        return [], f"{is_support.mean():.0%} of the rows shown are support vectors"
    style = {
        "s": 4 * dots(len(points))["s"],
        "facecolors": "none",
        "edgecolors": "0.35",
        "linewidths": 0.5,
        "zorder": 2,
    }
    return [(ax.scatter(*points[is_support].T, **style), "support vector")] if is_support.any() else [], ""


def span(values: Floats, resolution: int) -> Floats:
    margin = 0.08 * np.ptp(values) or 1.0
    return np.linspace(values.min() - margin, values.max() + margin, resolution)


def finish(ax: Any, across: str, up: str, entries: Entries, notes: Sequence[str] = (), is_inside: bool = False) -> Any:
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    ax.set_title("\n".join(filter(None, notes)), fontsize="medium", parse_math=False)
    if 0 < len(entries) <= MOST_LEGEND_ENTRIES:
        place = {"loc": "lower right"} if is_inside else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        handles = [handle for handle, _ in entries]
        legend = ax.legend(handles, ["."] * len(entries), fontsize="small", frameon=False, **place)
        for handle in legend.legend_handles:
            if hasattr(handle, "set_sizes") and handle.get_facecolor().size:
                handle.set(sizes=[20], alpha=1)
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, parse_math=False)
    return ax
