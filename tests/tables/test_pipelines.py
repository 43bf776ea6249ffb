"""A pipeline is one model: it predicts, refits, saves, exports and is explained as the pipeline is."""

import ctypes
import enum
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import fastsvm
from fastsvm import SVC, SVCCV, SVR, LinearSVC, TableEncoder, from_sklearn, plot
from fastsvm.explain import shapley_values
from fastsvm.io import read_table, to_c, to_onnx
from tests.cli.tables import churn
from tests.io.runtimes import Compiled, run_graph
from tests.problems import blobs, outputs

FRAME = churn(240).drop(columns="number")
FRAME.loc[::3, "income"] = None
FRAME.loc[1::3, "plan"] = None
FRAME.loc[4, "joined"] = None
TABLE = FRAME.drop(columns="left")
SCALERS = st.one_of(
    st.builds(StandardScaler, with_mean=st.booleans(), with_std=st.booleans()),
    st.builds(MinMaxScaler, st.sampled_from([(0, 1), (-2, 5)])),
    st.builds(MaxAbsScaler),
    st.builds(
        RobustScaler,
        with_centering=st.booleans(),
        with_scaling=st.booleans(),
        quantile_range=st.sampled_from([(25, 75), (5, 90)]),
        unit_variance=st.booleans(),
    ),
)
LAST_STEPS = st.sampled_from([SVC(tol=1e-9), svm.SVC(tol=1e-9), SVR(tol=1e-9), svm.OneClassSVM(tol=1e-9)])


def rows(seed):
    X, y = blobs(60, 4, 3, seed=seed)
    return X * [1, 3, 0.1, 0] + [0, 5, -2, 7], y


def fitted_table():
    return make_pipeline(TableEncoder(), SVC(probability=True, random_state=0)).fit(TABLE, FRAME.left)


@given(st.lists(SCALERS, min_size=1, max_size=2), LAST_STEPS, st.integers(0, 99))
def test_scalers_fold_and_refit(scalers, last, seed):
    X, y = rows(seed)
    other, labels = rows(seed + 1)
    pipeline = make_pipeline(*scalers, clone(last)).fit(X, y)
    model = pickle.loads(pickle.dumps(from_sklearn(pipeline)))
    np.testing.assert_allclose(outputs(model, other + 0.1), outputs(pipeline, other + 0.1), atol=1e-9)
    found = model.fit(2 * other, labels)._model_value().preprocessing.scaling.apply(X)
    np.testing.assert_allclose(found, pipeline[:-1].fit(2 * other).transform(X), atol=1e-9)


def test_sparse_rows():
    X, y = blobs(80, 6)
    X = sparse.csr_array(X * (X > 0.5))
    pipeline = make_pipeline(MaxAbsScaler(), StandardScaler(with_mean=False), LinearSVC()).fit(X, y)
    model = from_sklearn(pipeline)
    np.testing.assert_allclose(model.decision_function(X), pipeline.decision_function(X), atol=1e-12)
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), pipeline.decision_function(X), atol=1e-3)


def test_searches_and_nesting_are_unwrapped():
    X, y = rows(0)
    inner = Pipeline([("skip", "passthrough"), ("scale", make_pipeline(StandardScaler())), ("svm", svm.SVC())])
    for wrapper in (
        GridSearchCV(inner, {"svm__C": [0.1, 10]}),
        make_pipeline(StandardScaler(), GridSearchCV(SVC(), {"C": [0.1, 10]})),
        make_pipeline(StandardScaler(), SVCCV(Cs=2, gammas=2)),
        GridSearchCV(SVC(), {"C": [0.1, 10]}),
    ):
        model = from_sklearn(wrapper.fit(X, y))
        assert type(model) is SVC
        np.testing.assert_allclose(model.decision_function(X), wrapper.decision_function(X), atol=1e-9)


def test_the_pipeline_is_left_as_it_was():
    pipeline = fitted_table()
    before = pickle.dumps(pipeline)
    from_sklearn(pipeline).dual_coef_[:] = 0
    assert pickle.dumps(pipeline) == before


@pytest.mark.parametrize("use", [from_sklearn, to_onnx, to_c, lambda model: fastsvm.save(model, "unwritten.fsvm")])
@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([StandardScaler(), PCA(), SVC()], "step 'pca' is a PCA"),
        ([MinMaxScaler(clip=True), SVC()], "'minmaxscaler'.*clip=True"),
        ([StandardScaler(), TableEncoder(), SVC()], "'tableencoder'.*at the start"),
        ([StandardScaler(), LogisticRegression()], "LogisticRegression"),
    ],
)
def test_other_steps_are_named(steps, message, use):
    with pytest.raises(TypeError, match=message):
        use(make_pipeline(*steps).fit(*rows(0)))


def test_what_is_not_fitted():
    with pytest.raises(NotFittedError):
        from_sklearn(make_pipeline(TableEncoder(), SVC()))
    with pytest.raises(ValueError, match="refit=True"):
        from_sklearn(GridSearchCV(SVC(), {"C": [1]}, refit=False).fit(*rows(0)))


@pytest.mark.parametrize("scalers", [[], [MinMaxScaler()]])
def test_a_table_from_python_to_the_command(run, scalers):
    pipeline = make_pipeline(TableEncoder(), *scalers, svm.SVC(C=10)).fit(TABLE, FRAME.left)
    fastsvm.save(pipeline, "m.fsvm")
    FRAME.iloc[:, ::-1].to_csv("d.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    ran = run("predict d.csv m.fsvm -")
    assert (ran.out.split(), ran.err) == (pipeline.predict(TABLE).tolist(), "")
    assert f"{pipeline.score(TABLE, FRAME.left):.4g}" in run("evaluate d.csv m.fsvm").out
    run("plot m.fsvm d.csv --columns joined,income -o picture.png")


def test_named_numbers_from_python_to_the_command_and_to_records(run):
    X, y = rows(0)
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(frame, y == 1)
    fastsvm.save(pipeline, "m.fsvm")
    frame.assign(y=y == 1).iloc[:, ::-1].to_csv("d.csv", index=False)
    ran = run("predict --target y d.csv m.fsvm out")
    assert (ran.err, f"({round(60 * pipeline.score(frame, y == 1))}/60)" in ran.out) == ("", True)
    np.testing.assert_array_equal(fastsvm.load("m.fsvm").predict(frame.to_dict("records")), pipeline.predict(frame))


def test_a_matrix_that_the_encoder_took_is_still_a_table():
    X, y = rows(0)
    X[::7, 1] = np.nan
    for encoder in (TableEncoder(), TableEncoder(drop=[1], categorical=[4])):
        pipeline = make_pipeline(encoder, SVC()).fit(X, y)
        np.testing.assert_allclose(from_sklearn(pipeline).decision_function(X), pipeline.decision_function(X))
    graph = to_onnx(pipeline.set_params(tableencoder=TableEncoder()).fit(X, y), dtype=np.float64)
    np.testing.assert_allclose(run_graph(graph, X=X)[1], pipeline.decision_function(X), atol=1e-9)


def test_exports_fill_and_mark_gaps(tmp_path):
    pipeline = fitted_table()
    cells = TABLE.assign(joined=(TABLE.joined - pd.Timestamp(0)).dt.days, plan=TABLE.plan.fillna(""))
    is_text = {name: name in ("plan", "region") for name in cells}
    inputs = {name: cells[name].to_numpy(object if is_text[name] else float) for name in cells}
    chances = run_graph(to_onnx(pipeline, dtype=np.float64), **inputs)[2]
    np.testing.assert_allclose(chances, pipeline.predict_proba(TABLE), atol=1e-9)
    compiled = Compiled(to_c(pipeline), tmp_path)
    for row, wanted in zip(cells[:9].to_numpy(), read_table(TABLE[:9], like=pipeline).X, strict=True):
        texts = (ctypes.c_char_p * len(row))(*(cell.encode() if isinstance(cell, str) else None for cell in row))
        features = np.full(len(wanted), -1.0)
        compiled("encode", np.array([0.0 if isinstance(cell, str) else cell for cell in row]), texts, features)
        np.testing.assert_array_equal(features, wanted)


def test_explanations_and_plots():
    pipeline = fitted_table()
    values = shapley_values(pipeline, TABLE[:3], TABLE[-9:])
    wanted = pipeline.decision_function(TABLE[:3]) - pipeline.decision_function(TABLE[-9:]).mean()
    assert values.shape == TABLE[:3].shape
    np.testing.assert_allclose(values.sum(axis=1), wanted, atol=1e-9)
    ax = plot.decision_boundary(pipeline, TABLE, FRAME.left, columns=["income", "calls"], ax=Figure().add_subplot())
    assert ax.get_xlim()[1] > TABLE.income.max()
    assert plot.convergence(pipeline, ax=Figure().add_subplot()).lines


def test_records():
    pipeline = fitted_table()
    model = from_sklearn(pipeline)
    records = TABLE.to_dict("records")
    wanted = pipeline.predict_proba(TABLE)
    np.testing.assert_array_equal(model.predict_proba(records), model.predict_proba(TABLE))
    np.testing.assert_allclose([model.predict_proba([record])[0] for record in records], wanted, atol=1e-12)
    with pytest.raises(ValueError, match="lacks the column 'calls'"):
        model.predict([{name: value for name, value in records[2].items() if name != "calls"}])
    with pytest.raises(ValueError, match="Record 2 lacks the key 'calls'"):
        model.predict([records[2], {name: value for name, value in records[2].items() if name != "calls"}])
    with pytest.raises(ValueError, match=r"row 1, column 5 \('calls'\): 'many' is not a finite number"):
        model.predict([records[2] | {"calls": "many"}])
    with pytest.raises(ValueError, match="'inf' is not a finite number"):
        model.predict([records[2] | {"calls": np.inf}])
    with pytest.warns(UserWarning, match="'gold' was not seen"):
        model.predict([records[2] | {"plan": "gold"}])
    with pytest.raises(TypeError, match="list of dicts"):
        model.predict(records[2])


def test_a_refit_learns_new_categories():
    other = TABLE.assign(region=np.where(TABLE.calls > 2, "abroad", TABLE.region), calls=10 * TABLE.calls)
    pipeline = fitted_table()
    model = from_sklearn(pipeline).fit(other, FRAME.left)
    np.testing.assert_allclose(model.predict_proba(other), pipeline.fit(other, FRAME.left).predict_proba(other))


@pytest.mark.parametrize("drop", [[], [1]])
def test_a_matrix_of_objects_is_a_table_even_if_its_cells_pass_for_numbers(drop):
    x = np.random.default_rng(0).normal(size=60)
    matrix = pd.DataFrame({"id": range(60), "x": x, "large": x > 1}).to_numpy()
    pipeline = make_pipeline(TableEncoder(drop=drop), SVC()).fit(matrix, x > 0)
    np.testing.assert_allclose(from_sklearn(pipeline).decision_function(matrix), pipeline.decision_function(matrix))


@pytest.mark.parametrize("trained", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_numbered_columns_match_by_their_numbers(trained):
    X, y = rows(0)
    frame = pd.DataFrame(X)
    pipeline = make_pipeline(TableEncoder(), SVC()).fit(frame[trained], y)
    wanted = pipeline.decision_function(frame[trained])
    for model in (pipeline, from_sklearn(pipeline)):
        for order in ([0, 1, 2, 3], [3, 2, 1, 0]):
            np.testing.assert_allclose(model.decision_function(frame[order]), wanted)


def test_odd_values_in_records():
    class Plan(str, enum.Enum):  # noqa: UP042
        PRO = "pro"

    model = from_sklearn(fitted_table())
    plain = TABLE.iloc[2].to_dict() | {"plan": "pro", "calls": 1.5, "income": None}
    odd = plain | {"plan": Plan.PRO, "calls": np.array(1.5), "income": np.ma.masked, "unused": 1j}
    np.testing.assert_array_equal(model.decision_function([odd]), model.decision_function([plain]))


def test_the_heatmap_of_a_pipelines_search():
    pipeline = make_pipeline(StandardScaler(), SVCCV(Cs=2, gammas=3)).fit(*rows(0))
    assert plot.search_heatmap(pipeline, ax=Figure().add_subplot()).images[0].get_array().shape == (3, 2)
