"""Seeded odd but legal calls, made on scikit-learn and on fastsvm: `python -m tests.odd_calls COUNT`.

Where scikit-learn gives a finite model, fastsvm must give one too, with the same classes and shapes.
"""

import faulthandler
import sys
import warnings
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.metrics import pairwise

import fastsvm

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "SVC", "NuSVC"]
NAMES += ["SGDClassifier", "SGDRegressor", "SGDOneClassSVM", "SGDClassifier"]
METHODS = ("predict", "decision_function", "predict_proba", "score_samples")
PATIENCE = 60  # seconds

CONTAINERS = [
    np.asarray,
    np.asfortranarray,
    np.float32,
    np.longdouble,
    np.ndarray.tolist,
    np.ma.masked_invalid,
    lambda X: np.ma.masked_less(X, 0),
    lambda X: X.astype(">f8"),
    lambda X: X.astype(object),
    lambda X: X.astype(str),
    lambda X: X > 0,
    lambda X: X.clip(-100, 100).astype(np.int8),
    lambda X: X.clip(-100, 100).astype(np.float16),
    lambda X: X.clip(0, 1e9).astype("datetime64[s]"),
    lambda X: np.repeat(X, 2, axis=1)[::-1, ::2],
    lambda X: tuple(map(tuple, X)),
    lambda X: list(X),
    lambda X: [list(map(Decimal, row)) for row in X.tolist()],
    sparse.csr_matrix,
    sparse.csc_array,
    sparse.coo_array,
    sparse.lil_matrix,
    lambda X: sparse.csr_array(X > 0),
    pd.DataFrame,
    lambda X: pd.DataFrame(X).add_prefix("x").set_axis(range(len(X), 0, -1)),
    lambda X: pd.DataFrame(X).astype("Float64"),
    lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
    lambda X: pd.DataFrame(X).astype({0: "category"}),
    lambda X: pd.DataFrame(X).astype({0: str}),
    lambda X: pd.DataFrame(X).astype({0: pd.SparseDtype(float, 0)}),
    lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    lambda X: pd.DataFrame(X > 0).astype("boolean"),
    lambda X: pd.DataFrame(X, columns=pd.MultiIndex.from_product([["x"], range(X.shape[1])])),
    lambda X: pl.from_numpy(X, orient="row"),
    lambda X: pa.table({f"x{k}": column for k, column in enumerate(X.T)}),
]
VECTORS = [np.asarray, np.asarray, np.ndarray.tolist, tuple, pd.Series, pl.Series, pa.array, lambda y: y[:, None]]
VECTORS += [pd.DataFrame, pd.Index, lambda y: pd.Series(y).convert_dtypes(), lambda y: pd.Series(y, dtype="category")]
LABELS = [
    np.arange(9),
    np.arange(9, dtype=np.uint8)[::-1],
    np.arange(9) * 2**40 - 2**42,
    np.arange(9, dtype=np.uint64) + np.uint64(2**63),
    np.arange(-4.0, 5),
    np.arange(9, dtype=np.float32),
    np.arange(9) % 2 > 0,
    np.array(["", " ", "é", "a", "A", "1", "1.0", "-2", "nan"]),
    np.array(list("123456789"), object),
    np.arange(9).astype("datetime64[D]"),
    np.arange(9).astype("datetime64[ns]"),
]
FUNCTIONS = [
    pairwise.linear_kernel,
    pairwise.laplacian_kernel,
    pairwise.cosine_similarity,
    lambda A, B: sparse.csr_array(pairwise.rbf_kernel(A, B)),
    lambda A, B: pairwise.rbf_kernel(A, B).astype(np.float32).tolist(),
    lambda A, B: pd.DataFrame(pairwise.rbf_kernel(A, B), dtype=object),
    lambda A, B: pairwise.linear_kernel(A, B) > 0,
    lambda A, B: -pairwise.euclidean_distances(A, B),
    lambda A, B: pairwise.euclidean_distances(A, B),
    lambda A, B: (K := pairwise.rbf_kernel(A, B)) / K.sum(axis=1, keepdims=True),
    lambda A, B: 0 * pairwise.rbf_kernel(A, B),
]
VALUES = {
    "C": [1e-300, 1e-8, 1, np.float32(0.5), np.int64(3), Fraction(1, 3), 1e4, 1e12, 1e300, sys.float_info.max, np.inf],
    "nu": [1e-300, 1e-9, 0.01, 0.1, Fraction(1, 2), 0.99, 1],
    "kernel": ["linear", "poly", "sigmoid", "precomputed", *FUNCTIONS, "linear", "poly", "sigmoid", np.str_("rbf")],
    "gamma": ["auto", 0, 1e-300, 1e-9, 1, 1e3, 1e300],
    "degree": [0, 1, 2, 7, np.int8(3), 40],
    "coef0": [-10, -1, 1, 1e6, 1e-300],
    "tol": [1e-300, 1e-10, 1, 1e9],
    "epsilon": [0, 1e-300, 10, 1e300, np.inf],
    "shrinking": [False, np.True_],
    "probability": [True, np.True_],
    "cache_size": [1e-9, 1, 1e9],
    "max_iter": [0, 1, 2, np.int32(20)],
    "decision_function_shape": ["ovo"],
    "break_ties": [True],
    "random_state": [2**32 - 1, np.int8(1), np.random.RandomState(0)],
    "dual": [True, False],
    "penalty": ["l1", "elasticnet", None],
    "multi_class": ["crammer_singer"],
    "fit_intercept": [False],
    "intercept_scaling": [1e-300, 1e-6, 1e6, 1e30],
    "alpha": [0, 1e-300, 1e-9, 1, 1e9],
    "l1_ratio": [0, 1, None],
    "learning_rate": ["constant", "invscaling", "adaptive", "pa1", "pa2"],
    "eta0": [1e-300, 1, 1e6],
    "power_t": [-1, 0, 3],
    "early_stopping": [True],
    "validation_fraction": [0.01, 0.5, 0.9],
    "n_iter_no_change": [1, 1000],
    "average": [True, 1, 10, 10**9],
    "n_jobs": [-1, -50, 1, 3],
    "warm_start": [True],
    "shuffle": [False],
}
LOSSES = ["hinge", "squared_hinge", "log_loss", "modified_huber", "huber", "squared_epsilon_insensitive"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_rows(rng):
    X = rng.normal(size=(rows := pick(rng, [1, 2, 3, 6, 12, 30, 30, 60, 60]), pick(rng, [1, 2, 5, 30])))
    for change in (np.round, np.abs, np.zeros_like, lambda X: X[rng.integers(min(rows, 3), size=rows)]):
        X = change(X) if rng.random() < 0.08 else X
    return X * pick(rng, [1] * 8 + [1e-20, 1e-4, 1e4, 1e20]) + pick(rng, [0] * 9 + [1e9])


def draw_weights(rng, rows):
    weights = rng.choice(
        pick(rng, [[0, 1, 1], [1, 2, 3], [-1, 1, 1, 2], [1e-9, 1e9], [1e-200], [1e100], [0.5, 2]]), rows
    )
    return pick(rng, [np.asarray, np.ndarray.tolist, pd.Series, lambda w: w > 0, lambda w: w[0], lambda w: []])(weights)


def draw_class_weight(rng, labels):
    keys = np.unique(labels).tolist()
    factor = pick(rng, [1e-9, 10, 1e9, np.float32(2), True, "3", Decimal(2), 0, -1])
    return pick(rng, ["balanced", {}, {keys[-1]: factor}, dict.fromkeys([*keys, "other"], factor)])


def draw(seed):
    """The estimator's name, its parameters, X, y and the weights."""
    rng, name = np.random.default_rng(seed), NAMES[seed % len(NAMES)]
    known, X = namesake(name)().get_params(), draw_rows(rng)
    params = {
        key: pick(rng, each)
        for key, each in (VALUES | {"loss": LOSSES}).items()
        if key in known and rng.random() < 0.25
    }
    if "kernel" in known:  # scikit-learn's solver may never end
        params = {"max_iter": 20_000} | params
    if getattr(fastsvm, name)._estimator_type == "classifier":
        y = pick(rng, LABELS)[rng.permutation(len(X)) % pick(rng, [2, 2, 3, 9])]
        params |= {"class_weight": draw_class_weight(rng, y)} if rng.random() < 0.3 else {}
    else:
        y = pick(rng, [np.asarray, np.zeros_like, np.int64, np.float32, lambda y: y > 0, lambda y: y.astype(str)])(
            rng.normal(size=len(X)) * pick(rng, [1, 1, 1e-12, 1e12])
        )
    X = X @ X.T if params.get("kernel") == "precomputed" else X
    weights = draw_weights(rng, len(X)) if rng.random() < 0.3 else None
    X = pick(rng, CONTAINERS)(X) if rng.random() < 0.6 else X
    try:
        return name, params, X, pick(rng, VECTORS)(y), weights
    except (TypeError, ValueError, OverflowError, NotImplementedError):  # the container cannot hold such labels
        return name, params, X, y, weights


def namesake(name):
    return getattr(linear_model if name.startswith("SGD") else svm, name)


def answers(kind, params, X, y, weights):
    model = kind(**params).fit(X, y, sample_weight=weights)
    found = {method: np.atleast_1d(getattr(model, method)(X)) for method in METHODS if hasattr(model, method)}
    return found | {"classes_": getattr(model, "classes_", np.zeros(0))}


def is_finite(found):
    return all(np.isfinite(values).all() for values in found.values() if values.dtype.kind == "f")


def weighted_classes(params, y, weights):
    """How many classes keep a weight above zero."""
    labels, factors = np.asarray(y).ravel(), params.get("class_weight")
    factors = [float(factors.get(label, 1)) if isinstance(factors, dict) else 1 for label in labels.tolist()]
    weights = np.asarray(weights if np.size(weights) and weights is not None else 1, float)
    return len(np.unique(labels[(np.array(factors) > 0) & (weights > 0)]))


def run(seed):
    """Returns what happened, or raises."""
    name, params, X, y, weights = draw(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            ending = {"dual": True} if "Linear" in name and params.get("penalty") != "l1" else {}  # TRON may never end
            theirs = answers(namesake(name), params | ending, X, y, weights)
        except Exception:
            theirs = None
        caught.clear()
        try:
            ours = answers(getattr(fastsvm, name), params, X, y, weights)
        except (ValueError, TypeError) as error:
            if theirs is None or not is_finite(theirs):
                return "neither"
            if "kernel's values are not finite" in str(error) and params.get("gamma") == 1e300:
                return "neither"  # scikit-learn stopped before it met one of them
            if "zero or negative weights" in str(error) and not weighted_classes(params, y, weights):
                return "no weight left"  # this and the next are refusals that docs/migrating.md lists
            if "belong to the same class" in str(error) and weighted_classes(params, y, weights) < 2:
                return "one class left"
            raise
    leaked = [each for each in caught if each.category is RuntimeWarning and "fastsvm" in each.filename]
    assert not leaked, [f"{each.filename}:{each.lineno}: {each.message}" for each in leaked]
    assert is_finite(ours), "not finite"
    if theirs is None or not is_finite(theirs):
        return "only fastsvm"
    assert ours.pop("classes_").tolist() == theirs.pop("classes_").tolist()
    if len(np.unique(np.asarray(y))) == weighted_classes(params, y, weights):  # else scikit-learn drops columns
        assert {method: values.shape for method, values in ours.items()} == {m: x.shape for m, x in theirs.items()}
    return "both"


def main(count, first=0):
    outcomes = Counter()
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            outcomes[run(seed)] += 1
        except Exception as error:
            outcomes["failed"] += 1
            name, params, X, *_ = draw(seed)
            print(f"seed {seed}: {name}{params} {type(X).__name__} {np.shape(X)}: {error!r}", flush=True)
    print(dict(outcomes))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
