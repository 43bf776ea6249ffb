"""Numbers as people write them in tables."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from fastsvm._runtime.arrays import Floats

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"])
_GROUPING = "[ '\u00a0\u202f\u2019{}]"


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:{_GROUPING.format(grouping)}\d{{3}})+|\d+)"
    return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
DECORATED = re.compile(
    r"[-+(]?[$\u20ac\u00a3\u00a5]\s?[-\d.,' ]+\)?|[-+]?[\d.,' ]+\s?[%$\u20ac\u00a3]|[-+]?inf(inity)?", re.I
)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def looks_numeric(cell: str) -> bool:
    """Also with a currency or a per cent sign: such a column is a mistake, not a set of categories."""
    return any(pattern.fullmatch(cell) for pattern in (*PATTERNS.values(), DECORATED))


def find_decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """None if the only commas could as well be grouping, as in 1,234."""
    votes, has_commas = {".": 0, ",": 0}, False
    for cell in (cell for column in columns for cell in set(column)):
        marks = [mark for mark, pattern in PATTERNS.items() if pattern.fullmatch(cell)]
        has_commas |= bool(marks) and "," in cell
        if len(marks) == 1:
            votes[marks[0]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) or not has_commas else None


def parse_numbers(cells: Sequence[str], decimal: str) -> Floats:
    """NaN for whatever is not a finite number."""
    joined = "".join(cells)
    try:
        if decimal == "," or "_" in joined or not joined.isascii():
            raise ValueError
        values = np.array(cells, np.float64)
    except ValueError:
        known = {cell: _parse(cell, decimal) for cell in set(cells)}
        values = np.array([known[cell] for cell in cells], np.float64)
    return np.where(np.isfinite(values), values, np.nan)


def _parse(cell: str, decimal: str) -> float:
    if not PATTERNS[decimal].fullmatch(cell):
        return math.nan
    plain = re.sub(_GROUPING.format("," if decimal == "." else "."), "", cell)
    return float(plain.replace(",", ".").replace("\u2212", "-"))
