"""Printing results: LIBSVM's lines, tables, advice, or JSON."""

import json
import math
import sys
import unicodedata
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastsvm._metrics.running import RunningAccuracy, RunningScore

ERRORS = {
    "mean_squared_error": "Mean squared error",
    "squared_correlation": "Squared correlation coefficient",
    "pinball_loss": "Pinball loss",
    "coverage": "Share inside the band",
}


def score_lines(score: RunningScore, is_cross_validation: bool) -> list[str]:
    """The lines of svm-train -v, or of svm-predict."""
    figures = score.figures()
    if isinstance(score, RunningAccuracy):
        line = f"Accuracy = {100 * figures['accuracy']:g}%"
        if is_cross_validation:
            return [f"Cross Validation {line}"]
        return [f"{line} ({score.correct}/{score.rows}) (classification)"]
    if "targets" in figures:
        lines = [f"{line} for {shown(name)}" for name, own in figures["targets"].items() for line in _error_lines(own)]
    else:
        lines = _error_lines(figures)
    return [f"Cross Validation {line}" if is_cross_validation else f"{line} (regression)" for line in lines]


def _error_lines(figures: dict[str, float]) -> list[str]:
    return [f"{ERRORS[name]} = {value:g}" for name, value in figures.items()]


def laplace_lines(scale: float, gap: str = "") -> list[str]:
    """LIBSVM's lines on a regressor's noise. svm-train leaves a gap before the number, and svm-predict does not."""
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{scale:g}",
    ]


def advise(options: Namespace, advice: Iterable[str]) -> None:
    """Print the advice at once, and keep it for --json."""
    kept = options.notes.setdefault("advice", [])
    for line in advice:
        kept.append(line)
        print(f"fastsvm: advice: {line}", file=sys.stderr, flush=True)


def shown(value: Any) -> str:
    """A label or a name as it is printed. Control characters are escaped, so that no text steers the terminal."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:g}"
    return value if isinstance(value, str) and value.isprintable() else repr(value)


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """A table's lines. The first `left` columns are set to the left, and the others to the right."""
    widths = np.max([[_width(cell) for cell in row] for row in rows], axis=0)
    lines = []
    for row in rows:
        cells = []
        for column, cell in enumerate(row):
            gap = " " * (widths[column] - _width(cell))
            cells.append(cell + gap if column < left else gap + cell)
        lines.append("  ".join(cells).rstrip())
    return lines


def _width(text: str) -> int:
    """The columns that it takes on a terminal."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def show(options: Namespace, figures: dict[str, Any], lines: list[str]) -> None:
    """Print the figures for --json, and otherwise the lines."""
    if options.json:
        print(json.dumps(_plain(figures | options.notes), allow_nan=False))
    elif lines:
        print(*lines, sep="\n")


def _plain(value: Any) -> Any:
    """The value in JSON's types. It has no NaN or infinity, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
