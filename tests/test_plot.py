"""fastsvm.plot."""

import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from fastsvm import SVC, SVR, LinearSVC, load, plot
from fastsvm.io import dump_svmlight_file, read_libsvm_model
from tests.cli.tables import churn
from tests.problems import FAMILY, OTHERS, blobs, noise, task
from tests.sweeps import in_turn


def legend_of(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(("kind", "features"), in_turn(FAMILY + OTHERS, [1, 2, 5]))
def test_every_estimator(kind, features):
    X, y = task(kind, 60, features, 2)
    model, ax = kind(**{"nu": 0.9} if "nu" in kind().get_params() else {}).fit(X, y), Figure().add_subplot()
    assert plot.decision_boundary(model, X, y, ax=ax, resolution=12) is ax
    is_regression = "prediction" in legend_of(ax)
    assert ("Projection" in ax.get_title()) == (is_regression and features > 1)
    assert ("by class" in ax.get_title()) == (not is_regression and features > 2)
    if hasattr(model, "support_") and (is_regression or features <= 2):
        assert len(ax.collections[-1].get_offsets()) == len(model.support_)
    assert plot.convergence(model, ax=Figure().add_subplot()).lines


def test_the_boundary_and_margins_lie_where_the_model_says():
    X, y = blobs(80, 2)
    model = SVC(kernel="linear").fit(X, y)
    drawn = plot.decision_boundary(model, X, y, ax=Figure().add_subplot()).collections
    lines = [path for collection in drawn for path in collection.get_paths()][:3]
    values = [model.decision_function(line.vertices).mean() for line in lines]
    np.testing.assert_allclose(values, [0, -1, 1], atol=1e-6)


def drawn(model, X, y, **options):
    return plot.decision_boundary(model, X, y, ax=Figure().add_subplot(), **options)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_decision_values_by_class(kind, classes):
    X, y = blobs(120, 6, classes)
    model = kind().fit(X, y)
    bands = [np.asarray(band.get_offsets())[:, 0] for band in drawn(model, X, y).collections]
    for label, values in enumerate(bands):
        own = X[y == label]
        if classes == 2:
            np.testing.assert_allclose(values, model.decision_function(own))
        else:
            assert set(model.predict(own[values > 0])) == {label}
            assert np.mean(values > 0) > np.mean(model.predict(own) == label) - 0.1
    assert len(bands) == classes


def test_a_rare_class_is_seen_among_many_rows():
    X, _ = blobs(50_000, 3)
    y = np.arange(len(X)) % 1000 == 1
    ax = drawn(LinearSVC().fit(X, y), X, y)
    common, rare = (len(band.get_offsets()) for band in ax.collections)
    assert (round(common, -2), rare) == (3000, 50)
    assert "of the 50,000 rows" in ax.get_title()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_plane_of_two_columns(container):
    X, y = blobs(81, 4)
    model = SVC().fit(container(X), y)
    ax = drawn(model, container(X), y, columns=[3, "1"])
    rows = np.tile(np.median(X, axis=0), (len(line := ax.collections[0].get_paths()[0].vertices), 1))
    rows[:, [2, 0]] = line
    np.testing.assert_allclose(model.decision_function(rows), 0, atol=1e-3)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("feature 3", "feature 1")
    for columns, words in (([1, 1], "two different"), ([1, 5], "from 1 to 4"), ("12", "two different")):
        with pytest.raises(ValueError, match=words):
            drawn(model, X, y, columns=columns)


@pytest.mark.parametrize("flags", ["--target left", "-s 3 --target calls"])
def test_named_columns_of_a_table(run, flags):
    (frame := churn(100)).to_csv("t.csv", index=False)
    run(f"train --scale {flags} t.csv m.fsvm")
    run("plot m.fsvm t.csv --columns Joined,plan=pro -o p.png")
    assert "'plan=basic'" in run("plot m.fsvm t.csv --columns plan,income -o p.png", fails=True).err
    ax = drawn(load("m.fsvm"), frame, frame[flags.split()[-1]], columns=["income", "joined"])
    assert (ax.get_xlabel(), ax.yaxis.have_units()) == ("income", True)


def test_rings_never_hide_the_rows():
    X, y = noise(1000, 2)
    ax = drawn(SVC().fit(X, y), X, y)
    assert "support vector" not in legend_of(ax)
    assert "are support vectors" in ax.get_title()


def ringed(model, X, y):
    ax = drawn(model, X, y, resolution=5)
    return np.asarray(ax.collections[-1].get_offsets()) if "support vector" in legend_of(ax) else np.zeros((0, 2))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("features", [2, 5])
@pytest.mark.parametrize("change", [lambda X: X + 1.7e9 * np.eye(X.shape[1])[0], np.sign], ids=["offset", "repeats"])
def test_held_out_rows_are_not_support_vectors(change, features, container):
    X, y = blobs(400, features)
    X = container(change(X))
    ax = drawn(SVC(gamma=1).fit(X[:200], y[:200]), X[200:], y[200:], resolution=5)
    assert "support vector" not in ax.get_title() + str(legend_of(ax))


def test_training_rows_are_ringed_in_any_order_and_any_part():
    X, y = blobs(100, 2)
    model = SVC().fit(X, y)
    for rows in (np.arange(100)[::-1], np.arange(0, 100, 3)):
        np.testing.assert_array_equal(ringed(model, X[rows], y[rows]), X[rows[np.isin(rows, model.support_)]])


def test_a_twin_of_a_support_vector_is_not_ringed():
    X, y = blobs(100, 2)
    model = SVC().fit(X.round(), y)
    assert len(ringed(model, X.round(), y)) == len(model.support_)


@pytest.mark.skipif(not shutil.which("svm-train"), reason="it needs LIBSVM's tools")
def test_the_rounded_support_vectors_of_libsvm(tmp_path):
    X, y = blobs(160, 2)
    dump_svmlight_file(X[:80], y[:80], tmp_path / "data", zero_based=False)
    subprocess.run(["svm-train", "-q", "data"], cwd=tmp_path, check=True)
    model = read_libsvm_model(tmp_path / "data.model")
    assert (len(ringed(model, X[:80], y[:80])), len(ringed(model, X[80:], y[80:]))) == (len(model.support_), 0)


@pytest.mark.parametrize("columns", [None, [1, 2]])
def test_wide_sparse_rows_stay_sparse(columns):
    X = sparse.csr_array(([1.0, 1.0, 1.0], ([0, 0, 1], [0, 10**7 - 1, 1])))
    assert "boundary" in legend_of(drawn(SVC(gamma=1).fit(X, [1, -1]), X, [1, -1], columns=columns, resolution=20))


def test_labels_stay_text_and_the_tube_has_its_width():
    X, y = blobs(40, 2)
    labels = np.array([r"$\nope$", "_hidden"])[y]
    assert set(labels) < set(
        legend_of(plot.decision_boundary(SVC().fit(X, labels), X, labels, ax=Figure().add_subplot()))
    )
    assert "tube (±0.3)" in legend_of(
        plot.decision_boundary(SVR(epsilon=0.3).fit(X, y), X, y, ax=Figure().add_subplot())
    )


def test_loss_curves():
    assert legend_of(plot.loss_curves(["hinge", "zero_one"], ax=Figure().add_subplot())) == ["hinge", "zero one"]
    with pytest.raises(ValueError, match="no loss called"):
        plot.loss_curves(["hing"])
