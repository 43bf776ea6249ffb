"""A Pipeline of an encoder, scalers and an SVM, or a search over one, folded into one model."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from copy import deepcopy
from importlib import import_module
from statistics import NormalDist
from typing import Any

import numpy as np

import fastsvm
from fastsvm._estimators.base import Estimator
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import Scaler, Scaling
from fastsvm._model.schema import EXTRAS, store_extras
from fastsvm._sklearn import wrappers

SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def as_one_model(model: Any) -> Any:
    """What saves, exports, explains or draws a model calls this first. Anything but a wrapper is returned as it is."""
    return fastsvm.from_sklearn(model) if is_wrapper(model) else model


def is_wrapper(model: Any) -> bool:
    return _is_pipeline(model) or _is_search(model) or wrappers.is_frozen(model) or wrappers.is_decider(model)


def _is_pipeline(model: Any) -> bool:
    return isinstance(model, getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", ()))


def _is_search(model: Any) -> bool:
    """Is it a search over parameters? Other libraries' count, if they have scikit-learn's attributes."""
    is_sklearns = isinstance(model, getattr(sys.modules.get("sklearn.model_selection._search"), "BaseSearchCV", ()))
    return is_sklearns or (not isinstance(model, Estimator) and hasattr(model, "best_estimator_"))


def steps_of(model: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The model's steps, in order and with their names, taken out of any pipelines and searches.

    A wrapper that decides the labels comes after the steps that it wraps.
    """
    if wrappers.is_frozen(model):
        yield from steps_of(model.estimator, name)
    elif wrappers.is_decider(model):
        yield from steps_of(wrappers.inside(model), name)
        yield name, model
    elif _is_pipeline(model):
        for inner_name, step in model.steps:
            if step is not None and not (isinstance(step, str) and step == "passthrough"):
                yield from steps_of(step, inner_name)
    elif _is_search(model):
        if not hasattr(model, "best_estimator_"):
            raise ValueError(f"This {type(model).__name__} has no model. Fit it, with refit=True.")
        yield from steps_of(model.best_estimator_, name)
    else:
        yield name, model


def own_copy(estimator: Estimator) -> Estimator:
    """A copy that shares no array with the original, but does share a callback or a kernel function."""
    original = estimator._underlying()
    functions = {id(value): value for value in vars(original).values() if callable(value)}
    return deepcopy(original, functions)


def fold(steps: list[tuple[str, Any]], estimator: Estimator) -> None:
    """Put the steps in front of any that the estimator has."""
    own = estimator._model_value().preprocessing
    folded = Preprocessing(own.features, index_base=own.index_base)
    for place, (name, step) in enumerate(steps):
        if isinstance(step, fastsvm.TableEncoder) and place == 0:
            folded = step._steps()
        else:
            folded = _followed_by(folded, *_read_scaler(name, step))
    if own.scaling:
        folded = _followed_by(folded, own.scaling, *own.scalers)
    _require_plain_features(own, folded)
    attributes = vars(estimator)
    attributes.pop("feature_names_in_", None)
    if not folded.table and hasattr(steps[0][1], "feature_names_in_"):
        attributes["feature_names_in_"] = steps[0][1].feature_names_in_.copy()
    estimator._add_extras(deepcopy(store_extras(folded)[EXTRAS]))


def _require_plain_features(own: Preprocessing, folded: Preprocessing) -> None:
    if own.table or own.is_imported:
        raise ValueError("The pipeline's last step reads its rows in a way of its own, so no step can go before it.")
    given = folded.table.features if folded.table else len(folded.scaling.factors) if folded.scaling else 0
    if given != own.features:
        raise ValueError(f"The pipeline's steps give {given} features, but its model was fitted on {own.features}.")


def _followed_by(steps: Preprocessing, scaling: Scaling, *scalers: Scaler) -> Preprocessing:
    joined = steps.scaling.then(scaling) if steps.scaling else scaling
    return steps._replace(scaling=joined, scalers=(*steps.scalers, *scalers))


def _read_scaler(name: str, step: Any) -> tuple[Scaling, Scaler]:
    """A fitted scaler's numbers, and the rule that gave them."""
    kind = type(step).__name__
    if kind not in SCALERS or type(step) is not getattr(sys.modules.get("sklearn.preprocessing"), kind, None):
        raise TypeError(
            f"The pipeline's step {name!r} is a {kind}, which cannot be folded into a model. Those that can are a "
            f"TableEncoder at the start, and {', '.join(SCALERS)}."
        )
    if getattr(step, "clip", False):
        raise TypeError(f"The pipeline's step {name!r} is a {kind} with clip=True, which a model's scaling cannot do.")
    import_module("sklearn.utils.validation").check_is_fitted(step)
    if kind == "MinMaxScaler":
        low, high = map(float, step.feature_range)
        rule = Scaler("range", gain=(high - low) / 2, shift=(high + low) / 2, is_foreign=True)
        return Scaling(step.scale_.astype(np.float64), step.min_.astype(np.float64)), rule
    if kind == "StandardScaler":
        rule = Scaler("standard", bool(step.with_mean), bool(step.with_std), is_foreign=True)
        centre = step.mean_
    elif kind == "RobustScaler":
        rule = _robust_rule(step)
        centre = step.center_
    else:
        rule = Scaler("maxabs", centres=False, is_foreign=True)
        centre = None
    factors = 1 / step.scale_.astype(np.float64) if rule.divides else np.ones(step.n_features_in_)
    return Scaling(factors, 0.0 - centre * factors if rule.centres else np.zeros(len(factors))), rule


def _robust_rule(step: Any) -> Scaler:
    low, high = (float(percent) / 100 for percent in step.quantile_range)
    gain = NormalDist().inv_cdf(high) - NormalDist().inv_cdf(low) if step.unit_variance and step.with_scaling else 1.0
    return Scaler("robust", bool(step.with_centering), bool(step.with_scaling), gain, 0.0, (low, high), is_foreign=True)
