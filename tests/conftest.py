import shlex
from typing import NamedTuple

import pytest

from fastsvm._cli import main
from fastsvm._core.runtime import supported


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
