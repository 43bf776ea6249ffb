"""A model for each fold: from what the folds share if that is proved to be right, and else from a plain fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, Data, Indices
from fastsvm._runtime.errors import raising_warnings
from fastsvm._selection.sharing import shared_by_folds


class Declined(Exception):
    """The job is scikit-learn's: it does what we do not, or it has an error that is scikit-learn's to report."""


@contextmanager
def declining(*kinds: type[Exception]) -> Iterator[None]:
    """For the steps that scikit-learn would take too, and so would fail in too. Never for a shortcut's own."""
    kinds = kinds or (ValueError, TypeError, Warning)
    try:
        yield
    except kinds:
        raise Declined from None


class Folds:
    """`fit` gives a fold's model, and its held-out rows in the form that the model takes. Threads may share it."""

    def __init__(self, estimator: Any, X: Data, fits: int) -> None:
        self.kind = type(estimator)
        self.parameters = estimator.get_params(deep=False)
        self.X = X
        self.shared = shared_by_folds(estimator, X, fits)

    def fit(self, y: Array, train: Indices, test: Indices, **changes: Any) -> tuple[Any, Data]:
        parameters = self.parameters | changes
        return self._fit_shared(y, train, test, parameters) or self._fit_plainly(y, train, test, parameters)

    def _fit_shared(self, y: Array, train: Indices, test: Indices, parameters: dict[str, Any]) -> Any:
        """None if the fit warns, or if the shared numbers' errors could have moved it beyond `tol`."""
        if self.shared is None or not (len(train) and len(test)):
            return None
        part = self.shared.part(train, test)
        if part is None:
            return None
        try:
            with raising_warnings():
                model = self.kind(**parameters | part.changes).fit(part.train, y[train])
        except Warning:  # a plain fit will show whether it is about the user's data
            return None
        except ValueError:
            self._fit_plainly(y, train, test, parameters)  # it declines the job, unless the fault is the shortcut's
            raise
        return (model, part.test) if self.shared.is_proved(model, y[train], part.error) else None

    def _fit_plainly(self, y: Array, train: Indices, test: Indices, parameters: dict[str, Any]) -> tuple[Any, Data]:
        is_square = parameters.get("kernel") == "precomputed"
        own, held = (self.X[np.ix_(rows, train)] if is_square else self.X[rows] for rows in (train, test))
        with declining():
            return self.kind(**parameters).fit(own, y[train]), held
