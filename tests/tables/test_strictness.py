"""What training decided is stored, and a later table is read by it or refused."""

import io
import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastsvm
from fastsvm.io import _streams, read_table
from tests.cli.tables import churn
from tests.tables.test_dates_and_frames import column, days
from tests.tables.test_text_files import read


def values(cells, **options):
    return column(cells, **options).X[:, 0].tolist()


@pytest.mark.parametrize(("cells", "options"), [(["1.200,50", "3"], {}), (["7", "3"], {"decimal": ","})])
def test_trainings_decimal_mark_holds(cells, options):
    like = column(cells, **options)
    assert values(["2.500", "7"], like=like) == [2500, 7]
    assert read_table([{"when": "2.500", "x": 2.125}], like=like).X.tolist() == [[2500, 2.125]]


def test_a_stray_does_not_change_the_decimal_mark_but_a_whole_file_may():
    like = column(["1.200,50", "3"])
    with pytest.raises(ValueError, match=r"line 4.*'2.5' is not a finite number with ',' as the decimal mark"):
        column(["2.500", "3.000", "2.5"], like=like)
    assert values(["2.5", "0.125", "17.25"], like=like) == [2.5, 0.125, 17.25]
    with pytest.raises(ValueError, match=r"add: --decimal \.$"):
        column(["2.5", "0.125", "17.25", "1.125"], like=like)
    assert values(["2,5", "0,125", "17,25", "1.125"], like=column(["1.5", "2"])) == [2.5, 0.125, 17.25, 1125]
    with pytest.raises(ValueError, match="'1,5' is not a finite number"):
        column(["2.500", "3.125", "1,5"], like=column(["1.5", "2"]))


def test_a_short_year_is_of_trainings_century():
    assert values(["15/03/55"], like=column(["15/03/1955", "20/04/1980"])) == list(days(["1955-03-15"]))
    assert values(["15/03/55"], like=column(["15/03/2031", "20/04/2040"])) == list(days(["2055-03-15"]))
    with pytest.raises(ValueError, match=r"'15/03/55' has a year of two digits"):
        column(["15/03/55"], like=column(["15/03/1925", "20/04/2020"]))


@pytest.mark.parametrize("stray", ["02/13/2024", "20240201", "45000", "12:30"])
def test_a_stray_date_changes_no_other(stray):
    like = column(["15/03/1955", "20/04/1980"])
    with pytest.raises(ValueError, match=f"line 3.*'{stray}' is not a date"):
        column(["02/03/2024", stray], like=like)


def test_numbers_are_no_dates():
    with pytest.raises(ValueError, match=r"row 1.*'20240201' is not a date"):
        read_table(pd.DataFrame({"when": [20240201], "x": [1]}), like=column(["2024-01-01"] * 2))


@pytest.mark.filterwarnings("ignore:.*two digits")
@pytest.mark.parametrize(
    ("cell", "order", "moment"),
    [
        ("24-Feb-01", "ymd", "2024-02-01"),
        ("24-Feb-01", None, "2001-02-24"),
        ("24-Feb-01", "mdy", "2001-02-24"),
        ("01.02.03", "ymd", "2001-02-03"),
        ("20230405T000000", None, "2023-04-05"),
        ("20230405T083000Z", None, "2023-04-05 08:30"),
        ("14Mar2023", None, "2023-03-14"),
        ("14MAR2023:08:05:09", None, "2023-03-14 08:05:09"),
        ("Tue Mar 14 08:05:09 2023", None, "2023-03-14 08:05:09"),
        ("Tue Mar 14 08:05:09 UTC 2023", None, "2023-03-14 08:05:09"),
        ("Tue Mar 14 08:05:09 +0100 2023", None, "2023-03-14 07:05:09"),
        ("2023-03-14 8:05 p.m.", None, "2023-03-14 20:05"),
        ("2023/3/4", "dmy", "2023-03-04"),
        ("March 4, 2023 at 8:05 AM", None, "2023-03-04 08:05"),
    ],
)
def test_more_spellings(cell, order, moment):
    assert values([cell] * 2, dates=order) == list(days([moment] * 2))


@pytest.mark.parametrize(
    "cells",
    [
        ["06:00-22:00", "22:00-06:00"],
        ["09:00-12:00", "10:00-11:00"],
        ["2024-01-01 06:00-22:00", "2024-01-01 07:00-19:00"],
        ["2024-W05", "2024-W06"],
        ["Mon 2020", "Tue 2020"],
        ["2019-2020", "2020-2021"],
        ["10h 2020", "11h 2020"],
    ],
)
def test_periods_are_text(cells):
    assert column(cells).feature_names[:2] == [f"when={cell}" for cell in sorted(cells)]


def test_a_duration_has_one_value():
    spans = [timedelta(hours=9), timedelta(minutes=30)]
    for frame in (pd.DataFrame({"a": spans}), pa.table({"a": spans}), [{"a": span} for span in spans]):
        assert read_table(frame, has_target=False).X[:, 0].tolist() == [9, 0.5]
    assert values(["0 days 09:00:00", "1 day, 3:00:00", "PT30M", "-1 days +23:00:00"]) == [9, 27, 0.5, -1]


@pytest.mark.parametrize("row", ["pro,0|1,yes", "pro,a,yes;", "pro,a\tb,yes"])
def test_the_delimiter_is_the_headers(row):
    table = read("plan,genotype,y\n" + f"{row}\n" * 30)
    assert (table.target_name, len(table.y), table.feature_names[0]) == ("y", 30, "plan=pro")


@pytest.mark.parametrize("block", [64, 1 << 20])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("encodings", [("utf-8", "latin-1"), ("latin-1", "utf-8")])
def test_mixed_encodings_are_refused(encodings, mark, block, monkeypatch):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", block)
    first, last = ("1,Zürich\n".encode(encoding) for encoding in encodings)
    with pytest.raises(ValueError, match=r"line (2|43): the encoding"):
        read(mark + b"a,y\n" + first + b"1,Bern\n" * 40 + last)


@pytest.mark.parametrize("labels", [["東京", "大阪"], ["猫", "犬"], ["男", "女"], ["春", "秋"], ["高", "低"]])
def test_labels_in_another_encoding_never_merge(labels):
    try:
        found = read(("a,y\n" + "".join(f"1,{label}\n" for label in labels * 2)).encode("shift_jis")).y.tolist()
    except ValueError as error:
        assert "the encoding" in str(error)  # noqa: PT017
    else:
        assert found[0] == found[2] != found[1] == found[3]


@pytest.fixture
def numbers(run):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)).round(2), columns=list("abc"))
    frame = frame.assign(y=(frame.a > 0).astype(int))
    frame.to_csv("d.csv", index=False)
    return frame


def test_an_empty_row_shifts_no_prediction(run, numbers):
    Path("new.csv").write_text("a,b,c\n2,0,0\n,,\n\n-2,0,0\n,,\n,,\n")
    run("train --impute d.csv m.fsvm")
    first, _, last = run("predict new.csv m.fsvm -").out.split()
    assert (first, last) == ("1", "0")
    run("train d.csv m.fsvm")
    assert "line 3, column 1 ('a'): the value is missing" in run("predict new.csv m.fsvm -", fails=True).err


def test_an_empty_row_of_one_column():
    assert read('a\n1\n""\n\n5\n\n', like=read("a,y\n2,0\n4,1\n", impute=True)).X.ravel().tolist() == [1, 3, 3, 5]


def test_a_frame_is_never_read_by_position(run, numbers):
    run("train d.csv m.fsvm")
    with pytest.raises(ValueError, match="lacks the column 'c'"):
        fastsvm.load("m.fsvm").predict(numbers.reset_index()[["index", "a", "b"]])


def test_a_format_without_names_takes_no_table_with_names(run, numbers):
    assert "cannot hold the columns' names" in run("train d.csv d.model", fails=True).err
    run("train d.csv m.fsvm")
    assert "--to libsvm" in run("export m.fsvm d.model", fails=True).err
    run("export --to libsvm m.fsvm d.model")
    assert "no names to check them by" in run("predict d.csv d.model -", fails=True).err
    assert run("predict --header d.csv d.model -").out == run("predict d.csv m.fsvm -").out


def test_categories_match_where_only_one_can_be_meant():
    like = read("colour,on,size,y\nred,True,1,0\ndark blue,False,2,1\n", categorical=["size"])
    assert read("colour,on,size\nRed,true,1.0\nDARK  blue,0,2\n", like=like).X.tolist() == like.X.tolist()
    with pytest.warns(UserWarning, match="counts as different"):
        both = read("colour,y\nred,0\nRed,1\n")
    with pytest.warns(UserWarning, match="'RED' was not seen"):
        assert read("colour,y\nRED,0\nred,0\n", like=both).X.tolist() == [[0, 0], [0, 1]]
    with pytest.raises(ValueError, match="neither 'rot' nor any other of its values was seen"):
        read("colour,on,size\nrot,true,1\nblau,true,1\n", like=like)


def test_labels_match_too():
    assert read("a,y\n1,TRUE\n2,false\n", like=read("a,y\n1,True\n2,False\n")).y.tolist() == ["True", "False"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_repeated_header_is_skipped(mark):
    part = mark + "a,b,y\n1,u,0\n2,v,1\n"
    assert read(part * 3).X.tolist() == [[1, 1, 0], [2, 0, 1]] * 3


def test_amounts_of_money_and_percentages():
    like = column(["$1605.83", "$1,200.00", "-$3", "($4.50)", "7"])
    assert like.X[:, 0].tolist() == [1605.83, 1200, -3, -4.5, 7]
    assert read_table(pd.DataFrame({"when": ["$2", "$3"], "x": 1}), like=like).X[:, 0].tolist() == [2, 3]
    assert values(["1.200,50 €", "3 €"]) == [1200.5, 3]
    assert values(["5%", "12.5 %", "0"]) == [5, 12.5, 0]


@pytest.mark.parametrize("label", ["Total", "Grand total", "Σ", ""])
def test_a_row_of_totals_is_left_out(label):
    frame = churn(50)[["plan", "income", "calls"]]
    text = frame.to_csv(index=False)
    with pytest.warns(UserWarning, match="line 52 is a row of totals"):
        table = read(f"{text}{label},{frame.income.sum()},{frame.calls.sum()}\n")
    np.testing.assert_array_equal(table.X, read(text).X)


def test_a_firm_called_total_is_a_record():
    assert len(read("firm,a,y\nShell,1,0\nBP,2,1\nBP,2,1\nTotal,4,1\n").y) == 4


def test_a_stray_among_many_numbers_brings_no_advice_to_make_them_categories():
    with pytest.raises(ValueError, match=r"'oops' is not a finite number\.$"):
        column([*range(100), "oops"])


@pytest.mark.parametrize("flags", ["", "--solver sgd --stream --standardize"])
def test_a_column_that_is_mostly_filled_says_so(run, flags):
    rng = np.random.default_rng(0)
    is_gap = np.arange(400) % 25 < 19
    frame = pd.DataFrame({"a": np.where(is_gap, np.nan, rng.normal(size=400)), "b": 1.5, "y": is_gap.astype(int)})
    frame.to_csv("d.csv", index=False, sep=";", decimal=",")
    out = run(f"train --impute {flags} d.csv m.fsvm").out
    assert "number, decimal comma; 76% missing, filled with" in out
    assert read_table("d.csv", impute=True).feature_names == ["a", "a is missing", "b"]
    assert fastsvm.load("m.fsvm").score(frame, frame.y) == 1
    schema = json.loads(run(f"train --json --impute {flags} d.csv m.fsvm").out)["schema"]
    assert (schema["decimal"], schema["columns"]["a"]["filled"]) == (",", 0.76)


def test_a_later_chunk_keeps_the_first_ones_reading(run, monkeypatch):
    monkeypatch.setattr("fastsvm._cli.files.CHUNK_CELLS", 10)
    Path("d.csv").write_text("a;y\n1;0\n5;1\n")
    Path("new.csv").write_text("a;y\n" + "1.125;0\n" * 500 + "1,5;0\n" * 500)
    run("train d.csv m.fsvm")
    assert "line 502" in run("predict new.csv m.fsvm out", fails=True).err


def test_bytes_that_are_not_text_stay_apart():
    assert len(set(read_table(pa.table({"a": [1, 2], "y": [b"\xfe", b"\xff"]})).y)) == 2
    with pytest.raises(ValueError, match="damaged"):
        read_table(io.BytesIO("a,y\n1,".encode("utf-16") + b"\x00\xd8a\x00\n\x00"))


def test_money_with_only_grouping_points_asks_for_the_mark():
    with pytest.raises(ValueError, match=r"the point in '1\.200' may be a decimal mark"):
        column(["1.200 €", "35.000 €", "950 €"])
    assert values(["$1.299"], like=column(["$1.5", "$2"])) == [1.299]


@pytest.mark.parametrize("spell", [str, lambda k: f"{1800 + k}-01-02"])
def test_a_common_placeholder_is_named(spell):
    with pytest.raises(ValueError, match=r"line 2.*'-' is not a"):
        column([spell(k) if k % 3 == 1 else "-" for k in range(200)])


def test_a_spreadsheets_durations_and_a_stored_column_of_times():
    assert values(["0:30:00", "39:00:00"]) == [0.5, 39]
    assert values(["09:30-05:00"], like=column(["10:00", "11:00"])) == [14.5]


def test_no_record_is_taken_for_totals():
    like = read("brand,n,y\nShell,1,0\nTotal,2,1\nShell,1,0\n")
    assert len(read("brand,n\nShell,2\nShell,3\nTotal,5\n", like=like).X) == 3
    rows = "id,a,b\nr0,1,7\nr1,2,3\nr2,1,9\nr3,0,4\nr4,1,2\nr5,5,6\n"
    assert len(read(rows, like=read("a,b,y\n1,2,0\n")).X) == 6


def test_whether_nothing_matches_is_judged_on_the_whole_file(run, monkeypatch):
    monkeypatch.setattr("fastsvm._cli.files.CHUNK_CELLS", 10)
    Path("d.csv").write_text("a,t,y\n1,u,0\n5,v,1\n")
    run("train d.csv m.fsvm")
    Path("new.csv").write_text("a,t\n" + "1,w\n" * 500 + "1,u\n" * 500)
    assert "'w' was not seen" in run("predict new.csv m.fsvm out").err
    Path("new.csv").write_text("a,t\n" + "1,w\n" * 1000)
    assert "nor any other of its values" in run("predict new.csv m.fsvm out", fails=True).err


def test_categories_that_are_numbers_match_in_any_type():
    like = read("v,y\n0.10,0\n2.50,1\n", categorical=["v"])
    for dtype in (np.float64, np.float32):
        assert read_table(pd.DataFrame({"v": np.array([0.1, 2.5], dtype)}), like=like).X.tolist() == [[1, 0], [0, 1]]
