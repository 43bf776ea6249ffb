"""Numbers as people write them in tables: with either decimal mark, with grouping, and with a unit."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from fastsvm._runtime.arrays import Floats

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"])
OTHER_MARK = {".": ",", ",": "."}
SEPARATORS = " '\u00a0\u202f\u2019"  # between thousands, besides the other mark
UNIT = re.compile("[%$\u20ac\u00a3\u00a5\u20b9\u20bd\u20a9\u20ba]")  # per cent, and the common currencies
MOST_WITNESSES = 1000  # of a column's cells, for its decimal mark


def _pattern(decimal: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{SEPARATORS}{OTHER_MARK[decimal]}]\d{{3}})+|\d+)"
    return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


PATTERNS = {mark: _pattern(mark) for mark in ".,"}
TO_PLAIN = {
    mark: str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(SEPARATORS + OTHER_MARK[mark])) for mark in ".,"
}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def marks_that_read(cell: str) -> list[str]:
    return [mark for mark, pattern in PATTERNS.items() if pattern.fullmatch(cell)]


def is_doubtful(cell: str) -> bool:
    """Is it another number with each mark, as 1,234 is?"""
    return ("." in cell or "," in cell) and len(marks_that_read(cell)) == 2


def looks_numeric(cell: str) -> bool:
    """Could the cell be a number? An infinity counts, so that it is refused and does not become a category."""
    unit = UNIT.search(cell)
    bare = without_unit(unit[0], cell) if unit else cell
    return bool(marks_that_read(bare)) or bare.lower().lstrip("+-") in ("inf", "infinity")


def without_unit(unit: str, cell: str) -> str:
    """The cell with its unit taken off. Accounts put a negative amount in brackets."""
    if unit not in cell:
        return cell
    if cell.startswith("(") and cell.endswith(")"):
        cell = "-" + cell[1:-1]
    before, _, after = cell.partition(unit)
    if before.strip("-+\u2212 ") and after:  # the unit is inside the number
        return cell
    return before.strip() + after.strip() or cell


def commonest_unit(cells: Sequence[str]) -> str:
    units = Counter(UNIT.findall("".join(cells)))
    return max(units, key=units.__getitem__, default="")


def count_witnesses(columns: Iterable[Sequence[str]]) -> Counter[str]:
    """How many cells only "." reads, how many only ",", and how many both do, as different numbers: ".,"."""
    counts: Counter[str] = Counter()
    for cells in columns:
        marked = (cell for cell in cells if "." in cell or "," in cell)
        for cell in marked:
            marks = marks_that_read(cell)
            counts["".join(marks)] += 1
            if len(marks) == 1:  # the column has shown its mark, so a sample of the rest will do
                counts.update("".join(marks_that_read(cell)) for cell in islice(marked, MOST_WITNESSES))
                break
    return counts


def parse_numbers(cells: Sequence[str], decimal: str) -> Floats:
    """The cells as floats, with NaN for whatever is not a finite number."""
    with suppress(ValueError):
        return _finite(_parse_plainly(cells, decimal))
    known = dict.fromkeys(cells, math.nan)
    known.update(zip(known, map(partial(parse_number, decimal=decimal), known), strict=True))
    return _finite(np.fromiter(map(known.__getitem__, cells), np.float64, len(cells)))


def parse_number(cell: str, decimal: str) -> float:
    return float(cell.translate(TO_PLAIN[decimal])) if PATTERNS[decimal].fullmatch(cell) else math.nan


def _parse_plainly(cells: Sequence[str], decimal: str) -> Floats:
    """Parse by `float`, which is many times quicker. Alone, it would also take 1_0, and digits of other scripts."""
    joined = "".join(cells)
    if "_" in joined or OTHER_MARK[decimal] in joined or not joined.isascii():
        raise ValueError("The cells are not plain.")
    plain: Iterable[str] = cells
    if decimal == ",":
        plain = (cell.replace(",", ".") for cell in plain)
    if not all(cells) or "NA" in joined:
        plain = ("nan" if cell in ("", "NA") else cell for cell in plain)
    return np.fromiter(map(float, plain), np.float64, len(cells))


def _finite(values: Floats) -> Floats:
    values[np.isinf(values)] = np.nan
    return values
