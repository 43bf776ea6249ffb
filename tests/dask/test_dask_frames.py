"""Rows keep their own targets and weights, however a Dask frame was made, and whatever its columns' types."""

import os
import signal
import time
from itertools import product
from operator import attrgetter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

import fastsvm
from fastsvm.dask import SVC, SVR, LinearSVC, _ancestors, _cluster, _connect, _data, _distribute
from tests.dask.common import KINDS, ignore_unclosed, kill_a_worker, make
from tests.problems import blobs
from tests.sweeps import long, sweep

pytestmark = [ignore_unclosed, pytest.mark.usefixtures("all_workers")]
ROWS = 600
FEATURES = ["id", "x"]
random = np.random.default_rng(0)
TABLE = pd.DataFrame({"id": np.arange(ROWS), "x": random.normal(size=ROWS), "key": random.integers(0, 40, ROWS)})
TABLE = TABLE.assign(y=TABLE["id"], w=TABLE["id"] + 1, label=TABLE["x"] > 0, unused="text")
LOOKUP = pd.DataFrame({"key": np.arange(40)[::-1], "z": np.arange(40)})


def lookup(partitions=3):
    return dd.from_pandas(LOOKUP, npartitions=partitions)


RECIPES = {
    "plain": lambda frame: frame,
    "filter that empties partitions": lambda frame: frame[frame["id"] > 250].dropna(),
    "merge": lambda frame: frame.merge(lookup(), on="key"),
    "merge on disk": lambda frame: frame.merge(lookup(), on="key", shuffle_method="disk"),
    "broadcast merge": lambda frame: frame.merge(lookup(2), on="key", broadcast=True),
    "merge with one partition": lambda frame: frame.merge(lookup(1), on="key"),
    "merge into one partition": lambda frame: lookup(1).merge(frame, on="key"),
    "shuffle": lambda frame: frame.shuffle("key").repartition(npartitions=2),
    "shuffle by tasks": lambda frame: frame.shuffle("key", shuffle_method="tasks", ignore_index=True),
    "shuffle on disk": lambda frame: frame.shuffle("key", shuffle_method="disk"),
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "sort without ties": lambda frame: frame.sort_values("x", shuffle_method="disk"),
    "groupby": lambda frame: frame[[*FEATURES, "y", "w"]].groupby("id").max(split_out=3).reset_index(),
    "sample": lambda frame: frame.sample(frac=0.7),
    "random_split": lambda frame: frame.random_split([0.7, 0.3], shuffle=True)[0],
    "random map_partitions": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1, ignore_index=True)),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Dask joins a Parquet file's partitions by how many columns are read, so X and y are cut differently."""
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(TABLE, npartitions=10).to_parquet(folder)
    return {"memory": dd.from_pandas(TABLE, npartitions=4), "parquet": dd.read_parquet(folder)}


def columns(frame):
    return frame[FEATURES], frame["y"], frame["w"]


def assert_paired(X, y, weights):
    with _connect.connect(None, []) as cluster, _distribute.distribute(cluster, X, y, weights, 1) as workers:
        parts = workers.call(attrgetter("X", "y", "weights"))
    rows, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    assert len(np.unique(targets)) == len(targets) > ROWS / 2
    np.testing.assert_array_equal(rows[:, 0], targets)
    np.testing.assert_array_equal(rows[:, 0] + 1, weights)


@pytest.mark.parametrize("recipe", sweep(RECIPES, quick=["filter that empties partitions", "merge"]))
@pytest.mark.quick_one_in(2)
def test_columns_of_one_frame(recipe, sources):
    assert_paired(*columns(RECIPES[recipe](sources["parquet"])))


@pytest.mark.parametrize("recipe", [long("merge on disk"), long("set_index"), "random map_partitions"])
def test_columns_that_part_ways_at_different_steps(recipe, sources):
    frame = RECIPES[recipe](sources["parquet"])
    later = frame.assign(target=frame["y"] * 1)
    assert_paired(later.drop(columns=["y", "label"])[FEATURES], later["target"], frame["id"] + 1)


@pytest.mark.parametrize("recipe", [long("merge on disk"), "random map_partitions"])
def test_arrays_from_a_persisted_frame(recipe, sources):
    X, y, weights = columns(RECIPES[recipe](sources["parquet"]).persist())
    assert_paired(X.values, y.to_dask_array(lengths=True).rechunk(77), weights)


@pytest.mark.parametrize(
    ("source", "recipe"),
    sweep(
        [
            *product(["memory"], ["merge", "shuffle by tasks", "sort without ties", "random map_partitions"]),
            *product(["parquet"], ["plain", "merge with one partition", "shuffle", "random_split"]),
        ],
        quick=[("memory", "shuffle by tasks")],
    ),
)
def test_arrays_whose_shuffles_agree(source, recipe, sources):
    X, y, weights = columns(RECIPES[recipe](sources[source]))
    assert_paired(X.values.compute_chunk_sizes().rechunk(101), y.values, weights)


SEPARATIONS = {
    "arrays": lambda X, y: (X.values, y.values),
    "frame and array": lambda X, y: (X, y.values),
    "persisted apart": lambda X, y: (X.persist(), y.persist()),
}


@pytest.mark.parametrize(
    ("source", "recipe", "way"),
    sweep(
        [*product(["parquet"], ["merge"], SEPARATIONS), *product(["memory"], ["merge on disk"], SEPARATIONS)],
        quick=[("parquet", "merge", "arrays")],
    ),
)
def test_shuffles_that_disagree_are_refused(source, recipe, way, sources):
    X, y, _ = columns(RECIPES[recipe](sources[source]))
    with pytest.raises(ValueError, match=r"X and y .* frame\.persist\(\)"):
        SVR().fit(*SEPARATIONS[way](X, y))


def test_an_index_in_another_order_is_refused(sources):
    frame = sources["memory"]
    with pytest.raises(ValueError, match="same index in different orders"):
        SVR().fit(frame.shuffle("key")[FEATURES], frame.sort_values("x")["y"])


def test_a_shuffle_of_one_input_alone_is_refused(sources):
    with pytest.raises(ValueError, match=r"one of them without the other.* frame\.persist\(\)"):
        SVR().fit(sources["memory"].merge(lookup(), on="key")[FEATURES], np.arange(ROWS))


def test_independent_collections_pair_by_position():
    y = dd.from_pandas(TABLE["y"].set_axis(TABLE.index + 5000), npartitions=7)
    assert_paired(dd.from_pandas(TABLE[FEATURES], npartitions=3), y, da.arange(1, ROWS + 1, chunks=250))
    X, y = (dd.from_pandas(TABLE.sample(frac=1, random_state=n), npartitions=n, sort=False) for n in (3, 5))
    assert_paired(X.set_index("y")[FEATURES], y.set_index("id")["y"], TABLE["w"].set_axis(list(range(ROWS))))


def test_slices_of_one_random_array():
    draw = dask.delayed(lambda start: np.random.default_rng().permutation(300)[:, None] + [start] * 2)
    data = da.concatenate([da.from_delayed(draw(start), (300, 2), int) for start in (0, 300)])
    assert_paired(data[:, :1], data[:, 1], data[:, 1] + 1)


def test_only_the_columns_in_use_are_read():
    def read(start, columns=None):
        assert columns is not None
        assert "unused" not in columns
        return TABLE[start : start + 200][columns]

    frame = dd.from_map(read, [0, 200, 400], meta=TABLE[:0])
    assert_paired(*columns(frame.merge(lookup(), on="key")))


def test_sharing_keeps_a_frames_partitions(sources):
    X, y, _ = columns(sources["parquet"])
    assert _ancestors.share_ancestors({"X": X, "y": y})["y"].npartitions == y.npartitions


@pytest.mark.parametrize("kind", sweep(KINDS, quick=[LinearSVC]))
@pytest.mark.long
def test_fit_and_score_after_a_merge(kind, sources):
    frame = RECIPES["merge on disk"](sources["parquet"])
    target = "x" if kind is SVR else "label"
    arguments = frame[["x"]], frame[target], frame["w"] / ROWS
    plain = TABLE[["x"]], TABLE[target], TABLE["w"] / ROWS
    model = make(kind).fit(*arguments)
    assert model.score(*arguments) == pytest.approx(model.to_local().score(*plain))
    local = getattr(fastsvm, kind.__name__)(**model.get_params()).fit(*plain)
    assert model.report_[0].dual_objective == pytest.approx(local.report_[0].dual_objective, rel=1e-4)


@pytest.mark.usefixtures("many_rounds")
@pytest.mark.parametrize("share", [1, long(0.9)])
@pytest.mark.long
def test_a_lost_worker_whose_rows_come_back_changed(share, client):
    X, y = blobs(3000, 2, 2)
    frame = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]).assign(y=y), npartitions=3)
    frame = frame.map_partitions(lambda part: part[: int(len(part) * np.random.default_rng().uniform(share, 1))])
    frame = frame.map_partitions(lambda part: part.sample(frac=1))
    kill = kill_a_worker(client, at_round=5)
    model = make(SVC, gamma=1.0, callback=kill).fit(frame[["a", "b"]], frame["y"])
    assert model._cached["traffic"]["losses"] >= 1
    rows = [np.flatnonzero((vector == X).all(axis=1))[0] for vector in model.support_vectors_]
    np.testing.assert_array_equal(model.dual_coef_[0] > 0, y[rows] == 1)
    if share == 1:
        local = fastsvm.SVC(gamma=1.0, tol=3e-4).fit(X, y)
        values = model.decision_function(pd.DataFrame(X, columns=["a", "b"]))
        np.testing.assert_allclose(values, local.decision_function(X), atol=0.01)


def test_a_worker_lost_while_the_data_is_loaded(client, sources):
    """What was made from the partitions may then mix two computations of them, so it is all made again."""
    X, y, _ = columns(RECIPES["random map_partitions"](sources["memory"]))

    def job(cluster):
        with _data.compute_inputs(cluster, X, y, None) as loaded:
            if not cluster.restarts:
                (home,), *_ = client.who_has(loaded["X"].futures[:1]).values()
                os.kill(client.run(os.getpid)[home], signal.SIGKILL)
                while home in client.nthreads():
                    time.sleep(0.01)
            return cluster.restarts, client.gather([loaded["X"].futures, loaded["y"].futures])

    restarts, (rows, targets) = _cluster.Cluster(client).run(job)
    assert restarts == 1
    np.testing.assert_array_equal(pd.concat(rows)["id"], pd.concat(targets))


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        long("Float64", "Int64"),
        ("double[pyarrow]", "string[pyarrow]"),
        long("float32", "category"),
        long("Int32", "boolean"),
        long("category", "object"),
    ],
)
def test_column_types(features, labels):
    X = pd.DataFrame({"a": (TABLE["x"] * 5).round(), "b": TABLE["key"]}).astype(features)
    y = TABLE["label"].astype(labels) if labels in ("Int64", "boolean") else TABLE["label"].astype(str).astype(labels)
    frame = dd.from_pandas(X.assign(y=y, row=range(ROWS)), npartitions=4)
    frame = frame[frame["row"] >= 200]
    X, y = X[200:], y[200:]
    model = LinearSVC(tol=1e-9).fit(frame[["a", "b"]], frame["y"])
    local = fastsvm.LinearSVC(tol=1e-9).fit(X, y)
    assert model.classes_.tolist() == local.classes_.tolist()
    np.testing.assert_allclose(model.coef_, local.coef_, atol=1e-3)
    np.testing.assert_array_equal(model.predict(frame[["a", "b"]]).compute(), local.predict(X))
    assert model.score(frame[["a", "b"]], frame["y"]) == local.score(X, y)


@pytest.mark.parametrize("column", ["x", "label"])
def test_missing_values(column):
    table = TABLE[["x", "label"]].astype({"x": "Float64", "label": "string"})
    table.loc[450, column] = pd.NA
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ValueError, match=r"NaN|labels"):
        SVC().fit(frame[["x"]], frame["label"])


@pytest.mark.parametrize("kind", [SVC, long(LinearSVC)])
def test_partitions_of_different_types(kind):
    X, y = blobs(300, 3)
    X = X.astype(np.float32).astype(np.float64)
    parts = X[:100].astype(np.float32), X[100:200], sparse.csr_array(X[200:].astype(np.float32))
    rows = da.concatenate([da.from_delayed(dask.delayed(part), part.shape, float) for part in parts])
    model = make(kind).fit(rows, y)
    local = getattr(fastsvm, kind.__name__)(**model.get_params()).fit(X, y)
    np.testing.assert_allclose(model.decision_function(rows).compute(), local.decision_function(X), atol=0.01)


def test_a_warning_on_every_worker_reaches_the_user_once(sources):
    frame = sources["memory"]
    with pytest.warns(DataConversionWarning, match="column-vector") as caught:
        model = SVC().fit(frame[["x"]], frame[["label"]], np.array(2.0))
    assert [warning.filename for warning in caught] == [__file__]
    assert model.score(frame[["x"]], frame["label"], 3) > 0.98


@pytest.mark.long
def test_predictions_follow_a_persisted_frame(sources):
    frame = RECIPES["merge on disk"](sources["parquet"]).persist()
    model = SVC().fit(frame[["x"]], frame["label"])
    table = frame.assign(predicted=model.predict(frame[["x"]])).compute()
    np.testing.assert_array_equal(table["predicted"], model.predict(table[["x"]]))
