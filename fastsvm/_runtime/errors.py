"""Errors and warnings. Where scikit-learn is loaded, its classes of the same names are used."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Raised = TypeVar("Raised", bound=Exception)
_are_warnings_raised = ContextVar("are_warnings_raised", default=False)


class NotFittedError(ValueError, AttributeError):
    """The estimator was used before `fit`."""


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or is out of range."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached `tol`."""


class DataConversionWarning(UserWarning):
    """An input was reshaped."""


class UndefinedMetricWarning(UserWarning):
    """A score has no value on these rows."""


def as_in_sklearn(kind: type[Raised]) -> type[Raised]:
    """scikit-learn's class of the same name if it is loaded, and else this one."""
    home = "sklearn.utils._param_validation" if kind is InvalidParameterError else "sklearn.exceptions"
    return getattr(sys.modules.get(home), kind.__name__, kind)


@contextmanager
def raising_warnings() -> Iterator[None]:
    """Our warnings become errors, on this thread alone. A filter of `warnings` would hold for all."""
    token = _are_warnings_raised.set(True)
    try:
        yield
    finally:
        _are_warnings_raised.reset(token)


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """Give a warning that points at the line which called into fastsvm."""
    if _are_warnings_raised.get():
        raise kind(message)
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastsvm."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, as_in_sklearn(kind), stacklevel=level)


def overflow_error(what: str) -> ValueError:
    return ValueError(f"{what} Scale the features first, for example to mean 0 and variance 1.")
