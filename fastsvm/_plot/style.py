"""What the pictures have in common. Names and labels are the user's text, so a dollar sign is not maths."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.optional import optional

INK = "0.15"
MOST_LEGEND_ENTRIES = 20
LONGEST_NAME = 32
MOST_RINGS = 200  # more would hide the rows
Entries: TypeAlias = list[tuple[Any, str]]  # of a legend


def colours(count: int) -> Floats:
    maps = optional("matplotlib", "plot").colormaps
    found = maps["tab10"](np.arange(count)) if count <= 10 else maps["turbo"](np.linspace(0, 1, count))
    return np.asarray(found[:, :3])


def name_of(label: Any, longest: int = LONGEST_NAME) -> str:
    """A label as short text, without the control characters that SVG cannot hold."""
    text = f"{label:.15g}" if isinstance(label, float) else str(label)
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= longest else f"{text[: longest - 1]}\u2026"


def dots(rows: int) -> dict[str, Any]:
    """The options for a scatter plot of that many rows. Dots get smaller and fainter as they crowd."""
    return {
        "s": float(np.clip(9000 / max(rows, 1), 5, 18)),
        "alpha": 0.9 if rows < 500 else 0.6,
        "linewidths": 0,
        "zorder": 3,
    }


def sample_note(shown: int, rows: int) -> str:
    """A line for the title, which is empty if all the rows are shown."""
    return f"a sample of {shown:,} of the {rows:,} rows" if shown < rows else ""


def support_note(is_support: Array) -> str:
    return f"{is_support.mean():.0%} of the rows shown are support vectors"


def ring_support(ax: Any, points: Floats, is_support: Array) -> tuple[Entries, str]:
    """Draw rings behind the support vectors. If they are too many, give a note for the title in their place."""
    if not is_support.any():
        return [], ""
    if np.count_nonzero(is_support) > MOST_RINGS:
        return [], support_note(is_support)
    size = 4 * dots(len(points))["s"]
    rings = ax.scatter(*points[is_support].T, s=size, facecolors="none", edgecolors="0.35", linewidths=0.5, zorder=2)
    return [(rings, "support vector")], ""


def span(values: Floats, resolution: int) -> Floats:
    """Evenly spaced points over the values' range, and a little beyond it."""
    margin = 0.08 * np.ptp(values) or 1.0
    return np.linspace(values.min() - margin, values.max() + margin, resolution)


def finish(ax: Any, across: str, up: str, entries: Entries, notes: Sequence[str] = (), corner: str = "") -> Any:
    """Add the axes' labels, a title of the notes that are not empty, and the legend: beside them, or in a corner."""
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    ax.set_title("\n".join(filter(None, notes)), fontsize="medium", parse_math=False)
    if 0 < len(entries) <= MOST_LEGEND_ENTRIES:
        _add_legend(ax, entries, corner)
    return ax


def _add_legend(ax: Any, entries: Entries, corner: str) -> None:
    place = {"loc": corner} if corner else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    handles = [handle for handle, _ in entries]
    # The labels are set afterwards, since matplotlib would drop one that starts with an underscore.
    legend = ax.legend(handles, ["."] * len(entries), fontsize="small", frameon=False, **place)
    for handle in legend.legend_handles:
        is_filled_dot = hasattr(handle, "set_sizes") and handle.get_facecolor().size > 0
        if is_filled_dot:
            handle.set(sizes=[20], alpha=1)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)
