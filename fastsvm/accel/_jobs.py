"""What we do at each seam, with scikit-learn's arguments and results. A ValueError hands the job back."""

from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.kernel import couple
from fastsvm._estimators.protocol import defaults_of
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Novelty, OneVsOne, Regression, Rule
from fastsvm._planning import routes
from fastsvm._planning.costs import shape_of
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._sklearn import private

PASSED_ON = ("C", "nu", "epsilon", "degree", "coef0", "tol", "shrinking", "cache_size", "verbose", "max_iter")


def title(job: str, arguments: tuple[Any, ...]) -> str:
    """A call's name in the log, such as SVC.fit."""
    if job != "linear_fit":
        return f"{type(arguments[0]).__name__}.{job}"
    solver_type = arguments[3]
    name, _ = private.LIBLINEAR_TYPES.get(solver_type, ("LogisticRegression", {}))
    return f"{name}.fit"


def fit(svm: Any, X: Any, y: Floats, sample_weight: Floats, solver_type: int, kernel: str, random_seed: int) -> None:
    """Fit our namesake of a kernel estimator, and leave the solution in `svm` as LIBSVM would."""
    name = private.LIBSVM_TYPES[solver_type]
    kind = getattr(fastsvm, name)
    given = {key: getattr(svm, key) for key in PASSED_ON} | private.resolved(svm)
    given |= {"kernel": kernel, "random_state": random_seed}
    ours = kind(**{key: given[key] for key in defaults_of(kind) if key in given})
    weights = sample_weight if len(sample_weight) else None
    if svm.nu == 1:
        raise ValueError("at nu=1 the intercept is not unique.")
    if given["gamma"] == 0 and kernel not in ("linear", "precomputed"):
        raise ValueError("gamma is 0, or the variance of X has overflowed.")
    if name in ("SVC", "NuSVC"):
        y = y.astype(np.intp)
        factors = svm.class_weight_ if name == "SVC" else np.ones(1)  # its NuSVC ignores class weights
        ours.class_weight = _class_weight(factors, y, weights)
    if callable(svm.kernel):
        X = private.kernel_matrix(svm, X)
    ours.fit(X, y, weights)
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
    ours.intercept_scaling = abs(bias)
    weights = sample_weight if np.count_nonzero(sample_weight != 1) else None
    if name == "LinearSVC":
        y = y.astype(np.intp)
        ours.class_weight = _class_weight(class_weight, y, weights)
    else:
        ours.epsilon = epsilon
    ours.fit(X, y, weights)
    rows = np.atleast_2d(ours.coef_)
    if bias > 0:
        rows = np.column_stack([rows, ours.intercept_ / bias])
    if "multi_class" in formulation and len(rows) == 1:  # it takes the difference of two classes' rows
        rows = np.vstack([-rows, rows]) / 2
    return np.asfortranarray(rows), np.array([ours.n_iter_], np.int32)


def _class_weight(factors: Floats, labels: Array, sample_weight: Floats | None) -> dict[int, float] | None:
    """Our `class_weight`, from a factor for each class."""
    lacks_rows = sample_weight is not None and not np.bincount(labels, sample_weight).all()
    if lacks_rows or not factors.all():
        raise ValueError("a class has no weight.")
    return dict(enumerate(factors.tolist())) if np.count_nonzero(factors != 1) else None


def predict(svm: Any, X: Data) -> Floats:
    return _predictor_of(svm, X).predict(X).astype(np.float64, copy=False)


def decision_function(svm: Any, X: Data) -> Floats:
    values = _predictor_of(svm, X).decision_function(X).reshape(X.shape[0], -1)
    return -values if private.sign_of(svm) < 0 else values


def predict_proba(svm: Any, X: Data) -> Floats:
    """The probabilities by scikit-learn's iteration. It runs on two classes too, and stops short of the closed form."""
    log_odds = private.read_sigmoids(svm).log_odds(decision_function(svm, X))
    return couple(log_odds, len(svm.classes_), True)


def _predictor_of(svm: Any, X: Data) -> Predictor:
    """The estimator's predictor, made anew for each call: a kept one would miss a user's change to the arrays."""
    if callable(svm.kernel) or svm.kernel == "precomputed":
        raise ValueError("with the kernel's values given, there is little left to compute.")
    if not routes.repays_takeover(X.shape[0], shape_of(svm.support_vectors_), len(svm.n_support_)):
        raise ValueError("so few rows take it less time.")
    function = private.read_expansion(svm)
    rule: Rule
    if function.counts is not None:
        rule = OneVsOne(np.arange(len(function.counts)), shape="ovo")
    elif hasattr(svm, "offset_"):
        rule = Novelty(np.array([-1, 1]), False)
    else:
        rule = Regression()
    return Predictor(Model(type(svm).__name__, Preprocessing(svm.shape_fit_[1]), function, rule))
