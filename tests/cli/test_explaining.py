"""fastsvm explain, against `shapley_values`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastsvm
from fastsvm.explain import shapley_values

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"name": [f"={k}" for k in range(120)], "score": RNG.normal(size=120), "idle": RNG.random(120)})
TABLE["plan"] = RNG.choice(["free", "pro", "team"], 120)
TABLE["size"] = TABLE.score + 3.0 * (TABLE.plan == "pro")
TABLE["y"] = np.where(TABLE["size"] > 2, "big", "small")
COLUMNS = ["score", "idle", "plan"]
ROWS, BACKGROUND = TABLE[COLUMNS][:30], TABLE[COLUMNS][100:]


@pytest.fixture(autouse=True)
def files(run):
    TABLE.to_csv("d.csv", index=False)
    TABLE[:30].to_csv("new.csv", index=False)
    TABLE[100:].to_csv("usual.csv", index=False)


def explained(run, training, flags=""):
    run(f"train --standardize {training} m.fsvm")
    run(f"explain {flags} --background usual.csv new.csv m.fsvm out.csv")
    return fastsvm.load("m.fsvm"), pd.read_csv("out.csv")


@pytest.mark.parametrize(("flags", "label", "sign"), [("", "big", -1), ("--positive small", "small", 1)])
def test_the_values_are_for_the_positive_class(run, flags, label, sign):
    model, written = explained(run, "--drop name,size d.csv", f"{flags} --keep name")
    assert list(written) == ["name", "row", "explains", "score_", "base", *COLUMNS]
    assert (written.name[3], written.row[3], written.explains[3]) == ("'=3", 4, label)
    np.testing.assert_allclose(written[COLUMNS], sign * shapley_values(model, ROWS, BACKGROUND), atol=1e-12)
    np.testing.assert_allclose(written.score_, sign * model.decision_function(ROWS), atol=1e-9)
    np.testing.assert_allclose(written.base, sign * model.decision_function(BACKGROUND).mean(), atol=1e-9)


def test_the_columns_are_listed_and_drawn_by_importance(run):
    run("train --standardize -s 3 --target size --drop name,y d.csv m.fsvm")
    figures = json.loads(run("explain --json --plot p.svg d.csv m.fsvm out.csv").out)
    assert list(figures["importances"]) == ["plan", "score", "idle"]
    assert figures["importances"] == pytest.approx(pd.read_csv("out.csv")[COLUMNS].abs().mean().to_dict())
    assert all(f"<!-- {words}" in Path("p.svg").read_text() for words in ("plan", " pro ", "effect on the prediction"))
    lines = run("explain --rows 20 d.csv m.fsvm").out.splitlines()
    assert lines[1].startswith("plan")
    assert "a sample of 20 of the 120 rows" in lines[-1]


def test_the_background_tells_the_rarer_class_of_a_model_that_stores_none(run):
    fastsvm.save(fastsvm.SVC().fit(TABLE[["size"]], TABLE.y), "m.fsvm")
    for label in ("big", "small"):
        TABLE[TABLE.y == label][:3].to_csv("few.csv", index=False)
        run("explain --keep size --background d.csv few.csv m.fsvm out.csv")
        written = pd.read_csv("out.csv")
        assert set(written.explains) == {"big"}
        np.testing.assert_allclose(written.base + written["size"], written.score)


def test_a_sample_names_its_rows(run):
    model, written = explained(run, "--drop name,size d.csv", "--rows 7")
    np.testing.assert_allclose(written.score_, -model.decision_function(ROWS.iloc[written.row - 1]), atol=1e-9)


def test_of_many_classes_a_rows_own_is_explained_by_its_pairs(run, monkeypatch):
    monkeypatch.setattr("fastsvm._cli.explain.BATCH_VALUES", 100)
    TABLE.assign(y=np.digitize(TABLE["size"], [0, 2])).to_csv("d.csv", index=False)
    model, written = explained(run, "--drop name,size d.csv")
    assert written.explains.tolist() == model.predict(ROWS).tolist()
    by_pair = shapley_values(model.set_params(decision_function_shape="ovo"), ROWS, BACKGROUND)
    sides = np.array([[1, 1, 0], [-1, 0, 1], [0, -1, -1]])[written.explains]
    np.testing.assert_allclose(written[COLUMNS], np.einsum("rcp,rp->rc", by_pair, sides) / 2, atol=1e-12)


def test_each_quantile_has_a_line(run):
    model, written = explained(run, "--quantile 0.1,0.9 -t linear --target size --drop name,y,idle d.csv")
    assert written.explains[:2].tolist() == ["quantile 0.1", "quantile 0.9"]
    np.testing.assert_allclose(np.sort(written.score_.to_numpy().reshape(-1, 2)), model.predict(ROWS), atol=1e-9)


def test_a_model_of_libsvms_format(run):
    fastsvm.io.dump_svmlight_file(TABLE[["idle", "size"]].to_numpy(), TABLE.y == "big", "data", zero_based=False)
    run("train data")
    assert list(json.loads(run("explain --json data data.model").out)["importances"]) == ["feature 2", "feature 1"]


def test_progress_is_drawn_on_a_terminal(run, monkeypatch):
    run("train --drop name,size d.csv m.fsvm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "explain: 100%" in run("explain d.csv m.fsvm").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d.csv m.fsvm new.csv", "holds something other than explanations"),
        ("--background usual.csv d.csv m.fsvm usual.csv", "also an input"),
        ("d.csv m.fsvm p.png --plot ./p.png", "a file of its own"),
        ("one.csv m.fsvm", "Give --background"),
        ("--rows 0 d.csv m.fsvm", "--rows must be"),
        ("d.csv poly.fsvm", "not for the 'poly' kernel"),
    ],
)
def test_refusals(run, line, message):
    TABLE[:1].to_csv("one.csv", index=False)
    run("train --drop name,size d.csv m.fsvm")
    run("train -t poly --drop name,size d.csv poly.fsvm")
    assert message in run(f"explain {line}", fails=True).err
