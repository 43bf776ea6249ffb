"""save, load and pickle."""

import datetime
import io
import json
import os
import pickle
import pickletools
import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import fastsvm
from fastsvm import SVC, load, save
from fastsvm._cli import main
from fastsvm.io import read_libsvm_model, to_onnx, write_libsvm_model
from tests import make_format2, make_format3
from tests.io.test_onnx import assert_reproduced
from tests.make_fixtures import CASES, FIXTURES, answers, as_released
from tests.problems import FAMILY, KERNELS, blobs, task
from tests.reference import dense

X, y = blobs(30, 3, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fsvm"


def assert_same_state(copy, model):
    assert (type(copy), copy.get_params()) == (type(model), model.get_params())
    assert vars(copy).keys() - {"_cached"} == vars(model).keys() - {"_cached"}
    for name in (name for name in vars(model) if name.endswith("_") and name != "report_"):
        first, second = getattr(copy, name), getattr(model, name)
        assert type(first) is type(second)
        np.testing.assert_array_equal(*(dense(x) if sparse.issparse(x) else x for x in (first, second)), strict=True)
    assert repr(copy.report_) == repr(model.report_)
    np.testing.assert_array_equal(copy.report_[-1].history, model.report_[-1].history, strict=True)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("kind", FAMILY)
def test_round_trip(kind, name, container, path):
    rows, targets = task(kind, 40, 20)
    model = kind(**KERNELS[name]).fit(container(rows), targets)
    expected = answers(model, rows)
    save(model, path)
    for copy in (load(path), pickle.loads(pickle.dumps(model))):
        assert_same_state(copy, model)
        np.testing.assert_array_equal(answers(copy, rows), expected)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["é\n", '"}', "__import__('os')"], object),
        np.array([b"a", b"\xff", b"c"]),
        np.array([1, 2.0, 10**30], object),
        np.array([1, 2, 3], "datetime64[D]"),
    ],
)
def test_labels_and_parameters_come_back_as_they_were(names, path):
    model = SVC(C=np.inf, gamma=np.float32(2), class_weight={names[0]: 2}).fit(X, names[y])
    save(model, path)
    assert_same_state(load(path), model)


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("format1/*.fsvm")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_released_models_still_open(isa, saved):
    kind, params, rows, targets = CASES[saved.stem]
    models = [load(saved)]
    if np.__version__ != "1.26.0":  # which cannot unpickle numpy 2's arrays
        models.append(pickle.loads(saved.with_suffix(".pickle").read_bytes()))
    for model in models:
        assert model.get_params() == as_released(kind, params).get_params()
        np.testing.assert_allclose(answers(model, rows), np.loadtxt(saved.with_suffix(".txt"), ndmin=2), atol=1e-9)
        assert all(report.converged for report in getattr(model, "best_estimator_", model).report_)
        if "warm_start" in model.get_params():
            model.set_params(warm_start=True)
        getattr(model, "partial_fit", model.fit)(rows, targets)


def formats_of(model, path):
    save(model, path)
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))["format"], model.__getstate__()["format"]


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="it has no StringDType, and cannot unpickle numpy 2's arrays")
@pytest.mark.parametrize("name", make_format2.CASES)
def test_models_of_format_2(name, path):
    saved = FIXTURES / "format2" / f"{name}.fsvm"
    make, labels = make_format2.CASES[name]
    for model in (load(saved), pickle.loads(saved.with_suffix(".pickle").read_bytes()), make()):
        assert formats_of(model, path) == (3, 3)
        for copy in (model, load(path)):
            assert copy.predict(make_format2.QUERIES).tolist() == labels
            assert copy.predict(make_format2.QUERIES).dtype == make().predict(make_format2.QUERIES).dtype


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="it has no StringDType")
@pytest.mark.parametrize("kind", ["NuSVC", "LinearSVC", "KernelSGDClassifier", "SVCCV"])
def test_labels_of_numpys_string_type(kind, path):
    model = getattr(fastsvm, kind)().fit(X, np.array(["é", "b c", "0"], "T")[y])
    assert formats_of(model, path) == (3, 3)
    for copy in (load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X), strict=True)
    assert_reproduced(model._underlying(), X)


def test_a_billion_columns_cost_nothing(path):
    model = SVC(kernel="poly").fit(sparse.csr_array(X), y)
    columns = np.array([7, 2**20, 2**30 - 1])
    vectors = model.support_vectors_
    model.support_vectors_ = sparse.csr_matrix((vectors.data, columns[vectors.indices], vectors.indptr))
    model.n_features_in_ = 2**30
    model.shape_fit_ = (30, 2**30)
    tracemalloc.start()
    save(model, path)
    write_libsvm_model(load(path), path)
    copy = read_libsvm_model(path)
    save(copy, path)
    status = main(["info", str(path)])
    size = to_onnx(copy).ByteSize()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status == 0
    assert copy.n_features_in_ == 2**30
    assert size < 10_000
    assert peak < 50e6
    np.testing.assert_array_equal(copy.support_vectors_.indices, model.support_vectors_.indices)


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("format1/*.fsvm")), ids=lambda path: path.stem)
def test_an_old_model_is_saved_again_in_the_newest_format(saved, path):
    assert formats_of(load(saved), path) == (3, 3)
    rows = CASES[saved.stem][2]
    np.testing.assert_array_equal(answers(load(path), rows), answers(load(saved), rows))


@pytest.mark.parametrize("name", make_format3.CASES)
def test_models_of_format_3(name):
    saved = FIXTURES / "format3" / f"{name}.fsvm"
    _, use, wanted = make_format3.CASES[name]
    for model in (load(saved), pickle.loads(saved.with_suffix(".pickle").read_bytes())):
        np.testing.assert_allclose(use(model), wanted, atol=1e-3)


def test_every_estimator_has_a_fixture():
    estimators = {name for name in fastsvm.__all__ if name[0].isupper()}
    newer = {type(load(FIXTURES / f"format2/{name}.fsvm")).__name__ for name in ("quantiles", "sphere")}
    newer |= {type(load(saved)).__name__ for saved in FIXTURES.glob("format3/*.fsvm")}
    assert {CASES[saved.stem][0] for saved in FIXTURES.glob("format1/*.fsvm")} | newer == estimators


def test_a_pickle_names_no_private_module():
    texts = [argument for _, argument, _ in pickletools.genops(pickle.dumps(SVC().fit(X, y)))]
    assert [text for text in texts if str(text).startswith("fastsvm")] == ["fastsvm"]


def test_training_only_objects_are_left_out_of_a_file_but_not_a_pickle(path):
    model = SVC(callback=callable, random_state=np.random.RandomState(0)).fit(X, y)
    save(model, path)
    assert (load(path).callback, load(path).random_state) == (None, None)
    assert pickle.loads(pickle.dumps(model)).callback is callable


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (SVC(kernel=np.inner).fit(X, y), TypeError, "callable kernel. Use pickle"),
        (SVC(kernel=np.inner).fit(X, y).set_params(kernel="rbf"), TypeError, "callable kernel"),
        (SVC().fit(X, [datetime.date(2000, 1, 1 + k) for k in y]), TypeError, "date in classes_"),
        (type("SVC", (SVC,), {})().fit(X, y), TypeError, "own estimators"),
        (SVC(), NotFittedError, "not fitted"),
    ],
)
def test_a_refusal_leaves_the_old_file(model, error, message, path):
    path.write_text("old")
    with pytest.raises(error, match=message):
        save(model, path)
    assert (path.read_text(), os.listdir(path.parent)) == ("old", [path.name])


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(SVC().fit(X, y), path)
    assert (path.read_text(), os.listdir(path.parent)) == ("old", [path.name])


def npy(array, shape=None):
    """The array's file, whose header may claim another shape."""
    buffer = io.BytesIO()
    np.save(buffer, array)
    if shape is None:
        return buffer.getvalue()
    true_shape = f"{np.shape(array)}, }}".encode() + b" " * 20  # with some of the header's padding
    return buffer.getvalue().replace(true_shape, f"{shape}, }}".encode().ljust(len(true_shape)))


def tamper(path, name, value):
    """Replace a top-level key of the document, an attribute, or (with bytes) an attribute's array."""
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    document = json.loads(members["model.json"])
    if isinstance(value, bytes):
        members[document["attributes"][name]["array"]] = value
    else:
        (document if name in document else document["attributes"])[name] = value
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(member, content)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("format", lambda _: 4, "format 4.*Upgrade"),
        ("class", lambda _: "load", "no estimator called 'load'"),
        ("n_features_in_", lambda _: 4, "disagree"),
        ("predict", lambda _: 1, "predict is not an attribute"),
        ("_kernel", lambda _: {"dict": [["name", "rbf"], ["gamma", -1]]}, "gamma"),
        ("support_", lambda old: npy(old + 30), "support_ is out of range"),
        ("n_support_", lambda old: npy(old + 1), "n_support_ does not add up"),
        ("dual_coef_", lambda old: npy(old[:, 1:]), "dual_coef_ has shape"),
        ("intercept_", lambda old: npy(old * np.nan), "intercept_ is not finite"),
        ("intercept_", lambda old: npy(old, (10**12,)), "does not match its shape"),
        ("classes_", lambda old: npy(old.astype(object)), "has type object"),
    ],
)
def test_a_damaged_or_newer_file(name, change, message, path):
    model = SVC().fit(X, y)
    save(model, path)
    tamper(path, name, change(getattr(model, name, None)))
    with pytest.raises(ValueError, match=f"model.fsvm.*{message}"):
        load(path)


@pytest.mark.parametrize(
    "name", ["svc", pytest.param("svr", marks=pytest.mark.long), pytest.param("nu_svr", marks=pytest.mark.long)]
)
def test_no_cut_or_changed_byte_gives_a_wrong_model(name, path):
    whole = (FIXTURES / "format1" / f"{name}.fsvm").read_bytes()
    rows = CASES[name][2]
    expected = np.loadtxt(FIXTURES / "format1" / f"{name}.txt", ndmin=2)
    rng = np.random.default_rng(0)
    refused = 0
    for at in rng.integers(len(whole), size=300):
        for content in (whole[:at], whole[:at] + rng.bytes(1) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                model = load(path)
            except ValueError:
                refused += 1
            else:
                np.testing.assert_allclose(answers(model, rows), expected, atol=1e-9)
    assert refused > 450


def test_attributes_that_a_user_spoils_cannot_crash_native_code():
    model = SVC().fit(X, y)
    model.support_vectors_ = model.support_vectors_[:3]
    with pytest.raises(ValueError, match="support_vectors_ has shape"):
        model.predict(X)
