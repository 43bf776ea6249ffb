"""Bad input gets scikit-learn's exception type, with the argument and the cause."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning, NotFittedError

from fastsvm import SVC, SVR
from tests.problems import FAMILY, OTHERS, blobs, outputs

X, y = blobs(20, 3)


def spoil(array, at, value, dtype=float):
    array = array.astype(dtype)
    array[at] = value
    return array


def damaged(part, at, value):
    matrix = sparse.csr_array(X)
    getattr(matrix, part)[at] = value
    return matrix


BAD_MATRICES = [
    (damaged("data", 14, np.nan), r"X contains NaN \(row 4, column 2\)"),
    (damaged("indices", 5, 3), "damaged sparse matrix"),
    (damaged("indices", 5, -1), "damaged sparse matrix"),
    (damaged("indptr", 5, 1000), "damaged sparse matrix"),
    (sparse.csr_array((20, 2**32)), "4,294,967,296 features"),
    (sparse.csr_array(X * 1j), "Complex data"),
    (spoil(X, (4, 2), np.nan), r"X contains NaN \(row 4, column 2\)"),
    (spoil(X, (7, 0), -np.inf), "X contains infinity"),
    (spoil(X, (7, 0), "high", object), "X must be .* real numbers.*high"),
    (X * 1j, "Complex data"),
    (X[:0], r"0 sample.* in X"),
    (X[:, :0], r"0 feature.* in X"),
    (X[:, 0], "Expected 2D array.*Reshape"),
    (X[:, :, None], "array with dim 3"),
    ([[1, 2, 3], [4]], "X must be a rectangular"),
]


@pytest.mark.parametrize(("bad", "message"), BAD_MATRICES)
@pytest.mark.parametrize("kind", FAMILY + OTHERS)
@pytest.mark.filterwarnings("ignore:The descent stopped")
def test_bad_x(kind, bad, message):
    model = kind().fit(X, y)
    for use in (lambda: kind().fit(bad, y), lambda: model.predict(bad), lambda: outputs(model, bad)):
        with pytest.raises(ValueError, match=message):
            use()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (None, "y is None"),
        (y[1:], "inconsistent numbers of samples: 20 and 19"),
        (np.c_[y, y + 1], "y should be a 1d array of labels, or a multi-label matrix"),
        (0 * y, "got 1 class"),
        (y + 0.5, "Unknown label type: continuous.*SVR"),
        (spoil(y, 3, np.nan), "y contains NaN"),
        (spoil(y.astype(str), 3, np.nan, object), "y contains NaN"),
        (spoil(y, 3, None, object), "y contains None"),
        (spoil(y, 3, "one", object), "labels in y cannot be sorted"),
    ],
)
def test_bad_y(bad, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit(X, bad)


@pytest.mark.parametrize(
    ("weights", "class_weight", "message"),
    [
        (np.ones(19), None, "sample_weight and X have incompatible shapes"),
        (np.zeros(20), None, "all samples have zero or negative weights"),
        (spoil(np.ones(20), 5, np.nan), None, "sample_weight contains NaN"),
        (y, None, "leave 1 class"),
        (None, {0: 0}, "leave 1 class"),
        (None, {0: np.nan}, "class_weight must give each class one finite number"),
        (None, {"0": 2}, "not in class_weight"),
        (np.full(20, 1e300), {0: 1e300}, "overflows"),
    ],
)
def test_bad_weights(weights, class_weight, message):
    with pytest.raises(ValueError, match=message):
        SVC(class_weight=class_weight).fit(X, y, weights)


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", 10**400],
    "kernel": ["gauss", None],
    "degree": [-1, 2.5, 2**31],
    "gamma": [-1, np.inf, "big"],
    "coef0": [np.nan, None],
    "shrinking": ["yes"],
    "probability": ["yes"],
    "tol": [-1, np.inf],
    "cache_size": [0],
    "class_weight": ["even", [1, 2]],
    "verbose": [-1],
    "max_iter": [-2, 1.5],
    "decision_function_shape": ["ova"],
    "break_ties": [None],
    "random_state": [-1, "seed"],
    "n_jobs": [1.5],
    "max_time": [0, np.nan],
    "callback": [3],
    "checkpoint": [3, ""],
    "n_components": [0, 1.5],
    "n_vectors": [0, 1.5, 4097],
    "warm_start": [1],
    **{name: ["yes"] for name in ("dual", "fit_intercept", "penalize_intercept", "shuffle", "early_stopping")},
    **{name: ["other"] for name in ("loss", "penalty", "multi_class", "learning_rate")},
    **{name: [-1, np.inf] for name in ("intercept_scaling", "alpha", "l1_ratio", "eta0")},
    "power_t": [np.inf],
    **{name: [0, 1.5] for name in ("validation_fraction", "n_iter_no_change", "batch_size", "budget")},
    "average": [-1, 1.5],
    "nu": [0, 1.1],
    "epsilon": [-1, np.nan],
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in FAMILY + OTHERS for name in kind().get_params()])
def test_bad_parameters(kind, name):
    for value in BAD_PARAMETERS[name]:
        with pytest.raises(ValueError, match=f"The '{name}' parameter of {kind.__name__} must be") as caught:
            kind(**{name: value}).fit(X, y)
        assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize("n_jobs", [0, 10**9])
def test_a_thread_count_out_of_range(n_jobs):
    with pytest.raises(ValueError, match="'n_jobs' parameter of SVC"):
        SVC(n_jobs=n_jobs).fit(X, y)


@pytest.mark.parametrize(("bad", "message"), [(spoil(y, 3, np.inf), "y contains inf"), (["a"] * 20, "y must be")])
def test_bad_regression_targets(bad, message):
    with pytest.raises(ValueError, match=message):
        SVR().fit(X, bad)


def test_use_before_fit():
    for use in (SVC().predict, SVC().decision_function, lambda X: SVC().score(X, y), lambda X: SVC().slack(X, y)):
        with pytest.raises(NotFittedError, match="Call 'fit'"):
            use(X)


def test_misuse_of_a_fitted_model():
    model = SVC().fit(X, y)
    with pytest.raises(ValueError, match="X has 2 features, but SVC is expecting 3"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match="label 2, which is not one of"):
        model.slack(X, y + 1)
    with pytest.raises(ValueError, match="mix strings and numbers"):
        model.score(X, y.astype(str))
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        model.set_params(c=1)
    with pytest.raises(ValueError, match="break_ties must be False"):
        model.set_params(break_ties=True, decision_function_shape="ovo").predict(X)


def test_a_column_of_labels_is_accepted_with_a_warning():
    with pytest.warns(DataConversionWarning, match="ravel"):
        assert SVC().fit(X, y[:, None]).classes_.tolist() == [0, 1]
