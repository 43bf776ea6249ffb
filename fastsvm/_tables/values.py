"""A column's cells as the values that its schema says they are: numbers with NaN for a gap, or texts with ""."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastsvm._model.table import Column
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._tables import dates, numbers
from fastsvm._tables.cells import Cells, Flags, Text, each_distinct
from fastsvm._tables.faults import Faults, Remedy, for_column
from fastsvm._tables.options import Options

Values: TypeAlias = Any  # Floats, or a list of texts
Features: TypeAlias = list[tuple[int, Column]]  # with their places among the cells
FEW_CATEGORIES = 30
FEWEST_WITNESSES = 3  # against training's decimal mark
BOOLEANS = {"true": "1", "false": "0"}


class Parser:
    """Reads one table, chunk after chunk, and keeps to the decimal mark and the date orders that it first used."""

    def __init__(self, options: Options, trained_mark: str | None, is_training: bool) -> None:
        self.options = options
        self.trained_mark = trained_mark
        self.is_training = is_training
        self.quantities: set[int] = set()  # the columns that cannot be categories, such as the weights
        self.faults = Faults(options.voice)
        self.mark = options.decimal  # None until a number has needed one
        self.needs_mark = False  # so the schema must store it
        self.orders: dict[int, str] = {}

    def read(self, cells: Cells, features: Features) -> list[Values]:
        self.settle_mark(cells, [(k, column) for k, column in features if column.kind == "number"])
        return [self.values(cells, k, column) for k, column in features]

    def values(self, cells: Cells, k: int, column: Column) -> Values:
        if column.kind == "number":
            return self.numbers(cells, k, column.unit)
        if column.kind == "text":
            return self.texts(cells, k, column.categories)
        return self._times(cells, k, column)

    def settle_mark(self, cells: Cells, features: Features) -> None:
        """Decide the decimal mark from these columns of numbers, if it is still open and one of them needs it."""
        written = {k: _bare(cells.columns[k], column.unit) for k, column in features if _is_written(cells.columns[k])}
        has_commas = _any_has(",", written.values())
        has_money = any(column.unit not in ("", "%") for k, column in features if k in written)
        self.needs_mark |= has_commas or has_money
        if self.mark:
            return
        if not (has_commas or _any_has(".", written.values())):
            return
        may_group = has_commas or has_money or self.trained_mark == ","  # money seldom has three decimals
        if not may_group:
            self.mark = "."
            return
        counts = numbers.count_witnesses(written.values())
        self.mark = self._likeliest_mark(counts)
        is_unclear = counts[".,"] and not (counts["."] or counts[","] or self.trained_mark)
        if is_unclear:
            self._ask_for_mark(cells, written)

    def _likeliest_mark(self, counts: dict[str, int]) -> str:
        """The decimal mark that these witnesses show. A later table may have another mark than training's only if no
        number, such as 2.500, hangs on that.

        If training needed none, the table must show its own clearly, so that a stray or two change nothing.
        """
        usual = self.trained_mark or "."
        other = numbers.OTHER_MARK[usual]
        if self.is_training:
            return other if counts[other] > counts[usual] else usual
        doubtful = counts[".,"]
        has_only_other = counts[other] > 0 and counts[usual] == 0
        is_clear = not self.trained_mark and counts[other] >= max(FEWEST_WITNESSES, doubtful / 4)
        return other if has_only_other and (is_clear or doubtful == 0) else usual

    def _ask_for_mark(self, cells: Cells, written: dict[int, Sequence[str]]) -> None:
        doubtful = []
        for k, column in written.items():
            cell = next(filter(numbers.is_doubtful, column), None)
            if cell:
                doubtful.append((k, column.index(cell), cell))
        k, row, cell = max(doubtful, key=lambda found: "," in found[2])
        doubt = f"the {'comma' if ',' in cell else 'point'} in {cell!r} may be a decimal mark or may group thousands"
        self.faults.at(cells, row, k, f"{doubt}, so say which with --decimal (decimal= in Python)")

    def numbers(self, cells: Cells, k: int, unit: str = "") -> Floats:
        column = cells.columns[k]
        if _is_written(column):
            values = numbers.parse_numbers(_bare(column, unit), self.mark or ".")
        else:
            values = column.astype(np.float64)
        self._refuse_strays(cells, k, values)
        if unit == "%":
            self._require_per_cent(cells, k, values)
        return values

    def _refuse_strays(self, cells: Cells, k: int, values: Floats) -> None:
        column = cells.columns[k]
        is_odd = ~np.isfinite(values) if _is_written(column) else np.isinf(values)
        strays = [row for row in np.flatnonzero(is_odd).tolist() if not numbers.is_missing(str(column[row]))]
        if not strays:
            return
        values[strays] = 0  # so that they are not reported as gaps too
        cell = str(column[strays[0]])
        marks = numbers.marks_that_read(cell)
        if len(marks) == 1 and marks != [self.mark]:
            fault = f"is not a finite number with {self.mark!r} as the decimal mark"
            remedy = None if self.is_training else Remedy("decimal", marks[0])
        elif numbers.UNIT.search(cell) and numbers.looks_numeric(cell):
            fault = "does not have the unit of the column's other numbers"
            remedy = None
        else:
            fault = "is not a finite number"
            remedy = self._as_categories(cells, k)
        self.faults.at(cells, strays[0], k, f"{cell[:40]!r} {fault}", remedy)

    def _require_per_cent(self, cells: Cells, k: int, values: Floats) -> None:
        column = cells.as_written(k)
        row = next((row for row in np.flatnonzero(np.nan_to_num(values)).tolist() if "%" not in column[row]), None)
        if row is not None:
            self.faults.at(cells, row, k, f"{column[row]!r} has no % sign, so it could be a share or a percentage")

    def _as_categories(self, cells: Cells, k: int) -> Remedy | None:
        """The remedy of reading a column as categories, unless it has so many values that this would ruin it."""
        is_able = self.is_training and len(set(cells.columns[k])) <= min(FEW_CATEGORIES, 2 + len(cells.lines) / 2)
        return for_column("categorical", cells, k) if is_able and k not in self.quantities else None

    def _times(self, cells: Cells, k: int, column: Column) -> Floats:
        written = cells.as_written(k)
        if column.kind == "date":
            order = self._order(cells, k, column)
            values = np.array(each_distinct(partial(dates.days, order=order, century=column.century), written))
        else:
            order = None
            values = np.array(each_distinct(dates.hours, written))
        strays = [row for row in np.flatnonzero(np.isnan(values)).tolist() if not numbers.is_missing(written[row])]
        if strays:
            values[strays] = 0
            cell = written[strays[0]]
            fault = _why_unread(cell, column, order)
            self.faults.at(cells, strays[0], k, f"{cell[:40]!r} {fault}", self._as_categories(cells, k))
        return values

    def _order(self, cells: Cells, k: int, column: Column) -> str | None:
        """A date column's order: the option's, or training's. If training needed none, it is the one that the cells
        leave."""
        order = self.options.dates or column.order or self.orders.get(k)
        if order or not _is_written(cells.columns[k]):
            return order
        orders, doubtful = dates.likeliest_orders(cells.columns[k])
        if doubtful is None:
            return None
        if len(orders) > 1:
            choice = f"say which with {' or '.join(f'--dates {order}' for order in orders)} (dates= in Python)"
            fault = f"the order of day and month in {doubtful!r} is unclear, so {choice}"
            self.faults.at(cells, cells.columns[k].index(doubtful), k, fault)
        self.orders[k] = orders[0]
        return orders[0]

    def texts(self, cells: Cells, k: int, literal: Collection[str] = ()) -> list[str]:
        """A column as texts, with "" for a gap. A `literal` word, such as NA for North America, is no gap."""
        column = cells.columns[k]
        if isinstance(column, Text) and (self.is_training or not self.options.impute):
            return column
        if not _is_written(column):
            known = set(literal)
            return [_as_category(value, known) for value in column.tolist()]
        gaps = set(filter(numbers.is_missing, set(column))) - {"", *literal}
        return ["" if cell in gaps else cell for cell in column] if gaps else column

    def numeric_target(self, cells: Cells, k: int, unit: str) -> Array:
        """A target column as numbers. They are integers where floats would round them, and so merge classes."""
        self.settle_mark(cells, [(k, Column("", unit=unit))])
        values = self.numbers(cells, k, unit)
        self.refuse_gaps(cells, k, np.isnan(values))
        large = np.flatnonzero(np.abs(values) >= 2**53)
        if not len(large):
            return values
        for kind in (np.int64, np.uint64):
            with suppress(ValueError, OverflowError):
                return np.array([int(str(cell)) for cell in cells.columns[k]], kind)
        if len(set(cells.columns[k])) > len(set(values)):
            advice = "the numbers are too long to tell apart. For classes, use --categorical."
            self.faults.warn_once(cells, large[0], k, advice)
        return values

    def refuse_gaps(self, cells: Cells, k: int, is_gap: Array, remedy: Remedy | None = None) -> None:
        if is_gap.any():
            fault = "the value is missing" if _is_written(cells.columns[k]) else "the value is missing (NaN)"
            self.faults.at(cells, int(is_gap.argmax()), k, fault, remedy)


def _any_has(mark: str, columns: Iterable[Sequence[str]]) -> bool:
    return any(mark in "".join(column) for column in columns)


def _is_written(column: Any) -> bool:
    return not isinstance(column, np.ndarray)


def _bare(column: Sequence[str], unit: str) -> Sequence[str]:
    """The cells without their unit, and with booleans as digits."""
    if isinstance(column, Flags) or next(filter(None, column), "").lower() in BOOLEANS:
        return each_distinct(lambda cell: BOOLEANS.get(cell.lower(), cell), column)
    return each_distinct(partial(numbers.without_unit, unit), column) if unit else column


def _as_category(value: float, known: set[str]) -> str:
    """A number's text, as a category. Integers keep every digit, unless a model knows them rounded."""
    rounded = f"{value:.15g}" if not math.isnan(value) else ""
    return rounded if isinstance(value, float) or rounded in known else str(value)


def _why_unread(cell: str, column: Column, order: str | None) -> str:
    if column.kind != "date":
        return "is not a time of day" if column.kind == "time" else "is not a duration"
    if dates.moment(cell, order):
        return "has a year of two digits, and training's dates span too many years to tell its century"
    if order and dates.kind_of(cell) == "date":
        return f"is not a date in the order {order}. If the whole column has another, give it with --dates (dates=)"
    return "is not a date"
