"""Apply's shortcut for serving: a few dicts of ordinary values go straight to features.

It takes only values whose reading is beyond doubt, and declines the whole batch otherwise. `apply` then gives the same
features, or the warning or error.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, TypeAlias

import numpy as np

from fastsvm._model.table import Column, Schema
from fastsvm._runtime.arrays import Data, Floats, to_csr
from fastsvm._tables import dates, numbers
from fastsvm._tables.apply import MOST_DENSE_CATEGORIES
from fastsvm._tables.categories import find_codes

MOST_RECORDS = 64  # beyond it, reading by column is as quick
WHOLE = re.compile(r"-?\d{1,14}", re.ASCII)
PLAIN_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32])
Reader: TypeAlias = Callable[[Any], float]  # it gives NaN to decline


class RecordReader:
    def __init__(self, schema: Schema) -> None:
        self.features = schema.features
        self.imputes = schema.imputes
        self.is_able = schema.has_header
        self.is_sparse = sum(len(column.categories) for column in schema.columns) > MOST_DENSE_CATEGORIES
        self.quantities = [
            (column.name, block.start, _reader_for(column, schema.decimal), column)
            for column, block in schema.blocks
            if column.kind != "text"
        ]
        self.texts = [
            (column.name, _places(column, block.start), block, column)
            for column, block in schema.blocks
            if column.kind == "text"
        ]

    def read(self, records: Sequence[Any]) -> Data | None:
        if not self.is_able or len(records) > MOST_RECORDS:
            return None
        X = np.zeros((len(records), self.features))
        try:
            is_read = all(map(self._read_record, records, X))
        except (KeyError, TypeError, OverflowError):  # a name is absent, or a value is of an odd type
            return None
        if not is_read:
            return None
        return to_csr(X) if self.is_sparse else X

    def _read_record(self, record: Any, x: Floats) -> bool:
        if type(record) is not dict:
            return False
        for name, place, read, column in self.quantities:
            value = record[name]
            number = read(value)
            if not math.isfinite(number):
                if not self._may_fill(value):
                    return False
                number = float(column.fill)
                if column.marks_gaps:
                    x[place + 1] = 1
            x[place] = number
        for name, places, block, column in self.texts:
            value = record[name]
            place = places.get((type(value), value))
            if place is None:
                if not self._may_fill(value):
                    return False
                place = places[str, column.fill]
                if column.marks_gaps:
                    x[block.stop - 1] = 1
            x[place] = 1
        return True

    def _may_fill(self, value: Any) -> bool:
        if not self.imputes:
            return False
        return value is None or (type(value) is float and value != value) or (type(value) is str and not value)


def _places(column: Column, start: int) -> dict[tuple[type, Any], int]:
    """Each value's feature. The type is part of the key, since 1, 1.0 and True are equal in Python."""
    places: dict[tuple[type, Any], int] = {(str, text): start + code for code, text in enumerate(column.categories)}
    wholes = [int(text) for text in column.categories if WHOLE.fullmatch(text)]
    others: list[Any] = [False, True, *wholes, *map(float, wholes)]
    spellings = [f"{value:.15g}" if type(value) is float else str(value) for value in others]
    codes = find_codes(spellings, column.categories, is_typed_text=False)
    for value, text in zip(others, spellings, strict=True):
        if text in codes:
            places[type(value), value] = start + codes[text]
    return places


def _reader_for(column: Column, decimal: str | None) -> Reader:
    if column.kind == "date":
        return lambda value: _days(value, column)
    if column.kind != "number":
        return _hours
    return lambda value: _number(value, column.unit, decimal)


def _number(value: Any, unit: str, decimal: str | None) -> float:
    if type(value) in PLAIN_NUMBERS:
        return math.nan if unit == "%" else float(value)
    if type(value) is not str or (unit == "%" and unit not in value) or (decimal is None and "," in value):
        return math.nan
    return numbers.parse_number(numbers.without_unit(unit, value) if unit else value, decimal or ".")


def _days(value: Any, column: Column) -> float:
    if type(value) is str:
        return dates.days(value, column.order, column.century)
    if isinstance(value, datetime) and value == value and not getattr(value, "nanosecond", 0):
        return dates.days_of(datetime.combine(value.date(), value.timetz()))
    return float((value - date(1970, 1, 1)).days) if type(value) is date else math.nan


def _hours(value: Any) -> float:
    if type(value) is timedelta:
        return value / dates.HOUR
    return dates.hours(str(value)) if type(value) in (str, time) else math.nan
