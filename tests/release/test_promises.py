"""A program written against a release still works, and the files that it stored still open."""

import pickle
import shutil

import numpy as np
import pytest

import fastsvm
from tests import make_fixtures
from tests.release import cases, interface
from tests.release.cases import FRAME, WEIGHTS
from tests.release.frozen import assert_frozen_answers, each_release, promises, stored

reads_pickles = pytest.mark.skipif(np.__version__ == "1.26.0", reason="it cannot unpickle numpy 2's arrays")
every_release = pytest.mark.parametrize("release", cases.RELEASES, ids=lambda release: release.name)
# Each of these is in CHANGELOG.md, with its upgrade step.
CHANGED_DEFAULTS = {"fastsvm.io.to_onnx": ["dtype"]}
CHANGED_DEFAULTS |= {
    f"fastsvm.{kind}": ["cache_size"]
    for kind in ("SVC", "NuSVC", "SVR", "NuSVR", "QuantileSVR", "OneClassSVM", "SVDD", "SVCCV", "SVRCV")
}


def both_copies(path):
    return pickle.loads(path.with_suffix(".pickle").read_bytes()), fastsvm.load(path.with_suffix(".fsvm"))


@every_release
def test_every_signature_takes_the_same_calls(release):
    now, then = interface.signatures(), promises(release)["signatures"]
    assert then.keys() <= now.keys()
    broken = {name: interface.broken_calls(old, now[name]) for name, old in then.items()}
    changed = {name: parameters for name, parameters in CHANGED_DEFAULTS.items() if name in then}
    assert {name: parameters for name, parameters in broken.items() if parameters} == changed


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


@each_release("name", lambda release: promises(release)["attributes"])
def test_fitted_attributes(release, name):
    kind, params, rows, y = (make_fixtures.CASES | cases.FITTED)[name]
    path = release / f"fitted_{name}.fsvm" if name in cases.FITTED else release.parent / f"format1/{name}.fsvm"
    for model in (getattr(fastsvm, kind)(**params).fit(rows, y), fastsvm.load(path)):
        assert [each for each in promises(release)["attributes"][name] if not hasattr(model, each)] == []


@reads_pickles
@each_release("name", stored(cases.FITTED, "fitted_{}.fsvm"))
def test_stored_models(release, name):
    kind, params, rows, _ = cases.FITTED[name]
    for model in both_copies(release / f"fitted_{name}"):
        assert repr(model) == repr(make_fixtures.as_released(kind, params))
        assert_frozen_answers(model, rows[:30] + 0.125, release / f"fitted_{name}.txt")


@reads_pickles
@every_release
def test_routing_requests(release):
    for model in both_copies(release / "routed"):
        assert_frozen_answers(model, FRAME[:30], release / "routed.txt")
        routing = model.get_metadata_routing()
        assert routing.fit.requests == {"coef_init": False, "intercept_init": None, "sample_weight": "cost"}
        assert routing.partial_fit.requests == {"classes": True, "sample_weight": None}
        assert routing.score.requests == {"sample_weight": True}


@reads_pickles
@each_release("kind", stored(cases.DASK, "dask_{}.pickle"))
def test_dask_pickles(release, kind):
    model = pickle.loads((release / f"dask_{kind}.pickle").read_bytes())
    assert type(model) is getattr(fastsvm.dask, kind)
    assert model.get_params() == type(model)(**cases.DASK[kind][0]).get_params()
    for each in (model, model.to_local()):
        assert_frozen_answers(each, FRAME[:30], release / f"dask_{kind}.txt")


@each_release("name", stored(cases.CHECKPOINTS, "checkpoint_{}.txt"))
def test_half_finished_checkpoints(release, name, tmp_path):
    kind, params, rows, y = cases.CHECKPOINTS[name]
    make, path, seen = getattr(fastsvm, kind), tmp_path / "saved", set()
    shutil.copy(release / f"{name}.checkpoint", path)
    model = make(**params, checkpoint=path, callback=lambda news: seen.add(news.problem)).fit(rows, y, WEIGHTS)
    assert_frozen_answers(model, rows[:30] + 0.125, release / f"checkpoint_{name}.txt", 1e-4)
    assert (seen, path.exists()) == ({len(model.report_) - 1}, False)
    fresh = make(**params).fit(rows, y, WEIGHTS)
    first_violations = [each.report_[-1].history["violation"][0] for each in (model, fresh)]
    assert first_violations[0] < first_violations[1] / (4 if kind == "SVDD" else 10)
