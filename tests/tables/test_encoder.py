"""TableEncoder, and the command's --standardize."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastsvm
from fastsvm import SVC, TableEncoder
from fastsvm.io import dump_svmlight_file, read_table
from tests.cli.tables import churn

FRAME = churn(300)
FRAME.loc[[3, 5], ["income", "plan"]] = None
X = FRAME.drop(columns=["left", "number"])
y = FRAME.left


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("encoder", [TableEncoder(), TableEncoder(None, impute=False)], ids=str)
def test_scikit_learns_checks(encoder):
    results = check_estimator(encoder, on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


def test_it_is_scikit_learns_imputer_scaler_and_one_hot_encoder():
    columns = X[["income", "calls", "plan", "region"]]
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    plain = make_column_transformer((numeric, ["income", "calls"]), (text, ["plan", "region"]), sparse_threshold=0)
    encoder = TableEncoder().fit(columns[:200])
    np.testing.assert_allclose(encoder.transform(columns), plain.fit(columns[:200]).transform(columns), atol=1e-12)
    assert encoder.get_feature_names_out()[:4].tolist() == ["income", "calls", "plan=basic", "plan=plus"]


def test_scales():
    unscaled = TableEncoder(None).fit_transform(X)
    np.testing.assert_array_equal(unscaled, read_table(X, has_target=False, impute=True).X)
    scaled = TableEncoder("minmax").fit_transform(X.assign(same=3))
    np.testing.assert_allclose(
        [scaled.min(axis=0)[[0, 1, -1]], scaled.max(axis=0)[[0, 1, -1]]], [[-1, 0, 0], [1, 1, 0]]
    )


def test_many_categories_stay_sparse():
    frame = pd.DataFrame({"a": np.arange(3000.0), "code": np.arange(3000) % 1500})
    features = TableEncoder(categorical=["code"]).fit_transform(frame)
    assert sparse.issparse(features)
    assert features.nnz == 6000
    np.testing.assert_allclose(features[:, [0]].toarray(), StandardScaler().fit_transform(frame[["a"]]), atol=1e-12)


def test_errors_speak_of_its_parameters():
    with pytest.raises(ValueError, match=r"identifier.*missing.*add: drop=\['id'\], impute=True$"):
        TableEncoder(impute=False).fit(pd.concat([FRAME.number.astype(str).radd("n").rename("id"), X], axis=1))
    with pytest.raises(ValueError, match="'scale' parameter"):
        TableEncoder("unit").fit(X)
    with pytest.raises(ValueError, match="no column 'absent'"):
        TableEncoder(drop="absent").fit(X)


def test_matrices_are_tables_without_names():
    encoder = TableEncoder(drop=[1]).fit(X.to_numpy(object))
    np.testing.assert_array_equal(encoder.transform(X.to_numpy(object)), TableEncoder(drop=["joined"]).fit_transform(X))
    assert encoder.get_feature_names_out(X.columns)[0] == "plan=basic"


def test_frames_out():
    pipeline = make_pipeline(TableEncoder(), SVC()).set_output(transform="pandas").fit(X[::2], y[::2])
    frame = clone(pipeline[0]).fit_transform(X[::2])
    assert frame.index.equals(X.index[::2])
    assert frame.columns.tolist() == pipeline[-1].feature_names_in_.tolist()
    assert isinstance(TableEncoder().set_output(transform="polars").fit_transform(X), pl.DataFrame)


def test_it_is_stored_whole(tmp_path):
    encoder = TableEncoder().fit(X)
    fastsvm.save(encoder, tmp_path / "encoder.fsvm")
    for twin in (pickle.loads(pickle.dumps(encoder)), fastsvm.load(tmp_path / "encoder.fsvm")):
        np.testing.assert_array_equal(twin.transform(X), encoder.transform(X))
    assert vars(clone(encoder)) == vars(TableEncoder())


def test_it_needs_no_scikit_learn_and_records_need_no_other_library():
    code = """if True:
        import sys
        from fastsvm import TableEncoder
        TableEncoder().fit_transform([{"a": 1, "b": "x", "c": "2024-01-02"}, {"a": 2, "b": "y", "c": None}])
        print(*{"sklearn", "pandas", "narwhals", "dateutil", "charset_normalizer", "scipy"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_standardize_is_the_same_job(run):
    FRAME.to_csv("d.csv", index=False)
    run("train --standardize --impute --drop number -g 0.1 -e 1e-8 d.csv m.fsvm")
    pipeline = make_pipeline(TableEncoder(), SVC(gamma=0.1, tol=1e-8)).fit(X, y)
    np.testing.assert_allclose(fastsvm.load("m.fsvm").decision_function(X), pipeline.decision_function(X), atol=1e-6)
    np.testing.assert_allclose(cross_val_score(fastsvm.load("m.fsvm"), X, y), cross_val_score(pipeline, X, y))
    assert "Choose one" in run("train --standardize --scale d.csv m.fsvm", fails=True).err


@pytest.mark.parametrize("flags", ["", "--solver sgd --stream"])
def test_standardize_without_a_table(run, flags, monkeypatch):
    monkeypatch.setattr("fastsvm._cli.stream.CHUNK_CELLS", 100)
    rows = np.random.default_rng(0).normal(5, [1, 1000, 1e-3], (500, 3))
    dump_svmlight_file(rows, rows[:, 0] > 5, "d.svm", zero_based=False)
    run(f"train --standardize {flags} d.svm m.fsvm")
    scaling = fastsvm.load("m.fsvm")._model_value().preprocessing.scaling
    np.testing.assert_allclose(scaling.apply(rows), StandardScaler().fit_transform(rows), atol=1e-9)
