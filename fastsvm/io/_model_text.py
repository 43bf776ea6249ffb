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
    return [value] if isinstance(value, str) else list(map(format_number, np.ravel(value).astype(float)))


def why_not_text(classes: Array | None, preprocessing: Preprocessing) -> str | None:
    """What neither format can hold of such a model, if anything."""
    labels = np.array([] if classes is None else classes.tolist())
    is_numeric = labels.dtype.kind in "biuf" and (classes is None or classes.dtype.kind not in "Mm")
    if not (is_numeric and np.array_equal(labels, labels.astype(float).clip(-(2**31), 2**31 - 1).round())):
        return "labels other than whole numbers of 32 bits"
    if preprocessing.scaling:
        return "stored scaling"
    columns = preprocessing.table.columns if preprocessing.table else []
    if any(column.kind not in ("number", "text") for column in columns):
        return "the encoding of dates"
    if any(column.kind == "text" for column in columns):
        return "the encoding of text columns"
    return "the marks of filled cells" if any(column.marks_gaps for column in columns) else None


class Header:
    """Making one reads it from the stream, and `body` then reads the rest."""

    def __init__(self, stream: Stream, dialect: Dialect) -> None:
        self.name, self.dialect, self.words = stream.name, dialect, dict[str, list[str]]()
        blocks, self.line = self._complete_blocks(stream), 0
        for block in blocks:
            for line in re.finditer(rb"([^\r\n]*)(\r\n|\r|\n)", block):
                self.line, (key, *words) = self.line + 1, line[1].decode(errors="replace").split() or [""]
                if key == dialect.last_word:
                    self.rest = chain(filter(None, [block[line.end() :]]), blocks)
                    return
                self._add(key, words)
        raise self.error(f"ends before its {dialect.body}")

    def __contains__(self, key: str) -> bool:
        return key in self.words

    def body(self, leading: int) -> Lines:
        """Each line starts with that many numbers."""
        return Lines.join(parse_blocks(self.name, self.rest, Parser(leading, LARGEST_INDEX, True, self.line + 1)))

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.name} is damaged, or is not a {self.dialect.library} model: it {problem}.")

    def choice(self, key: str, choices: dict[str, Any]) -> str:
        if (word := " ".join(self.words.get(key, []))) not in choices:
            raise self.error(f"has {key} {word[:40]!r}, which is not one of {', '.join(choices)}")
        return word

    def numbers(self, key: str, count: int, whole: bool = False) -> Floats:
        try:
            values = np.array(self.words.get(key, []), np.float64)
        except ValueError:
            values = np.full(1, math.nan)
        if (
            len(values) != count
            or not np.isfinite(values).all()
            or (whole and not np.array_equal(values, values.clip(-(2**31), 2**31 - 1).round()))
        ):
            raise self.error(f"needs {count} {'whole' if whole else 'finite'} number(s) after {key}")
        return values

    def count(self, key: str, least: int = 0) -> int:
        if (count := int(self.numbers(key, 1, whole=True)[0])) < least:
            raise self.error(f"has {key} {count}, which is less than {least}")
        return count

    def classes(self) -> tuple[Array, Array]:
        """Sorted, and where each of the file's labels is among them."""
        labels = self.numbers("label", self.count("nr_class", 1), whole=True).astype(np.int64)
        classes, order = np.unique(labels, return_inverse=True)
        if len(classes) < len(labels):
            raise self.error("repeats a label")
        return classes, order

    def _add(self, key: str, words: list[str]) -> None:
        if (other := LIBRARIES.get(key, self.dialect.library)) != self.dialect.library:
            raise ValueError(f"{self.name} is a {other} model. Use read_{other.lower()}_model.")
        if key and (key not in self.dialect.keys or key in self.words):
            raise self.error(f"has the unknown or repeated word {key[:40]!r} on line {self.line}")
        self.words[key] = words

    def _complete_blocks(self, stream: Stream) -> Iterator[bytes]:
        """A file that is cut within its last line would otherwise read as a slightly different model."""
        block = b""
        for block in stream.blocks():
            yield block
        if stream.lacks_last_break and not (self.dialect.has_fixed_lines and block.endswith(b" \n")):
            raise self.error("seems cut short, because its last line has no line break. If it is whole, add one")
