"""scikit-learn's protocol of parameters, clones and fitted state, without importing it."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self, cast

from fastsvm import _model
from fastsvm._estimators.intake import STEPS
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.errors import NotFittedError, as_in_sklearn
from fastsvm._validation.parameters import CONSTRAINTS, Constraint, check_parameter

LOST_SCORER = "_lost_scorer"  # marks a search whose scoring function a .fsvm file left out
CANCELLATION = "_cancellation"  # how far a linear model's terms cancelled in the training rows
COMPRESSION = "compression_"
# A fit sets these only sometimes, so it drops the last fit's.
OPTIONAL_NAMES = (
    "n_features_in_",
    "feature_names_in_",
    CANCELLATION,
    COMPRESSION,
    "_compressed",
    STEPS,
    "_training_rows",
    "best_estimator_",
    "refit_time_",
    LOST_SCORER,
    "multilabel_",
    "n_outputs_",
)
# What a clone keeps besides the parameters. The last two belong to scikit-learn's mix-ins.
CLONED_SETTINGS = (STEPS, "_requests", "_metadata_request", "_sklearn_output_config")


def defaults_of(kind: type[Component]) -> dict[str, Any]:
    return _defaults_in(kind.__init__)


@cache
def _defaults_in(constructor: Callable[..., None]) -> dict[str, Any]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return dict(sorted((parameter.name, parameter.default) for parameter in named))


@cache
def _accepted_defaults(kind: Any) -> list[tuple[str, Any]]:
    """Each constrained parameter, with its default if that needs no check."""
    defaults = defaults_of(kind)
    unlike_any = object()
    accepted = []
    for name, constraint in kind._constraints.items():
        is_accepted = name in defaults and constraint.accepts(defaults[name])
        accepted.append((name, defaults[name] if is_accepted else unlike_any))
    return accepted


class Component:
    """What estimators and TableEncoder share."""

    _constraints: ClassVar[dict[str, Constraint]] = CONSTRAINTS
    _is_fitted = False
    _cached: dict[str, Any]  # what belongs to this model but is never saved, such as rows packed for this CPU
    n_features_in_: int
    feature_names_in_: Array

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters, as they are now set.

        Parameters
        ----------
        deep : bool, default=True
            Add the parameters of any value that has its own, as `name__inner`.

        Returns
        -------
        dict
            The values by name.
        """
        params = {name: getattr(self, name) for name in defaults_of(type(self))}
        if not deep:
            return params
        for name, value in list(params.items()):
            if hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{inner}": x for inner, x in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's parameters. Their values are checked by `fit`.

        Parameters
        ----------
        **params
            New values by name. `name__inner` reaches into a value that has parameters of its own.

        Returns
        -------
        self
            This estimator.
        """
        known = list(defaults_of(type(self)))
        for key in params:
            if key.partition("__")[0] not in known:
                raise ValueError(f"Invalid parameter {key!r} for estimator {self}. Valid parameters are: {known}.")
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._changed().items())
        return f"{type(self).__name__}({arguments})"

    def _changed(self) -> dict[str, Any]:
        """The parameters that are not at their defaults."""
        defaults = defaults_of(type(self))
        return {name: x for name, x in self.get_params(deep=False).items() if repr(x) != repr(defaults[name])}

    def _repr_html_(self) -> str | None:
        """The box that a notebook shows. After scikit-learn's `set_config(display="text")` it is None, for no HTML."""
        from fastsvm._estimators.display import box

        is_plain = "sklearn" in sys.modules and sys.modules["sklearn"].get_config()["display"] == "text"
        return None if is_plain else box(self, list(self._changed()))

    def _get_params_html(self, *_: Any, **__: Any) -> Any:
        from fastsvm._estimators.display import parts

        return parts(self, list(self._changed()))

    def __getstate__(self) -> dict[str, Any]:
        return _model.state.take_state(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that was added after the state was taken gets its default.
        defaults = {name: x for name, x in defaults_of(type(self)).items() if x is not inspect.Parameter.empty}
        self.__dict__ = defaults | _model.state.restore_state(state)
        if vars(self).get("_is_fitted"):
            self._cached = {}
            self._check_model()

    def __sklearn_clone__(self) -> Self:
        from copy import copy

        from sklearn.base import clone

        twin = type(self)(**{name: clone(value, safe=False) for name, value in self.get_params(deep=False).items()})
        vars(twin).update({name: copy(vars(self)[name]) for name in CLONED_SETTINGS if name in vars(self)})
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` untouched, as cloning requires."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)

    def _check_parameters(self) -> None:
        own = vars(self)
        for name, default in _accepted_defaults(cast(Any, type(self))):
            if own.get(name, default) is not default:
                self._checked(name)

    def _checked(self, name: str) -> Any:
        return check_parameter(type(self).__name__, name, getattr(self, name), self._constraints[name])

    def _check_model(self) -> Any:
        """Raise unless the fitted attributes agree with each other."""
        raise NotImplementedError

    def _require_fitted(self) -> None:
        if not self._is_fitted:
            raise as_in_sklearn(NotFittedError)(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with training data first."
            )

    def _fitted_attributes(self) -> dict[str, Any]:
        """All that is not a parameter: what a fit left, or a user set by hand. The arrays are shared."""
        parameters = defaults_of(type(self))
        return {name: value for name, value in vars(self).items() if name not in parameters and name != "_cached"}

    def _adopt(self, fitted: dict[str, Any]) -> None:
        """Replace the model in one step, so that no failure or interruption leaves half of one."""
        kept = vars(self).copy()
        for name in OPTIONAL_NAMES:
            kept.pop(name, None)
        kept.update(fitted, _is_fitted=True, _cached={})
        self.__dict__ = kept
