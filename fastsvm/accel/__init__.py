"""Run `sklearn.svm` on fastsvm's solver, with no changed line. docs/scikit-learn.md describes it."""

# Nothing here may load numpy: a program under the command has yet to set its environment variables.
import os
import sys
from functools import partial
from typing import Any, NamedTuple

import fastsvm
from fastsvm.accel._imports import ImportWatcher
from fastsvm.accel._workers import bequeath

__all__ = ["install", "uninstall"]

_watcher = ImportWatcher()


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
    from fastsvm._runtime.errors import warn
    from fastsvm._runtime.optional import optional
    from fastsvm.accel._check import check
    from fastsvm.accel._seams import PATCH

    _watcher.cancel()
    version = optional("sklearn", "sklearn").__version__
    if not PATCH.is_applied:
        try:
            check(PATCH)
        except Exception as error:  # a private part may have changed in any way
            bequeath(None)
            warn(
                f"fastsvm.accel does not work with scikit-learn {version}, which is left as it was. "
                f"The check gave {error!r}. Import the estimators from fastsvm instead."
            )
            return False
        PATCH.apply()
    PATCH.log = _say if verbose else None
    bequeath(_Installation(bool(verbose)))
    return True


def uninstall() -> None:
    """Give scikit-learn its own solvers back. Models that were fitted meanwhile go on working.

    Examples
    --------
    >>> import fastsvm.accel
    >>> fastsvm.accel.uninstall()
    """
    from fastsvm.accel._seams import PATCH

    _watcher.cancel()
    PATCH.revert()
    bequeath(None)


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


def _inherit(verbose: bool) -> _Installation:
    """Install in a worker, and return what its own workers are to get."""
    _install_on_import(verbose)
    return _Installation(verbose)


def _install_on_import(verbose: bool) -> None:
    """Install once the program imports `sklearn.svm`. Workers that it starts before that will do the same."""
    _watcher.after_import("numpy", _read_thread_limit)
    _watcher.after_import("sklearn", _read_thread_limit)
    _watcher.after_import("multiprocessing", partial(bequeath, _Installation(verbose)))
    _watcher.after_import("sklearn.svm", partial(install, verbose=verbose))


def _read_thread_limit() -> None:
    """Read OMP_NUM_THREADS again when other libraries do, since fastsvm read it before the program could set it."""
    fastsvm._OMP_NUM_THREADS = os.environ.get("OMP_NUM_THREADS", "")
