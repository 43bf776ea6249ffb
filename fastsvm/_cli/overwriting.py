"""An output replaces only a file of its own kind, so that a slip in the arguments loses no data."""

import codecs
import os
import re
from argparse import Namespace
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from fastsvm._runtime.files import descriptor_of
from fastsvm.io._formats import FOREIGN, MODELS
from fastsvm.io._streams import reading

MODEL, PICTURE, RANGES = "a model", "a picture", "a range file"
STARTS = {
    MODEL: MODELS + rb"|\x08[\x01-\x1f]\x12|/\* A fitted \w+, exported by fastsvm ",  # with ONNX and our C headers
    PICTURE: (
        rb"\x89PNG|%PDF-|%!PS|\xff\xd8\xff|\xff{4}|II\*\0|MM\0\*|GIF8|RIFF(?s:.{4})WEBP|(?s:.{4})ftypavif"
        rb"|%% Creator: Matplotlib|(<[?!][^>]*>\s*)*<svg"
    ),
    RANGES: rb"(y\s+(\S+ \S+\s+){2})?x\s+[-+.\de]+ [-+.\de]+\s",
}
LOOK_BYTES, LOOK_LINES = 1 << 16, 50

HEADING = re.compile(r'"?(labels|label normal) [^\t]*|(.*,)?prediction_*(,"?(probability|decision)_.*)?')  # ours
CELL_END = re.compile(r"\t|[,;|] ")
LAST_ENTRY = re.compile(r"(^|\s)\d+:(\S*| \S+)\s*(#|$)")  # of an svmlight row
QUOTED = re.compile(r'"(\\.|[^"\\])*"')
NUMBER = re.compile(r"-?(\d+\.?\d*(e[-+]?\d+)?|inf|nan)")


def require_own_kind(path: str, kind: str) -> None:
    start = _start_of(path)
    if start and not re.match(STARTS[kind], start):
        raise _refusal(path, kind)


def require_predictions(options: Namespace, labels: Collection[Any]) -> None:
    """The output may hold those of any model and any flags. `labels` are this model's."""
    start = _start_of(options.output)
    if start and not _holds_predictions(start, set(map(str, labels)), options):
        raise _refusal(options.output, "predictions")


def _holds_predictions(start: bytes, labels: set[str], options: Namespace) -> bool:
    if b"\0" in start or any(re.match(pattern, start) for pattern in (*STARTS.values(), *FOREIGN.values())):
        return False
    lines = _lines_of(start)
    if HEADING.fullmatch(lines[0]):
        return True
    if lines[0] not in labels and _is_laid_out_as_the_data(lines[0], options):
        return False
    strangers = sum(line not in labels and not _is_row(line, labels) for line in lines)
    return 2 * strangers < len(lines) if options.keep else not strangers  # a kept cell may hold anything


def _is_row(line: str, labels: set[str]) -> bool:
    """Could `predict` have written it? It ends with a label or a number, and only kept cells bring delimiters."""
    bare = QUOTED.sub('""', line)
    last_word = bare.rpartition(" ")[2]
    if CELL_END.search(bare):
        return False
    if last_word in labels or last_word == '""':
        return True
    if LAST_ENTRY.search(bare):
        return False
    return bool(NUMBER.fullmatch(last_word)) or _is_label_set(last_word) or not re.search("[,;|]", bare)


def _is_label_set(word: str) -> bool:
    parts = word.split(",")
    return all(map(str.isdecimal, parts)) and all(a < b for a, b in pairwise(map(int, parts)))


def _is_laid_out_as_the_data(line: str, options: Namespace) -> bool:
    """A table with spaces between its columns looks like the lines of --keep and --decision-values."""
    data = _start_of(options.data)
    if not data or options.keep or options.decision_values:
        return False
    first = _lines_of(data)[0]
    is_spaced = " " in first and not re.search("[,;|:\t]", first)
    return is_spaced and len(first.split()) == len(line.split())


def _start_of(path: str) -> bytes:
    """Nothing, where nothing could be lost: for a new or blank file, a pipe, a device or an open descriptor."""
    if not os.path.isfile(path) or descriptor_of(path) is not None:
        return b""
    with reading(os.path.abspath(path)) as stream:
        return stream.head[:LOOK_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()


def _lines_of(start: bytes) -> list[str]:
    lines = start.decode(errors="replace").splitlines()
    whole = lines[:-1] if len(lines) > 1 and not start.endswith(b"\n") else lines
    return whole[:LOOK_LINES]


def _refusal(path: str, kind: str) -> ValueError:
    return ValueError(
        f"{path} holds something other than {kind}, and would be overwritten. Check the order of the files, choose "
        "another name, or delete it first."
    )
