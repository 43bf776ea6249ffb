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


@pytest.fixture
def files(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)


def assert_same_text(text, expected, tolerance):
    assert NUMBER.sub("#", text) == NUMBER.sub("#", expected)
    numbers = [list(map(float, NUMBER.findall(each))) for each in (text, expected)]
    np.testing.assert_allclose(*numbers, rtol=tolerance, atol=tolerance)


@each_release("command", lambda release: promises(release)["flags"])
def test_every_flag_keeps_its_spellings(release, command):
    now = list(map(set, interface.flags_of(*command.split())))
    assert [flag for flag in promises(release)["flags"][command] if not any(set(flag) <= each for each in now)] == []


@each_release("flags", lambda release: [flags for flags in PREDICTING if flags in promises(release)["results"]])
def test_flags_give_the_same_predictions(release, flags, run, files):
    data, predicting = PREDICTING[flags]
    run(f"train {flags} {data} m.fsvm")
    run(f"predict {predicting} {data} m.fsvm out")
    assert_same_text(Path("out").read_text(), promises(release)["results"][flags], 1e-3)


@each_release("line", lambda release: [line for line in cases.PRINTING if line in promises(release)["results"]])
def test_flags_print_the_same_results(release, line, run, files):
    assert_same_text(run(line).out, promises(release)["results"][line], 1e-4)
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
