"""Which format a data file has, so that a refusal can name it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from fastsvm.io._streams import Stream
from fastsvm.io._svmlight import SVMLIGHT_ROW, has_sizes
from fastsvm.io._svmlight_labels import read_single_labels

LINES_EXAMINED = 50
NPY = b"\x93NUMPY"
NPZ = b"PK\x03\x04"
PARQUET = b"PAR1"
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


def is_binary(stream: Stream) -> bool:
    """Is it .npy, .npz or Parquet? A text header may start with the same letters, but has no NUL."""
    return stream.head.startswith((NPY, NPZ, PARQUET)) and b"\0" in stream.head


def refuse_foreign(stream: Stream) -> None:
    """Raise if the file is a model, or has a known format that cannot be read."""
    start = stream.first_text()
    if re.match(MODELS, start):
        raise ValueError(f"{stream.name} is a model, where data is expected. Are the files in the right order?")
    for name, pattern in FOREIGN.items():
        if re.match(pattern, start):
            raise ValueError(f"{stream.name} is {name}, which cannot be read. Save the data as CSV or Parquet.")


def require_table(stream: Stream, delimiter: str | None) -> None:
    """Raise if the file is plainly no table. Whoever gives a delimiter knows better than a guess at svmlight."""
    refuse_foreign(stream)
    if delimiter is None and is_svmlight(stream):
        for _ in read_single_labels(stream):  # so that a multi-label file is refused as such
            pass
        raise ValueError(f"{stream.name} is an svmlight file, not a table. load_svmlight_file reads it.")


@contextmanager
def naming_arff(stream: Stream) -> Iterator[None]:
    """Blame a failure to read an ARFF file on its format. A plain one passes for CSV under title lines."""
    try:
        yield
    except ValueError as error:
        if not re.match(ARFF, stream.first_text()):
            raise
        raise ValueError(f"{stream.name} is an ARFF file. Save it as CSV, since as it stands: {error}") from None


def first_lines(stream: Stream) -> list[bytes]:
    """The lines by which a format is guessed, without comments and empty lines."""
    uncommented = re.sub(rb"#[^\r\n]*", b"", stream.first_text())
    lines = [line.strip() for line in uncommented.splitlines() if line.strip()]
    return lines[:LINES_EXAMINED]


def is_svmlight(stream: Stream) -> bool:
    """Is it an svmlight file beyond doubt? One colon a row, with no list of labels, could be a time of day."""
    lines = first_lines(stream)
    if has_sizes(stream):
        del lines[0]
    rows = [line for line in lines if SVMLIGHT_ROW.match(line)]
    has_header = rows[:1] != lines[:1]
    is_mostly_rows = 2 * len(rows) > len(lines)
    if has_header or not is_mostly_rows:
        return False
    most_colons = max(row.count(b":") for row in rows)
    has_commas = any(b"," in row for row in rows)
    return most_colons > 1 or (most_colons == 1 and has_commas)
