"""read_table, on files as people save them."""

import bz2
import gzip
import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastsvm.io import _streams, read_table

CLEAN = "size,town,mass,kind\n1.5,Köln,1200,a b\n-2,Bonn,30.25,c\n0.75,Köln,7,a b\n"
EXPECTED = [[1.5, 0, 1, 1200], [-2, 1, 0, 30.25], [0.75, 0, 1, 7]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, *arguments, **options):
    return read_table(io.BytesIO(text.encode() if isinstance(text, str) else text), *arguments, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", " , ").replace("\n", "\r").rstrip(),
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200,0"),
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("1200", '"1,200"').replace("-", "\u2212"),
        '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
        "Survey of towns\nmade today,,,\n\n" + CLEAN.replace("\n", ",\n,,,\n"),
        "Survey, second edition\n" + CLEAN,
        "Survey,second edition,,\n" + CLEAN,
        "".join(f"{r}{line}\n" for r, line in zip(["", "1,", "2,", "3,"], CLEAN.splitlines(), strict=True)),
        "".join(f"{label},{line}\n" for label, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)),
        *[CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "latin-1")],
        '{"made": "today"}\n' + CLEAN,
        '{"made": "today"}\n' + pd.read_csv(io.StringIO(CLEAN)).to_csv(),
        bz2.compress(CLEAN.encode("utf-16")),
        gzip.compress(CLEAN.encode(), mtime=0),  # the bytes name the test, so they must not vary
    ],
)
def test_forms_of_one_table(text):
    table = read(text)
    assert (table.X.tolist(), table.y.tolist()) == (EXPECTED, ["a b", "c", "a b"])
    assert (table.feature_names, table.target_name) == (["size", "town=Bonn", "town=Köln", "mass"], "kind")


@pytest.mark.parametrize(
    ("content", "text"), [(b"\xe9", "é"), (b"\xc3\xa9", "é"), (b"\x80 \x93x\x94", "€ “x”"), (b"\xc3\x83\xc2\xa9", "Ã©")]
)
@pytest.mark.parametrize("plain_rows", [0, 300])
def test_one_accent_settles_the_encoding_wherever_it_is(monkeypatch, content, text, plain_rows):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 64)
    assert read(b"a,y\r" + b"1,u\r" * plain_rows + b"2," + content).y[-1] == text


def test_windows_1252_that_is_also_valid_utf8_follows_the_earlier_lines(monkeypatch):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 64)
    assert read(("a,y\n1,é\n" + "1,u\n" * 99 + "2,É»\n").encode("cp1252")).y[-1] == "É»"


@pytest.mark.long
def test_a_line_may_be_longer_than_a_cell():
    assert read(("0.123456789," * 12_000 + "1\n") * 2).X.shape == (2, 12_000)
    with pytest.raises(ValueError, match=r"line 3 .*quote left open"):
        read('a,y\n1,0\n2,"' + "1,0\n" * 40_000)


def test_no_header_and_choosing_columns():
    assert read(CLEAN.split("\n", 1)[1]).X.tolist() == EXPECTED
    for target in ("mass", 3, "3", -2):
        X, y = read(CLEAN, target, drop=["town"], categorical=["size"])
        assert (X.shape, y.tolist()) == ((3, 5), [1200, 30.25, 7])


def test_columns_match_by_name_and_the_target_may_be_absent():
    like = read(CLEAN)
    table = read("id,mass,size,town\n1,7,0.75,Köln\n", like=like)
    assert (table.X.tolist(), table.y) == (EXPECTED[2:], None)
    assert read("0.75,Köln,7,c\n", like=like).y.tolist() == ["c"]
    with pytest.warns(UserWarning, match="line 2, column 2.*'Ulm' was not seen"):
        assert read("size,town,mass\n1,Ulm,2\n", like=like).X.tolist() == [[1, 0, 0, 2]]
    with pytest.raises(ValueError, match="lacks the column 'mass'"):
        read("size,town\n1,Bonn\n", like=like)


@pytest.mark.parametrize("header", ["SIZE,Town,BODY MASS,KIND", "\uff53ize,town,body\u00a0 mass,Kind"])
def test_names_match_in_another_spelling(header):
    like = read(CLEAN.replace("mass", "body mass"))
    X, y = read(f"{header}\n0.75,Köln,7,c\n", like=like)
    assert (X.tolist(), y.tolist()) == (EXPECTED[2:], ["c"])


def test_a_spelling_that_could_mean_two_columns_matches_neither():
    one, two = read("Age,y\n1,0\n"), read("Age,age,y\n1,2,0\n")
    assert read("AGE,Age\n3,4\n", like=one).X.tolist() == [[4]]
    assert read("age,AGE\n3,4\n", like=two).X.tolist() == [[4, 3]]
    for text, like in (("AGE,age\n3,4\n", one), ("AGE,x\n3,4\n", two), ("age,x\n3,4\n", two)):
        with pytest.raises(ValueError, match=r"lacks the columns? 'Age'"):
            read(text, like=like)
    with pytest.raises(ValueError, match="no column 'AGE'"):
        read("Age,age,y\n1,2,0\n", drop=["AGE"])


@pytest.mark.parametrize("name", ["column 1", "Column 1", "A B", "a\u00a0b", r"a\xa0b"])
def test_options_take_a_name_as_typed_or_printed(name):
    text = "a\u00a0b,c,y\n1,2,0\n3,4,1\n"
    assert read(text, drop=[name]).X.tolist() == [[2], [4]]
    assert read(text, name).y.tolist() == [1, 3]
    assert read(text, categorical=[name]).X.tolist() == [[1, 0, 2], [0, 1, 4]]


@pytest.mark.parametrize("command", ["train", "train --solver sgd --stream", "tune -c 1 -g 1"])
@pytest.mark.parametrize("header", ["id,it's $HOME,a,b,c,y\n", '-x,"two\nlines",a,b,c,y\n', ""])
def test_every_fault_comes_at_once_with_flags_to_paste(run, command, header):
    rows = [[f"r{k}", f"s{k}" * (k != 9), k % 3, k % 5, "uv"[k % 2], k % 2] for k in range(50)]
    rows[3][2] = rows[4][3] = rows[5][4] = ""
    Path("data").write_text(header + "".join(",".join(map(str, row)) + "\n" for row in rows))
    (message,) = run(f"{command} data m.fsvm", fails=True).err.splitlines()
    assert re.findall(r"column (\d)[^;]*: the value is missing", message) == ["3", "4", "5"]
    flags = message.rpartition("add: ")[2]
    assert (message.count("identifier"), len(shlex.split(flags))) == (2, 5)
    run(f"{command} {flags} data m.fsvm")
    assert '"features": 4,' in run("info --json m.fsvm").out


def test_every_fault_of_a_test_table_comes_at_once():
    with pytest.raises(ValueError, match=r"columns 'a', 'c', .*'b'\): the value is missing.*'x' is not.*: --impute$"):
        read("b,d\n,1\n2,x\n", like=read("a,b,c,d,y\n1,2,3,4,0\n"))


def test_no_flag_is_offered_for_a_gap_in_the_target():
    with pytest.raises(ValueError, match=r"\('y'\): the value is missing\.$"):
        read("a,y\n1,0\n2,\n")


def test_a_respelled_category_is_pointed_out():
    assert read(CLEAN + "1,Ko\u0308ln,2,c\n").X.shape == (4, 4)
    with pytest.warns(UserWarning, match="line 5, column 2.*'KÖLN' counts as different from 'Köln'"):
        read(CLEAN + "1,KÖLN,2,c\n")


def test_without_a_header_columns_match_by_position():
    like = read("7,1,2,0\n8,3,4,1\n", drop=[1], impute=True)
    for text, expected in (("9,5,6,1", [5, 6]), ("9,5,6", [5, 6]), ("5,6", [5, 6]), ("9,5,,1", [5, 3])):
        assert read(text, like=like).X.tolist() == [expected]


def test_first_rows_that_only_resemble_a_header_or_a_title():
    assert len(read("0,1,2,no\n3,4,5,no\n6,7,8,yes\n").y) == 3
    assert len(read("red,,0\nred,1,1\nblue,2,0\n", impute=True).y) == 3
    assert read("Title,\na,y\n1,0\n").feature_names == ["a"]


def test_only_numeric_features_choose_the_decimal_mark():
    assert read('a,note\n1.125,"1,2"\n', like=read("a,y\n1,0\n")).X.tolist() == [[1.125]]
    assert read("a;b\n1,125;2\n", like=read("a;b;y\n1,5;2;0\n")).X.tolist() == [[1.125, 2]]


def test_na_can_be_a_category():
    like = read("region,y\nNA,0\nEU,1\n", categorical=["region"])
    assert read("region\nNA\n", like=like).X.tolist() == [[0, 1]]


def test_parquet_reads_as_the_same_frame_in_csv(tmp_path):
    frame = pd.DataFrame(
        {"c": pd.Categorical(["x", None, "z", "x"]), "y": [True, False] * 2}, pd.Index([5, 3, 9, 1], name="id")
    )
    frame.to_parquet(tmp_path / "f")
    tables = read_table(tmp_path / "f", impute=True), read(frame.to_csv(index=False), impute=True)
    for table in tables:
        assert (table.X[:, 0].tolist(), table.y.tolist()) == ([1, 1, 0, 1], ["True", "False"] * 2)


def test_impute_uses_the_training_values():
    like = read(CLEAN + "NA,?,9,c\n", impute=True)
    assert like.X[3].tolist() == read("size,town,mass\n,,9\n", like=like).X[0].tolist() == [0.75, 0, 1, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1,Bonn,,c\n", r"line 5, column 3 \('mass'\): the value is missing"),
        (CLEAN + "1,Bonn,2,\n", "line 5, column 4.*missing"),
        (CLEAN + "1,Bonn,lots,c\n", "line 5, column 3.*'lots' is not a finite number"),
        (CLEAN + "1,Bonn,1e999,c\n", "line 5, column 3.*not a finite number"),
        (CLEAN + "1,Bonn,1_0,c\n", "line 5, column 3"),
        (CLEAN + "1,Bonn\n", "line 5: it has 2 values"),
        ("a,y\n5%,1\n0.07,0\n", "line 3.*'0.07' has no % sign"),
        ("a,y\n$5,1\n$6,1\n£7,0\n", "line 4.*'£7' does not have the unit"),
        ("a;y\n1,234;1\n5,678;0\n", "line 2, column 1.*--decimal"),
        ("a,a,y\n1,2,3\n", "two columns called 'a'"),
        ("1,x,3\n4,5,6\n7,8,9\n", "--header or --no-header"),
        ("id,y\n" + "".join(f"row{k},{k % 2}\n" for k in range(50)), "identifier.*--drop"),
        ('a,y\n1,x\n2,"z\n3,x\n', "line 3.*quote left open"),
        ("400,410,class\n" + "1.5,2,a\n3,4,b\n" * 9, "--header or --no-header"),
        ("y\n1\n2\n", "no column left"),
        ("\n\n", "no rows"),
        (b"\x00\x01\x02", "not a text file"),
    ],
)
def test_refusals_name_the_place(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_arrays_and_parquet(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[EXPECTED, [0, 1, 0]])
    np.savez(tmp_path / "b.npz", X=EXPECTED, y=[0, 1, 0])
    pd.read_csv(io.StringIO(CLEAN)).assign(kind=[0, 1, 0]).to_parquet(tmp_path / "c.parquet")
    for path in tmp_path.iterdir():
        assert [part.tolist() for part in read_table(path)] == [EXPECTED, [0, 1, 0]]
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(ValueError, match="cannot be read"):
        read_table(tmp_path / "a.npy")
