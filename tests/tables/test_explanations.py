"""Shapley values by a table's own columns, against the sum over all coalitions of them."""

import itertools
import math
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

from fastsvm import SVC, SVDD, SVR, LinearSVC, TableEncoder, from_sklearn
from fastsvm.explain import shapley_values
from fastsvm.io import read_table
from tests.problems import outputs

with warnings.catch_warnings(action="ignore"):  # of what it uses in matplotlib
    import shap
    from shap.utils._legacy import DenseData


def table(seed, rows=80):
    """Its columns are a number, a text, a number with marked gaps, and a text that has many categories."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(40, 9, rows), "plan": rng.choice(["free", "pro", "team"], rows)})
    frame["spend"] = np.where(np.arange(rows) % 3, rng.exponential(size=rows), np.nan)
    frame["town"] = rng.choice(list("abcdefgh"), rows)
    return frame, (frame.age > 40) != (frame.plan == "pro")


def fitted(model, frame, y, **options):
    return from_sklearn(make_pipeline(TableEncoder(**options), model).fit(frame, y))


def enumerated(model, row, background, weights=None):
    count = len(row)
    masks = np.array(list(itertools.product([False, True], repeat=count)))
    mixed = [background.assign(**{name: row[name] for name in background.columns[mask]}) for mask in masks]
    worth = np.average(outputs(model, pd.concat(mixed)).reshape(len(masks), -1), 1, weights)
    shares = np.array([1 / (count * math.comb(count - 1, min(size, count - 1))) for size in masks.sum(axis=1)])
    return np.array([shares[~has] @ (worth[has] - worth[~has]) for has in masks.T])


MODELS = [SVC(), SVR(kernel="laplacian"), SVR(kernel="linear"), LinearSVC(), SVDD(kernel="linear"), SVDD()]


@pytest.mark.quick_one_in(2)
@pytest.mark.parametrize("model", MODELS, ids=str)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_a_column_is_one_player(model, seed):
    frame, y = table(seed)
    model = fitted(model, frame, y)
    weights = np.random.default_rng(seed).integers(0, 4, 6) + np.eye(6)[0]
    background = frame[-6:]
    summary = DenseData(background.to_numpy(), list(frame), None, weights.copy())
    for given_as, shares in ((background, None), (summary, weights)):
        for (_, row), values in zip(frame[:2].iterrows(), shapley_values(model, frame[:2], given_as), strict=True):
            np.testing.assert_allclose(values, enumerated(model, row, background, shares), atol=1e-9)


def test_sparse_categories():
    frame, y = table(0, 900)
    frame["town"] = [f"town {k % 300}" for k in range(900)]
    model = fitted(SVC(), frame, y)
    values = shapley_values(model, frame[:1], frame[-5:])
    np.testing.assert_allclose(values[0], enumerated(model, frame.iloc[0], frame[-5:]), atol=1e-9)


def test_the_values_line_up_with_the_frame_that_is_given():
    frame, y = table(0)
    model = fitted(SVC(), frame.assign(id=range(80)), y, drop=["id"])
    values = shapley_values(model, frame[:5], frame[-9:])
    other = frame.assign(id=7)[["town", "id", "age", "spend", "plan"]][:5]
    wanted = np.c_[values, np.zeros(5)][:, [3, 4, 0, 2, 1]]
    for rows in (other, other.to_dict("records"), pl.from_pandas(other)):
        np.testing.assert_allclose(shapley_values(model, rows, frame[-9:]), wanted)
    np.testing.assert_allclose(shapley_values(model, read_table(frame[:5], like=model).X, frame[-9:]), values)


def test_a_pipelines_scaled_features_are_not_scaled_again():
    frame, y = table(0)
    pipeline = make_pipeline(TableEncoder(), SVC()).fit(frame, y)
    with pytest.raises(ValueError, match="these rows are encoded"):
        shapley_values(pipeline, frame, shap.kmeans(pipeline[0].transform(frame), 3))


def test_a_column_of_lists_is_one_player():
    frame, y = table(0)
    frame["place"] = np.random.default_rng(0).normal(size=(80, 3)).tolist()
    model = fitted(SVC(), frame, y)
    values = shapley_values(model, frame[:3], frame[-4:])
    assert values.shape == (3, 5)
    wanted = model.decision_function(frame[:3]) - model.decision_function(frame[-4:]).mean()
    np.testing.assert_allclose(values.sum(axis=1), wanted)


@pytest.mark.parametrize("source", ["frame", "reordered", "array"])
@pytest.mark.parametrize("has_schema", [True, False])
def test_shaps_kmeans_is_a_weighted_background(source, has_schema):
    frame = pd.DataFrame(np.random.default_rng(0).exponential(size=(90, 3)), columns=list("abc"))
    y = frame.a > frame.b
    model = fitted(SVC(), frame, y) if has_schema else SVC().fit(frame, y)
    columns = list("cab" if source == "reordered" else "abc")
    summary = shap.kmeans(frame.to_numpy() if source == "array" else frame[columns], 4)
    centres = pd.DataFrame(summary.data, columns=columns)[list("abc")]
    wanted = enumerated(model, frame.iloc[0], centres, summary.weights)
    np.testing.assert_allclose(shapley_values(model, frame[:1], summary)[0], wanted, atol=1e-9)


@pytest.mark.filterwarnings("ignore:::shap")
def test_shap_draws_them_beside_the_frame():
    frame, y = table(0)
    values = shapley_values(fitted(SVC(), frame, y), frame, frame[:10])
    shap.summary_plot(values, frame, show=False, rng=np.random.default_rng(0))
    names = [label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels()]
    pyplot.close("all")
    assert names == frame.columns[np.abs(values).mean(axis=0).argsort()].tolist()
