"""Columns of dates, and data frames in place of a file."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastsvm
from fastsvm.io import read_table
from tests.cli.tables import churn

MOMENTS = pd.to_datetime(["2024-02-01 13:05", "1999-12-31 00:30", "2021-03-04 12:00"])


def column(cells, **options):
    text = "when;x;y\n" + "".join(f"{cell};{k};{k % 2}\n" for k, cell in enumerate(cells))
    return read_table(io.BytesIO(text.encode()), **options)


def days(moments):
    return (pd.DatetimeIndex(moments) - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)


@pytest.mark.parametrize("time", ["", " %H:%M", "T%H:%M:%S.000Z", ", %I:%M %p", " %H:%M:%S UTC"])
@pytest.mark.parametrize(
    "date", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%a, %d %b %Y"]
)
def test_spellings(date, time):
    table = column(MOMENTS.strftime(date + time))
    np.testing.assert_allclose(table.X[:, 0], days(MOMENTS if time else MOMENTS.normalize()), rtol=1e-14)
    assert table.feature_names == ["when", "x"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2024-01-01T02:00+02:00", "1/1/2024 0:00 -06:00"], [19723, 19723.25]),
        (["1970-02", "Mar 1970"], [31, 59]),
        (["9:30", "12:15 am", "11:00:36 PM"], [9.5, 0.25, 23.01]),
        (["1st February 1970", "2nd Sept. 1970"], [31, 244]),
    ],
)
def test_zones_months_and_times(cells, values):
    np.testing.assert_allclose(column(cells).X[:, 0], values)


@pytest.mark.parametrize(
    "cells", [["1.2.3", "1.2.4"], ["May", "June"], ["10-20", "20-30"], ["2:1", "0:0"], ["a-b-c", "d"]]
)
def test_what_is_no_date(cells):
    assert len(column(cells).feature_names) == 3


def test_an_unclear_order():
    unclear = ["01/02/2024", "03/04/2024"]
    with pytest.raises(ValueError, match=r"line 2.*'01/02/2024'.*--dates dmy or --dates mdy"):
        column(unclear)
    for order, wanted in (("dmy", ["2024-02-01", "2024-04-03"]), ("mdy", ["2024-01-02", "2024-03-04"])):
        for table in (column(unclear, dates=order), column(unclear, like=column(unclear, dates=order))):
            np.testing.assert_array_equal(table.X[:, 0], days(wanted))
    with pytest.raises(ValueError, match="--dates"):
        column(unclear, like=column(["2024-01-02"] * 2))
    with pytest.raises(ValueError, match="'01/13/2024' is not a date in the order dmy"):
        column(["01/13/2024"], like=column(unclear, dates="dmy"))
    assert column(["01/13/2024"], like=column(unclear, dates="dmy"), dates="mdy").X[0, 0] == 19735
    with pytest.raises(ValueError, match="--dates dmy or --dates ymd"), pytest.warns(UserWarning, match="two digits"):
        column(["24-01-15", "23-02-16"])
    with pytest.warns(UserWarning, match="two digits"):
        assert column(["31/12/69", "1/1/70"]).X[:, 0].tolist() == [-1, 0]


def test_strays_and_gaps():
    cells = ["13/01/2024"] * 20
    for stray in ("01/13/2024", "soon", "31/02/2024"):
        with pytest.raises(ValueError, match=f"line 22.*'{stray}' is not a date.*--categorical when"):
            column([*cells, stray])
    with pytest.raises(ValueError, match="--impute"):
        column([*cells, ""])
    assert set(column([*cells, "NA"], impute=True).X[:, 0]) == {19735}
    assert column(cells, categorical=["when"]).feature_names == ["when=13/01/2024", "x"]


@pytest.mark.parametrize("flag", ["", "--categorical joined"])
def test_a_model_keeps_its_encoding(run, flag):
    churn(80).to_csv("t.csv", index=False)
    churn(80).to_parquet("t.parquet")
    run(f"train --scale {flag} t.csv m.fsvm")
    model = fastsvm.load("m.fsvm")
    assert (model.n_features_in_ > 50) == bool(flag)
    X = read_table("t.csv", like=model).X
    for other in (churn(80), "t.parquet"):
        np.testing.assert_array_equal(read_table(other, like=model).X, X)
    assert "cannot hold" in run("train --drop plan,region t.csv m.model", fails=True).err


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: pd.read_csv("t.csv"),
        lambda frame: frame[frame.columns[::-1]].drop(columns="left"),
        lambda frame: frame.convert_dtypes().rename(columns=str.upper),
        lambda frame: frame.astype({"plan": "category"}).assign(joined=frame.joined.dt.tz_localize("UTC")),
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_frames(run, form):
    frame = churn(200).assign(loyal=lambda f: f.calls > 1)
    frame.loc[3, ["plan", "joined", "income"]] = None
    frame.assign(loyal=np.where(frame.loyal, "true", "false")).to_csv("t.csv", index=False)
    run("train --scale --impute --target left --drop number -b 1 t.csv m.fsvm")
    model, given = fastsvm.load("m.fsvm"), form(frame)
    table = read_table("t.csv", like=model)
    np.testing.assert_array_equal(read_table(given, like=model).X, table.X)
    for method in (model.predict, model.decision_function, model.predict_proba):
        np.testing.assert_array_equal(method(given), method(table.X))
    assert model.score(given, table.y) == model.score(table.X, table.y)


def test_frames_that_are_encoded_or_wrong(run):
    (frame := churn(100)).to_csv("t.csv", index=False)
    run("train --scale t.csv m.fsvm")
    table = read_table(frame, like=(model := fastsvm.load("m.fsvm")))
    assert table.y.tolist() == frame.left.tolist()
    np.testing.assert_array_equal(read_table(frame).X, table.X)
    for columns in (table.feature_names, None):
        np.testing.assert_array_equal(model.predict(pd.DataFrame(table.X, columns=columns)), model.predict(table.X))
    with pytest.raises(ValueError, match="the frame lacks the column 'plan'"):
        model.predict(frame.drop(columns="plan"))
    with pytest.raises(ValueError, match=r"row 1, column 5 \('income'\): the value is missing"):
        model.predict(frame.assign(income=np.nan))
    with pytest.warns(UserWarning, match="'gold' was not seen"):
        model.predict(frame.replace("pro", "gold"))
    with pytest.raises(ValueError, match="no rows"):
        model.predict(frame[:0])
