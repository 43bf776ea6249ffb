"""Passing a setting on to the worker processes of multiprocessing and joblib, through their private parts."""

import sys

KEY = "fastsvm.accel"


def bequeath(value: object | None) -> None:
    """Have every worker that starts from now on unpickle `value`, or nothing if it is None.

    multiprocessing and joblib send each new process its parent's settings. joblib keeps its workers between jobs,
    but starts new ones if it finds that their arguments have changed.
    """
    from multiprocessing import current_process

    settings = current_process()._config  # type: ignore[attr-defined]
    if settings.get(KEY) == value:
        return
    settings[KEY] = value
    if "joblib.executor" in sys.modules:
        vars(sys.modules["joblib.executor"])["_executor_args"] = {}
