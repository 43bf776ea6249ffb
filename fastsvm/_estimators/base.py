"""What every estimator shares: its settings for a fit, and its attributes as a model value."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import fastsvm
from fastsvm import _model, _predict
from fastsvm._estimators.intake import STEPS, as_features
from fastsvm._estimators.protocol import Component
from fastsvm._estimators.registration import KnownToSkl2onnx
from fastsvm._estimators.routing import get_metadata_routing, request_setter
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import warn
from fastsvm._solve.settings import Settings, cache_bytes
from fastsvm._validation.fields import Fields

if TYPE_CHECKING:
    from fastsvm._model.model import Model
    from fastsvm._model.preprocessing import Preprocessing
    from fastsvm._model.rules import Rule
    from fastsvm._predict.plan import Planner


class _Docstring:
    """A public class's `__doc__`. Its Parameters and Attributes are added when it is read, which spares the import."""

    def __init__(self, kind: type, own: str) -> None:
        self.kind = kind
        self.own = own

    def __get__(self, instance: object, owner: type | None = None) -> str:
        from fastsvm._estimators.docstrings import complete

        return complete(self.kind, self.own)


class Estimator(Component, metaclass=KnownToSkl2onnx):
    _estimator_type: ClassVar[str]
    _takes_columns: ClassVar[bool] = False  # y may have several
    n_jobs: int | None
    set_fit_request = request_setter("fit")
    get_metadata_routing = get_metadata_routing

    def __init_subclass__(cls, **options: Any) -> None:
        """Pickles name a class by its module, and only the public one is a promise."""
        super().__init_subclass__(**options)
        if cls.__module__.startswith("fastsvm.") and cls.__name__ in fastsvm.__all__ and cls.__doc__:
            cls.__doc__ = _Docstring(cls, cls.__doc__)
        if cls.__module__.startswith("fastsvm._") and cls.__name__ in fastsvm.__all__:
            cls.__module__ = "fastsvm"

    def onnx_parser(self) -> Callable[..., list[Any]]:
        """The hook by which `skl2onnx.to_onnx` converts this estimator, alone or in a wrapper.

        Returns
        -------
        callable
            What skl2onnx calls to learn the outputs.
        """
        from fastsvm._export.skl2onnx import parser_for

        return parser_for(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        try:
            tags = super().__sklearn_tags__()  # type: ignore[misc]
        except AttributeError:  # no BaseEstimator is mixed in behind us
            tags = utils.Tags(None, utils.TargetTags(required=False))
            tags.transformer_tags = utils.TransformerTags() if hasattr(self, "transform") else None
        kind = self._estimator_type
        tags.estimator_type = kind
        tags.target_tags.required = kind != "outlier_detector"
        tags.target_tags.multi_output = self._takes_columns and kind == "regressor"
        tags.classifier_tags = utils.ClassifierTags(multi_label=self._takes_columns) if kind == "classifier" else None
        tags.regressor_tags = utils.RegressorTags() if kind == "regressor" else None
        tags.input_tags.pairwise = self._is_pairwise()
        tags.input_tags.sparse = not self._is_pairwise()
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

    def _begin(self) -> Settings:
        """Check the parameters and start the clock."""
        began = time.monotonic()
        own = vars(self)
        self._check_parameters()
        return Settings(
            tol=-math.inf if own.get("tol") is None else float(own["tol"]),
            max_iter=min(int(own["max_iter"]), 2**62),
            deadline=began + float(own["max_time"] or math.inf),
            threads=thread_count(own["n_jobs"]),
            callback=own["callback"],
            verbose=bool(own["verbose"]),
            shrinking=bool(own.get("shrinking", True)),
            cache_bytes=cache_bytes(own.get("cache_size", 0)),
            may_grow_cache=own.get("cache_size") == "auto",
        )

    def _model_value(self) -> Model:
        """A view of the attributes, which stay the only copy because users assign to them."""
        model = self._model_by_rule()
        extras = vars(self).get(STEPS)
        if not extras or not (_model.schema.THRESHOLD in extras or _model.schema.CLASS_SIGMOIDS in extras):
            return model
        cached = self._cached  # `_steps` has emptied it if the extras are new
        if cached["decision"] is None:
            cached["decision"] = _model.choices.read_decision(model, extras)
        return model._replace(decision=cached["decision"])

    def _model_by_rule(self) -> Model:
        """The model value, without any threshold."""
        self._require_fitted()
        preprocessing = _model.schema.read_preprocessing(vars(self), getattr(self, "n_features_in_", 0), self._steps())
        return _model.model.Model(
            type(self).__name__, preprocessing, self._model_function(), self._model_rule(), self._model_calibration()
        )

    def _add_extras(self, extras: dict[str, Any]) -> None:
        vars(self)[STEPS] = vars(self).get(STEPS, {}) | extras

    def _adopt(self, fitted: dict[str, Any]) -> None:
        """Replace the model. A threshold that the last one had is dropped, if it does not suit the new one."""
        super()._adopt(fitted)
        extras = fitted.get(STEPS)
        if not extras or _model.schema.THRESHOLD not in extras:
            return
        cause = _model.choices.why_not_threshold(self._model_by_rule(), extras)
        if cause:
            vars(self)[STEPS] = {key: value for key, value in extras.items() if key != _model.schema.THRESHOLD}
            warn(f"The new model cannot keep the old one's threshold: {cause}.")

    def _steps(self) -> Preprocessing | None:
        """The stored steps that turn a user's rows into features. They are kept once read, because reading them takes
        longer than predicting a single row."""
        extras = vars(self).get(STEPS)
        if not extras:
            return None
        cached = vars(self).setdefault("_cached", {})
        if cached.get("extras") is not extras:
            cached.update(steps=_model.schema.read_steps(extras), records=None, decision=None, extras=extras)
        steps: Preprocessing = cached["steps"]
        return steps

    def _model_function(self) -> Any:
        """The function, checked. It is kept until the attributes that it was read from are replaced."""
        own = vars(self)
        kept = self._cached.get("function")
        if kept is None or kept.coefficients is not own["dual_coef_"] or kept.intercepts is not own["intercept_"]:
            kept = self._cached["function"] = self._check_model()
        return kept

    def _planner(self, function: Any) -> Planner:
        """The planner of this estimator's function. It is kept, with its packed rows, until another function comes."""
        planner: Planner | None = self._cached.get("planner")
        if planner is None or planner.function is not function:
            planner = self._cached["planner"] = _predict.plan.Planner(function)
        return planner

    def _model_rule(self) -> Rule:
        raise NotImplementedError

    def _model_calibration(self) -> Any:
        return _model.schema.read_calibration(vars(self))

    def _read_function(self, fields: Fields) -> Any:
        """Raise unless the fitted attributes agree with each other. Native code relies on that."""
        raise NotImplementedError

    def _compressed_attributes(self, function: Any) -> dict[str, Any]:
        """The attributes that change when a kernel model gets this smaller function, with a row of weights a column."""
        raise NotImplementedError

    def _check_model(self) -> Any:
        fields = Fields(vars(self))
        _model.schema.check_preprocessing(fields)
        return self._read_function(fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        extras = vars(self).get(STEPS, {})
        if self._is_fitted and any(key in extras for key in _model.schema.CHOICES):
            _model.choices.check_choices(Fields(extras), self._model_by_rule())

    def _call_model(self, method: str, X: Any) -> Any:
        model, X = as_features(self._model_value(), X, vars(self).get("_cached"))
        predictor = _predict.predictor.Predictor(model, self._planner(model.function))
        n_jobs = None if self.n_jobs is None else self._checked("n_jobs")  # a check takes a twentieth of a row's time
        return getattr(predictor, method)(X, n_jobs)

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Any, Any]:
        """The predictions, the targets and the weights, in memory."""
        return self.predict(X), y, sample_weight  # type: ignore[attr-defined]


def single_model_of(estimator: Any, owner: str) -> Model:
    """`model_of`, for a caller that cannot handle several targets or labels a row."""
    model = model_of(estimator, owner)
    if model.has_columns:
        raise ValueError(f"{owner} takes a model with one target or label a row, and this has several. Fit each apart.")
    return model


def model_of(estimator: Any, owner: str) -> Model:
    """The estimator's model value, which exporters and plots read. `owner` names the caller in an error."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"{owner} takes one of fastsvm's estimators, not {type(estimator)}.")
    model = estimator._underlying()._model_value()
    if model.classes is not None and not len(model.classes):
        raise ValueError(f"{owner} needs the model's classes_. Set it along with coef_.")
    return model


def require_own_labels(model: Model, holder: str) -> None:
    """Refuse a model with a threshold, for a format that would lose it. `holder` names the format."""
    if model.decision is not None:
        what = "labels that go by probabilities" if model.labels.size > 2 else "a threshold"
        raise ValueError(f"{holder} cannot hold {what}. Use a .fsvm file, ONNX or a C header.")
