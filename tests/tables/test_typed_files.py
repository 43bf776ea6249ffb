"""Parquet, .npy and .npz say what their columns are."""

import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastsvm
from fastsvm._cli import files, stream
from fastsvm.io import read_table

TEXTS = ["1.1", "1.10", "007", "7", "NA", "null"]
VECTORS = np.arange(18.0).reshape(6, 3)
y = [0, 1] * 3
TRAIN = ["train -t 0 -c 100", "train --solver sgd --stream -c 100"]


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def npy(version=None, **columns):
    arrays = {name: np.array(column) for name, column in columns.items()}
    rows = np.zeros(6, [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])
    for name, array in arrays.items():
        rows[name] = array
    np.lib.format.write_array(file := io.BytesIO(), rows, version)
    return io.BytesIO(file.getvalue())


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    ("write", "column"),
    [
        (parquet, TEXTS),
        (parquet, pa.array(TEXTS, pa.large_string())),
        (parquet, pa.array(TEXTS).dictionary_encode()),
        (npy, TEXTS),
        (npy, np.array(TEXTS, "S")),
    ],
)
def test_text_is_text_in_features_and_labels(write, column):
    table = read_table(write(code=column, y=column))
    assert (table.y.tolist(), table.feature_names) == (TEXTS, [f"code={text}" for text in sorted(TEXTS)])
    assert table.X.argmax(axis=1).tolist() == [sorted(TEXTS).index(text) for text in TEXTS]
    again = read_table(write(code=column, y=column), like=table)
    assert (again.X.tolist(), again.y.tolist()) == (table.X.tolist(), TEXTS)


def test_only_a_null_is_missing():
    with pytest.raises(ValueError, match=r"row 3, column 1 \('a'\): the value is missing"):
        read_table(parquet(a=["NA", "?", None], y=y[:3]))
    with pytest.warns(UserWarning, match="'NA' was not seen"):
        assert read_table(parquet(a=["NA"]), like=read_table(parquet(a=["EU"], y=[0]))).X.tolist() == [[0]]


def test_arrays_of_text():
    assert read_table(npz(X=VECTORS, y=TEXTS)).y.tolist() == TEXTS
    X, labels = read_table(npz(X=np.c_[VECTORS, TEXTS]))
    assert (X.tolist(), labels.tolist()) == (VECTORS.tolist(), TEXTS)


def test_y_is_the_target_beside_records():
    X, labels = read_table(npz(X=np.rec.fromarrays(VECTORS.T), y=y))
    assert (X.tolist(), labels.tolist()) == (VECTORS.tolist(), y)


def test_decimals_are_numbers():
    X, labels = read_table(parquet(a=[Decimal("1.10"), Decimal("0.00")], y=[Decimal(2**53), Decimal(2**53 + 1)]))
    assert (X.tolist(), labels.tolist()) == ([[1.1], [0]], [2**53, 2**53 + 1])


@pytest.mark.parametrize("command", TRAIN)
@pytest.mark.parametrize(
    "labels", [np.array(TEXTS), 2**53 + np.arange(6), np.uint64(2**63 - 3) + np.arange(6, dtype="u8")]
)
def test_the_command_keeps_classes_apart(run, command, labels):
    Path("data").write_bytes(parquet(x=np.eye(6).tolist(), y=labels).read())
    run(f"{command} data m.fsvm")
    assert "100% (6/6)" in run("predict data m.fsvm out").out
    assert Path("out").read_text().split() == list(map(str, labels))


def test_long_integers_are_still_quantities_to_a_regression(run):
    scores = []
    for form in ("d", "e"):
        Path("data").write_text("".join(f"{k},{k * 10**17:{form}}\n" for k in range(9)))
        scores.append(run("train -s 3 -v 3 data").out)
    assert scores[0] == scores[1]


def test_long_integers_stay_apart_in_text_files_and_as_categories():
    big = [10**17, 10**17 + 1]
    assert read_table(io.StringIO("a,y\n1,{}\n2,{}\n".format(*big))).y.tolist() == big
    assert read_table(parquet(a=big, y=y[:2]), categorical=["a"]).feature_names == [f"a={value}" for value in big]
    with pytest.warns(UserWarning, match="too long to tell apart"):
        read_table(io.StringIO(f"a,y\n1,{10**30}\n2,{10**30 + 1}\n"))


@pytest.mark.parametrize(
    ("write", "column"),
    [
        (parquet, pa.array(VECTORS.tolist(), pa.list_(pa.float32(), 3))),
        (parquet, pa.array(VECTORS.tolist(), pa.large_list(pa.float64()))),
        (parquet, VECTORS.astype(int).tolist()),
        (npy, VECTORS),
        (npy, VECTORS.reshape(6, 3, 1)),
    ],
)
def test_lists_of_one_length_are_features(write, column):
    def read(*arguments, **options):
        return read_table(write(emb=column, y=y, a=np.ones(6)), *arguments, **options)

    table = read(2)
    assert (table.X[:, :3].tolist(), table.y.tolist()) == (VECTORS.tolist(), y)
    assert table.feature_names == ["emb[1/3]", "emb[2/3]", "emb[3/3]", "a"]
    assert read(like=table).X.tolist() == table.X.tolist()
    for name in ("emb", 1, "column 1"):
        assert read("y", drop=[name]).feature_names == ["a"]
    assert read("y", drop=["emb[2/3]"]).X[0].tolist() == [0, 2, 1]
    with pytest.raises(ValueError, match="a target cannot be a list"):
        read(drop=["y", "a"])
    with pytest.raises(ValueError, match=r"lacks the columns 'emb\[1/3\]'.*it has 'emb\[1/4\]'"):
        read_table(write(emb=np.ones((6, 4)).tolist(), a=y), like=table)


def test_gaps_in_lists():
    columns = {"a": [1, 1, 1, 1], "emb": [[1, 2], None, [3, None], [5, 6]], "y": y[:4]}
    assert read_table(parquet(**columns), impute=True).X[:, 1:].tolist() == [[1, 2], [3, 4], [3, 4], [5, 6]]
    with pytest.raises(ValueError, match=r"row 2, column 2 \('emb\[2/2\]'\): the value is missing"):
        read_table(parquet(**columns))


@pytest.mark.parametrize("column", [[[1], [2, 3]], [["a"], ["b"]], [[[1]], [[2]]], [{"k": 1}, {"k": 2}]])
def test_other_nested_columns_are_refused_where_they_are_used(column):
    with pytest.raises(ValueError, match=r"'n' is nested.*--drop n$"):
        read_table(parquet(n=column, a=[1, 2], y=y[:2]))
    with pytest.raises(ValueError, match="a target cannot be a list"):
        read_table(parquet(a=[1, 2], n=column))
    assert read_table(parquet(n=column, a=[1, 2], y=y[:2]), drop=["n"]).X.tolist() == [[1], [2]]


def test_a_late_list_of_another_length(run, monkeypatch):
    for module in (files, stream):
        monkeypatch.setattr(module, "CHUNK_CELLS", 400)
    Path("data").write_bytes(parquet(emb=[[1, 2]] * 599 + [[1, 2, 3]], a=y * 100, y=y * 100).read())
    assert "row 600, column 1 ('emb[1/2]'): 'a list of 3, not 2'" in run(f"{TRAIN[1]} data m.fsvm", fails=True).err
    run(f"{TRAIN[1]} --drop emb data m.fsvm")
    assert json.loads(run("predict --json data m.fsvm out").out)["accuracy"] == 1


def test_a_version_3_file_has_numpys_names():
    file = npy((3, 0), **{"größe": VECTORS[:, 0], "名\u00a0前\u200b": y})
    table = read_table(io.BytesIO(file.getvalue()))
    assert (*table.feature_names, table.target_name) == np.load(file).dtype.names
    assert (table.X.tolist(), table.y.tolist()) == (VECTORS[:, :1].tolist(), y)
    with pytest.raises(ValueError, match="version"):
        read_table(io.BytesIO(file.getvalue().replace(b"NUMPY\x03", b"NUMPY\x04")))


def test_a_stored_models_columns_decide_over_the_files_types(run):
    """As in models that read digits as numbers, lists as categories, NA as a gap and UTF-8 names as Latin-1."""
    Path("data").write_text('digits,emb,region,id,y\n7,"[1, 2]",EU,1e17,0\n1.1,"[3, 4]",EU,2e17,1\n')
    run("train --impute --categorical 4 data m.fsvm")
    model = fastsvm.load("m.fsvm")
    model._intake_["columns"][3] |= {"name": "größe".encode().decode("latin-1"), "categories": ["1e+17", "2e+17"]}
    model._intake_["columns"][3]["fill"] = "1e+17"
    model._intake_ = dict(model._intake_)
    file = parquet(digits=["007"], emb=[[3, 4]], region=["NA"], größe=[10**17 + 1], y=["1"])
    X, labels = read_table(file, like=model)
    assert (X.tolist(), labels.tolist()) == ([[7, 0, 1, 1, 1, 0]], [1])
