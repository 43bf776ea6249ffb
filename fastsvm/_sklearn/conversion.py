"""Fitted models to scikit-learn's estimators of the same names, and back."""

import math
from copy import deepcopy
from importlib import import_module
from typing import Any

import numpy as np

import fastsvm
from fastsvm._estimators import given
from fastsvm._estimators.base import Estimator, single_model_of
from fastsvm._estimators.protocol import defaults_of
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import Scaling
from fastsvm._model.schema import Attributes, store_svm
from fastsvm._runtime.arrays import is_sparse, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._runtime.optional import optional
from fastsvm._sklearn import pipelines, private

HOMES = dict.fromkeys((*private.LIBSVM_TYPES, "LinearSVC", "LinearSVR"), "sklearn.svm") | dict.fromkeys(
    ("SGDClassifier", "SGDRegressor", "SGDOneClassSVM"), "sklearn.linear_model"
)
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
    value, ours = single_model_of(model, "to_sklearn"), model._underlying()
    name = _namesake(ours, {name: getattr(fastsvm, name) for name in HOMES}, "to_sklearn")
    if value.classes is not None and len(value.classes) < 2:
        raise ValueError("The model has one class, and scikit-learn's classifiers need two or more.")
    if isinstance(kernel := value.function.kernel.name, str) and not value.function.kernel.libsvm_name:
        raise ValueError(f"scikit-learn's SVMs have no {kernel!r} kernel, so the model cannot be converted.")
    twin = getattr(optional(HOMES[name], "sklearn"), name)()
    twin.set_params(**_parameters_for(twin, ours, value))
    if len(getattr(ours, "probA_", ())) and "probability" not in twin.get_params():
        warn(f"scikit-learn's {name} has no predict_proba, so the calibration is left behind.")
    fitted = private.kernel_attributes(ours) if name in private.LIBSVM_TYPES else _linear_attributes(ours)
    vars(twin).update(deepcopy(_attributes(ours, *SHARED, "offset_") | fitted))
    scaling = value.preprocessing.scaling
    return _after_scaling(twin, scaling, value.preprocessing) if scaling else twin


def from_sklearn(model: Any) -> Any:
    """The same fitted model as fastsvm's estimator of that name, to predict sooner, save or export.

    A Pipeline becomes one model, which encodes and scales its rows itself, and a search gives its best estimator. The
    result shares no array with the original. If scikit-learn solved it, the status of its `report_` is `"unknown"`.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted. The estimator is any from `sklearn.svm`, or SGDClassifier, SGDRegressor or SGDOneClassSVM, or one of
        fastsvm's. Before it may come a `TableEncoder`, and then StandardScaler, MinMaxScaler, MaxAbsScaler and
        RobustScaler. Any other step gets a TypeError that names it.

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
    *steps, (_, last) = [*pipelines.steps_of(model)] or [("", model)]
    ours = pipelines.own_copy(last) if isinstance(last, Estimator) else _from_estimator(last)
    if steps:
        pipelines.fold(steps, ours)
    return ours


def _from_estimator(model: Any) -> Any:
    kinds = {name: getattr(optional(home, "sklearn"), name) for name, home in HOMES.items()}
    kind = getattr(fastsvm, name := _namesake(model, kinds, "from_sklearn"))
    import_module("sklearn.utils.validation").check_is_fitted(model)
    ours = kind(**_attributes(model, *(defaults_of(kind).keys() & kinds[name]().get_params().keys())))
    fitted = _read_kernel_svm(model) if name in private.LIBSVM_TYPES else _read_linear(model, ours)
    fitted |= _attributes(model, *SHARED)
    ours._adopt(deepcopy(fitted, {id(kernel := getattr(model, "kernel", None)): kernel}))
    if getattr(ours, "probability", None) == "deprecated":
        ours.probability = False
    ours._check_model()
    return ours


def _namesake(model: Any, kinds: dict[str, type], owner: str) -> str:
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
    return {name: value for name in names if (value := getattr(model, name, model)) is not model}


def _parameters_for(twin: Any, ours: Any, value: Model) -> Attributes:
    """scikit-learn predicts with the kernel's parameters as they are now, and we with those that were fitted."""
    parameters = _attributes(ours, *twin.get_params())
    if "kernel" in parameters:
        kernel = value.function.kernel
        parameters |= {"kernel": kernel.name} | _attributes(kernel, *(set(kernel.parameters) - {"gamma"}))
    if not parameters.get("probability", True):
        del parameters["probability"]  # any value but its default gets a warning
    return parameters


def _linear_attributes(ours: Any) -> Attributes:
    fitted = {"coef_": private.in_sparse_interface(ours.coef_)}
    fitted |= {} if hasattr(ours, "offset_") else {"intercept_": ours.intercept_}
    return fitted | (private.averages(ours) if getattr(ours, "average", False) else {})


def _after_scaling(twin: Any, scaling: Scaling, preprocessing: Preprocessing) -> Any:
    """MinMaxScaler multiplies and adds, but refuses sparse rows. MaxAbsScaler takes them, and only divides."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler

    if scaling.offsets.any():
        scaler, fitted = MinMaxScaler(), {"scale_": scaling.factors.copy(), "min_": scaling.offsets.copy()}
    else:
        with np.errstate(divide="ignore"):
            scaler, fitted = MaxAbsScaler(), {"scale_": 1 / scaling.factors}
    vars(scaler).update(fitted, n_features_in_=preprocessing.features)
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
    fitted |= {"coef_": to_csr(linear.coef_)} if is_sparse(linear.coef_) else {}
    fitted |= _attributes(linear, "offset_" if "offset_" in fitted else "intercept_")
    return fitted | ({"_memory": private.read_averages(linear)} if "_memory" in fitted else {})
