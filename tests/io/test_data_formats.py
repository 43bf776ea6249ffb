"""A data file is taken for what it is, and one that cannot be read is refused by its format's name."""

import io
import pickle
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from fastsvm.io import _streams, read_table

FRAME = pd.DataFrame({"a": [1.5, 2.5, 3.5], "y": [0, 1, 0]})
COMMANDS = [
    "train data m.fsvm",
    "train --solver sgd --stream data m.fsvm",
    "tune data m.fsvm",
    "predict data good.model out",
    "scale data",
    "plot good.model data -o picture.png",
]
ARFF = "% Made up\n@RELATION r\n@attribute a real\n@attribute b real\n@attribute c real\n@attribute y {u,v}\n@data\n"


@pytest.fixture
def refusals(run):
    """What read_table and each command say to the file called data."""
    Path("good").write_text("1 1:1 2:1\n2 1:-1\n")
    run("train good")

    def refusals(commands=COMMANDS):
        with pytest.raises(ValueError, match="data") as error:
            read_table("data")
        return [str(error.value), *(run(command, fails=True).err for command in commands)]

    return refusals


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("1,4 2:0.5 7:1\n2,3 1:1 7:2\n", "line 1: the row has several labels"),
        ("1,4 2:0.5\n2,3 1:1\n", "line 1: the row has several labels"),
        ("# made up\r\n1, 4 qid:1 2:0.5\r\n", "line 2: the row has several labels"),
        ("1,2\n3,4\n5,6\n1 2:1\n", "line 1: the row has several labels"),
        ("cat,dog 1:1 2:1\ncat 1:2 2:1\n", "line 1: the row has several labels"),
        ("2 7 5\n1,4 2:0.5 7:1\n2,3 1:1 7:2\n", "line 2: the row has several labels"),
        ("1 1:1\n 2:0.5 7:1\n1,2 1:1\n", "line 2: the row has no label"),
        pytest.param("1 1:1 2:1\n2 1:2 2:1\n" * 200 + "1,2 1:1\n", "line 401: the row has several labels", id="late"),
    ],
)
def test_multi_label_files(run, monkeypatch, text, place):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 1024)
    Path("data").write_bytes(text.encode())
    Path("plain").write_text("1 1:1\n2 1:2\n")
    run("train plain")
    for command in (
        "train -s 3 data",
        "tune -s 3 data",
        "train --solver sgd --stream data",
        "predict data plain.model out",
    ):
        message = run(command, fails=True).err
        assert f"data, {place}" in message
        assert "load_svmlight_file(multilabel=True)" in message
    ran = run("train data", fails=None)
    assert "multi-label" in (ran.err if ran.status else ran.out.lower())


def test_read_table_refuses_svmlight_unless_it_is_given_a_delimiter():
    text = "1 10:30 11:30\n2 10:30 11:30\n"
    with pytest.raises(ValueError, match="is an svmlight file"):
        read_table(io.StringIO(text))
    assert read_table(io.StringIO(text), 1, delimiter=" ").y.tolist() == [1, 2]


@pytest.mark.parametrize("text", ["y,when\n1,4 10:30\n2,4 10:30\n", "1,2020-01-01 10:30\n2,2020-01-01 10:30\n"])
def test_times_of_day_are_not_entries(run, text):
    Path("data").write_text(text)
    assert '"rows": 2' in run("train --json --target 1 data").out


@pytest.mark.parametrize("name", ["PAR1", "BZh", "BZh9", "PK", "FEA1", "ARROW1", "svm_type", "[a]", "{a}", "%", "<5"])
def test_a_header_that_starts_like_another_format(run, name):
    Path("data").write_text(f"{name},y\n1,0\n2,1\n")
    assert read_table("data").feature_names == [name]
    run("train -c 100 data m.fsvm")
    assert run("predict data m.fsvm -").out == "0\n1\n"


def write_zip(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "a,y\n1,0\n")


def write_database(path):
    with closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("t", connection)


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("write", "name"),
    [
        (FRAME.to_json, "JSON"),
        (lambda path: FRAME.to_json(path, orient="records", indent=2), "JSON"),
        (lambda path: FRAME.to_json(path, orient="records", lines=True), "JSON"),
        (lambda path: FRAME.to_json(path, orient="values"), "JSON"),
        (lambda path: path.write_text("[1.5, 0]\n[2.5, 1]\n"), "JSON"),
        (FRAME.to_feather, "a Feather"),
        (lambda path: path.write_bytes(pickle.dumps([1], 2)), "a pickle"),
        (write_database, "an SQLite database"),
        (lambda path: write_zip(path, "[Content_Types].xml"), "a spreadsheet"),
        (lambda path: write_zip(path, "data.csv"), "a zip archive"),
        (lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n\0"), "an HDF5 file"),
        (lambda path: path.write_text(ARFF + "{0 1.5, 3 u}\n" * 30), "a sparse ARFF file"),
        (lambda path: path.write_bytes(Path("good.model").read_bytes()), "a model"),
        (lambda path: path.write_text("solver_type L2R_LR\nnr_class 2\nlabel 1 2\n"), "a model"),
        (
            lambda path: path.write_bytes(next(Path(__file__).parents[1].glob("fixtures/*/*.fsvm")).read_bytes()),
            "a model",
        ),
    ],
)
def test_other_formats_are_named(refusals, write, name):
    write(Path("data"))
    for message in refusals():
        assert f"data is {name}" in message


def test_arff_reads_where_it_passes_for_csv_and_is_named_where_not(refusals):
    X, y = read_table(io.StringIO(ARFF + "1,2,3,u\n4,5,6,v\n" * 20))
    assert (X.tolist(), y.tolist()) == ([[1, 2, 3], [4, 5, 6]] * 20, ["u", "v"] * 20)
    Path("data").write_text(ARFF + "1,2,3,u\n% the end\n")
    for message in refusals([command for command in COMMANDS if command != "scale data"]):
        assert "data is an ARFF file" in message
