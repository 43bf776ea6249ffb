import pytest

from fastsvm._core.simd import supported


@pytest.fixture(params=supported())
def isa(request, monkeypatch):
    """Runs a test once on each instruction set that this CPU has."""
    monkeypatch.setenv("FASTSVM_ISA", request.param)
    return request.param
