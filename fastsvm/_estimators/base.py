"""scikit-learn's estimator protocol, without importing it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._errors import NotFittedError, as_in_sklearn
from fastsvm._estimators.inputs import as_vector, as_weights
from fastsvm._estimators.parameters import RULES, Rule, check_parameter
from fastsvm._types import Array


def defaults_of(kind: type[Estimator]) -> dict[str, Any]:
    return _defaults_in(kind.__init__)


@cache
def _defaults_in(constructor: Callable[..., None]) -> dict[str, Any]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return dict(sorted((parameter.name, parameter.default) for parameter in named))


class Estimator:
    _rules: ClassVar[dict[str, Rule]] = RULES
    n_features_in_: int

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters. `deep` adds those of any that has its own."""
        params = {name: getattr(self, name) for name in defaults_of(type(self))}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{inner}": x for inner, x in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's parameters. They are checked by `fit`."""
        known = defaults_of(type(self))
        for key in params:
            if key.partition("__")[0] not in known:
                raise ValueError(
                    f"Invalid parameter {key!r} for estimator {self}. Valid parameters are: {list(known)}."
                )
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        defaults, params = defaults_of(type(self)), self.get_params(deep=False)
        changed = [f"{name}={value!r}" for name, value in params.items() if repr(value) != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` untouched, as cloning requires."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)

    def _check_parameters(self) -> None:
        for name in defaults_of(type(self)):
            if name in self._rules:  # a user's subclass may have more
                self._checked(name)

    def _checked(self, name: str) -> Any:
        return check_parameter(self, name, self._rules[name])

    def _require_fitted(self) -> None:
        if "n_features_in_" not in vars(self):
            raise as_in_sklearn(NotFittedError)(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with training data first."
            )

    def _require_same_features(self, features: int) -> None:
        if features != self.n_features_in_:
            raise ValueError(
                f"X has {features} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Pass the columns that it was fitted on."
            )

    def _adopt(self, fitted: dict[str, Any]) -> None:
        """Replace the model in one step, so that no failure or interruption leaves half of one."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_") or name.endswith("__")}
        self.__dict__ = kept | fitted


class Classifier(Estimator):
    classes_: Array

    def predict(self, X: Any) -> Array:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are predicted right."""
        predicted = self.predict(X)
        truth = as_vector(y, len(predicted))
        if (truth.dtype.kind in "US") != (
            predicted.dtype.kind in "US"
        ) and "O" not in truth.dtype.kind + predicted.dtype.kind:
            raise ValueError("Labels in y and classes_ mix strings and numbers. Pass y in the type that fit saw.")
        return float(np.average(predicted == truth, weights=as_weights(sample_weight, len(truth))))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags, tags.target_tags.required = "classifier", ClassifierTags(), True
        return tags
