"""fastsvm scale, and svm-scale's range files."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastsvm._cli.files import is_table, read_lines, require_rows
from fastsvm._cli.overwriting import RANGES
from fastsvm._cli.paths import require_replaceable
from fastsvm._core.text import format_number, format_rows
from fastsvm._runtime.arrays import Array, Data, Floats, column_ranges, to_csr
from fastsvm._runtime.errors import warn
from fastsvm._runtime.files import replacing
from fastsvm.io._libsvm import LARGEST_INDEX
from fastsvm.io._streams import reading
from fastsvm.io._svmlight import Lines

VALUES_AT_ONCE = 1 << 20


class Ranges(NamedTuple):
    """Each column's [low, high] maps onto [lower, upper]."""

    lower: float
    upper: float
    low: Floats
    high: Floats

    def apply(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            between = self.lower + (self.upper - self.lower) * (values - self.low) / (self.high - self.low)
        scaled = np.where(values == self.low, self.lower, np.where(values == self.high, self.upper, between))
        if not np.isfinite(scaled).all():
            raise ValueError("A scaled value overflows, or the saved range of the targets is empty.")
        return scaled


def scale(options: Namespace) -> None:
    if options.save and options.restore:
        raise ValueError("cannot use -r and -s simultaneously")
    if options.save:
        require_replaceable(options.save, RANGES, options.data)
    with reading(options.data) as stream:
        if is_table(stream):
            raise ValueError(f"{stream.name} is a table, and scale reads svmlight files. Use train --scale.")
        lines = Lines.join(read_lines(stream, options))
    require_rows(len(lines.lengths), stream.name)
    targets, features, indices = _measure(lines, options)
    if options.restore:
        saved_targets, features, saved = _read_ranges(options.restore)
        if len(unseen := np.setdiff1d(indices, saved)):
            warn(
                f"feature index {unseen[0]} (of {len(unseen)} such) is not in {options.restore}, so it is scaled to 0."
            )
        targets, indices = saved_targets or targets, saved
    if not all(ranges.lower < ranges.upper for ranges in (features, targets or features)):
        raise ValueError("inconsistent lower/upper specification: the lower limit must be below the upper one.")
    if options.save:
        _write_ranges(options.save, targets, features, indices)
    sys.stdout.buffer.writelines(_scaled_text(lines, targets, features, indices))


def _columns(lines: Lines, indices: Array) -> Data:
    """Only these sorted indices, so that a huge one costs nothing."""
    kept, rows = np.isin(lines.indices, indices), np.repeat(np.arange(len(lines.lengths)), lines.lengths)
    places = np.searchsorted(indices, lines.indices[kept])
    return to_csr((lines.values[kept], (rows[kept], places)), shape=(len(lines.lengths), len(indices)))


def _measure(lines: Lines, options: Namespace) -> tuple[Ranges | None, Ranges, Array]:
    """Constant features are left out."""
    X = _columns(lines, indices := np.unique(lines.indices))
    low, high = column_ranges(X) if len(indices) else np.zeros((2, 0))
    limits, labels = options.target_range, lines.labels
    targets = limits and Ranges(limits[0], limits[1], labels.min(keepdims=True), labels.max(keepdims=True))
    return targets, Ranges(options.lower, options.upper, low[low < high], high[low < high]), indices[low < high]


def _scaled_text(lines: Lines, targets: Ranges | None, features: Ranges, indices: Array) -> Iterator[bytes]:
    heads = [format_number(label, 17) for label in (targets.apply(lines.labels) if targets else lines.labels).tolist()]
    X, step, nonzeros = _columns(lines, indices), max(1, VALUES_AT_ONCE // max(len(indices), 1)), 0
    for start in range(0, len(heads), step):
        part = to_csr(features.apply(X[start : start + step].toarray()))
        nonzeros += part.nnz
        yield format_rows(
            heads[start : start + step],
            part.indptr.astype(np.int64),
            indices[part.indices].astype(np.int64),
            part.data,
            6,
            " \n",
        )
    if nonzeros > len(lines.values):
        warn(
            f"Scaling raised the non-zeros from {len(lines.values)} to {nonzeros}. For sparse data that is not "
            "negative, use -l 0."
        )


def _write_ranges(path: str, targets: Ranges | None, features: Ranges, indices: Array) -> None:
    rows: list[tuple[float, ...] | str] = ["y", targets[:2], (targets.low[0], targets.high[0])] if targets else []
    rows += ["x", features[:2], *zip(indices.tolist(), features.low.tolist(), features.high.tolist(), strict=True)]
    with replacing(path) as file:
        for row in rows:
            file.write((row if isinstance(row, str) else " ".join(format_number(x, 17) for x in row)).encode() + b"\n")


def _read_ranges(path: str) -> tuple[Ranges | None, Ranges, Array]:
    with reading(path) as stream:
        words = b"".join(stream.blocks()).decode(errors="replace").split()
    try:
        start = words.index("x")
        head, numbers = np.array(words[1:start], np.float64), np.array(words[start + 1 :], np.float64)
        (lower, upper), (indices, low, high) = numbers[:2], numbers[2:].reshape(-1, 3).T
        if words[:start][::5] not in ([], ["y"]) or start not in (0, 5) or not np.isfinite(np.r_[head, numbers]).all():
            raise ValueError
        if (indices % 1).any() or (np.diff(indices, prepend=-1, append=LARGEST_INDEX + 1) <= 0).any():
            raise ValueError
    except ValueError:
        raise ValueError(
            f"{path} is damaged, or is not a range file: it must be x, two limits, and lines of index, least and "
            "greatest."
        ) from None
    targets = Ranges(head[0], head[1], head[2:3], head[3:]) if start else None
    return targets, Ranges(lower, upper, low[low != high], high[low != high]), indices[low != high].astype(np.int64)
