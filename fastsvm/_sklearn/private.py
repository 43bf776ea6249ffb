"""All that fastsvm knows of the private parts of scikit-learn. `accel` checks it before it relies on it.

scikit-learn's kernel estimators predict from private copies of their attributes. Those have LIBSVM's signs, where
the first of two classes is the positive one. The public attributes have ours.
"""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._model.calibration import Sigmoids
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.normals import sum_by_pair
from fastsvm._model.schema import Attributes, read_svm, store_svm
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, take, to_csr, to_dense
from fastsvm._validation.fields import Fields

TRAINING_ROWS = "_BaseLibSVM__Xfit"  # kept for a kernel function, whose values `support_` then picks from
LIBSVM_TYPES = ("SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR")
LIBLINEAR_TYPES: dict[int, tuple[str, dict[str, str]]] = {  # the estimator for each of LIBLINEAR's solver numbers
    1: ("LinearSVC", {}),
    2: ("LinearSVC", {}),
    3: ("LinearSVC", {"loss": "hinge"}),
    4: ("LinearSVC", {"multi_class": "crammer_singer"}),
    5: ("LinearSVC", {"penalty": "l1"}),
    11: ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    12: ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    13: ("LinearSVR", {}),
}


class Seam(NamedTuple):
    """A function that scikit-learn calls once its own checks are done, and that calls LIBSVM or LIBLINEAR."""

    owner: Any
    name: str
    job: str


def has_probabilities() -> bool:
    """Does its SVC take `probability`? scikit-learn has announced that parameter's removal."""
    from sklearn.svm import SVC

    return "probability" in SVC().get_params()


def seams() -> list[Seam]:
    from sklearn.svm import _base

    owners = dict.fromkeys(("fit", "predict", "decision_function"), _base.BaseLibSVM)
    if has_probabilities():
        owners["predict_proba"] = _base.BaseSVC
    methods = []
    for job, owner in owners.items():
        methods += [Seam(owner, f"_dense_{job}", job), Seam(owner, f"_sparse_{job}", job)]
    return [*methods, Seam(_base.liblinear, "train_wrap", "linear_fit")]


def sign_of(svm: Any) -> float:
    """What turns LIBSVM's decision values into the public ones, and back."""
    return -1.0 if len(getattr(svm, "classes_", ())) == 2 else 1.0


def resolved(svm: Any) -> Attributes:
    """The parameters that `fit` settles before it reaches a seam."""
    as_given = getattr(svm, "probability", False)
    return {"gamma": svm._gamma, "probability": getattr(svm, "_effective_probability", as_given)}


def kernel_matrix(svm: Any, X: Any) -> Any:
    """The training rows' matrix under a kernel function. The rows are kept, for prediction."""
    setattr(svm, TRAINING_ROWS, X)
    return svm._compute_kernel(X)


def read_expansion(svm: Any) -> KernelExpansion:
    """The function that one of scikit-learn's kernel estimators predicts with, checked."""
    kernel = make_kernel(svm.kernel, float(svm._gamma), int(svm.degree), float(svm.coef0))
    classes = len(getattr(svm, "classes_", ()))
    if classes and len(svm._n_support) != classes:
        raise ValueError("The model has lost a class, whose weights were all zero. Fit it without that class.")
    sign = sign_of(svm)
    vectors = svm.support_vectors_
    coefficients = sign * to_dense(svm._dual_coef_)
    if svm._sparse:
        vectors = to_csr(vectors)
        coefficients = to_csr(coefficients)
    counts = svm._n_support if classes else None
    unchecked = KernelExpansion(kernel, vectors, coefficients, sign * svm._intercept_, svm.support_, counts)
    if callable(svm.kernel):
        unchecked = unchecked._replace(vectors=kernel.check_rows(getattr(svm, TRAINING_ROWS)), is_whole_batch=True)
    shape = {"shape_fit_": tuple(svm.shape_fit_), "n_features_in_": svm.shape_fit_[-1]}
    fields = Fields(store_svm(unchecked) | shape)
    return _with_normals(read_svm(fields, classes or None))


def _with_normals(function: KernelExpansion) -> KernelExpansion:
    """The function, with a linear kernel's weights if they are worth keeping."""
    if not function.kernel.is_linear:
        return function
    counts = function.counts
    if counts is not None and not routes.keeps_normals(function.support_shape, len(counts)):
        return function
    normals = sum_by_pair(function.vectors, None, to_dense(function.coefficients), counts, Team(1))
    return function._replace(normals=normals)


def read_sigmoids(svm: Any) -> Sigmoids:
    """Platt's sigmoids, which are empty if the estimator has no probabilities."""
    return Sigmoids(getattr(svm, "_probA", np.zeros(0)), getattr(svm, "_probB", np.zeros(0)))


def solution(ours: Any) -> Attributes:
    """What the seam of a fit leaves, from one of our kernel estimators."""
    sign = sign_of(ours)
    vectors = ours.support_vectors_
    is_classifier = hasattr(ours, "classes_")
    coefficients = np.ascontiguousarray(sign * to_dense(ours.dual_coef_))
    return {
        "support_": ours.support_.astype(np.int32, copy=False),
        "support_vectors_": in_sparse_interface(vectors),
        "_n_support": ours.n_support_ if is_classifier else np.repeat(ours.n_support_, 2),
        "dual_coef_": in_sparse_interface(_with_stored_zeros(coefficients)) if is_sparse(vectors) else coefficients,
        "intercept_": sign * ours.intercept_,
        "_probA": ours.probA_ if is_classifier else np.zeros(0),
        "_probB": ours.probB_ if is_classifier else np.zeros(0),
        "fit_status_": ours.fit_status_,
        "_num_iter": np.minimum(np.atleast_1d(ours.n_iter_), 2**31 - 1).astype(np.int32),
    }


def kernel_attributes(ours: Any) -> Attributes:
    """What a whole fit leaves, less the attributes that are simply ours."""
    solved = solution(ours)
    fitted = solved | {
        "_dual_coef_": solved["dual_coef_"],
        "_intercept_": solved["intercept_"],
        "dual_coef_": sign_of(ours) * solved["dual_coef_"],
        "intercept_": ours.intercept_.copy(),
        "_sparse": is_sparse(ours.support_vectors_),
        "_gamma": ours._gamma,
        "_effective_probability": len(solved["_probA"]) > 0,
    }
    function = ours._model_function()
    if callable(function.kernel.name):
        fitted |= _training_rows(function, ours.shape_fit_)
    return fitted


def _training_rows(function: KernelExpansion, shape: tuple[int, ...]) -> Attributes:
    """The training rows, which scikit-learn keeps for a kernel function.

    Where we kept only the support vectors, the first stands in for the other rows, whose values are never read.
    """
    if function.is_whole_batch:
        return {TRAINING_ROWS: function.vectors}
    places = np.zeros(shape[0] if len(function.support) else 0, np.intp)
    places[function.support] = np.arange(len(function.support))
    return {TRAINING_ROWS: take(function.vectors, places), "shape_fit_": (len(places), *shape[1:])}


def _with_stored_zeros(dense: Data) -> Data:
    """A CSR matrix that stores every value, because the sparse predictor reads `data` as the dense matrix."""
    rows, columns = dense.shape
    indices = np.tile(np.arange(columns), rows)
    starts = np.arange(rows + 1) * columns
    return to_csr((dense.ravel(), indices, starts), dense.shape)


def in_sparse_interface(X: Data) -> Data:
    """A sparse matrix in the container that scikit-learn's settings ask for, with the narrowest indices."""
    if not is_sparse(X):
        return X
    import scipy.sparse
    import sklearn

    X = to_csr((X.data, X.indices, X.indptr), X.shape)
    return scipy.sparse.csr_array(X) if sklearn.get_config().get("sparse_interface") == "sparray" else X


def _intercept_shift(sgd: Any) -> float:
    """What scikit-learn's SGD adds to our intercept. For one class it steps on 1 - offset, and ours on -offset."""
    return 1.0 if hasattr(sgd, "offset_") else 0.0


def averages(ours: Any) -> Attributes:
    """What averaged SGD needs to go on: the last iterate, beside the mean."""
    means, mean_intercepts = ours._coefficients()
    memory = getattr(ours, "_memory", {})
    weights = memory.get("weights", means.T).T
    intercepts = memory.get("intercepts", mean_intercepts)
    shift = _intercept_shift(ours)
    return {
        "_standard_coef": _as_their_coef(weights, means.dtype),
        "_standard_intercept": (intercepts + shift).astype(means.dtype),
        "_average_coef": _as_their_coef(means, means.dtype),
        "_average_intercept": (mean_intercepts + shift).astype(means.dtype),
    }


def _as_their_coef(rows: Array, dtype: Any) -> Array:
    """A copy of the weights, with a row for each problem, or as a vector if there is only one."""
    return np.array(rows[0] if len(rows) == 1 else rows, dtype, order="C")


def _as_our_weights(coef: Array) -> Floats:
    """A copy of the weights, with a column for each problem."""
    return np.array(np.atleast_2d(coef).T, np.float64, order="C")


def read_averages(sgd: Any) -> Attributes:
    """The state of scikit-learn's averaged SGD, as our estimators' `_memory`."""
    if not sgd.average or not hasattr(sgd, "_standard_coef"):
        return {}
    steps = max(sgd.t_ - sgd.average, 0.0)
    shift = _intercept_shift(sgd)
    last = _as_our_weights(sgd._standard_coef)
    mean = _as_our_weights(sgd._average_coef)
    return {
        "weights": last,
        "intercepts": sgd._standard_intercept.astype(np.float64) - shift,
        "weight_sums": steps * mean,
        "intercept_sums": steps * (sgd._average_intercept.astype(np.float64) - shift),
        "averaged": np.full(last.shape[1], float(steps)),
    }
