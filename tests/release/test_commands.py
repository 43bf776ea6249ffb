"""A script that calls a release's command still works, and the models that it trained predict as they did."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastsvm
from tests.release import cases, interface
from tests.release.frozen import assert_frozen_answers, each_release, promises, stored

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
PREDICTING = {flags: rest for flags, *rest in cases.TRAIN_AND_PREDICT}
# The releases scaled and filled by all the rows before they split them, so these lines' scores have changed.
LEARNT_IN_EACH_FOLD = [line for line in cases.PRINTING if line.startswith("tune") and "--scale" in line]


@pytest.fixture
def files(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)


def assert_same_text(text, expected, tolerance):
    assert NUMBER.sub("#", text) == NUMBER.sub("#", expected)
    numbers = [list(map(float, NUMBER.findall(each))) for each in (text, expected)]
    np.testing.assert_allclose(*numbers, rtol=tolerance, atol=tolerance)


def with_labels(text, labels):
    """The heading and the probabilities stay, and so do nearly all the labels."""
    heading, *lines = text.splitlines()
    old_labels, chances = zip(*(line.split(" ", 1) for line in lines), strict=True)
    assert np.mean(np.array(old_labels) == labels) > 0.95
    return "\n".join([heading, *map("{} {}".format, labels, chances), ""])


@each_release("command", lambda release: promises(release)["flags"])
def test_every_flag_keeps_its_spellings(release, command):
    now = list(map(set, interface.flags_of(*command.split())))
    assert [flag for flag in promises(release)["flags"][command] if not any(set(flag) <= each for each in now)] == []


@each_release("flags", lambda release: [flags for flags in PREDICTING if flags in promises(release)["results"]])
def test_flags_give_the_same_predictions(release, flags, run, files):
    data, predicting = PREDICTING[flags]
    run(f"train {flags} {data} m.fsvm")
    run(f"predict {predicting} {data} m.fsvm out")
    expected = promises(release)["results"][flags]
    if expected.startswith("labels"):  # the releases wrote the likeliest class, and a .fsvm model now keeps its label
        expected = with_labels(expected, run(f"predict {data} m.fsvm -").out.split())
    assert_same_text(Path("out").read_text(), expected, 1e-3)


@each_release("line", lambda release: [line for line in cases.PRINTING if line in promises(release)["results"]])
def test_flags_print_the_same_results(release, line, run, files):
    printed = run(line).out
    expected = promises(release)["results"][line]
    if line.startswith("evaluate"):  # it has gained lines, which may widen a table
        printed, expected = (
            re.sub(" +", " ", re.sub("(?im)^average precision.*\n", "", text)) for text in (printed, expected)
        )
    assert_same_text(printed, expected, 0.05 if line in LEARNT_IN_EACH_FOLD else 1e-4)
    if line in LEARNT_IN_EACH_FOLD:
        assert printed.partition("with a score")[0] == expected.partition("with a score")[0]
    assert all(Path(name).stat().st_size for name in re.findall(r"\w+\.(?:png|svg|fsvm)|ranges|exported", line))


@each_release("name", stored(cases.STORED, "{}.fsvm"))
def test_models_of_the_command(release, name, isa, run, files):
    run(f"export {name}.fsvm again.fsvm")
    for model in (f"{name}.fsvm", "again.fsvm"):
        run(f"predict {cases.STORED[name][1]} {model} out")
        assert_same_text(Path("out").read_text(), Path(f"{name}.txt").read_text(), 1e-5)


@pytest.mark.parametrize("release", cases.RELEASES, ids=lambda release: release.name)
def test_a_model_of_the_command_in_python(release):
    model = fastsvm.load(release / "table_regression.fsvm")
    table = fastsvm.io.read_table(release / "new_trees.csv", like=model)
    assert_frozen_answers(model, table.X, release / "table_regression.txt")
    assert (table.target_name, table.feature_names[:3]) == ("mass", ["length", "width", "soil=clay"])


@pytest.mark.parametrize("release", cases.RELEASES[1:], ids=lambda release: release.name)
def test_a_model_of_the_command_reads_a_frame(release):
    frame = pd.read_csv(release / "new_sales.csv", sep=";", decimal=",", parse_dates=["day"], dayfirst=True)
    assert_frozen_answers(fastsvm.load(release / "sales_regression.fsvm"), frame, release / "sales_regression.txt")
