"""What LIBSVM's and LIBLINEAR's model files share: a header of keys and words, then lines of numbers."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.text import Parser, format_number
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._runtime.arrays import Array, Floats
from fastsvm.io._streams import Stream
from fastsvm.io._svmlight import LARGEST_INDEX, Lines, parse_blocks

LIBRARIES = {"svm_type": "LIBSVM", "solver_type": "LIBLINEAR"}  # by a file's first key


class Dialect(NamedTuple):
    """How one library's model files differ from the other's."""

    keys: list[str]  # in the order of writing
    last_word: str  # of the header
    body: str  # what follows it
    has_fixed_lines: bool  # the header says how many numbers are on each

    @property
    def library(self) -> str:
        return LIBRARIES[self.keys[0]]

    def header_text(self, values: dict[str, Any]) -> bytes:
        lines = [" ".join([key, *_words(values[key])]) for key in self.keys if key in values]
        return "\n".join([*lines, self.last_word, ""]).encode()


def _words(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    return [format_number(number) for number in np.ravel(value).astype(float)]


def _are_whole(values: Array) -> bool:
    """Are they all whole numbers of 32 bits?"""
    return np.array_equal(values, values.astype(float).clip(-(2**31), 2**31 - 1).round())


def _are_whole_labels(classes: Array) -> bool:
    if classes.dtype.kind in "Mm":  # dates and durations, which `tolist` may turn into integers
        return False
    labels = np.array(classes.tolist())
    return labels.dtype.kind in "biuf" and _are_whole(labels)


def why_not_text(classes: Array | None, preprocessing: Preprocessing) -> str | None:
    """What neither format can hold of such a model, if anything."""
    if classes is not None and not _are_whole_labels(classes):
        return "labels other than whole numbers of 32 bits"
    if preprocessing.scaling:
        return "stored scaling"
    columns = preprocessing.table.columns if preprocessing.table else []
    if any(column.kind not in ("number", "text") for column in columns):
        return "the encoding of dates"
    if any(column.kind == "text" for column in columns):
        return "the encoding of text columns"
    if any(column.marks_gaps for column in columns):
        return "the marks of filled cells"
    return None


class Header:
    """A model file's keys, with the words after each. Making one reads it from the stream, and `body` reads on."""

    def __init__(self, stream: Stream, dialect: Dialect) -> None:
        self.name = stream.name
        self.dialect = dialect
        self.words: dict[str, list[str]] = {}
        self.line = 0  # the number of the last one read
        self.rest = self._read_keys(self._complete_blocks(stream))

    def __contains__(self, key: str) -> bool:
        return key in self.words

    def body(self, leading: int) -> Lines:
        """The lines after the header, each of which starts with `leading` numbers."""
        parser = Parser(leading, LARGEST_INDEX, wants_finite=True, first_line=self.line + 1)
        return Lines.join(parse_blocks(self.name, self.rest, parser))

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.name} is damaged, or is not a {self.dialect.library} model: it {problem}.")

    def choice(self, key: str, choices: dict[str, Any]) -> str:
        word = " ".join(self.words.get(key, []))
        if word not in choices:
            raise self.error(f"has {key} {word[:40]!r}, which is not one of {', '.join(choices)}")
        return word

    def numbers(self, key: str, count: int, whole: bool = False) -> Floats:
        try:
            values = np.array(self.words.get(key, []), np.float64)
        except ValueError:
            values = np.full(1, math.nan)
        is_valid = len(values) == count and np.isfinite(values).all()
        if not is_valid or (whole and not _are_whole(values)):
            raise self.error(f"needs {count} {'whole' if whole else 'finite'} number(s) after {key}")
        return values

    def number(self, key: str) -> float:
        return float(self.numbers(key, 1)[0])

    def count(self, key: str, least: int = 0) -> int:
        count = int(self.numbers(key, 1, whole=True)[0])
        if count < least:
            raise self.error(f"has {key} {count}, which is less than {least}")
        return count

    def classes(self) -> tuple[Array, Array]:
        """The sorted classes, and where each of the file's labels is among them."""
        labels = self.numbers("label", self.count("nr_class", 1), whole=True).astype(np.int64)
        classes, order = np.unique(labels, return_inverse=True)
        if len(classes) < len(labels):
            raise self.error("repeats a label")
        return classes, order

    def _read_keys(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Read up to the header's last word, and return the blocks that follow it."""
        for block in blocks:
            for line in re.finditer(rb"([^\r\n]*)(\r\n|\r|\n)", block):
                self.line += 1
                key, *words = line[1].decode(errors="replace").split() or [""]
                if key == self.dialect.last_word:
                    remainder = block[line.end() :]
                    return chain([remainder], blocks) if remainder else blocks
                self._add(key, words)
        raise self.error(f"ends before its {self.dialect.body}")

    def _add(self, key: str, words: list[str]) -> None:
        other = LIBRARIES.get(key)
        if other and other != self.dialect.library:
            raise ValueError(f"{self.name} is a {other} model. Use read_{other.lower()}_model.")
        if key and (key not in self.dialect.keys or key in self.words):
            raise self.error(f"has the unknown or repeated word {key[:40]!r} on line {self.line}")
        self.words[key] = words

    def _complete_blocks(self, stream: Stream) -> Iterator[bytes]:
        """The stream's blocks. One that is cut within its last line raises, or it would read as another model."""
        block = b""
        for block in stream.blocks():
            yield block
        has_whole_last_number = self.dialect.has_fixed_lines and block.endswith(b" \n")
        if stream.lacks_last_break and not has_whole_last_number:
            raise self.error("seems cut short, because its last line has no line break. If it is whole, add one")
