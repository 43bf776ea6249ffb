"""Which format a data file has, so that a refusal can name it."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from fastsvm._core.text import Parser
from fastsvm.io._libsvm import LARGEST_INDEX
from fastsvm.io._streams import Stream
from fastsvm.io._svmlight import SIZES, Lines, parse_blocks, without_sizes

NPY, NPZ, PARQUET = b"\x93NUMPY", b"PK\x03\x04", b"PAR1"
ARFF = rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s"
MODELS = rb"PK\x03\x04(?s:.{26})model\.json|(svm|solver)_type \w+\s+(kernel_type|nr_class) "
FOREIGN = {  # by how they start
    "a spreadsheet": rb"\xd0\xcf\x11\xe0|PK\x03\x04(?s:.{26})(\[Content_Types|_rels/|docProps/|xl/|mimetype)",
    "a zip archive": rb"PK\x03\x04(?s:.{26})[ -~]{1,200}\.([ct]sv|txt)(?!\.npy)",
    "a sparse ARFF file": ARFF + rb"(?s:.*)@data\s++\{",
    "JSON": (
        rb'(?!(?s:.*)\}[\r\n]\s*+(?!,?\s*+([][{}]|"[^"]*+"\s*:|\Z)))'  # an object above other text is only a title
        rb'[\s\[]*+\{\s*"[^"]*"\s*:'
        rb'|\s*\[\s*\[\s*[-\d"]|\[[-\d"][^\],]*+,[^\]]*+\][\r\n]'
    ),
    "XML or HTML": rb"(?i)\s*<(\?xml|!doctype|html)\b",
    "a Feather (Arrow) file": rb"(ARROW1|FEA1)\0",
    "an HDF5 file": rb"\x89HDF\r\n",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a pickle": rb"\x80[\x02-\x05]",
    "an SQLite database": rb"SQLite format 3\0",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
}

_NUMBER, _WORD = rb"[-+]?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?", rb"[A-Za-z_]\w*+"
_NUMBERS, _WORDS = rb"%s(?:,[ \t]*%s)*+" % (_NUMBER, _NUMBER), rb"%s(?:,%s)*+" % (_WORD, _WORD)
ENTRIES = rb"(?:qid|\d+):[ \t]*[^\s,;:]*(?:\s+\d+:|\s*(?:#|$))"
SVMLIGHT_ROW = re.compile(rb"(?:(?:%s|%s)\s+)?%s|%s\s*(?:#|$)" % (_NUMBERS, _WORDS, ENTRIES, _NUMBERS))


def is_binary(stream: Stream) -> bool:
    """A header may start with the same letters, but only the binary formats have a NUL."""
    return stream.head.startswith((NPY, NPZ, PARQUET)) and b"\0" in stream.head


def refuse_foreign(stream: Stream) -> None:
    start = _start(stream)
    if re.match(MODELS, start):
        raise ValueError(f"{stream.name} is a model, where data is expected. Are the files in the right order?")
    for name, pattern in FOREIGN.items():
        if re.match(pattern, start):
            raise ValueError(f"{stream.name} is {name}, which cannot be read. Save the data as CSV or Parquet.")


def require_table(stream: Stream, delimiter: str | None) -> None:
    """Whoever gives a delimiter knows better than a guess at svmlight."""
    refuse_foreign(stream)
    if delimiter is None and is_svmlight(stream):
        deque(read_single_labels(stream), 0)  # a multi-label file is refused as such
        raise ValueError(f"{stream.name} is an svmlight file, not a table. load_svmlight_file reads it.")


@contextmanager
def naming_arff(stream: Stream) -> Iterator[None]:
    """A plain ARFF file passes for CSV under title lines. If one does not, its format is the cause."""
    try:
        yield
    except ValueError as error:
        if not re.match(ARFF, _start(stream)):
            raise
        raise ValueError(f"{stream.name} is an ARFF file. Save it as CSV, since as it stands: {error}") from None


def first_lines(stream: Stream) -> list[bytes]:
    """Without comments and empty lines."""
    return [line.strip() for line in re.sub(rb"#[^\r\n]*", b"", _start(stream)).splitlines() if line.strip()][:50]


def _has_sizes(stream: Stream) -> bool:
    return bool(SIZES.match(_start(stream)))


def is_svmlight(stream: Stream) -> bool:
    """Beyond doubt: one colon a row and no list of labels could be a time of day."""
    lines = first_lines(stream)
    if _has_sizes(stream):
        del lines[0]
    rows = [line for line in lines if SVMLIGHT_ROW.match(line)]
    has_no_header, text = rows[:1] == lines[:1], b"".join(rows)
    is_telling = b":" in text and (b"," in text or any(row.count(b":") > 1 for row in rows))
    return has_no_header and is_telling and 2 * len(rows) > len(lines)


def read_single_labels(stream: Stream) -> Iterator[Lines]:
    """An svmlight file that must have one label a row."""
    parser = Parser(1, LARGEST_INDEX, True)
    for block in without_sizes(stream.blocks()):
        yield from _parse_single(stream.name, block, parser)


def read_any_labels(stream: Stream) -> Iterator[Lines]:
    """One in which a row may have several, or none."""
    return parse_blocks(stream.name, without_sizes(stream.blocks()), Parser(0, LARGEST_INDEX, True))


def read_training_lines(stream: Stream) -> tuple[Lines, bool]:
    """Also whether it is multi-label."""
    if _has_sizes(stream):
        return Lines.join(read_any_labels(stream)), True
    parser, parts, complaint = Parser(1, LARGEST_INDEX, True), list[Lines](), None
    for block in stream.blocks():
        first = parser.line
        try:
            parts += list(
                _parse_single(stream.name, block, parser)
                if complaint is None
                else parse_blocks(stream.name, [block], parser)
            )
        except _LabelCountError as error:
            parser, complaint = Parser(0, LARGEST_INDEX, True, first), error
            try:
                parts += parse_blocks(stream.name, [block], parser)
            except ValueError as fault:
                raise ValueError(
                    f"{fault} It was read as a multi-label file, whose labels are whole numbers."
                ) from None
    lines = Lines.join(parts)
    if complaint and _has_lost_labels(lines, complaint.line):
        raise ValueError(f"{complaint.place}: the row has no label.")
    return lines, complaint is not None


def _has_lost_labels(lines: Lines, first_odd_line: bytes) -> bool:
    """Are rows without a label mistakes, in a file that is not multi-label?

    Multi-label files number their labels from 0, and their writers leave a space where a row has none.
    """
    if lines.label_counts.max() > 1:
        return False
    is_lone_slip = (lines.label_counts == 0).sum() == 1 and not first_odd_line[:1].isspace()
    return bool(is_lone_slip or (lines.labels < 0).any())


def _parse_single(name: str, block: bytes, parser: Parser) -> Iterator[Lines]:
    first = parser.line
    try:
        yield from parse_blocks(name, [block], parser)
    except ValueError:
        for number, line in enumerate(block.splitlines(), first):
            _require_one_label(f"{name}, line {number}", line)
        raise


class _LabelCountError(ValueError):
    def __init__(self, place: str, line: bytes, fault: str) -> None:
        super().__init__(
            f"{place}: the row has {fault}, as in a multi-label svmlight file, and this needs one label a row. "
            "`fastsvm train` takes such files with -s 0, and so does load_svmlight_file(multilabel=True)."
        )
        self.place = place
        self.line = line


def _require_one_label(place: str, line: bytes) -> None:
    mark = re.match(rb"\s*[^\s,:#]*([,:])", line)
    if mark and SVMLIGHT_ROW.match(line.strip()):
        fault = "several labels (or a decimal comma)" if mark[1] == b"," else "no label"
        raise _LabelCountError(place, line, fault) from None


def _start(stream: Stream) -> bytes:
    return stream.head[: 1 << 16].removeprefix(codecs.BOM_UTF8)
