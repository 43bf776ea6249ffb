"""A table's schema: all that training decided about its columns, so that later tables are read alike."""

import math
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

from fastsvm._validation.fields import Fields

ORDERS = ("dmy", "mdy", "ymd")
SPANS = ("time", "duration")  # the kinds that become hours
POSIX_CENTURY = 1969  # a year of two digits is from 1969 to 2068


class Column(NamedTuple):
    """How one column's cells become features."""

    name: str
    kind: str = "number"  # or "text", "date", "time" or "duration"
    fill: float | str = math.nan  # for a missing value
    categories: tuple[str, ...] = ()  # of text
    order: str | None = None  # of a date's day, month and year, if training needed one
    century: int | None = POSIX_CENTURY  # the first year that two digits can mean; None if they could mean several
    unit: str = ""  # a currency's sign, or "%"
    filled: float = 0.0  # the share of its training cells that were missing
    marks_gaps: bool = False  # a last feature is 1 where the cell was filled

    @property
    def feature_names(self) -> list[str]:
        names = [f"{self.name}={text}" for text in self.categories] or [self.name]
        return [*names, f"{self.name} is missing"] if self.marks_gaps else names

    @property
    def features(self) -> int:
        count = len(self.categories) or 1
        return count + 1 if self.marks_gaps else count

    def stored(self) -> dict[str, Any]:
        """The column as plain data. docs/formats.md lists the keys, and those at their defaults are left out."""
        stored: dict[str, Any] = {"name": self.name, "categories": list(self.categories) or None, "fill": self.fill}
        if self.kind == "date":
            stored["dates"] = self.order or "iso"
        elif self.kind in SPANS:
            stored["dates"] = self.kind
        for name in _OPTIONAL_TYPES:
            if getattr(self, name) != self._field_defaults[name]:
                stored[name] = getattr(self, name)
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        fields = Fields(stored)
        categories = tuple(fields["categories"] or ())
        dates = stored.get("dates")
        optional = {name: stored[name] for name in _OPTIONAL_TYPES if name in stored}
        checks = (
            all(isinstance(text, str) for text in (fields["name"], *categories)),
            fields["fill"] in categories if categories else isinstance(fields["fill"], float),
            dates in (None, "iso", *ORDERS, *SPANS),
            all(isinstance(value, _OPTIONAL_TYPES[name]) for name, value in optional.items()),
        )
        fields.require(all(checks), "a column is malformed")
        kind = "text" if categories else _kind_of(dates)
        order = dates if dates in ORDERS else None
        return cls(stored["name"], kind, stored["fill"], categories, order, **optional)


def _kind_of(dates: str | None) -> str:
    """The kind of a column without categories, from what is stored under its key "dates"."""
    if dates is None:
        return "number"
    return dates if dates in SPANS else "date"


_OPTIONAL_TYPES: dict[str, Any] = {"century": int | None, "unit": str, "filled": float, "marks_gaps": bool}


class Schema(NamedTuple):
    """The columns that a model reads, and where the training table had them."""

    columns: list[Column]
    has_header: bool
    target: str  # its name, or empty
    positions: list[int]  # of the columns, in a table of `width` columns
    width: int
    target_position: int | None
    imputes: bool = False
    decimal: str | None = None  # None if no number had a comma or a currency, and no mark was given
    reads_arrays: bool = False  # a matrix of numbers with `width` columns is a table, not its features
    more_targets: tuple[tuple[str, int], ...] = ()  # the name and position of each after the first

    @property
    def target_names(self) -> list[str]:
        return [self.target, *(name for name, _ in self.more_targets)] if self.target else []

    @property
    def target_positions(self) -> list[int]:
        first = self.target_position
        return [] if first is None else [first, *(position for _, position in self.more_targets)]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def features(self) -> int:
        return sum(column.features for column in self.columns)

    @property
    def blocks(self) -> list[tuple[Column, slice]]:
        """Each column, with the places of its features."""
        bounds = pairwise(accumulate((column.features for column in self.columns), initial=0))
        return [(column, slice(*pair)) for column, pair in zip(self.columns, bounds, strict=True)]

    @property
    def starts(self) -> list[int]:
        """The place of each column's first feature."""
        return [block.start for _, block in self.blocks]

    @property
    def numeric_features(self) -> list[int]:
        """The places of the features that are quantities, and not 0 or 1."""
        return [block.start for column, block in self.blocks if column.kind != "text"]

    @property
    def adds_features(self) -> bool:
        """Are the features more than one number for each column?"""
        return any(column.categories or column.marks_gaps for column in self.columns)

    @classmethod
    def of_numbers(cls, names: list[str] | None, features: int) -> Self:
        """What a model that was fitted on a matrix expects of a table: its features, and then perhaps a target."""
        headings = names or [f"column {k + 1}" for k in range(features)]
        columns = [Column(heading) for heading in headings]
        return cls(columns, names is not None, "", list(range(features)), features + 1, features)

    def stored(self) -> dict[str, Any]:
        stored = self._asdict() | {"columns": [column.stored() for column in self.columns]}
        if not self.more_targets:
            del stored["more_targets"]
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        fields = Fields(stored)
        columns = [Column.from_stored(column) for column in fields["columns"]]
        fields.require(isinstance(fields["target"], str) and fields["has_header"] in (0, 1), "the target is malformed")
        places = [*fields["positions"], fields["target_position"] or 0]
        are_inside = all(isinstance(place, int) and 0 <= place < fields.count("width") for place in places)
        fields.require(are_inside and len(places) == len(columns) + 1, "the columns' positions are malformed")
        fields.require(fields["decimal"] in (None, ".", ","), "the decimal mark is malformed")
        for name, place in stored.get("more_targets", ()):
            is_inside = isinstance(place, int) and 0 <= place < fields.count("width")
            fields.require(isinstance(name, str) and is_inside, "a target is malformed")
        known = {name: stored[name] for name in cls._fields if name in stored}
        return cls(**known)._replace(columns=columns)
