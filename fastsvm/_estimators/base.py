"""scikit-learn's estimator protocol, without importing it."""

from __future__ import annotations

import inspect
import math
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import fastsvm
from fastsvm import _model
from fastsvm._estimators.intake import STEPS
from fastsvm._estimators.registration import KnownToSkl2onnx
from fastsvm._estimators.routing import get_metadata_routing, request_setter
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import NotFittedError, as_in_sklearn
from fastsvm._solve.settings import Settings
from fastsvm._validation.fields import Fields
from fastsvm._validation.names import is_frame
from fastsvm._validation.parameters import CONSTRAINTS, Constraint, check_parameter

if TYPE_CHECKING:
    from fastsvm._model.model import Model
    from fastsvm._model.rules import Rule

# A fit sets these only sometimes, so it drops the last fit's.
OPTIONAL_NAMES = (
    "n_features_in_",
    "feature_names_in_",
    STEPS,
    "_training_rows",
    "best_estimator_",
    "refit_time_",
    "multilabel_",
    "n_outputs_",
)
# What a clone keeps besides the parameters. The last two belong to scikit-learn's mix-ins.
CLONED_SETTINGS = (STEPS, "_requests", "_metadata_request", "_sklearn_output_config")


def defaults_of(kind: type[Estimator]) -> dict[str, Any]:
    return _defaults_in(kind.__init__)


@cache
def _defaults_in(constructor: Callable[..., None]) -> dict[str, Any]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return dict(sorted((parameter.name, parameter.default) for parameter in named))


@cache
def _accepted_defaults(kind: Any) -> list[tuple[str, Any]]:
    """Each constrained parameter, with its default if that needs no check."""
    defaults, unlike_any = defaults_of(kind), object()
    accepted = {
        name: x for name, x in defaults.items() if name in kind._constraints and kind._constraints[name].accepts(x)
    }
    return [(name, accepted.get(name, unlike_any)) for name in kind._constraints]


class _Docstring:
    """A public class's `__doc__`. Its Parameters and Attributes are added when it is read, which spares the import."""

    def __init__(self, kind: type, own: str) -> None:
        self.kind, self.own = kind, own

    def __get__(self, instance: object, owner: type | None = None) -> str:
        from fastsvm._runtime.docstrings import complete

        return complete(self.kind, self.own)


class Estimator(metaclass=KnownToSkl2onnx):
    _constraints: ClassVar[dict[str, Constraint]] = CONSTRAINTS
    _estimator_type: ClassVar[str]
    _takes_columns: ClassVar[bool] = False  # y may have several
    _is_fitted = False
    _cached: dict[str, Any]  # what belongs to this model but is never saved, such as rows packed for this CPU
    n_features_in_: int
    feature_names_in_: Array
    set_fit_request, get_metadata_routing = request_setter("fit"), get_metadata_routing

    def __init_subclass__(cls, **options: Any) -> None:
        """Pickles name a class by its module, and only the public one is a promise."""
        super().__init_subclass__(**options)
        if cls.__module__.startswith("fastsvm.") and cls.__name__ in fastsvm.__all__ and cls.__doc__:
            cls.__doc__ = _Docstring(cls, cls.__doc__)  # type: ignore[assignment]
        if cls.__module__.startswith("fastsvm._") and cls.__name__ in fastsvm.__all__:
            cls.__module__ = "fastsvm"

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
        for name, value in list(params.items()) if deep else ():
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

    def onnx_parser(self) -> Callable[..., list[Any]]:
        """The hook by which `skl2onnx.to_onnx` converts this estimator, alone or in a wrapper.

        Returns
        -------
        callable
            What skl2onnx calls to learn the outputs.
        """
        from fastsvm._export.skl2onnx import parser_for

        return parser_for(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._changed().items())})"

    def _changed(self) -> dict[str, Any]:
        defaults = defaults_of(type(self))
        return {name: x for name, x in self.get_params(deep=False).items() if repr(x) != repr(defaults[name])}

    def _repr_html_(self) -> str | None:
        """None, which a notebook takes for no HTML, after scikit-learn's `set_config(display="text")`."""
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

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        try:
            tags = super().__sklearn_tags__()  # type: ignore[misc]
        except AttributeError:  # no BaseEstimator is mixed in behind us
            tags = utils.Tags(None, utils.TargetTags(required=False))
            tags.transformer_tags = utils.TransformerTags() if hasattr(self, "transform") else None
        tags.estimator_type = kind = self._estimator_type
        tags.target_tags.required = kind != "outlier_detector"
        tags.target_tags.multi_output = self._takes_columns and kind == "regressor"
        tags.classifier_tags = utils.ClassifierTags(multi_label=self._takes_columns) if kind == "classifier" else None
        tags.regressor_tags = utils.RegressorTags() if kind == "regressor" else None
        tags.input_tags.pairwise, tags.input_tags.sparse = self._is_pairwise(), not self._is_pairwise()
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The tags of scikit-learn before 1.6."""
        return {
            "pairwise": self._is_pairwise(),
            "multioutput": self._takes_columns and self._estimator_type == "regressor",
            "requires_y": self._estimator_type != "outlier_detector",
            "_xfail_checks": {"check_sample_weights_invariance": "It asks for more digits than tol gives."},
        }

    def _is_pairwise(self) -> bool:
        return bool(getattr(self, "kernel", None) == "precomputed")

    def _underlying(self) -> Estimator:
        """The local, fitted estimator that this one predicts with."""
        self._require_fitted()
        return self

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

    def _begin(self) -> Settings:
        """Check the parameters and start the clock."""
        began, own = time.monotonic(), vars(self)
        self._check_parameters()
        return Settings(
            tol=-math.inf if own["tol"] is None else float(own["tol"]),
            max_iter=min(int(own["max_iter"]), 2**62),
            deadline=began + float(own["max_time"] or math.inf),
            threads=thread_count(own["n_jobs"]),
            callback=own["callback"],
            verbose=bool(own["verbose"]),
            shrinking=bool(own.get("shrinking", True)),
            cache_bytes=float(own.get("cache_size", 0)) * 2**20,
        )

    def _model_value(self) -> Model:
        """A view of the attributes, which stay the only copy because users assign to them."""
        self._require_fitted()
        preprocessing = _model.schema.read_preprocessing(vars(self), getattr(self, "n_features_in_", 0))
        return _model.model.Model(
            type(self).__name__, preprocessing, self._model_function(), self._model_rule(), self._model_calibration()
        )

    def _model_function(self) -> Any:
        """It is kept, with its packed rows, until the attributes that it was read from are replaced."""
        own, kept = vars(self), self._cached.get("function")
        if kept is None or kept.coefficients is not own["dual_coef_"] or kept.intercepts is not own["intercept_"]:
            kept = self._cached["function"] = self._check_model()
        return kept

    def _model_rule(self) -> Rule:
        raise NotImplementedError

    def _model_calibration(self) -> Any:
        return _model.schema.read_calibration(vars(self))

    def _read_function(self, fields: Fields) -> Any:
        """Raise unless the fitted attributes agree with each other. Native code relies on that."""
        raise NotImplementedError

    def _check_model(self) -> Any:
        _model.schema.check_preprocessing(fields := Fields(vars(self)))
        return self._read_function(fields)

    def _call_model(self, method: str, X: Any) -> Any:
        model = self._model_value()
        return getattr(model, method)(encoded(model, X), self._checked("n_jobs"))

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Any, Any]:
        """The predictions, the targets and the weights, in memory."""
        return self.predict(X), y, sample_weight  # type: ignore[attr-defined]

    def _require_fitted(self) -> None:
        if not self._is_fitted:
            raise as_in_sklearn(NotFittedError)(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with training data first."
            )

    def _adopt(self, fitted: dict[str, Any]) -> None:
        """Replace the model in one step, so that no failure or interruption leaves half of one."""
        kept = vars(self).copy()
        for name in OPTIONAL_NAMES:
            kept.pop(name, None)
        kept.update(fitted, _is_fitted=True, _cached={})
        self.__dict__ = kept


def encoded(model: Model, X: Any) -> Any:
    """A frame is read as the table was that the command trained on."""
    if (table := model.preprocessing.table) is None or not is_frame(X):
        return X
    from fastsvm._tables.frames import encode

    return encode(X, table)


def single_model_of(estimator: Any, owner: str) -> Model:
    if (model := model_of(estimator, owner)).has_columns:
        raise ValueError(f"{owner} takes a model with one target or label a row, and this has several. Fit each apart.")
    return model


def model_of(estimator: Any, owner: str) -> Model:
    """What exporters and plots read."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"{owner} takes one of fastsvm's estimators, not {type(estimator)}.")
    model = estimator._underlying()._model_value()
    if model.classes is not None and not len(model.classes):
        raise ValueError(f"{owner} needs the model's classes_. Set it along with coef_.")
    return model
