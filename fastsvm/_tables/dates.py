"""Dates as days since 1970 in UTC, and times of day and durations as hours. What is not one gives NaN.

dateutil reads a day's spelling. It swaps day and month where that makes a date, and takes a century from today's
date, so it gets the year in full and its answer is checked. All sums are in whole microseconds, so that every
spelling of one moment gives the same bits.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from fastsvm._model.table import ORDERS, POSIX_CENTURY

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
FURTHEST_ZONE = 14 * HOUR
LONGEST = 60  # characters

CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?:(?:z|utc|gmt)\b)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>[0-5]\d)?)?",
    re.ASCII | re.IGNORECASE,
)
PERIOD = re.compile(r"\d\d?:\d\d-\d\d:\d\d")  # such as 09:00-11:00, which is seldom a time in a zone
LONG_CLOCK = re.compile(r"(-?)(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", re.ASCII)  # a spreadsheet's durations
ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T\d", re.ASCII)
ISO_DURATION = re.compile(r"(-?)P(?=.*[DHMS])(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?", re.ASCII)
DAYS_AND_CLOCK = re.compile(r"(-?\d+) days?(?:,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?))?", re.ASCII)  # Python's, pandas'
CALENDAR = re.compile(r"(?:\d{1,4}+|[a-z]{2,9}+|[-/., ]){3,}", re.ASCII | re.IGNORECASE)
NUMBER = re.compile(r"\d+")


def kind_of(cell: str) -> str | None:
    if _time_of_day(cell) is not None:
        return None if PERIOD.fullmatch(cell) else "time"
    if _duration(cell) is not None:
        return "duration"
    return "date" if any(moment(cell, order) for order in ORDERS) else None


def hours(cell: str) -> float:
    """The hours in a time of day or a duration, or NaN if the cell is neither."""
    span = _time_of_day(cell)
    if span is None:
        span = _duration(cell)
    return math.nan if span is None else span / HOUR


def days(cell: str, order: str | None, century: int | None = POSIX_CENTURY) -> float:
    found = moment(cell, order, century)
    return math.nan if found is None else days_of(found)


def days_of(moment: datetime) -> float:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) / DAY


def year_of(days: float) -> int:
    return 1970 + math.floor(days / 365.2425)


def moment(cell: str, order: str | None, century: int | None = POSIX_CENTURY) -> datetime | None:
    """The cell's date and time, or None. Without an `order`, only a date that needs none is read. `century` is the
    first year that two digits can mean."""
    if ISO.match(cell):
        with suppress(ValueError):  # such as "2024-01-02 3:04 PM"
            found = datetime.fromisoformat(cell)
            return found if abs(found.utcoffset() or HOUR) <= FURTHEST_ZONE else None
    if len(cell) > LONGEST:
        return None
    calendar, since_midnight = _apart(cell)
    day = _day(calendar, order, century)
    if day is None or since_midnight is None:
        return None
    with suppress(OverflowError):
        return day + since_midnight
    return None


def has_short_year(cell: str) -> bool:
    return not ISO.match(cell) and all(len(number) != 4 for number in NUMBER.findall(_apart(cell)[0]))


def calendars(cells: Iterable[str]) -> dict[str, str]:
    """The distinct days that may need an order, as they are written, each with the first cell that has it."""
    found: dict[str, str] = {}
    for cell in dict.fromkeys(cells):
        if cell and not ISO.match(cell):
            found.setdefault(_apart(cell)[0], cell)
    return found


def likeliest_orders(cells: Iterable[str]) -> tuple[list[str], str | None]:
    """The orders that read the most cells, and a cell that has no reading without one, if there is such a cell."""
    orders = list(ORDERS)
    misses = dict.fromkeys(orders, 0)
    doubtful = None
    for calendar, cell in calendars(cells).items():
        readings = {order: _day(calendar, order, POSIX_CENTURY) for order in orders}
        if doubtful is None and any(readings.values()) and _day(calendar, None, POSIX_CENTURY) is None:
            doubtful = cell
        for order in orders:
            misses[order] += readings[order] is None
        orders = [order for order in orders if misses[order] < min(misses.values()) + 100]  # the rest are hopeless
        if len(orders) == 1:
            break
    return [order for order in orders if misses[order] == min(misses.values())], doubtful


def _apart(cell: str) -> tuple[str, timedelta | None]:
    """The day's spelling, and the time since its midnight in UTC. The time may stand before the year."""
    colon = cell.find(":")
    if colon < 0:
        return cell, timedelta(0)
    if cell[max(colon - 4, 0) : colon].isdecimal() and colon > 4:  # SAS puts a colon after the year
        clock = CLOCK.match(cell, colon + 1)
    else:
        clock = CLOCK.search(cell, max(colon - 2, 0))
    if clock is None:
        return cell, None
    before = cell[: clock.start()].rstrip(" ,:")
    if before[-2:-1].isdecimal():
        before = before.rstrip("Tt")
    return f"{before} {cell[clock.end() :]}".strip(), _since_midnight(*clock.groups(""))


@lru_cache(1 << 16)
def _day(calendar: str, order: str | None, century: int | None) -> datetime | None:
    numbers = list(NUMBER.finditer(calendar))
    if not CALENDAR.fullmatch(calendar) or not 0 < len(numbers) <= 3:
        return None
    if order is None:
        orders = ("dmy", "mdy") if len(numbers) < 3 else ORDERS  # beside a month's name, the day comes first
        days = {_day(calendar, each, century) for each in orders if each != "ymd" or _may_start_with_year(numbers)}
        return days.pop() if len(days) == 1 else None
    year = next((number for number in numbers if len(number[0]) == 4), numbers[0 if order == "ymd" else -1])
    full_year = _in_full(year[0], century)
    if full_year is None or year not in (numbers[0], numbers[-1]):
        return None
    others = [int(number[0]) for number in numbers if number is not year]
    is_day_first = order == "dmy" and year is numbers[-1]
    if order == "ymd" and len(others) == 2 and year is numbers[-1]:
        return None
    spelled = f"{calendar[: year.start()]} {full_year:04} {calendar[year.end() :]}"
    found = _by_dateutil(spelled, is_day_first)
    if found is None or found.year != full_year:
        return None
    has_month_name = any(_is_month(word) for word in re.findall("[A-Za-z]+", calendar))
    if len(others) + has_month_name == 1:  # a month of a year
        is_plausible = len(year[0]) == 4 and full_year // 100 in (19, 20)
        return found if is_plausible and others in ([], [found.month]) else None
    expected = [found.day] if has_month_name else [found.day, found.month] if is_day_first else [found.month, found.day]
    return found if others == expected else None


def _may_start_with_year(numbers: list[re.Match[str]]) -> bool:
    return len(numbers[-1][0]) != 4


def _in_full(year: str, century: int | None) -> int | None:
    if len(year) == 4:
        return int(year)
    return century + (int(year) - century) % 100 if len(year) == 2 and century is not None else None


@lru_cache(1)
def _parser() -> Any:
    from dateutil.parser import parser

    return parser()


def _is_month(word: str) -> bool:
    return _parser().info.month(word) is not None


def _by_dateutil(spelled: str, is_day_first: bool) -> datetime | None:
    words = " ".join(re.findall(r"\d+(?:st|nd|rd|th)?|[a-z]+", spelled.lower()))
    with suppress(ValueError, OverflowError):
        found: datetime = _parser().parse(words, datetime(1, 1, 1), ignoretz=True, dayfirst=is_day_first)
        return found.replace(tzinfo=UTC) if found.time() == datetime.min.time() else None
    return None


def _time_of_day(cell: str) -> timedelta | None:
    clock = CLOCK.fullmatch(cell.removeprefix("T"))
    return None if clock is None else _since_midnight(*clock.groups(""))


def _since_midnight(
    hour: str, minute: str, second: str, half: str, sign: str, zone_hours: str, zone_minutes: str
) -> timedelta | None:
    whole = int(hour)
    zone = 60 * int(zone_hours or 0) + int(zone_minutes or 0)  # minutes
    if whole > (12 if half else 24) or zone > 14 * 60:
        return None
    if half:
        whole = whole % 12 + 12 * (half in "pP")
    minutes = 60 * whole + int(minute) + (zone if sign == "-" else -zone)
    return timedelta(minutes=minutes, microseconds=_microseconds(second))


def _duration(cell: str) -> timedelta | None:
    if found := ISO_DURATION.fullmatch(cell):
        sign, *parts = found.groups("")
    elif found := LONG_CLOCK.fullmatch(cell):
        sign, *clock = found.groups()
        parts = ["", *clock]
    elif found := DAYS_AND_CLOCK.fullmatch(cell):
        sign = ""
        parts = list(found.groups(""))
    else:
        return None
    days, hours, minutes, seconds = parts
    with suppress(OverflowError, ValueError):
        span = timedelta(int(days or 0), 3600 * int(hours or 0) + 60 * int(minutes or 0), _microseconds(seconds))
        return -span if sign else span
    return None


def _microseconds(seconds: str) -> int:
    whole, _, fraction = seconds.replace(",", ".").partition(".")
    return int(whole + fraction[:6].ljust(6, "0"))
