"""What the scripts that draw the manual's figures share. Each takes a folder, by default docs/figures."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def panels(count: int, width: float = 3.6, height: float = 3.4) -> Any:
    return Figure(figsize=(count * width, height), layout="constrained").subplots(1, count, squeeze=False)[0]


def save(axes: Any, name: str) -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "figures"
    axes[0].figure.savefig(folder / f"{name}.png", dpi=90)


def titled(ax: Any, title: str) -> None:
    """A panel that has only a title: the colours speak for themselves."""
    ax.set(title=title, xlabel="", ylabel="", xticks=[], yticks=[])
    if legend := ax.get_legend():
        legend.remove()


def clouds(rows: int, apart: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    y = 2 * (np.arange(rows) % 2) - 1
    return np.random.default_rng(seed).normal(size=(rows, 2)) + apart / 2 * y[:, None], y


def rings(rows: int = 160) -> tuple[np.ndarray, np.ndarray]:
    rng, y = np.random.default_rng(0), 2 * (np.arange(rows) % 2) - 1
    angles, radii = rng.uniform(0, 2 * np.pi, rows), np.where(y > 0, 0.6, 1.5) + 0.16 * rng.normal(size=rows)
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], y
