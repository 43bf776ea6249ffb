"""A program written against the release still works, and the files that it stored still open."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastsvm
from tests import make_fixtures
from tests.make_fixtures import answers
from tests.release import cases, interface
from tests.release.cases import FRAME, FROZEN, WEIGHTS, X

PROMISES = json.loads((FROZEN / "promises.json").read_text())
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
reads_pickles = pytest.mark.skipif(np.__version__ == "1.26.0", reason="it cannot unpickle numpy 2's arrays")


@pytest.fixture
def files(tmp_path):
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    return tmp_path


def assert_same_text(text, expected, tolerance):
    assert NUMBER.sub("#", text) == NUMBER.sub("#", expected)
    numbers = [list(map(float, NUMBER.findall(each))) for each in (text, expected)]
    np.testing.assert_allclose(*numbers, rtol=tolerance, atol=tolerance)


def assert_frozen_answers(model, rows, name, tolerance=1e-9):
    np.testing.assert_allclose(answers(model, rows), np.loadtxt(FROZEN / f"{name}.txt", ndmin=2), atol=tolerance)


def test_every_signature_takes_the_same_calls():
    now = interface.signatures()
    assert PROMISES["signatures"].keys() <= now.keys()
    broken = {name: interface.broken_calls(old, now[name]) for name, old in PROMISES["signatures"].items()}
    assert {name: parameters for name, parameters in broken.items() if parameters} == {}


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: 0, []),
        (lambda a=0, b=1, c=2: 0, []),
        (lambda a, b=3, *, c=2: 0, ["b"]),
        (lambda a, d=0, b=1, *, c=2: 0, ["b"]),
        (lambda a, *, b=1, c=2: 0, ["b"]),
        (lambda a, b=1: 0, ["c"]),
        (lambda a, b=1, *, c=2, e: 0, ["e"]),
    ],
)
def test_what_counts_as_a_broken_call(changed, broken):
    old = interface.parameters_of(lambda a, b=1, *, c=2: 0)
    assert interface.broken_calls(old, interface.parameters_of(changed)) == broken


@pytest.mark.parametrize("name", PROMISES["attributes"])
def test_fitted_attributes(name):
    kind, params, rows, y = make_fixtures.CASES[name]
    for model in (getattr(fastsvm, kind)(**params).fit(rows, y), fastsvm.load(FROZEN.parent / f"format1/{name}.fsvm")):
        assert [each for each in PROMISES["attributes"][name] if not hasattr(model, each)] == []


@pytest.mark.parametrize("command", PROMISES["flags"])
def test_every_flag_keeps_its_spellings(command):
    now = list(map(set, interface.flags_of(*command.split())))
    assert [flag for flag in PROMISES["flags"][command] if not any(set(flag) <= each for each in now)] == []


@pytest.mark.parametrize(("flags", "data", "predicting"), cases.TRAIN_AND_PREDICT)
def test_flags_give_the_same_predictions(flags, data, predicting, run, files):
    run(f"train {flags} {data} m.fsvm")
    run(f"predict {predicting} {data} m.fsvm out")
    assert_same_text(Path("out").read_text(), PROMISES["results"][flags], 1e-3)


@pytest.mark.parametrize("line", cases.PRINTING)
def test_flags_print_the_same_results(line, run, files):
    assert_same_text(run(line).out, PROMISES["results"][line], 1e-4)
    assert all(Path(name).stat().st_size for name in re.findall(r"\w+\.(?:png|svg|fsvm)|ranges", line))


@pytest.mark.parametrize("name", cases.STORED)
def test_models_of_the_command(name, isa, run, files):
    run(f"export {name}.fsvm again.fsvm")
    for model in (f"{name}.fsvm", "again.fsvm"):
        run(f"predict {cases.STORED[name][1]} {model} out")
        assert_same_text(Path("out").read_text(), Path(f"{name}.txt").read_text(), 1e-5)


def test_a_model_of_the_command_in_python():
    model = fastsvm.load(FROZEN / "table_regression.fsvm")
    table = fastsvm.io.read_table(FROZEN / "new_trees.csv", like=model)
    assert_frozen_answers(model, table.X, "table_regression")
    assert (table.target_name, table.feature_names[:3]) == ("mass", ["length", "width", "soil=clay"])


@reads_pickles
def test_routing_requests():
    for model in (pickle.loads((FROZEN / "routed.pickle").read_bytes()), fastsvm.load(FROZEN / "routed.fsvm")):
        assert_frozen_answers(model, FRAME[:30], "routed")
        routing = model.get_metadata_routing()
        assert routing.fit.requests == {"coef_init": False, "intercept_init": None, "sample_weight": "cost"}
        assert routing.partial_fit.requests == {"classes": True, "sample_weight": None}
        assert routing.score.requests == {"sample_weight": True}


@reads_pickles
@pytest.mark.parametrize("kind", cases.DASK)
def test_dask_pickles(kind):
    model = pickle.loads((FROZEN / f"dask_{kind}.pickle").read_bytes())
    assert type(model) is getattr(fastsvm.dask, kind)
    assert model.get_params() == type(model)(**cases.DASK[kind][0]).get_params()
    for each in (model, model.to_local()):
        assert_frozen_answers(each, FRAME[:30], f"dask_{kind}")


@pytest.mark.parametrize("kind", cases.CHECKPOINTS)
def test_half_finished_checkpoints(kind, files):
    (params, y), path, seen = cases.CHECKPOINTS[kind], files / f"{kind}.checkpoint", set()
    make, params = getattr(fastsvm, kind), params | cases.SETTLED
    model = make(**params, checkpoint=path, callback=lambda news: seen.add(news.problem)).fit(X, y, WEIGHTS)
    assert_frozen_answers(model, X[:30] + 0.125, f"checkpoint_{kind}", 1e-4)
    assert (seen, path.exists()) == ({len(model.report_) - 1}, False)
    resumed, fresh = (each.report_[-1].history["violation"][0] for each in (model, make(**params).fit(X, y, WEIGHTS)))
    assert resumed < fresh / 10
