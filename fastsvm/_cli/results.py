"""Scores, and printing them: LIBSVM's lines, or JSON."""

import json
import math
import sys
import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastsvm._model.metrics import Scores
from fastsvm._runtime.arrays import Array

MOST_LABELS = 10_000  # more than a model of the command has


class Score:
    """Gathered chunk by chunk. The moments are about the first target, so that an offset does not cancel."""

    def __init__(self, is_regression: bool) -> None:
        self.is_regression, self.rows, self.correct = is_regression, 0, 0
        self.origin, self.moments, self.squared_error = 0.0, np.zeros((3, 3)), 0.0
        self.labels, self.hits, self.predictions = Counter[Any](), Counter[Any](), set[Any]()

    def add(self, predicted: Array, truth: Array) -> None:
        if self.is_regression:
            self.origin = self.origin if self.rows else float(truth[0])
            with np.errstate(all="ignore"):
                columns = np.array([np.ones(len(truth)), predicted - self.origin, truth - self.origin])
                self.moments += np.einsum("ir,jr->ij", columns, columns)
                self.squared_error += float(np.square(predicted - truth).sum())
        else:
            self.correct += len(right := predicted[predicted.astype(object) == truth.astype(object)])
            self.hits.update(right.tolist())
            self.predictions.update(predicted.tolist())
            self.labels.update(truth.tolist() if len(self.labels) < MOST_LABELS else ())
        self.rows += len(truth)

    def beside_baseline(self) -> Scores:
        if self.is_regression:
            with np.errstate(all="ignore"):
                mean, square = self.moments[2, ::2] / self.rows
                trivial = {"prediction": self.origin + mean, "rmse": math.sqrt(max(square - mean * mean, 0))}
            return Scores(self.rows, {"rmse": math.sqrt(self.squared_error / self.rows)}, trivial, [])
        recalls, (commonest, most) = [self.hits[x] / n for x, n in self.labels.items()], self.labels.most_common(1)[0]
        ours = {"accuracy": self.correct / self.rows, "balanced_accuracy": sum(recalls) / len(recalls)}
        trivial = {"prediction": commonest, "accuracy": most / self.rows, "balanced_accuracy": 1 / len(recalls)}
        return Scores(self.rows, ours, trivial, [*self.predictions] * (len(self.predictions) == 1))

    def figures(self) -> dict[str, Any]:
        if not self.is_regression:
            return {"accuracy": self.correct / self.rows, "correct": self.correct}
        with np.errstate(all="ignore"):
            spread = self.moments[1:, 1:] - np.outer(self.moments[0, 1:], self.moments[0, 1:]) / self.rows
            correlation = float(spread[0, 1] ** 2 / (spread[0, 0] * spread[1, 1]))
        return {"mean_squared_error": self.squared_error / self.rows, "squared_correlation": correlation}

    def lines(self, is_cross_validation: bool) -> list[str]:
        first, second = self.figures().values()
        before, after = ("Cross Validation ", "") if is_cross_validation else ("", " (regression)")
        if self.is_regression:
            return [
                f"{before}Mean squared error = {first:g}{after}",
                f"{before}Squared correlation coefficient = {second:g}{after}",
            ]
        return [f"{before}Accuracy = {100 * first:g}%" + (f" ({second}/{self.rows}) (classification)" if after else "")]


def laplace_lines(scale: float, gap: str = "") -> list[str]:
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{scale:g}",
    ]


def advise(options: Namespace, advice: Iterable[str]) -> None:
    """It is said at once, and kept for --json."""
    kept = options.notes.setdefault("advice", [])
    for line in advice:
        kept.append(line)
        print(f"fastsvm: advice: {line}", file=sys.stderr, flush=True)


def shown(value: Any) -> str:
    """Users' text must not steer the terminal."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:g}"
    return value if isinstance(value, str) and value.isprintable() else repr(value)


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns are set to the left, and the others to the right."""
    sizes = [[sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in cell) for cell in row] for row in rows]
    gaps = np.max(sizes, axis=0) - sizes
    return [
        "  ".join(cell + " " * gap[k] if k < left else " " * gap[k] + cell for k, cell in enumerate(row)).rstrip()
        for row, gap in zip(rows, gaps, strict=True)
    ]


def rate_lines(
    title: str, names: Iterable[str], sizes: Array, precisions: Array, recalls: Array, aucs: Array
) -> list[str]:
    """A table with a row for each class or label."""
    each = zip(names, sizes, precisions, recalls, aucs, strict=True)
    rows = [[name, f"{size:,}", *(f"{x:.4f}".replace("nan", "-") for x in rates)] for name, size, *rates in each]
    return [*aligned([[title, "rows", "precision", "recall", "AUC"], *rows]), ""]


def show(options: Namespace, figures: dict[str, Any], lines: list[str]) -> None:
    if options.json:
        print(json.dumps(_plain(figures | options.notes), allow_nan=False))
    elif lines:
        print(*lines, sep="\n")


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
