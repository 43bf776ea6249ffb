"""What the estimators that have `partial_fit` share."""

from collections.abc import Set
from typing import Any

import numpy as np

from fastsvm._estimators.base import Estimator
from fastsvm._estimators.intake import STEPS, Intake, as_features, take_in_first_chunk, without_sigmoids
from fastsvm._estimators.routing import request_setter
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array
from fastsvm._validation.labels import distinct_labels, require_trainable


class ChunkedModel(Estimator):
    set_partial_fit_request = request_setter("partial_fit")

    def _take_chunk(self, X: Any) -> Intake:
        """Read a chunk of a stream. The first one settles how the later ones are read."""
        if not self._is_fitted:
            return take_in_first_chunk(self, X)
        model, X = as_features(self._model_value(), X)
        return Intake(prepare_rows(model, X), self._kept_features())

    def _kept_features(self) -> dict[str, Any]:
        kept = {name: vars(self)[name] for name in ("feature_names_in_", STEPS) if name in vars(self)}
        if STEPS in kept:
            kept[STEPS] = without_sigmoids(kept[STEPS])
        return kept | {"n_features_in_": self.n_features_in_}


def classes_of_stream(classifier: Any, classes: Any) -> Array:
    """Every class of the stream: from `partial_fit`'s argument, or from its earlier calls."""
    if isinstance(classifier.class_weight, str) and not classifier._is_fitted:
        raise ValueError("class_weight 'balanced' is not supported for partial_fit. Pass the weights as a dict.")
    known = np.asarray(classifier.classes_) if hasattr(classifier, "classes_") else None
    if classes is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit: list every label of the stream.")
        return known
    given = distinct_labels(np.ravel(list(classes) if isinstance(classes, Set) else classes))[0]
    require_trainable(given, 2 * len(given))
    if known is not None and given.tolist() != known.tolist():
        raise ValueError(f"classes={classes!r} is not the same as on last call, which had {known!r}.")
    return given
