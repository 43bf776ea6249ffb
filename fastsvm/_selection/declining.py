"""How a job of `model_selection` is handed to scikit-learn."""

from collections.abc import Iterator
from contextlib import contextmanager


class Declined(Exception):
    """The job is scikit-learn's: it does what we do not, or it has an error that is scikit-learn's to report."""


@contextmanager
def declining(*kinds: type[Exception]) -> Iterator[None]:
    """Turn an error into Declined.

    Use it around a step that scikit-learn would take too, and so would fail in too. Never use it around a shortcut.
    """
    kinds = kinds or (ValueError, TypeError, Warning)
    try:
        yield
    except kinds:
        raise Declined from None
