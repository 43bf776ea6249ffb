"""What we do at each seam, with scikit-learn's arguments and results. A ValueError hands the job back."""

from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.kernel import couple
from fastsvm._estimators.protocol import defaults_of
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Novelty, OneVsOne, Regression, Rule
from fastsvm._predict.plan import Planner
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._sklearn import private

PASSED_ON = ("C", "nu", "epsilon", "degree", "coef0", "tol", "shrinking", "cache_size", "verbose", "max_iter")


def title(job: str, arguments: tuple[Any, ...]) -> str:
    if job == "linear_fit":
        return f"{private.LIBLINEAR_TYPES.get(arguments[3], ['LogisticRegression'])[0]}.fit"
    return f"{type(arguments[0]).__name__}.{job}"


def fit(svm: Any, X: Any, y: Floats, sample_weight: Floats, solver_type: int, kernel: str, random_seed: int) -> None:
    kind = getattr(fastsvm, name := private.LIBSVM_TYPES[solver_type])
    given = {key: getattr(svm, key) for key in PASSED_ON} | private.resolved(svm)
    given |= {"kernel": kernel, "random_state": random_seed}
    ours = kind(**{key: given[key] for key in defaults_of(kind) if key in given})
    weights = sample_weight if len(sample_weight) else None
    if svm.nu == 1:
        raise ValueError("at nu=1 the intercept is not unique.")
    if given["gamma"] == 0 and kernel not in ("linear", "precomputed"):
        raise ValueError("gamma is 0, or the variance of X has overflowed.")
    labels = y.astype(np.intp) if name.endswith("SVC") else y
    if name.endswith("SVC"):  # its NuSVC ignores class weights
        ours.class_weight = _class_weight(svm.class_weight_ if name == "SVC" else np.ones(1), labels, weights)
    ours.fit(private.kernel_matrix(svm, X) if callable(svm.kernel) else X, labels, weights)
    vars(svm).update(private.solution(ours))


def linear_fit(
    X: Data,
    y: Floats,
    is_sparse: bool,
    solver_type: int,
    tol: float,
    bias: float,
    C: float,
    class_weight: Floats,
    max_iter: int,
    seed: int,
    epsilon: float,
    sample_weight: Floats,
) -> tuple[Floats, Array]:
    """Gives LIBLINEAR's weights, whose last is that of a constant feature of size `bias`, and the iterations."""
    if solver_type not in private.LIBLINEAR_TYPES:
        raise ValueError("it is not an SVM.")
    name, formulation = private.LIBLINEAR_TYPES[solver_type]
    # scikit-learn warns of a count that reaches max_iter, so ours must end before that.
    ours = getattr(fastsvm, name)(**formulation, C=C, tol=tol, max_iter=max_iter - 1, fit_intercept=bias > 0)
    ours.intercept_scaling, weights = abs(bias), sample_weight if np.count_nonzero(sample_weight != 1) else None
    if name == "LinearSVC":
        ours.class_weight = _class_weight(class_weight, labels := y.astype(np.intp), weights)
        ours.fit(X, labels, weights)
    else:
        ours.epsilon = epsilon
        ours.fit(X, y, weights)
    rows = np.atleast_2d(ours.coef_)
    rows = np.column_stack([rows, ours.intercept_ / bias]) if bias > 0 else rows
    if "multi_class" in formulation and len(rows) == 1:  # it takes the difference of two classes' rows
        rows = np.vstack([-rows, rows]) / 2
    return np.asfortranarray(rows), np.array([ours.n_iter_], np.int32)


def _class_weight(factors: Floats, labels: Array, sample_weight: Floats | None) -> dict[int, float] | None:
    if not factors.all() or (sample_weight is not None and not np.bincount(labels, sample_weight).all()):
        raise ValueError("a class has no weight.")
    return dict(enumerate(factors.tolist())) if np.count_nonzero(factors != 1) else None


def predict(svm: Any, X: Data) -> Floats:
    return _model_of(svm, X).predict(X).astype(np.float64, copy=False)


def decision_function(svm: Any, X: Data) -> Floats:
    values = _model_of(svm, X).decision_function(X).reshape(X.shape[0], -1)
    return -values if private.sign_of(svm) < 0 else values


def predict_proba(svm: Any, X: Data) -> Floats:
    """scikit-learn's iteration runs on two classes too, and stops a little short of their closed form."""
    return couple(private.read_sigmoids(svm).log_odds(decision_function(svm, X)), len(svm.classes_), True)


def _model_of(svm: Any, X: Data) -> Predictor:
    """Made anew for each call: one that was kept would miss a change to the arrays, which are the user's."""
    if callable(svm.kernel) or svm.kernel == "precomputed":
        raise ValueError("with the kernel's values given, there is little left to compute.")
    if not routes.repays_takeover(X.shape[0], routes.shape_of(svm.support_vectors_), len(svm.n_support_)):
        raise ValueError("so few rows take it less time.")
    function = private.read_expansion(svm)
    rule: Rule = Novelty(np.array([-1, 1]), False) if hasattr(svm, "offset_") else Regression()
    if function.counts is not None:
        rule = OneVsOne(np.arange(len(function.counts)), shape="ovo")
    return Predictor(type(svm).__name__, Preprocessing(svm.shape_fit_[1]), function, rule, None, Planner(function))
