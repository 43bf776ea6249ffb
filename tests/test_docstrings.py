"""Every public name's docstring is true to its signature, its example runs, and docs/api.md is made of them."""

import dataclasses
import doctest
import inspect
import pickle
import pydoc
import re
import subprocess
import sys
from collections import Counter

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from matplotlib import pyplot

import fastsvm
from docs.make_api import ESTIMATORS, GROUPS, PAGE, PUBLIC, RESULTS, methods_of, parsed, updated
from fastsvm import SVC, losses
from fastsvm._estimators import docstrings
from fastsvm._estimators.docstrings import entries_for, glossary, name_of
from tests.dask.common import LOOPBACK, ignore_unclosed

pytestmark = ignore_unclosed
NAMES = PUBLIC | RESULTS
METHODS = {method.__qualname__: method for kind in ESTIMATORS for method in methods_of(kind).values()}
CALLABLES = PUBLIC | METHODS | {"hinge.derivative": losses.hinge.derivative}
X = np.random.default_rng(0).normal(size=(30, 2))
Y = np.arange(30) % 3


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, processes=False, protocol="tcp://", **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield client


def documented(thing, section):
    return {name: entry for entry in parsed(thing)[section] for name in entry.name.split(", ")}


def attributes_of(model):
    others = {*model.get_params(), *methods_of(type(model))}
    return {name for name in dir(model) if name[0] != "_" and name not in others and hasattr(model, name)}


@pytest.mark.parametrize("name", CALLABLES | RESULTS)
def test_everything_is_explained(name):
    doc = parsed((CALLABLES | RESULTS)[name])
    assert len(doc["Summary"]) == 1
    for section in ("Parameters", "Returns", "Yields", "Attributes"):
        assert [entry.name or entry.type for entry in doc[section] if not entry.desc or entry.type == "object"] == []


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_and_defaults_are_the_signatures(name):
    signature, entries = inspect.signature(thing := CALLABLES[name]), parsed(thing)["Parameters"]
    parameters = [p for p in signature.parameters.values() if p.name != "self"]
    assert [entry.name for entry in entries] == ["**" * (p.kind is p.VAR_KEYWORD) + p.name for p in parameters]
    for entry, parameter in zip(entries, parameters, strict=True):
        _, has_default, default = entry.type.partition(", default=")
        implied = None if re.search("^None$|, optional$", entry.type) else parameter.empty
        stated = eval(default, {"numpy": np}) if has_default else implied
        assert stated is parameter.default or stated == parameter.default, entry.name
    assert bool(parsed(thing)["Returns"] or parsed(thing)["Yields"]) == (
        signature.return_annotation not in (None, "None")
    )


@pytest.mark.filterwarnings("ignore::UserWarning")  # of convergence
@pytest.mark.parametrize("kind", ESTIMATORS, ids=name_of)
@pytest.mark.quick_one_in(2)
def test_attributes_are_a_fitted_estimators(kind, request):
    """A frame and the linear kernel give all of them. One that another fit lacks must say when it exists."""
    if name_of(kind) in GROUPS["Dask"]:
        request.getfixturevalue("client")
    entries, takes = documented(kind, "Attributes"), kind().get_params()
    takes_linear = "kernel" in takes and kind._constraints["kernel"].accepts("linear")
    fullest = kind(**{"kernel": "linear"} if takes_linear else {}).fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    with_columns = {"multilabel_", "n_outputs_"} & entries.keys()
    assert attributes_of(fullest) == entries.keys() - with_columns
    assert not with_columns or with_columns < attributes_of(kind().fit(X, X > 0))
    barest = kind(**{"refit": False} if "refit" in takes else {})
    if "callable" in getattr(documented(kind, "Parameters").get("kernel"), "type", ""):
        barest.set_params(kernel=lambda A, B: A @ B.T)
    conditional = {name for name, entry in entries.items() if re.search("exists only|not exist", " ".join(entry.desc))}
    assert attributes_of(barest.fit(X, Y)) == entries.keys() - conditional


@pytest.mark.parametrize("kind", [*RESULTS.values(), type(losses.hinge)], ids=lambda kind: kind.__name__)
def test_attributes_are_a_results_fields(kind):
    fields = [field.name for field in dataclasses.fields(kind) if field.name[0] != "_"]
    assert list(documented(kind, "Attributes")) == fields


@pytest.mark.parametrize("name", losses.__all__)
def test_a_loss_gives_its_formula(name):
    loss = getattr(losses, name)
    (line,) = [line for line in parsed(loss)["Extended Summary"] if line.startswith(f"- `{name}` is {loss.formula}")]
    assert re.findall('"(.*)"', line) == ([loss.sgd_name] if loss.sgd_name else [])


@pytest.mark.parametrize("name", NAMES)
def test_example(name, tmp_path, monkeypatch, request):
    if name.startswith("fastsvm.dask."):
        request.getfixturevalue("client")
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: pyplot.close("all"))
    example = doctest.DocTestParser().get_doctest("\n".join(parsed(NAMES[name])["Examples"]), {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize("section", ["Parameters", "Attributes"])
def test_the_glossary_has_nothing_unused(section):
    """Each word of a scope must bring the entry to some estimator."""
    users = {name_of(kind): entries_for(kind, section) for kind in ESTIMATORS}
    for entry in glossary()[section]:
        reached = {name for name, entries in users.items() if entry in entries}
        assert reached, entry
        assert [word for word in entry.scope.split() if not reached & set(GROUPS.get(word, [word]))] == [], entry
    assert {name for names in GROUPS.values() for name in names} == users.keys()


def test_no_line_of_the_glossary_is_lost():
    text = (docstrings.files("fastsvm._estimators") / "glossary.txt").read_text()
    read = "".join(entry.text for entries in glossary().values() for entry in entries)
    assert Counter(re.findall(r"^ .*", text, re.M)) == Counter(read.splitlines())


def test_the_api_page_is_up_to_date():
    page = PAGE.read_text("utf-8")
    assert updated(page) == page, "Run `make docs`."
    assert [name for name in PUBLIC if not re.search(rf"`(dask\.)?{name.rpartition('.')[2]}[(`]", page)] == []


@pytest.mark.parametrize("thing", [SVC, SVC(), fastsvm.dask.SVC], ids=["class", "instance", "dask"])
def test_help(thing):
    for text in (thing.__doc__, inspect.getdoc(thing), pydoc.render_doc(thing)):
        assert text.index("C : float, default=1.0") < text.index("support_ : ndarray") < text.index(">>> ")


def test_a_subclass_is_documented_as_any_other_would_be():
    class Silent(SVC):
        def __init__(self, width=1.0):
            super().__init__(gamma=1 / width)
            self.width = width

    namesake = type("SVC", (Silent,), {"__doc__": "Mine.", "__module__": "fastsvm_extras"})
    assert Silent.__doc__ is None
    assert inspect.getdoc(Silent) == inspect.getdoc(SVC)
    assert namesake.__doc__ == namesake().__doc__ == "Mine."
    assert type(pickle.loads(cloudpickle.dumps(namesake(width=2)))).__doc__ == "Mine."


def test_without_the_glossary_a_class_keeps_its_own_text(monkeypatch, tmp_path):
    monkeypatch.setattr(docstrings, "files", lambda package: tmp_path)
    monkeypatch.setattr(docstrings, "glossary", glossary.__wrapped__)
    assert docstrings.complete(SVC, "Only this.") == "Only this."


@pytest.mark.parametrize(("flags", "expected"), [([], "False str"), (["-OO"], "False NoneType")])
def test_nothing_is_assembled_until_it_is_read(flags, expected):
    code = """if True:
        import pickle, sys
        from fastsvm import SVC
        pickle.loads(pickle.dumps(SVC().fit([[0], [1]], [0, 1]))).predict([[1]])
        print("fastsvm._estimators.docstrings" in sys.modules, type(SVC.__doc__).__name__)"""
    assert subprocess.check_output([sys.executable, *flags, "-c", code], text=True).strip() == expected
