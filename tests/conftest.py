import os
import shlex
import signal
import threading
import time
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from fastsvm._cli import main
from fastsvm._core.runtime import supported

# Property tests draw the same few examples in every run. `make differential` draws many, and new ones each time.
UNTIMED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck), "print_blob": True}
settings.register_profile("quick", max_examples=25, derandomize=True, **UNTIMED)
settings.register_profile("long", max_examples=1000, derandomize=False, **UNTIMED)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `quick_one_in(n)`, leave all but every nth of a test's quick cases to the long run."""
    seen = Counter()
    for item in items:
        mark = item.get_closest_marker("quick_one_in")
        if mark and not item.get_closest_marker("long"):
            if seen[item.function] % mark.args[0]:
                item.add_marker("long")
            seen[item.function] += 1


@pytest.fixture
def ctrl_c():
    """Runs a job that is interrupted `after` so many seconds, and returns how long it took to stop."""

    def interrupt(job, after=0.3):
        sent = []

        def send():  # it runs only if the GIL is free
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

        timer = threading.Timer(after, send)
        timer.start()
        try:
            with pytest.raises(KeyboardInterrupt):
                job()
        finally:
            timer.cancel()
            timer.join()
        return time.monotonic() - sent[0]

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    yield interrupt
    signal.signal(signal.SIGINT, earlier)


@pytest.fixture(params=supported())
def isa(request, monkeypatch):
    """Runs a test once on each instruction set that this CPU has."""
    monkeypatch.setenv("FASTSVM_ISA", request.param)
    return request.param


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a fastsvm command in a scratch folder. It must succeed, unless `fails` is given."""
    monkeypatch.chdir(tmp_path)

    def run(command, fails=False):
        try:
            status = main(shlex.split(command))
        except SystemExit as error:
            status = error.code
        ran = Ran(status, *capfd.readouterr())
        assert fails is None or bool(status) == fails, ran
        return ran

    return run
