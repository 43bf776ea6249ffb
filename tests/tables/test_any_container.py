"""One table gives the same features from every file and frame, whichever of them its schema was learnt from."""

import csv
import io
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastsvm._model.table import Schema
from fastsvm._tables.records import RecordReader
from fastsvm.io import read_table

WORDS = ["red", "dark blue", "Köln", "a,b", 'say "x"', "semi;colon", "0|1", "two\nlines", "€uro"]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1))
KINDS = {
    "float": (st.floats(-1e9, 1e9, allow_subnormal=False), pa.float64()),
    "thousandths": (st.integers(-(10**7), 10**7).map(lambda n: n / 1000), pa.float64()),
    "whole": (st.integers(-(10**7), 10**7), pa.int64()),
    "money": (st.decimals(-(10**5), 10**5, places=2), pa.decimal128(9, 2)),
    "text": (st.sampled_from(WORDS), pa.string()),
    "category": (st.sampled_from(WORDS), pa.dictionary(pa.int32(), pa.string())),
    "flag": (st.booleans(), pa.bool_()),
    "date": (MOMENTS.map(datetime.date), pa.date32()),
    "moment": (MOMENTS, pa.timestamp("us")),
    "zoned": (MOMENTS.map(lambda x: x.replace(tzinfo=timezone(timedelta(hours=2)))), pa.timestamp("us", "Etc/GMT-2")),
    "time": (st.times(), pa.time64("us")),
    "duration": (st.timedeltas(timedelta(days=-3), timedelta(days=3)), pa.duration("us")),
}


class Locale(NamedTuple):
    delimiter: str
    decimal: str
    grouping: str
    date: str
    booleans: tuple[str, str]
    gap: str
    encoding: str
    order: str | None = None

    def cell(self, value):
        if value is None:
            return self.gap
        if isinstance(value, bool):
            return self.booleans[value]
        if isinstance(value, int | float | Decimal):
            return f"{value:,}".translate({ord("."): self.decimal, ord(","): self.grouping})
        if isinstance(value, datetime):
            return value.strftime(f"{self.date} %H:%M:%S.%f%z")
        if isinstance(value, timedelta) and self.decimal == ".":
            return str(pd.Timedelta(value))
        return value.strftime(self.date) if isinstance(value, date) else str(value)

    def __call__(self, table):
        file = io.StringIO()
        writer = csv.writer(file, delimiter=self.delimiter)
        writer.writerow(table.column_names)
        writer.writerows(map(self.cell, row.values()) for row in table.to_pylist())
        return io.BytesIO(file.getvalue().encode(self.encoding))


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return io.BytesIO(file.getvalue())


def filtered_pandas(table):
    return table.to_pandas().set_axis(3 * np.arange(len(table)) ** 2)


LOCALES = [
    Locale(",", ".", "", "%Y-%m-%d", ("False", "True"), "", "utf-8"),
    Locale(",", ".", ",", "%m/%d/%Y", ("FALSE", "TRUE"), "N/A", "utf-8-sig", "mdy"),
    Locale(";", ",", ".", "%d.%m.%Y", ("false", "true"), "", "cp1252", "dmy"),
    Locale("\t", ",", "\u202f", "%d %b %Y", ("false", "true"), "NA", "utf-16"),
]
TYPED = [
    parquet,
    lambda table: table,
    pa.Table.to_pandas,
    lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    lambda table: table.to_pandas().convert_dtypes(),
    lambda table: pa.Table.from_pandas(filtered_pandas(table)),
    pl.from_arrow,
    lambda table: pl.from_arrow(table).lazy(),
    pa.Table.to_pylist,
]


@st.composite
def tables(draw):
    """With gaps, but with something in each column and row."""
    rows = draw(st.integers(3, 40))
    columns = {}
    for place, kind in enumerate(draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=6))):
        values, arrow_type = KINDS[kind]
        cells = draw(st.lists(values | st.none() if draw(st.booleans()) else values, min_size=rows, max_size=rows))
        columns[f"{kind} {place}"] = pa.array([draw(values), *cells[1:]], arrow_type)
    return pa.table(columns | {"y": np.arange(rows) % 2})


def as_number(value):
    if isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) / timedelta(days=1)
    if isinstance(value, date):
        return (value - EPOCH.date()).days
    if isinstance(value, time):
        value = datetime.combine(EPOCH.date(), value, UTC) - EPOCH
    return value / timedelta(hours=1) if isinstance(value, timedelta) else float(value)


def by_hand(table):
    features = []
    for cells in table.drop_columns("y").to_pydict().values():
        present = [cell for cell in cells if cell is not None]
        if isinstance(present[0], str | bool):
            fill = max(present, key=present.count)
            features += [[(fill if cell is None else cell) == each for cell in cells] for each in sorted(set(present))]
        else:
            fill = np.median(list(map(as_number, present)))
            features.append([fill if cell is None else as_number(cell) for cell in cells])
        if cells.count(None) >= max(10, len(cells) / 4):
            features.append([cell is None for cell in cells])
    return np.array(features, float).T


def options_for(form):
    """What a user adds when asked."""
    return {"decimal": form.decimal, "dates": form.order} if isinstance(form, Locale) else {}


@given(tables(), st.sampled_from(LOCALES + TYPED))
def test_every_form_gives_the_same_features(table, teacher):
    wanted = by_hand(table)
    learnt = read_table(teacher(table), impute=True, **options_for(teacher))
    np.testing.assert_allclose(learnt.X, wanted, rtol=1e-15, atol=1e-300)
    assert learnt.target_name == "y"
    for form in LOCALES + TYPED:
        np.testing.assert_array_equal(read_table(form(table), like=learnt, **options_for(form)).X, learnt.X)


@given(tables(), st.sampled_from(LOCALES), st.sampled_from(TYPED))
def test_without_options_a_file_is_read_rightly_or_refused(table, locale, typed):
    """1.234 alone is the one thing that no reader can tell, so a file of that locale has a comma somewhere."""
    table = table.add_column(0, "half", pa.array(np.full(len(table), 0.5)))
    wanted = read_table(typed(table), impute=True)
    for like in (None, wanted):
        try:
            found = read_table(locale(table), impute=True, like=like)
        except ValueError as error:
            assert "--dates" in str(error) or "--decimal" in str(error)  # noqa: PT017
        else:
            np.testing.assert_array_equal(found.X, wanted.X)


@given(tables(), st.sampled_from(LOCALES + TYPED), st.sampled_from([None, *LOCALES]))
@pytest.mark.filterwarnings("ignore:.*was not seen")
def test_the_shortcut_for_records_gives_the_long_ways_features(table, teacher, spelling):
    learnt = read_table(teacher(table), impute=True, **options_for(teacher))
    reader = RecordReader(Schema.from_stored(learnt._intake))
    for record in table.to_pylist()[:8]:
        if spelling:
            record = {name: spelling.cell(value) for name, value in record.items()}
        quick = reader.read([record])
        may_decline = spelling or any(isinstance(value, Decimal) for value in record.values())
        assert quick is not None or may_decline
        if quick is not None:
            np.testing.assert_array_equal(quick, read_table([record], like=learnt).X)
