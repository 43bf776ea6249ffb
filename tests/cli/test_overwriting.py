"""A command replaces its own earlier output, and nothing else."""

import gzip
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastsvm.io import dump_svmlight_file
from tests.problems import blobs

X, y = blobs(30, 3, 3, spread=0.2)
FRAME = pd.DataFrame(X.round(3), columns=list("abc")).assign(y=y)
WRITING = {
    "model": [
        "train data.csv {}",
        "train --solver sgd --stream data {}",
        "tune -c 1 -g 1 data {}",
        "export data.model {}",
        "export data.model {} --to onnx",
    ],
    "predictions": ["predict data data.model {}", "predict -b 1 --decision-values data data.model {}"],
    "ranges": ["scale -s {} data"],
    "picture": ["plot -o {}", "evaluate --plot {} data data.model", "tune -c 1 -g 1 --plot {} data m.fsvm"],
}
CONTENTS = {
    "table": lambda: FRAME.to_csv(index=False).encode(),
    "table without a header": lambda: FRAME.to_csv(index=False, header=False).encode(),
    "table with semicolons": lambda: FRAME.to_csv(sep=";", decimal=",").encode("utf-16"),
    "table with tabs": lambda: FRAME.to_csv(sep="\t").encode(),
    "table of words": lambda: b'name,kind\n"Smith, J",red fox\n',
    "compressed table": lambda: gzip.compress(FRAME.to_csv().encode()),
    "parquet": FRAME.to_parquet,
    "json": lambda: FRAME.to_json().encode(),
    "svmlight": lambda: Path("data").read_bytes(),
    "svmlight with spaces": lambda: Path("data").read_bytes().replace(b":", b": "),
    "svmlight of bits, with spaces": lambda: b"1 1: 1 3: 1\n0 2: 1\n",
    "table with spaces": lambda: b"0.5 1.25 3.5\n-0.5 2.25 4.5\n",
    "table of one column": lambda: b"height\n1.5\n1.7\n",
    "notes without commas": lambda: b"scale the data\nthen train 2 models\n",
    "notes": lambda: b"First, scale the data.\n",
    "model": lambda: Path("data.model").read_bytes(),
    "ranges": lambda: b"x\n-1 1\n1 0 5\n",
    "picture": lambda: b'<?xml version="1.0"?>\n<svg/>\n',
}


@pytest.fixture(autouse=True)
def files(run):
    dump_svmlight_file(X.round(3), y, "data", zero_based=False)
    FRAME.to_csv("data.csv", index=False)
    run("train -b 1 data")


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(("kind", "command"), [(kind, each) for kind in WRITING for each in WRITING[kind]])
def test_other_files_are_kept(run, kind, command):
    for name in CONTENTS.keys() - {kind}:
        content = CONTENTS[name]()
        Path("precious").write_bytes(content)
        assert "precious holds something other than" in run(command.format("precious"), fails=True).err, name
        assert Path("precious").read_bytes() == content


def test_a_glob_of_tables_loses_none(run):
    shutil.copy("data.csv", "part2.csv")
    assert "part2.csv holds something other than a model" in run("train data.csv part2.csv", fails=True).err
    assert Path("part2.csv").read_bytes() == Path("data.csv").read_bytes()


def test_a_default_name_swapped_files_and_a_table_with_spaces(run):
    Path("data.csv.fsvm").write_text("notes")
    Path("mine.h").write_text("int main(void);\n")
    for name in ("a.txt", "b.txt"):
        np.savetxt(name, FRAME, "%g")
    run("train a.txt m.fsvm")
    run("predict data data.model out")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for command in (
        "train data.csv",
        "train data.model data",
        "export data.model mine.h",
        "export data data.model",
        "predict data out data.model",
        "predict data data.model m.fsvm",
        "predict a.txt m.fsvm b.txt",
        "train data out",
        "train --checkpoint data.csv data m.fsvm",
        "train --checkpoint data.model data m.fsvm",
    ):
        run(command, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    "commands",
    [
        [f"export data.model out --to {form}" for form in ("fsvm", "onnx", "c", "libsvm")]
        + ["train --solver linear data out", "train data.csv out"],
        ["scale -s out data", "scale -y 0 1e-7 -l -1e30 -s out data"],
        [f"plot -o out.{form}" for form in ("png", "svg", "pdf", "eps", "jpg") for _ in range(2)],
    ],
)
def test_an_output_replaces_its_own_kind(run, commands):
    Path("out").touch()
    for command in [*commands, commands[0]]:
        run(command)


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("output", ["out", "out.csv"])
@pytest.mark.parametrize("labels", [[0, 1, 2], ["red fox", "Smith, J", 'a;"b"'], ["1,5", "=1+1", "10:30"]])
def test_predictions_replace_those_of_any_flags(run, labels, output):
    kept = {"place": "Paris, Texas", "time": "10:30", "price": "1,5"}
    FRAME.assign(y=np.array(labels)[y], **kept).to_csv("t.csv", index=False)
    run("train -b 1 --categorical y --drop place,time,price t.csv m.fsvm")
    run("train -s 3 --target a --drop y,place,time,price t.csv amounts.fsvm")
    for flags in ("", "-b 1", "--decision-values", "--keep time,place,price", "--keep price -b 1", "--keep time", ""):
        run(f"predict {flags} t.csv m.fsvm {output}")
    Path(output).unlink()
    for flags in ("--keep price", "--keep place", "", ""):
        run(f"predict {flags} t.csv amounts.fsvm {output}")
    run(f"predict data data.model {output}")


def test_predictions_replace_sets_of_labels(run):
    dump_svmlight_file(X, np.c_[y >= 0, X[:, :2] > 0][:, ::-1] & (y > 0)[:, None], "sets", multilabel=True)
    run("train -c 100 sets")
    for flags in ("", "--decision-values", "", ""):
        run(f"predict {flags} sets sets.fsvm out")
    assert "," in Path("out").read_text()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs named pipes")
@pytest.mark.parametrize("command", [commands[0] for commands in WRITING.values()])
def test_pipes_and_devices_are_written_unread(run, command):
    run(command.format(os.devnull))
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_bytes()), daemon=True)
    reader.start()
    run(command.format("pipe"))
    reader.join()
    assert received[0]
