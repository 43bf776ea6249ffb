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
from fastsvm._files import replacing
from fastsvm._runtime.arrays import Array, Data, Floats, column_ranges, to_csr
from fastsvm._runtime.errors import warn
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


class RangeFile(NamedTuple):
    """All that svm-scale saves."""

    targets: Ranges | None
    features: Ranges
    indices: Array  # of those features, in rising order. Constant ones are left out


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
    ranges = _measure(lines, options)
    if options.restore:
        ranges = _restore(options.restore, ranges)
    if not all(each.lower < each.upper for each in (ranges.features, ranges.targets) if each):
        raise ValueError("inconsistent lower/upper specification: the lower limit must be below the upper one.")
    if options.save:
        _write_ranges(options.save, ranges)
    sys.stdout.buffer.writelines(_scaled_text(lines, ranges))


def _columns(lines: Lines, indices: Array) -> Data:
    """A matrix with a column for each of these sorted indices alone, so that a huge one costs nothing."""
    is_kept = np.isin(lines.indices, indices)
    rows = np.repeat(np.arange(len(lines.lengths)), lines.lengths)
    places = np.searchsorted(indices, lines.indices[is_kept])
    return to_csr((lines.values[is_kept], (rows[is_kept], places)), shape=(len(lines.lengths), len(indices)))


def _measure(lines: Lines, options: Namespace) -> RangeFile:
    """The ranges of these lines, with the limits that the flags give."""
    indices = np.unique(lines.indices)
    low, high = column_ranges(_columns(lines, indices)) if len(indices) else np.zeros((2, 0))
    varies = low < high
    targets = None
    if options.target_range:
        lower, upper = options.target_range
        targets = Ranges(lower, upper, lines.labels.min(keepdims=True), lines.labels.max(keepdims=True))
    return RangeFile(targets, Ranges(options.lower, options.upper, low[varies], high[varies]), indices[varies])


def _restore(path: str, measured: RangeFile) -> RangeFile:
    """The saved ranges. If they have none for the targets, -y still acts."""
    saved = _read_ranges(path)
    unseen = np.setdiff1d(measured.indices, saved.indices)
    if len(unseen):
        warn(f"feature index {unseen[0]} (of {len(unseen)} such) is not in {path}, so it is scaled to 0.")
    return saved._replace(targets=saved.targets or measured.targets)


def _scaled_text(lines: Lines, ranges: RangeFile) -> Iterator[bytes]:
    """The scaled file, some rows at a time, since scaling can make them dense."""
    targets, features, indices = ranges
    labels = targets.apply(lines.labels) if targets else lines.labels
    heads = [format_number(label, 17) for label in labels.tolist()]
    X = _columns(lines, indices)
    step = max(1, VALUES_AT_ONCE // max(len(indices), 1))
    nonzeros = 0
    for start in range(0, len(heads), step):
        rows = slice(start, start + step)
        part = to_csr(features.apply(X[rows].toarray()))
        nonzeros += part.nnz
        starts = part.indptr.astype(np.int64)
        yield format_rows(heads[rows], starts, indices[part.indices].astype(np.int64), part.data, 6, " \n")
    if nonzeros > len(lines.values):
        warn(
            f"Scaling raised the non-zeros from {len(lines.values)} to {nonzeros}. For sparse data that is not "
            "negative, use -l 0."
        )


def _write_ranges(path: str, ranges: RangeFile) -> None:
    def line(*numbers: float) -> str:
        return " ".join(format_number(number, 17) for number in numbers)

    targets, features, indices = ranges
    lines = []
    if targets:
        lines += ["y", line(targets.lower, targets.upper), line(targets.low[0], targets.high[0])]
    lines += ["x", line(features.lower, features.upper)]
    lines += map(line, indices.tolist(), features.low.tolist(), features.high.tolist())
    with replacing(path) as file:
        file.write(("\n".join(lines) + "\n").encode())


def _read_ranges(path: str) -> RangeFile:
    with reading(path) as stream:
        words = b"".join(stream.blocks()).decode(errors="replace").split()
    try:
        return _parse_ranges(words)
    except ValueError:
        raise ValueError(
            f"{path} is damaged, or is not a range file: it must be x, two limits, and lines of index, least and "
            "greatest."
        ) from None


def _parse_ranges(words: list[str]) -> RangeFile:
    """The words are perhaps y and four numbers, and then x, two limits, and three numbers for each feature."""
    targets = None
    if words[:1] == ["y"]:
        lower, upper, least, greatest = _finite(words[1:5])
        targets = Ranges(lower, upper, np.array([least]), np.array([greatest]))
        words = words[5:]
    if words[:1] != ["x"]:
        raise ValueError
    lower, upper = _finite(words[1:3])
    indices, low, high = _finite(words[3:]).reshape(-1, 3).T
    are_rising = (np.diff(indices, prepend=-1, append=LARGEST_INDEX + 1) > 0).all()
    if (indices % 1).any() or not are_rising:
        raise ValueError
    varies = low != high
    return RangeFile(targets, Ranges(lower, upper, low[varies], high[varies]), indices[varies].astype(np.int64))


def _finite(words: list[str]) -> Floats:
    numbers = np.array(words, np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError
    return numbers
