"""However a frame is made and persisted, rows keep their targets and predictions, or an error names `persist`."""

from contextlib import contextmanager, nullcontext
from itertools import product
from unittest.mock import Mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import wait
from hypothesis import given
from hypothesis import strategies as st

from fastsvm.dask import SVC, SVR, _connect, _data, _steps
from tests.dask.common import ignore_unclosed
from tests.sweeps import long, sweep

pytestmark = [
    ignore_unclosed,
    pytest.mark.usefixtures("all_workers"),
    # The scheduler's thread draws from `random`, which Hypothesis takes for a strategy's doing.
    pytest.mark.filterwarnings("ignore:Do not use the `random` module"),
]
ROWS = 240
FEATURES = ["id", "x"]
random = np.random.default_rng(0)
TABLE = pd.DataFrame({"id": np.arange(ROWS), "x": random.normal(size=ROWS), "key": random.integers(0, 8, ROWS)})
TABLE = TABLE.assign(y=TABLE["id"], w=TABLE["id"] + 1, spare=0.5)
LOOKUP = pd.DataFrame({"key": np.arange(8)[::-1]})


def lookup(partitions):
    return dd.from_pandas(LOOKUP, npartitions=partitions)


def scrambled(part, ignore_index=True):
    return part.sample(frac=1, ignore_index=ignore_index)


def clipped(part):
    return part.assign(x=part["x"].clip(-9, 9))


STEPS = {
    "filter": lambda frame: frame[frame["key"] != 3],
    "function": lambda frame: frame.map_partitions(clipped),
    "reset_index": lambda frame: frame.reset_index(drop=True),
    "one partition": lambda frame: frame.repartition(npartitions=1),
    "three partitions": lambda frame: frame.clear_divisions().repartition(npartitions=3),
    "sort": lambda frame: frame.sort_values("key"),
    "sort on disk": lambda frame: frame.sort_values("key", shuffle_method="disk", ignore_index=True),
    "sort without ties": lambda frame: frame.sort_values("x", shuffle_method="disk"),
    "set_index": lambda frame: frame.assign(group=frame["key"]).set_index("group"),
    "merge": lambda frame: frame.merge(lookup(3), on="key"),
    "merge on disk": lambda frame: frame.merge(lookup(3), on="key", shuffle_method="disk", broadcast=False),
    "merge with one partition": lambda frame: frame.merge(lookup(1), on="key"),
    "merge into one partition": lambda frame: lookup(1).merge(frame, on="key"),
    "shuffle": lambda frame: frame.shuffle("key", shuffle_method="tasks", ignore_index=True),
    "random": lambda frame: frame.map_partitions(scrambled),
    "random method": lambda frame: frame.map_partitions(dask.utils.M.sample, frac=1, ignore_index=True),
    "random, with its index": lambda frame: frame.map_partitions(scrambled, False, enforce_metadata=False),
}


def one_after_another(frame):
    first = frame[FEATURES].persist(fuse=False)
    wait(first)
    return first, frame["y"].persist(fuse=False)


def from_a_persisted_frame(frame):
    frame = frame.persist()
    return frame[FEATURES].persist(), frame["y"].persist()


WAYS = {
    "lazy": lambda frame: (frame[FEATURES], frame["y"]),
    "from a persisted frame": from_a_persisted_frame,
    "apart": lambda frame: (frame[FEATURES].persist(), frame["y"].persist()),
    "together": lambda frame: dask.persist(frame[FEATURES], frame["y"]),
    "one after another": one_after_another,
    "only X": lambda frame: (frame[FEATURES].persist(), frame["y"]),
    "arrays": lambda frame: (frame[FEATURES].values, frame["y"].values),
    "persisted arrays": lambda frame: (frame[FEATURES].values.persist(), frame["y"].values.persist()),
    "frame and array": lambda frame: (frame[FEATURES], frame["y"].values),
}
SOURCES = ["pandas", "parquet", "csv"]
chains = st.lists(st.sampled_from(list(STEPS)), max_size=3)


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    """Makes a frame. The files' index starts again in each partition."""
    folder = tmp_path_factory.mktemp("tables")
    stored = dd.from_pandas(TABLE, npartitions=6)
    stored.to_parquet(folder / "parquet", write_index=False)
    stored.to_csv(str(folder / "*.csv"), index=False)
    sources = {"pandas": stored, "parquet": dd.read_parquet(folder / "parquet"), "csv": dd.read_csv(folder / "*.csv")}

    def make(source, chain):
        frame = sources[source]
        for step in chain:
            frame = STEPS[step](frame)
        return frame

    return make


@pytest.fixture(scope="module")
def model(client):
    """It predicts a row's id, to within 0.5."""
    return SVR(kernel="linear", C=100).fit(TABLE[FEATURES], TABLE["y"])


@pytest.fixture
def unlocked(monkeypatch):
    """On Python 3.11 a cached property has one lock. After some sorts, Dask alone then waits for it for ever."""
    monkeypatch.setattr(dd.dask_expr._expr.Expr.divisions, "lock", nullcontext(), raising=False)


@contextmanager
def or_refused():
    try:
        yield
    except ValueError as error:
        if "persist" not in str(error):
            raise


def assert_paired(X, y):
    with _connect.connect(None, []) as cluster, _data.compute_inputs(cluster, X, y, None) as inputs:
        rows, targets = (np.concatenate(cluster.client.gather(inputs[name].futures)) for name in ("X", "y"))
    assert len(targets) > ROWS / 2
    np.testing.assert_array_equal(rows[:, 0], targets)


def assert_beside_their_rows(frame):
    table = frame.compute()
    assert len(table) > ROWS / 2
    np.testing.assert_array_equal(table["p"].round(), table["y"])


def assert_paired_or_refused(frame, way):
    inputs = WAYS[way](frame)
    must_pair = way in ("lazy", "from a persisted frame")
    with nullcontext() if must_pair else or_refused():
        assert_paired(*inputs)


@pytest.mark.usefixtures("unlocked")
@pytest.mark.parametrize(
    ("source", "chain", "way"),
    [
        ("csv", ["random"], "apart"),
        ("csv", ["random method"], "apart"),
        ("csv", ["random"], "one after another"),
        ("csv", ["random"], "only X"),
        ("csv", ["random"], "persisted arrays"),
        ("pandas", ["one partition", "random", "three partitions"], "apart"),
        ("parquet", ["merge into one partition"], "apart"),
        ("parquet", ["set_index"], "apart"),
    ],
)
@pytest.mark.quick_one_in(3)
def test_inputs_are_paired_or_refused(make, source, chain, way):
    assert_paired_or_refused(make(source, chain), way)


@pytest.mark.long
@pytest.mark.usefixtures("unlocked")
@given(st.sampled_from(SOURCES), chains, st.sampled_from(list(WAYS)))
def test_any_inputs_are_paired_or_refused(make, source, chain, way):
    assert_paired_or_refused(make(source, chain), way)


def assert_paired_or_refused_if_made_without_a_client(make, source, chain, way):
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        inputs = WAYS[way](make(source, chain))
    with or_refused():
        assert_paired(*inputs)


@pytest.mark.usefixtures("unlocked")
@pytest.mark.parametrize(
    ("source", "chain", "way"),
    [("csv", ["random"], "together"), ("parquet", [], "only X"), ("parquet", ["merge into one partition"], "apart")],
)
def test_inputs_persisted_without_a_client_are_paired_or_refused(make, source, chain, way):
    assert_paired_or_refused_if_made_without_a_client(make, source, chain, way)


@pytest.mark.long
@pytest.mark.usefixtures("unlocked")
@given(st.sampled_from(SOURCES), chains, st.sampled_from(["apart", "together", "only X"]))
def test_any_inputs_persisted_without_a_client_are_paired_or_refused(make, source, chain, way):
    assert_paired_or_refused_if_made_without_a_client(make, source, chain, way)


def assert_assigned_to_their_rows(model, frame):
    assigned = frame.assign(p=model.predict(frame[FEATURES]))
    assert_beside_their_rows(assigned)
    assert_beside_their_rows(assigned[["p", "y"]])


@pytest.mark.usefixtures("unlocked")
@pytest.mark.parametrize(
    ("source", "chain"), [("csv", ["random"]), ("parquet", []), long("parquet", ["merge on disk"])]
)
def test_predictions_are_assigned_to_their_rows(make, model, source, chain):
    assert_assigned_to_their_rows(model, make(source, chain))


@pytest.mark.long
@pytest.mark.usefixtures("unlocked")
@given(st.sampled_from(SOURCES), chains)
def test_any_predictions_are_assigned_to_their_rows(make, model, source, chain):
    assert_assigned_to_their_rows(model, make(source, chain))


def assert_beside_their_rows_or_refused(model, frame, way):
    X = frame[FEATURES]
    if "persisted" in way:
        X = X.persist()
    if way == "both persisted":
        frame = frame.persist()
    with or_refused():
        if "persisted" in way:
            assert_beside_their_rows(frame.assign(p=model.predict(X)))
        else:
            predicted = model.predict(X.values if way == "array" else X) + 0
            np.testing.assert_array_equal(predicted.compute().round(), frame.compute()["y"])


@pytest.mark.quick_one_in(3)
@pytest.mark.usefixtures("unlocked")
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("source", "chain", "way"),
    [
        ("csv", ["random"], "derived"),
        ("csv", ["random"], "both persisted"),
        ("pandas", ["sort on disk"], "array"),
        ("pandas", ["merge on disk"], "persisted X"),
    ],
)
def test_other_predictions_are_beside_their_rows_or_refused(make, model, source, chain, way):
    assert_beside_their_rows_or_refused(model, make(source, chain), way)


@pytest.mark.long
@pytest.mark.usefixtures("unlocked")
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@given(st.sampled_from(SOURCES), chains, st.sampled_from(["derived", "array", "persisted X", "both persisted"]))
def test_any_other_predictions_are_beside_their_rows_or_refused(make, model, source, chain, way):
    assert_beside_their_rows_or_refused(model, make(source, chain), way)


def test_assigning_after_a_sort_does_not_deadlock(model):
    """The frame is new, so that Dask has not yet found its divisions."""
    frame = dd.from_pandas(TABLE.assign(group=TABLE["key"] + 100), npartitions=6)
    frame = frame.clear_divisions().repartition(npartitions=3).set_index("group")
    assert_beside_their_rows(frame.assign(p=model.predict(frame[FEATURES])))


@pytest.mark.parametrize(
    ("source", "step"), [("csv", "random"), long("pandas", "merge on disk"), long("parquet", "sort")]
)
def test_weights_persisted_apart_are_refused(make, source, step):
    frame = make(source, [step])
    together = frame[[*FEATURES, "y"]].persist()
    with pytest.raises(ValueError, match=r"X and sample_weight .*persist"):
        SVR().fit(together[FEATURES], together["y"], frame["w"].persist())


@pytest.fixture
def files_kept_apart():
    """Dask loses partitions if it joins Parquet files for columns that it persists."""
    with dask.config.set({"optimization.tune.active": False}):
        yield


@pytest.mark.usefixtures("files_kept_apart")
@pytest.mark.parametrize(
    ("source", "way"), sweep(product(SOURCES, WAYS), quick=[("csv", "apart"), ("parquet", "persisted arrays")])
)
def test_frames_that_are_only_read_and_filtered_always_pair(make, source, way):
    assert_paired(*WAYS[way](make(source, ["filter"])))


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("source", "chain", "way"),
    [
        ("pandas", ["function"], "apart"),  # the index proves it
        ("pandas", ["sort without ties"], "apart"),
        ("csv", ["random"], "together"),  # one run serves both
        ("parquet", ["merge with one partition"], "apart"),
    ],
)
def test_persisted_inputs_that_surely_pair_are_accepted(make, source, chain, way):
    assert_paired(*WAYS[way](make(source, chain)))


def scheduled(key, run_id, *dependencies):
    """A task as the scheduler knows it."""
    state = Mock(key=key, run_id=run_id, run_spec=None, dependencies=dependencies)
    state.group.name = key[0]
    return state


@pytest.mark.parametrize(("partitions", "kinds"), [(3, set()), (1, {_steps.Kind.ONE_PARTITION})])
def test_a_lone_partition_that_ran_again_is_no_frame_of_one_partition(partitions, kinds):
    sources = [scheduled(("source", k), 9 if k == 0 else 1) for k in range(partitions)]
    readers = {("reader", k): scheduled(("reader", k), 5, source) for k, source in enumerate(sources)}
    steps = _steps.steps_of_each({"X": (list(readers), True)}, Mock(tasks=readers))["X"]
    assert {step.kind for step in steps} == kinds


@pytest.mark.usefixtures("files_kept_apart")
@pytest.mark.parametrize("source", sweep(SOURCES, quick=["parquet"]))
def test_columns_persisted_as_they_were_read_need_no_client(make, source):
    with dask.config.set(scheduler="threads"):
        inputs = WAYS["apart"](make(source, []))
    assert_paired(*inputs)


def test_values_in_memory_pair_with_an_order_that_is_settled(make):
    frame = make("csv", ["merge on disk"]).persist()
    y = frame["y"].compute()
    assert_paired(frame[FEATURES], y)
    assert_paired(frame[FEATURES], y.to_numpy())
    assert_paired(make("csv", [])[FEATURES].map_partitions(clipped), TABLE["y"])
    with pytest.raises(ValueError, match="one of them without the other"):
        assert_paired(frame[FEATURES], TABLE["y"])


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (TABLE["w"].sample(frac=1, random_state=0), "same index in different orders"),
        (TABLE["w"].set_axis([f"row {k}" for k in range(ROWS)]), "different indexes"),
    ],
)
def test_an_index_that_disagrees_is_refused(make, model, weights, words):
    frame = make("pandas", []).set_index("y", drop=False, sorted=True)
    for method in (SVR().fit, model.score):
        with pytest.raises(ValueError, match=f"X and sample_weight have .*{words}.*persist"):
            method(frame[FEATURES], frame["y"], weights)


@pytest.mark.parametrize("order", [[1, 0, 3, 2, 5, 4], [3, 4, 5, 0, 1, 2]])
def test_whole_partitions_in_another_order_are_refused(make, order):
    frame = make("pandas", [])
    with pytest.raises(ValueError, match="same index in different orders"):
        assert_paired(frame.partitions[order][FEATURES], frame["y"])


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("source", "chain"),
    [("csv", ["function"]), ("parquet", ["sort without ties"]), ("parquet", ["merge with one partition"])],
)
def test_an_array_of_predictions_in_a_repeatable_order(make, model, source, chain):
    frame = make(source, chain)
    predicted = model.predict(frame[FEATURES])
    assert isinstance(predicted, da.Array)
    np.testing.assert_array_equal(predicted.compute().round(), frame.compute()["y"])


def test_a_function_that_works_in_place_is_applied_once(make, model):
    def shifted(part):
        part["id"] += 1
        part["noise"] = np.random.default_rng().random(len(part))
        return part

    predicted = model.predict(make("csv", []).map_partitions(shifted)[FEATURES])
    np.testing.assert_array_equal(predicted.compute().round(), TABLE["y"] + 1)


@pytest.mark.parametrize(
    ("source", "chain"), [long("parquet", []), ("csv", ["random"]), long("parquet", ["merge on disk"])]
)
def test_a_classifiers_answers(make, source, chain):
    frame = make(source, chain)
    frame["label"] = (frame["id"] < 100).astype(str)
    model = SVC(kernel="linear", C=100).fit(frame[FEATURES], frame["label"])
    assert (model.predict(frame[FEATURES]) == frame["label"]).all().compute()
    assert not (model.predict(frame[FEATURES]) != frame["label"]).any().compute()
    frame["score"] = model.decision_function(frame[FEATURES])
    table = frame.compute()
    np.testing.assert_array_equal(table["score"], model.decision_function(table[FEATURES]))


def test_predictions_beside_a_frame_of_other_descent(make, model):
    predicted = model.predict(make("pandas", [])[FEATURES])
    assert_beside_their_rows(make("csv", []).assign(p=predicted))
    np.testing.assert_array_equal(TABLE.assign(p=predicted)["p"].round(), TABLE["y"])
    for other in (make("pandas", ["random, with its index"]), make("pandas", ["three partitions"])):
        with pytest.raises(ValueError, match=r"X and the frame have different.*persist"):
            other.assign(p=predicted).compute()


def test_predictions_that_were_changed_in_place(make, model):
    frame = make("pandas", [])
    predicted = model.predict(frame[FEATURES]).compute_chunk_sizes()
    predicted[:5] = -1
    assert frame.assign(p=predicted)["p"].compute().round().tolist()[4:6] == [-1, 5]
