"""What scikit-learn fits, fastsvm fits. What both refuse or warn of has one type, and the same key words."""

import re
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastsvm
from tests import odd_calls
from tests.problems import blobs
from tests.sweeps import sweep

X, y = blobs(40, 3)
KERNEL, LINEAR = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"], ["LinearSVC", "LinearSVR"]
SGD = ["SGDClassifier", "SGDRegressor", "SGDOneClassSVM"]
ALL = KERNEL + LINEAR + SGD
CLASSIFIERS, REGRESSORS = ["SVC", "NuSVC", "LinearSVC", "SGDClassifier"], ["SVR", "NuSVR", "LinearSVR", "SGDRegressor"]
FRAME = pd.DataFrame(X, columns=list("abc"))


@pytest.mark.parametrize("first", sweep(range(0, 600, 100), quick=[0]))
def test_a_slice_of_the_odd_calls(first):
    """`run` raises where only scikit-learn gives a model."""
    outcomes = Counter(odd_calls.run(seed) for seed in range(first, first + 100))
    assert outcomes["both"] >= 50, outcomes


def fit(X=X, y=y, weights=None, **params):
    return lambda kind: kind(**params).fit(X, y, sample_weight=weights)


def after_fit(use, X=X, **params):
    return lambda kind: use(fit(X, **params)(kind))


ERRORS = [
    ("Input X contains NaN", ALL, fit(np.where(X > 2, np.nan, X))),
    ("Input X contains infinity or a value too large", ALL, fit(np.where(X > 2, np.inf, X))),
    ("Expected 2D array, got 1D array", ALL, fit(X[:, 0])),
    ("Reshape your data", ALL, after_fit(lambda model: model.predict(X[0]))),
    ("Expected 2D array, got scalar array", ALL, after_fit(lambda model: model.predict(1.0))),
    ("Found array with dim 3", ALL, fit(X[:, :, None])),
    ("Found array with 0 sample(s)", ALL, fit(X[:0], y[:0])),
    ("Found array with 0 feature(s)", ALL, fit(X[:, :0])),
    ("could not convert string to float", ALL, fit(FRAME.assign(b="high"))),
    ("setting an array element with a sequence", ALL, fit([[1, 2], [3]], [0, 1])),
    ("Complex data not supported", ALL, fit(X * 1j)),
    ("string names", ALL, fit(FRAME.rename(columns={"a": 0}))),
    ("is not fitted yet", ALL, lambda kind: kind().predict(X)),
    ("X has 2 features, but", ALL, after_fit(lambda model: model.predict(X[:, :2]))),
    ("feature names should match", ALL, after_fit(lambda model: model.predict(FRAME.add_prefix("x")), FRAME)),
    ("The 'tol' parameter of", ALL, fit(tol=-1)),
    ("Invalid parameter 'c' for estimator", ALL, lambda kind: kind().set_params(c=1)),
    ("inconsistent numbers of samples", CLASSIFIERS + REGRESSORS, fit(y=y[1:])),
    ("requires y to be passed", CLASSIFIERS + REGRESSORS, fit(y=None)),
    ("y should be a 1d array", ["NuSVC", "SGDClassifier", *REGRESSORS[1:]], fit(y=np.c_[y, y])),  # the rest fit columns
    ("Input y contains NaN", CLASSIFIERS + REGRESSORS, fit(y=np.where(y, np.nan, 1))),
    ("Unknown label type", CLASSIFIERS, fit(y=y + 0.5)),
    ("not supported between", CLASSIFIERS, fit(y=np.array(["a", 1] * 20, object))),
    ("are not in class_weight", CLASSIFIERS, fit(class_weight={7: 2})),
    ("Mix of label input types", CLASSIFIERS, after_fit(lambda model: model.score(X, y.astype(str)))),
    ("number of classes has to be greater than one; got 1 class", ["SVC", "NuSVC", "SGDClassifier"], fit(y=0 * y)),
    ("needs samples of at least 2 classes", ["LinearSVC"], fit(y=0 * y)),
    ("sample_weight and X have incompatible shapes", KERNEL, fit(weights=y[1:])),
    ("sample_weight.shape == (39,), expected (40,)", LINEAR + SGD, fit(weights=y[1:])),
    ("all samples have zero or negative weights", ["SVC", "SVR", "NuSVR", "OneClassSVM"], fit(weights=0 * y)),
    ("at least one non-zero", LINEAR + SGD, fit(weights=0 * y)),
    ("all samples with positive weights belong to the same class", ["SVC"], fit(weights=y)),
    ("Precomputed matrix must be a square matrix", KERNEL, fit(kernel="precomputed")),
    ("Sparse precomputed kernels are not supported", KERNEL, fit(sparse.eye(40), kernel="precomputed")),
    ("not finite", ["SVC", "SVR"], fit(X * 1e200, kernel="linear")),
    ("specified nu is infeasible", ["NuSVC"], fit(y=np.arange(40) < 3)),
    ("coef_ is only available when using a linear kernel", KERNEL, after_fit(lambda model: model.coef_)),
    ("has no attribute 'predict_proba'", CLASSIFIERS[:2] + SGD[:1], after_fit(lambda model: model.predict_proba)),
    ("fitted with probability=False", ["SVC"], after_fit(lambda m: m.set_params(probability=True).predict_proba(X))),
    (
        "break_ties must be False",
        ["SVC"],
        after_fit(lambda m: m.predict(X), break_ties=True, decision_function_shape="ovo"),
    ),
    ("Unsupported set of arguments", ["LinearSVC"], fit(penalty="l1", loss="hinge")),
    ("Floating-point under-/overflow", SGD[:2], fit(X * 1e307, eta0=1e9, learning_rate="constant")),
    ("alpha must be > 0", SGD[:2], fit(alpha=0, learning_rate="optimal")),
    ("l1_ratio must be set", SGD[:2], fit(penalty="elasticnet", l1_ratio=None)),
    ("only works with loss", SGD[:2], fit(loss="huber", learning_rate="pa1")),
    (
        "early_stopping should be False with partial_fit",
        SGD[:2],
        lambda kind: kind(early_stopping=True).partial_fit(X, y),
    ),
    ("does not match dataset", SGD, lambda kind: kind().fit(X, y, coef_init=np.ones(7))),
    ("classes must be passed on the first call", SGD[:1], lambda kind: kind().partial_fit(X, y)),
    ("is not the same as on last call", SGD[:1], after_fit(lambda model: model.partial_fit(X, y, [0, 1, 2]))),
    ("include all valid labels", SGD[:1], after_fit(lambda model: model.partial_fit(X, y + 1))),
    (
        "'balanced' is not supported for partial_fit",
        SGD[:1],
        lambda k: k(class_weight="balanced").partial_fit(X, y, [0, 1]),
    ),
]
WARNINGS = [
    ("^Solver terminated early", KERNEL, fit(max_iter=1)),
    ("failed to converge", LINEAR, fit(max_iter=1, tol=1e-12)),
    ("^Maximum number of iteration reached", SGD, fit(max_iter=1)),
    ("^A column-vector y was passed", CLASSIFIERS + REGRESSORS, fit(y=y[:, None])),
    ("^X does not have valid feature names", ALL, after_fit(lambda model: model.predict(X), FRAME)),
    ("^X has feature names, but", ALL, after_fit(lambda model: model.predict(FRAME))),
    ("^The number of unique classes is greater than 50%", ["SVC", "NuSVC", "LinearSVC"], fit(y=np.arange(40))),
    (r"^R\^2 score is not well-defined", REGRESSORS, after_fit(lambda model: model.score(X[:1], y[:1]))),
    ("^Negative values for `power_t`", SGD, fit(power_t=-0.1)),
]


def each_estimator(cases):
    return [pytest.param(words, name, use, id=f"{name}-{words}") for words, names, use in cases for name in names]


@pytest.mark.parametrize(("words", "name", "use"), each_estimator(ERRORS))
@pytest.mark.filterwarnings("ignore")
def test_a_shared_error(words, name, use):
    with pytest.raises((ValueError, TypeError, AttributeError), match=re.escape(words)) as theirs:
        use(odd_calls.namesake(name))
    with pytest.raises(theirs.type, match=re.escape(words)):
        use(getattr(fastsvm, name))


@pytest.mark.parametrize(("words", "name", "use"), each_estimator(WARNINGS))
def test_a_shared_warning(words, name, use):
    kinds = []
    for kind in (odd_calls.namesake(name), getattr(fastsvm, name)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            use(kind)
        kinds.append({each.category for each in caught if re.search(words, str(each.message))})
    assert kinds[0] == kinds[1] != set()


def test_one_huge_weight_leaves_the_other_rows_costs_alone():
    with pytest.warns(UserWarning, match="lowered"):
        huge = fastsvm.SVC(tol=1e-8).fit(X, y, np.r_[1e200, np.ones(len(y) - 1)])
    large = fastsvm.SVC(tol=1e-8).fit(X, y, np.r_[1e9, np.ones(len(y) - 1)])
    np.testing.assert_allclose(huge.decision_function(X), large.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("container", [list, tuple, pd.Index, pd.Series])
@pytest.mark.parametrize("kind", [fastsvm.LinearSVC, fastsvm.SGDClassifier])
def test_a_hand_set_model_is_exported_whatever_holds_its_classes(kind, container, tmp_path):
    model = kind()
    model.coef_, model.intercept_, model.classes_ = [[1.0, 2, -1]], [0.5], container([3, 7])
    expected = np.where(X @ [1, 2, -1] + 0.5 > 0, 7, 3)
    fastsvm.save(model, tmp_path / "ours")
    fastsvm.io.write_liblinear_model(model, tmp_path / "theirs")
    for each in (model, fastsvm.load(tmp_path / "ours"), fastsvm.io.read_liblinear_model(tmp_path / "theirs")):
        np.testing.assert_array_equal(each.predict(X), expected)
