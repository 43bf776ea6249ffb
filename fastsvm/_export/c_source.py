"""A builder of C headers. Text from the user's data reaches one only through `literal`."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Data, fits_float32, is_sparse, to_csr, to_dense

LINE = 116
SUMMARISED = re.compile(r"^/\* (.*\.) \*/\nstatic inline (.*) \{$", re.M)  # a public function, under its comment


@cache
def _parts() -> dict[str, str]:
    """The pieces of C in c_parts.txt, by the [name] above each."""
    content = (files("fastsvm._export") / "c_parts.txt").read_text("ascii")
    _, *pieces = re.split(r"^\[(.+)\]\n", content, flags=re.M)
    return {name: text.rstrip() for name, text in zip(pieces[::2], pieces[1::2], strict=True)}


def part(name: str, /, **values: object) -> str:
    """A piece of C, with the values in place of its $names."""
    return Template(_parts()[name]).substitute(values)


def as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def literal(text: str | bytes) -> str:
    """A C string. All but the plainest bytes are escaped, so no quote, comment mark or trigraph gets through."""
    encoded = as_bytes(text)
    if 0 in encoded:
        raise ValueError(f"A C string cannot hold {text!r}, because it would end at the zero byte. Rename it.")
    escaped = re.sub(rb"[^\w .,:=<>()+-]", lambda byte: b"\\%03o" % ord(byte[0]), encoded)
    return '"' + escaped.decode("ascii") + '"'


def number(value: float) -> str:
    """The shortest spelling that gives back the same double."""
    return repr(float(value)) if math.isfinite(value) else "NAN"


class Source:
    """A header as it is being built. Code is written with @ for the model's name, and ^ for that in capitals."""

    def __init__(self, name: str) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
            raise ValueError(f"name must begin with a letter, and hold only letters, digits and _. Got {name!r}.")
        self.name = name
        self.counts: list[str] = []
        self.tables: list[str] = []
        self.code: list[str] = []
        self.reals_in_flash = 0  # counted apart, since the size of a double is the compiler's choice
        self.other_bytes_in_flash = 0

    def define(self, **counts: int) -> None:
        self.counts += [f"#define ^_{name} {count}" for name, count in counts.items()]

    def add(self, name: str, **values: object) -> None:
        self.code.append(part(name, **values))

    def reals(self, name: str, values: Any) -> None:
        self.reals_in_flash += np.size(values)
        self._table("table of numbers", name, map(number, np.ravel(values).tolist()), type="double")

    def entries(self, name: str, values: Any) -> None:
        """Add a matrix's numbers, as floats if that loses nothing."""
        if not fits_float32(values):
            self.reals(name, values)
            return
        self.other_bytes_in_flash += 4 * np.size(values)
        items = (f"{np.format_float_scientific(value)}f" for value in np.ravel(values).astype(np.float32))
        self._table("table of numbers", name, items, type="float")

    def places(self, name: str, values: Any) -> None:
        """Add a table of whole numbers that are 0 or more, in the narrowest type that holds them."""
        size = np.min_scalar_type(int(np.max(values, initial=0))).itemsize
        self.other_bytes_in_flash += size * np.size(values)
        self._table("table of numbers", name, map(str, np.ravel(values).tolist()), type=f"uint_least{8 * size}_t")

    def texts(self, name: str, values: Sequence[str | bytes]) -> None:
        width = 1 + max((len(as_bytes(text)) for text in values), default=0)
        self.other_bytes_in_flash += width * len(values)
        self._table("table of texts", name, map(literal, values or [""]), width=width)

    def plain_table(self, name: str, kind: str, items: Iterable[str]) -> None:
        """Add a table that a program can index anywhere, so that an AVR keeps it in RAM."""
        self._table("plain table", name, items, type=kind)

    def matrix(self, name: str, M: Data) -> dict[str, str]:
        """Add a matrix's tables, and return the C expressions for a loop over one `row` of it.

        The places `at` of the row's entries run from `begin` to `end`, and each has a `column`.
        """
        if not is_sparse(M):
            self.entries(name, M)
            return {
                "begin": f"row * {M.shape[1]}",
                "end": f"(row + 1) * {M.shape[1]}",
                "column": f"at - row * {M.shape[1]}",
            }
        self.entries(name, M.data)
        self.places(f"{name}_starts", M.indptr)
        self.places(f"{name}_columns", M.indices)
        return {
            "begin": f"@_{name}_starts_at(row)",
            "end": f"@_{name}_starts_at(row + 1)",
            "column": f"@_{name}_columns_at(at)",
        }

    def _table(self, form: str, name: str, items: Iterable[str], **values: object) -> None:
        lines = [""]
        for item in items:
            if lines[-1] and len(lines[-1]) + len(item) >= LINE:
                lines.append("")
            lines[-1] += f" {item},"
        body = "\n   ".join(lines) or " 0"  # C has no empty arrays
        self.tables.append(part(form, name=name, items=body, **values))

    def finish(self, **values: object) -> str:
        """The header's text. `values` fill in its opening comment."""
        code = "\n\n".join(self.code)
        summary = "\n".join(f" * {signature}\n *     {text}" for text, signature in SUMMARISED.findall(code))
        opening = part(
            "opening", summary=summary, reals=self.reals_in_flash, other_bytes=self.other_bytes_in_flash, **values
        )
        text = "\n\n".join([opening, "\n".join(self.counts), *self.tables, code, part("closing")])
        return text.replace("@", self.name).replace("^", self.name.upper()) + "\n"


def compact(M: Data) -> Data:
    """The matrix, sparse or dense, whichever takes less room."""
    stored = M.nnz if is_sparse(M) else np.count_nonzero(M)
    return to_csr(M) if 2 * stored < M.shape[0] * M.shape[1] else to_dense(M)
