"""Reading an svmlight file for the command, which has to find out whether a row has one label or a list of them."""

import re
from collections.abc import Iterator

from fastsvm._core.text import Parser
from fastsvm.io._streams import Stream
from fastsvm.io._svmlight import LABEL_LIST, LARGEST_INDEX, SVMLIGHT_ROW, Lines, has_sizes, parse_blocks, without_sizes


class _LabelCountError(ValueError):
    """A row is well formed, but has several labels or none."""

    def __init__(self, place: str, line: bytes, fault: str) -> None:
        super().__init__(
            f"{place}: the row has {fault}, as in a multi-label svmlight file, and this needs one label a row. "
            "`fastsvm train` takes such files with -s 0, and so does load_svmlight_file(multilabel=True)."
        )
        self.place = place
        self.line = line


def read_single_labels(stream: Stream) -> Iterator[Lines]:
    """Read a file that must have one label a row."""
    parser = Parser(1, LARGEST_INDEX, wants_finite=True)
    for block in without_sizes(stream.blocks()):
        yield from _parse_single(stream.name, block, parser)


def read_any_labels(stream: Stream) -> Iterator[Lines]:
    """Read a file in which a row may have several labels, or none."""
    parser = Parser(LABEL_LIST, LARGEST_INDEX, wants_finite=True)
    return parse_blocks(stream.name, without_sizes(stream.blocks()), parser)


def read_training_lines(stream: Stream) -> tuple[Lines, bool]:
    """A whole file's rows, and whether it is multi-label. Labels are read as single until a row shows otherwise."""
    if has_sizes(stream):
        return Lines.join(read_any_labels(stream)), True
    parser = Parser(1, LARGEST_INDEX, wants_finite=True)
    parts: list[Lines] = []
    odd_row = None  # the first that has not one label
    for block in stream.blocks():
        if odd_row is not None:
            parts += parse_blocks(stream.name, [block], parser)
            continue
        first_line = parser.line
        try:
            parts += _parse_single(stream.name, block, parser)
        except _LabelCountError as error:
            odd_row = error
            parser = Parser(LABEL_LIST, LARGEST_INDEX, wants_finite=True, first_line=first_line)
            parts += _parse_again(stream.name, block, parser)
    lines = Lines.join(parts)
    if odd_row is not None and _has_lost_labels(lines, odd_row.line):
        raise ValueError(f"{odd_row.place}: the row has no label.")
    return lines, odd_row is not None


def _parse_single(name: str, block: bytes, parser: Parser) -> list[Lines]:
    """Parse a block of rows with one label each. One with another number of them raises _LabelCountError."""
    first_line = parser.line
    try:
        return list(parse_blocks(name, [block], parser))
    except ValueError:
        for number, line in enumerate(block.splitlines(), first_line):
            _require_one_label(f"{name}, line {number}", line)
        raise


def _parse_again(name: str, block: bytes, parser: Parser) -> list[Lines]:
    """Parse the block that showed the file to be multi-label. That was a guess, so an error mentions it."""
    try:
        return list(parse_blocks(name, [block], parser))
    except ValueError as error:
        raise ValueError(f"{error} It was read as a multi-label file, whose labels are whole numbers.") from None


def _require_one_label(place: str, line: bytes) -> None:
    mark = re.match(rb"\s*[^\s,:#]*([,:])", line)
    if mark and SVMLIGHT_ROW.match(line.strip()):
        fault = "several labels (or a decimal comma)" if mark[1] == b"," else "no label"
        raise _LabelCountError(place, line, fault) from None


def _has_lost_labels(lines: Lines, first_odd_line: bytes) -> bool:
    """Are rows without a label mistakes, in a file that is not multi-label?

    Multi-label files number their labels from 0, and their writers leave a space where a row has none.
    """
    if lines.label_counts.max() > 1:
        return False
    is_lone_slip = (lines.label_counts == 0).sum() == 1 and not first_odd_line[:1].isspace()
    return bool(is_lone_slip or (lines.labels < 0).any())
