"""Dates and times as people write them in tables: as days since 1970 in UTC, or as hours since midnight."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from fastsvm._runtime.arrays import Floats

ORDERS = ("dmy", "mdy", "ymd")
EPOCH, DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
CENTURY_TURNS = 69  # as in POSIX, a year of two digits is from 1969 to 2068
MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:length]: k + 1 for k, name in enumerate(MONTHS.split()) for length in (3, 4, None)}

_TIME = r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?"
_WEEKDAY, _PART, _MARK = (
    r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+",
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?",
    r"[-/., ]{1,2}",
)
TIME = re.compile(_TIME, re.ASCII)
DATE = re.compile(rf"(?:{_WEEKDAY})?{_PART}{_MARK}{_PART}(?:{_MARK}{_PART})?\.?(?:(?:t|,?\s+){_TIME})?", re.ASCII)
ISO = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def looks_like(cell: str) -> str | None:
    if not math.isnan(hours(cell)):
        return "time"
    return "date" if any(not math.isnan(days(cell, order)) for order in ORDERS) else None


def parse(cells: Sequence[str], order: str) -> Floats:
    """NaN for whatever is not a date in that order or, for the order "time", not a time of day."""
    known = {cell: hours(cell) if order == "time" else days(cell, order) for cell in set(cells)}
    return np.array([known[cell] for cell in cells], np.float64)


def likeliest_orders(cells: Iterable[str]) -> tuple[list[str], str | None]:
    """The orders that read the most cells, and a cell on which they disagree, if there is one."""
    doubtful = [cell for cell in dict.fromkeys(cells) if not ISO.match(cell)]
    readings = np.array([parse(doubtful, order) for order in ORDERS])
    is_best = (failures := np.isnan(readings).sum(axis=1)) == failures.min()
    differ = np.flatnonzero(np.ptp(np.nan_to_num(readings[is_best], nan=0.5), axis=0))
    return [order for order, is_kept in zip(ORDERS, is_best, strict=True) if is_kept], (
        doubtful[differ[0]] if len(differ) else None
    )


def has_short_year(cell: str) -> bool:
    found = DATE.fullmatch(cell.lower())
    return found is not None and not any(len(part) == 4 and part.isdecimal() for part in found.groups("")[:3])


def hours(cell: str) -> float:
    return _hours(*found.groups("")) if (found := TIME.fullmatch(cell.lower())) else math.nan


def days(cell: str, order: str) -> float:
    try:
        if ISO.match(cell):
            moment = datetime.fromisoformat(cell)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / DAY
    except ValueError:
        pass  # such as "2024-01-02 3:04 PM"
    if not (found := DATE.fullmatch(cell.lower())):
        return math.nan
    parts, time = [part for part in found.groups()[:3] if part], found.groups("")[3:]
    try:
        return (datetime(*_calendar(parts, order), tzinfo=UTC) - EPOCH) / DAY + (_hours(*time) / 24 if time[0] else 0)
    except (ValueError, KeyError):
        return math.nan


def _calendar(parts: list[str], order: str) -> tuple[int, int, int]:
    """Year, month and day. A year of four digits and a month's name say where they are, whatever the order."""
    is_long = [len(part) == 4 and part.isdecimal() for part in parts]
    if len(parts) == 2 and any(is_long) and int(parts[is_long.index(True)]) // 100 in (19, 20):
        order = "ymd" if is_long[0] else "myd"
        parts = [*parts, "1"]
    elif is_long[0]:
        order = "ymd"
    elif parts[0].isalpha() or parts[1].isalpha():
        order = "mdy" if parts[0].isalpha() else "dmy"
    elif order == "iso":  # no order is needed, so day and month are alike if this is a date at all
        order = "dmy"
    year, month, day = map(dict(zip(order, parts, strict=True)).__getitem__, "ymd")
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 2000 if int(year) < CENTURY_TURNS else 1900
    return century + int(year), MONTH_NUMBERS[month] if month.isalpha() else int(month), int(day)


def _hours(hour: str, minute: str, second: str, half: str, sign: str, zone_hours: str, zone_minutes: str) -> float:
    whole, seconds = int(hour), 60 * int(minute) + float(second.replace(",", ".") or 0)
    if whole > (12 if half else 24) or int(minute) > 59 or seconds > 60 * int(minute) + 61:
        return math.nan
    zone = int(f"{sign}1") * (int(zone_hours or 0) + int(zone_minutes or 0) / 60)
    return (whole % 12 + 12 * (half == "p") if half else whole) + seconds / 3600 - zone
