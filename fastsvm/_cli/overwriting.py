"""An output replaces only a file of its own kind, so that a slip in the arguments loses no data."""

import codecs
import os
import re
from argparse import Namespace
from itertools import pairwise

from fastsvm._cli.spreadsheet import quoted
from fastsvm._files import descriptor_of
from fastsvm.io._formats import FOREIGN, MODELS
from fastsvm.io._streams import reading

MODEL = "a model"
PICTURE = "a picture"
RANGES = "a range file"
EXPLANATIONS = "explanations"
STARTS = {
    MODEL: MODELS + rb"|\x08[\x01-\x1f]\x12|/\* A fitted \w+, exported by fastsvm ",  # with ONNX and our C headers
    PICTURE: (
        rb"\x89PNG|%PDF-|%!PS|\xff\xd8\xff|\xff{4}|II\*\0|MM\0\*|GIF8|RIFF(?s:.{4})WEBP|(?s:.{4})ftypavif"
        rb"|%% Creator: Matplotlib|(<[?!][^>]*>\s*)*<svg"
    ),
    EXPLANATIONS: rb"([^\n]*,)?row_*,explains_*,score_*,base_*,",
    RANGES: rb"(y\s+(\S+ \S+\s+){2})?x\s+[-+.\de]+ [-+.\de]+\s",
}
LOOK_BYTES = 1 << 16
LOOK_LINES = 50

HEADING = re.compile(r'"?(labels|label normal) [^\t]*|(.*,)?prediction_*(,"?(probability|decision)_.*)?')  # ours
CELL_END = re.compile(r"\t|[,;|] ")
LAST_ENTRY = re.compile(r"(^|\s)\d+:(\S*| \S+)\s*(#|$)")  # of an svmlight row
QUOTED = re.compile(r'"(\\.|[^"\\])*"')
NUMBER = re.compile(r"-?(\d+\.?\d*(e[-+]?\d+)?|inf|nan)")


def require_own_kind(path: str, kind: str) -> None:
    start = _start_of(path)
    if start and not re.match(STARTS[kind], start):
        raise _refusal(path, kind)


def require_predictions(options: Namespace, labels: set[str], outputs: list[str]) -> None:
    """Refuse an output that holds anything but some model's plain predictions, or this one's with any flags.

    `labels` are this model's, and `outputs` name its predictions, if it has several a row.
    """
    start = _start_of(options.output)
    if start and not (_has_headings(start, outputs) or _holds_predictions(start, labels, options)):
        raise _refusal(options.output, "predictions")


def _has_headings(start: bytes, outputs: list[str]) -> bool:
    """Does the first line end as this model's does, with a column for each prediction and then perhaps scores?"""
    heading = ",".join(re.escape(quoted(f"prediction_{name}")) + "_*" for name in outputs)
    return bool(outputs and re.fullmatch(f'(.*,)?{heading}(,"?(probability|decision)_.*)?', _lines_of(start)[0]))


def _holds_predictions(start: bytes, labels: set[str], options: Namespace) -> bool:
    if b"\0" in start or any(re.match(pattern, start) for pattern in (*STARTS.values(), *FOREIGN.values())):
        return False
    lines = _lines_of(start)
    if HEADING.fullmatch(lines[0]):
        return True
    if lines[0] not in labels and (_is_column_of_numbers(lines) or _is_laid_out_as_the_data(lines[0], options)):
        return False
    strangers = sum(line not in labels and not _is_row(line, labels) for line in lines)
    return 2 * strangers < len(lines) if options.keep else not strangers  # a kept cell may hold anything


def _is_row(line: str, labels: set[str]) -> bool:
    """Could `predict` have written it? Only kept cells bring delimiters, and they come first."""
    bare = QUOTED.sub('""', line)
    words = bare.split(" ")
    last = words[-1]
    ends_with_entry = LAST_ENTRY.search(bare) and not (":" in last and last in labels)
    if ends_with_entry or CELL_END.search(bare):
        return False
    if len(words) == 1:
        return _is_label_set(last) or not re.search("[,;|]", last)
    if not labels:  # a regressor's
        return bool(NUMBER.fullmatch(last))
    for word in reversed(words):  # decision values follow the label
        if word in labels or word == '""' or set(word.split(",")) <= labels:
            return True
        if not NUMBER.fullmatch(word):
            break
    return False


def _is_column_of_numbers(lines: list[str]) -> bool:
    """Are they numbers under a name, which `predict` does not write?"""
    name, *cells = lines
    is_name = not (NUMBER.fullmatch(name) or _is_label_set(name))
    return is_name and bool(cells) and all(map(NUMBER.fullmatch, cells))


def _is_label_set(word: str) -> bool:
    parts = word.split(",")
    return all(map(str.isdecimal, parts)) and all(a < b for a, b in pairwise(map(int, parts)))


def _is_laid_out_as_the_data(line: str, options: Namespace) -> bool:
    """Has the line as many words as a row of spaced data? Such a table looks like the lines of --keep."""
    data = _start_of(options.data)
    if not data or options.keep or options.decision_values:
        return False
    first = _lines_of(data)[0]
    is_spaced = " " in first and not re.search("[,;|:\t]", first)
    return is_spaced and len(first.split()) == len(line.split())


def _start_of(path: str) -> bytes:
    """A file's first bytes, or none if nothing could be lost: for a new or blank file, a pipe or a descriptor."""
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
