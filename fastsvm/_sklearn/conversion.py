"""Fitted models to scikit-learn's estimators of the same names, and back."""

import math
from copy import deepcopy
from importlib import import_module
from typing import Any

import numpy as np

import fastsvm
from fastsvm._estimators import given
from fastsvm._estimators.base import Estimator, require_own_labels, single_model_of
from fastsvm._estimators.protocol import defaults_of
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import Scaling
from fastsvm._model.schema import Attributes, store_svm
from fastsvm._runtime.arrays import is_sparse, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._runtime.optional import optional
from fastsvm._sklearn import pipelines, private, wrappers

HOMES = {  # the module of each estimator that both libraries have
    **dict.fromkeys((*private.LIBSVM_TYPES, "LinearSVC", "LinearSVR"), "sklearn.svm"),
    **dict.fromkeys(("SGDClassifier", "SGDRegressor", "SGDOneClassSVM"), "sklearn.linear_model"),
}
# The attributes that mean the same in both libraries, where an estimator has them.
SHARED = ("classes_", "class_weight_", "n_features_in_", "feature_names_in_", "shape_fit_", "n_iter_", "t_")
ANSWERS = ("predict", "decision_function")


def to_sklearn(model: Any) -> Any:
    """The same fitted model as scikit-learn's estimator of that name, which needs no fastsvm to load or predict.

    It shares no array with the original. Parameters that scikit-learn lacks, and `report_`, are left behind. A search
    gives its best estimator, and a model that the command scaled gives a Pipeline that begins with the scaling.

    Parameters
    ----------
    model : estimator
        One of fastsvm's that has a namesake in scikit-learn, fitted.

    Returns
    -------
    scikit-learn estimator
        It predicts as `model` does.

    Examples
    --------
    >>> from fastsvm import SVC, to_sklearn
    >>> twin = to_sklearn(SVC(C=10).fit([[0], [1]], ["no", "yes"]))
    >>> type(twin).__module__, twin.predict([[0.9]]).tolist()
    ('sklearn.svm._classes', ['yes'])
    """
    value = single_model_of(model, "to_sklearn")
    require_own_labels(value, "scikit-learn's SVM")
    ours = model._underlying()
    name = _namesake(ours, {name: getattr(fastsvm, name) for name in HOMES}, "to_sklearn")
    if value.classes is not None and len(value.classes) < 2:
        raise ValueError("The model has one class, and scikit-learn's classifiers need two or more.")
    if value.shares_vectors:
        raise ValueError(
            "scikit-learn's SVMs cannot hold a compressed model's vectors, which three or more classes share."
        )
    kernel = value.function.kernel
    if isinstance(kernel.name, str) and not kernel.libsvm_name:
        raise ValueError(f"scikit-learn's SVMs have no {kernel.name!r} kernel, so the model cannot be converted.")
    twin = getattr(optional(HOMES[name], "sklearn"), name)()
    twin.set_params(**_parameters_for(twin, ours, value))
    is_calibrated = len(getattr(ours, "probA_", ())) > 0
    if is_calibrated and "probability" not in twin.get_params():
        warn(f"scikit-learn's {name} has no predict_proba, so the calibration is left behind.")
    fitted = private.kernel_attributes(ours) if name in private.LIBSVM_TYPES else _linear_attributes(ours)
    vars(twin).update(deepcopy(_attributes(ours, *SHARED, "offset_") | fitted))
    scaling = value.preprocessing.scaling
    return _after_scaling(twin, scaling, value.preprocessing) if scaling else twin


def from_sklearn(model: Any) -> Any:
    """The same fitted model as fastsvm's estimator of that name, to predict sooner, save or export.

    A Pipeline becomes one model, which encodes and scales its rows itself, and a search gives its best estimator. A
    threshold or a sigmoid calibration around them is stored in the model. The result shares no array with the
    original. If scikit-learn solved it, the status of its `report_` is `"unknown"`.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted. The estimator is any from `sklearn.svm`, or SGDClassifier, SGDRegressor or SGDOneClassSVM, or one of
        fastsvm's. Before it may come a `TableEncoder`, and then StandardScaler, MinMaxScaler, MaxAbsScaler and
        RobustScaler. Any other step gets a TypeError that names it. Around it may be FixedThresholdClassifier,
        TunedThresholdClassifierCV, and CalibratedClassifierCV with `method="sigmoid"` and `ensemble=False`.

    Returns
    -------
    estimator
        It predicts as `model` does.

    Examples
    --------
    >>> import sklearn.svm
    >>> from fastsvm import from_sklearn
    >>> ours = from_sklearn(sklearn.svm.SVC(C=10).fit([[0], [1]], ["no", "yes"]))
    >>> type(ours).__module__, ours.predict([[0.9]]).tolist()
    ('fastsvm', ['yes'])
    """
    steps = list(pipelines.steps_of(model))
    deciders: list[Any] = []
    while steps and wrappers.is_decider(steps[-1][1]):
        deciders.insert(0, steps.pop()[1])
    _, last = steps.pop() if steps else ("", model)
    ours = pipelines.own_copy(last) if isinstance(last, Estimator) else _from_estimator(last)
    if steps:
        pipelines.fold(steps, ours)
    for decider in deciders:
        wrappers.fold(decider, ours)
    return ours


def _from_estimator(model: Any) -> Any:
    kinds = {name: getattr(optional(home, "sklearn"), name) for name, home in HOMES.items()}
    name = _namesake(model, kinds, "from_sklearn")
    import_module("sklearn.utils.validation").check_is_fitted(model)
    our_kind = getattr(fastsvm, name)
    common_parameters = defaults_of(our_kind).keys() & kinds[name]().get_params().keys()
    ours = our_kind(**_attributes(model, *common_parameters))
    fitted = _read_kernel_svm(model) if name in private.LIBSVM_TYPES else _read_linear(model, ours)
    fitted |= _attributes(model, *SHARED)
    kernel = getattr(model, "kernel", None)
    ours._adopt(deepcopy(fitted, memo={id(kernel): kernel}))  # a kernel function is shared, and not copied
    if getattr(ours, "probability", None) == "deprecated":
        ours.probability = False
    ours._check_model()
    return ours


def _namesake(model: Any, kinds: dict[str, type], owner: str) -> str:
    """The name under which the model's class is among `kinds`. A subclass must predict as its base does."""
    actual = type(model)
    name = next((name for name, kind in kinds.items() if isinstance(model, kind)), None)
    if name is None:
        raise TypeError(
            f"{owner} takes an estimator that both libraries have ({', '.join(kinds)}), "
            f"not {actual.__module__}.{actual.__qualname__}."
        )
    if any(getattr(actual, method, None) is not getattr(kinds[name], method, None) for method in ANSWERS):
        raise TypeError(f"{owner} cannot convert {actual.__qualname__}, which predicts otherwise than {name} does.")
    return name


def _attributes(model: Any, *names: str) -> Attributes:
    """Those of the named attributes that the model has."""
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def _parameters_for(twin: Any, ours: Any, value: Model) -> Attributes:
    """The twin's parameters. It predicts with the kernel's as they stand, so it gets those that were fitted."""
    parameters = _attributes(ours, *twin.get_params())
    if "kernel" in parameters:
        kernel = value.function.kernel
        parameters["kernel"] = kernel.name
        parameters |= _attributes(kernel, *(name for name in kernel.parameters if name != "gamma"))
    if parameters.get("cache_size") == "auto":
        del parameters["cache_size"]
    if not parameters.get("probability", True):
        del parameters["probability"]  # any value but its default gets a warning
    return parameters


def _linear_attributes(ours: Any) -> Attributes:
    fitted = {"coef_": private.in_sparse_interface(ours.coef_)}
    if not hasattr(ours, "offset_"):
        fitted["intercept_"] = ours.intercept_
    if getattr(ours, "average", False):
        fitted |= private.averages(ours)
    return fitted


def _after_scaling(twin: Any, scaling: Scaling, preprocessing: Preprocessing) -> Any:
    """A Pipeline of the scaling and the twin.

    MinMaxScaler multiplies and adds, but refuses sparse rows. MaxAbsScaler takes them, and only divides.
    """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler

    if scaling.offsets.any():
        scaler = MinMaxScaler()
        scaler.scale_ = scaling.factors.copy()
        scaler.min_ = scaling.offsets.copy()
    else:
        scaler = MaxAbsScaler()
        with np.errstate(divide="ignore"):
            scaler.scale_ = 1 / scaling.factors
    scaler.n_features_in_ = preprocessing.features
    if preprocessing.names is not None:
        scaler.feature_names_in_ = vars(twin).pop("feature_names_in_")
    return make_pipeline(scaler, twin)


def _read_kernel_svm(svm: Any) -> Attributes:
    function = private.read_expansion(svm)
    fitted = store_svm(function) | {"fit_status_": int(svm.fit_status_)}
    if function.counts is None:
        return fitted
    slopes, offsets = private.read_sigmoids(svm)
    return fitted | {"probA_": slopes, "probB_": offsets, "margin_": np.full(len(function.intercepts), math.nan)}


def _read_linear(linear: Any, ours: Any) -> Attributes:
    weights = np.atleast_2d(to_dense(linear.coef_))
    fitted = given.hyperplanes(ours, weights, np.zeros(len(weights)), getattr(linear, "classes_", None))
    if is_sparse(linear.coef_):
        fitted["coef_"] = to_csr(linear.coef_)
    fitted |= _attributes(linear, "offset_" if "offset_" in fitted else "intercept_")
    if "_memory" in fitted:
        fitted["_memory"] = private.read_averages(linear)
    return fitted
