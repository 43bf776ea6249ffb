"""Run `sklearn.svm` on fastsvm's solver, with no changed line. docs/scikit-learn.md describes it."""

import sys
from typing import Any, NamedTuple

from fastsvm._runtime.errors import warn
from fastsvm._runtime.optional import optional
from fastsvm._sklearn import private
from fastsvm.accel._check import check
from fastsvm.accel._seams import Patch

__all__ = ["install", "uninstall"]

_patch = Patch()


def install(*, verbose: bool = False) -> bool:
    """Make scikit-learn's own SVM classes fit and predict with fastsvm, here and in the workers that start later.

    It first compares a few tiny fits with scikit-learn's. If they differ, it warns and changes nothing.

    Parameters
    ----------
    verbose : bool, default=False
        Say on standard error where each fit and prediction ran, and why if that was in scikit-learn.

    Returns
    -------
    bool
        Whether it is installed.

    Examples
    --------
    >>> import sklearn.svm
    >>> import fastsvm.accel
    >>> fastsvm.accel.install()
    True
    >>> sklearn.svm.SVC().fit([[0], [1]], ["no", "yes"]).predict([[0.9]]).tolist()
    ['yes']
    >>> fastsvm.accel.uninstall()
    """
    version = optional("sklearn", "sklearn").__version__
    if not _patch.is_applied:
        try:
            check(_patch)
        except Exception as error:  # a private part may have changed in any way
            warn(
                f"fastsvm.accel does not work with scikit-learn {version}, which is left as it was. "
                f"The check gave {error!r}. Import the estimators from fastsvm instead."
            )
            return False
        _patch.apply()
    _patch.log = _say if verbose else None
    private.bequeath(__name__, _Installation(bool(verbose)))
    return True


def uninstall() -> None:
    """Give scikit-learn its own solvers back. Models that were fitted meanwhile go on working.

    Examples
    --------
    >>> import fastsvm.accel
    >>> fastsvm.accel.uninstall()
    """
    if _patch.is_applied:
        _patch.revert()
        private.bequeath(__name__, None)


def load_ipython_extension(shell: object) -> None:
    """`%load_ext fastsvm.accel`"""
    install()


def unload_ipython_extension(shell: object) -> None:
    uninstall()


def _say(line: str) -> None:
    sys.stderr.write(f"fastsvm.accel: {line}\n")  # one write, so that workers' lines do not mix


class _Installation(NamedTuple):
    """A worker process installs by unpickling this."""

    verbose: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (self.verbose,)


def _inherit(verbose: bool) -> _Installation | None:
    """The result is what the worker's own workers get."""
    return _Installation(verbose) if install(verbose=verbose) else None
