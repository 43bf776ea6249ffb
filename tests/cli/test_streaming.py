"""The command works on files that it never holds whole."""

import json
import tempfile
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsvm
from fastsvm._cli import files, shuffling, stream
from fastsvm._cli.read_ahead import read_ahead
from fastsvm._cli.rows import Rows
from fastsvm.io import _streams, dump_svmlight_file
from tests.problems import blobs

X, y = blobs(6000, 4, 3, spread=0.4)
FRAME = pd.DataFrame(X.round(4), columns=list("abcd")).assign(
    side=np.where(np.arange(6000) < 5000, "in", 'la\n"te'), y=y
)
WRITERS = {
    "data.svm": lambda frame, name: dump_svmlight_file(frame[list("abcd")], frame["y"], name, zero_based=False),
    "data.svm.gz": lambda frame, name: dump_svmlight_file(frame[list("abcd")], frame["y"], name),
    "data.csv": lambda frame, name: frame.to_csv(name),
    "data.tsv": lambda frame, name: frame.to_csv(name, sep="\t", decimal=",", header=False, index=False),
    "data.parquet": lambda frame, name: frame.to_parquet(name, row_group_size=1000),
    "data.npy": lambda frame, name: np.save(name, frame.drop(columns="side").to_numpy().copy("C")),
    "data.npz": lambda frame, name: np.savez(name, X=frame[list("abcd")].to_numpy().copy("C"), y=frame["y"]),
}


@pytest.fixture
def small_chunks(monkeypatch):
    def shrink():
        monkeypatch.setattr(_streams, "BLOCK_BYTES", 4096)
        for module in (files, stream):
            monkeypatch.setattr(module, "CHUNK_CELLS", 3000)

    return shrink


def peak_bytes(run, command):
    tracemalloc.start()
    try:
        run(command)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("flags", ["", "-s 3 --scale"])
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.quick_one_in(3)
def test_chunks_give_what_the_whole_file_gives(run, small_chunks, name, flags):
    WRITERS[name](FRAME, name)
    run(f"train --solver sgd -c 0.1 {flags} {name} whole.fsvm")
    expected = json.loads(run(f"predict --json {name} whole.fsvm out").out), Path("out").read_text()
    small_chunks()
    assert json.loads(run(f"predict --json {name} whole.fsvm out").out) == pytest.approx(expected[0])
    assert Path("out").read_text() == expected[1]
    figures = json.loads(run(f"train --solver sgd --stream -c 0.1 {flags} --json {name} streamed.fsvm").out)
    whole, streamed = fastsvm.load("whole.fsvm"), fastsvm.load("streamed.fsvm")
    assert (figures["rows"], figures["converged"], streamed.get_params()) == (6000, True, whole.get_params())
    assert (streamed.t_, len(streamed.loss_curve_)) == (1 + 6000 * streamed.n_iter_, streamed.n_iter_)
    assert streamed.loss_curve_[-1] == pytest.approx(whole.loss_curve_[-1], rel=0.03)
    np.testing.assert_array_equal(streamed._intake_.get("factors"), whole._intake_.get("factors"))
    scored = json.loads(run(f"predict --json {name} streamed.fsvm out").out)
    assert scored | {"output": 0} == pytest.approx(expected[0] | {"output": 0}, rel=0.03)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["data.svm", pytest.param("data.csv", marks=pytest.mark.long), "data.npy", "data.npz"])
@pytest.mark.quick_one_in(3)
def test_memory_does_not_grow_with_the_file(run, small_chunks, name):
    small_chunks()
    peaks = []
    for copies in (1, 1, 4):  # the first pays for the imports
        WRITERS[name](pd.concat([FRAME] * copies, ignore_index=True), name)
        commands = f"train --solver sgd --stream --max-iter 1 {name} m.fsvm", f"predict {name} m.fsvm out"
        peaks.append([peak_bytes(run, command) for command in commands])
    np.testing.assert_array_less(peaks[2], 1.4 * np.array(peaks[1]))


def test_the_next_chunk_is_read_while_this_one_is_in_use():
    is_read = [threading.Event() for _ in range(3)]
    for number in read_ahead(event.set() or k for k, event in enumerate(is_read)):
        assert is_read[min(number + 1, 2)].wait(30)


def test_closing_waits_for_the_chunk_that_is_being_read():
    finished = []

    def slow_chunks():
        for number in range(5):
            time.sleep(0.05)
            finished.append(number)
            yield number

    chunks = read_ahead(slow_chunks())
    next(chunks)
    chunks.close()
    assert finished == [0, 1]


@pytest.mark.parametrize("fails_at_once", [True, False])
def test_streaming_needs_no_second_thread(run, small_chunks, monkeypatch, fails_at_once):
    """Under a memory cap a thread is refused, or else dies before it runs anything."""
    attempts = []

    def fail(*_):
        attempts.append(True)
        if fails_at_once:
            raise RuntimeError("can't start new thread")

    WRITERS["data.svm"](FRAME, "data")
    small_chunks()
    run("train --solver sgd --stream -j 1 data ahead.fsvm")
    monkeypatch.setattr("_thread.start_new_thread", fail)
    run("train --solver sgd --stream -j 1 data alone.fsvm")
    assert attempts
    np.testing.assert_array_equal(fastsvm.load("alone.fsvm").coef_, fastsvm.load("ahead.fsvm").coef_)


def test_a_late_mistake_names_its_line_and_keeps_the_old_output(run, small_chunks):
    FRAME.drop(columns="side").to_csv("data.csv", index=False)
    run("train --solver linear data.csv m.fsvm")
    Path("out").write_text("old")
    small_chunks()
    good = Path("data.csv").read_text()
    for last, message in (
        ("1,2,oops,4,0", "line 6002, column 3"),
        ("1,2,3", "line 6002: it has 3"),
        ('1,"2', "line 6002"),
    ):
        Path("data.csv").write_text(good + last + "\n")
        for command in ("predict data.csv m.fsvm out", "train --solver sgd --stream data.csv out.fsvm"):
            assert message in run(command, fails=True).err
    assert Path("out").read_text() == "old"


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("name", "flags", "key"),
    [("data.svm", "", "y"), ("data.csv", "--scale", "a"), ("data.svm", "-s 3", "y"), ("data.npy", "-s 3 --scale", "y")],
)
def test_a_sorted_file_gives_the_shuffled_files_model(run, small_chunks, monkeypatch, name, flags, key):
    frame = FRAME.assign(y=FRAME.a - FRAME.b + np.sin(np.arange(6000.0) ** 2)) if "-s 3" in flags else FRAME
    small_chunks()
    monkeypatch.setattr(shuffling, "MOST_PILES", 3)  # so that piles are dealt again
    scores = []
    for rows in (frame, frame.sort_values(key)):
        WRITERS[name](rows, name)
        assert "warning" not in run(f"train --solver sgd --stream -c 0.1 {flags} {name} m.fsvm").err
        figures = json.loads(run(f"evaluate --json {name} m.fsvm").out)
        scores.append(figures.get("r2") or figures["accuracy"])
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_the_fills_of_a_sorted_table_are_the_whole_tables(run, small_chunks):
    frame = FRAME.sort_values("a").assign(side=np.where(np.arange(6000) < 1500, "early", "late"))
    frame.loc[frame.index[::7], ["a", "side"]] = None
    frame.to_csv("data.csv", index=False)
    run("train --solver sgd -s 3 --impute data.csv whole.fsvm")
    small_chunks()
    listed = json.loads(run("train --json --solver sgd -s 3 --impute --stream data.csv streamed.fsvm").out)
    whole, streamed = fastsvm.load("whole.fsvm"), fastsvm.load("streamed.fsvm")
    number, *_, text = (column["fill"] for column in streamed._intake_["columns"])
    assert (number, text) == (pytest.approx(frame.a.median(), abs=0.1), "late")
    assert [listed["schema"]["columns"][name]["fill"] for name in ("a", "side")] == [number, text]
    np.testing.assert_allclose(streamed.coef_[:4], whole.coef_[:4], atol=0.05)


@given(rows=st.integers(1, 300), part=st.integers(1, 300), chunks=st.integers(1, 100), seed=st.integers(0, 99))
def test_a_shuffled_copy_has_each_row_once(rows, part, chunks, seed):
    numbers = np.arange(rows)
    whole = Rows(np.c_[numbers, -numbers], numbers, np.c_[numbers % 3 == 0])
    parts = (whole.take(numbers[start : start + part]) for start in range(0, rows, part))
    with shuffling.shuffled_copy(parts, whole.size, chunks, seed) as pile:
        copy = Rows.join(pile)
    for found, expected in zip(copy.take(copy.y.argsort()), whole, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_a_full_disk_is_named(run, monkeypatch):
    WRITERS["data.svm"](FRAME, "data")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "r+b"))  # noqa: SIM115
    message = run("train --solver sgd --stream data", fails=True).err
    assert f"{tempfile.gettempdir()}: No space left on device" in message
    assert "TMPDIR" in message


@pytest.mark.parametrize(("module", "step"), [(shuffling, "_deal"), (stream, "refilled")])
def test_ctrl_c_leaves_no_file(run, small_chunks, monkeypatch, module, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    def make_file(make=tempfile.TemporaryFile):
        made.append(make(dir="."))
        return made[-1]

    FRAME.assign(a=FRAME.a.where(FRAME.b > 0)).to_csv("data.csv")
    small_chunks()
    made = []
    monkeypatch.setattr(tempfile, "TemporaryFile", make_file)
    monkeypatch.setattr(module, step, interrupt)
    assert run("train --solver sgd --stream --impute data.csv", fails=True).status == 130
    assert {file.closed for file in made} == {True}
    assert list(Path().iterdir()) == [Path("data.csv")]


def test_what_streaming_cannot_do(run):
    WRITERS["data.svm"](FRAME, "data")
    for flags, message in (
        ("data", "--solver sgd"),
        ("--solver sgd -", "not a pipe"),
        ("--solver sgd -v 3 data", "-v"),
    ):
        assert message in run(f"train --stream {flags}", fails=True).err
