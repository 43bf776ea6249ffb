"""Random degenerate problems, allocations that fail, and every use of threads."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVCCV, KernelSGDClassifier, LinearSVC, NystroemSVC, SGDClassifier
from tests import differential
from tests.problems import blobs, outputs

# The seeds whose problems may stop short, and how. Every other exact fit must converge.
ILL_CONDITIONED = {
    147: "max_iter",  # a polynomial of values up to 4e5
    185: "no_margin and stalled",  # a polynomial whose values, near 1e23, leave float64 too few digits for tol
}


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.long) for first in (50, 100, 150))])
def test_a_slice_of_the_differential_run(first):
    """`run` raises unless the judge accepts the model, or finds the reason for a refusal in the input."""
    for seed in range(first, first + 50):
        outcome = differential.run(seed, most_steps=None if seed not in ILL_CONDITIONED else 10_000)
        kind = type(differential.draw(seed)[0]).__name__
        allowed = ["converged", ILL_CONDITIONED.get(seed)]
        if kind == "NuSVC":
            allowed.append("no_margin")  # the drawn nu is too small for the classes' overlap
        if "SGD" in kind:
            allowed.append("no plateau")  # SGD promises no optimum
        assert outcome in allowed or outcome.startswith("refused"), (seed, outcome)


@pytest.mark.parametrize("message", ["nu is infeasible", "leave 1 class(es) with a weight", "Scale the features"])
def test_the_differential_run_fails_on_a_refusal_without_grounds(message, monkeypatch):
    def refuse(*_, **__):
        raise ValueError(message)

    assert type(differential.draw(0)[0]) is SVC
    monkeypatch.setattr(SVC, "fit", refuse)
    with pytest.raises(ValueError, match=re.escape(message)):
        differential.run(0)


@pytest.mark.quick_one_in(3)
@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
@pytest.mark.parametrize(("kind", "rows"), [("SVC", 5000), ("LinearSVC", 50_000), ("SGDClassifier", 50_000)])
def test_a_failed_allocation_is_a_memory_error(kind, rows):
    code = f"""if True:
        import ctypes, resource, numpy as np, fastsvm
        from tests.problems import blobs
        ctypes.CDLL(None).mallopt(-3, 1 << 14)  # M_MMAP_THRESHOLD: nearly every request needs new address space
        np.setbufsize(64)  # keeps a ufunc's buffer out of that, because numpy crashes if it cannot allocate one
        X, y = blobs({rows}, 20, spread=0.5)
        fit = lambda: fastsvm.{kind}(n_jobs=1, random_state=0).fit(X, y).decision_function(X)
        expected, failures, room = fit(), 0, 0
        while True:
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (room := room + room // 8 + 20_000), -1))
            try:
                found = fit()
                break
            except MemoryError:
                failures += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert failures > 2 and np.array_equal(found, expected), failures
    """
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True, timeout=200)


@pytest.mark.threads
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", ["narrow", "wide", "text"])
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(kernel="linear", C=0.01),
        SVCCV(Cs=[0.5, 1], gammas=1, cv=2),
        LinearSVC(C=0.01),
        NystroemSVC(n_components=40),
        SGDClassifier(max_iter=2, tol=None, random_state=0),
        KernelSGDClassifier(max_iter=1, tol=None, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.quick_one_in(10)
def test_more_threads_than_cores_change_no_bit(model, shape, classes):
    X, y = blobs(1000 if shape == "wide" else 2400, 200 if shape == "wide" else 6, classes, spread=0.5)
    if shape == "text":
        X = sparse.hstack([sparse.csr_array(X), sparse.random(len(y), 3000, 0.002, random_state=0)], format="csr")
    np.testing.assert_array_equal(*(outputs(model.set_params(n_jobs=count).fit(X, y), X) for count in (1, 5)))
