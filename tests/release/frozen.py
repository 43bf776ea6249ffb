"""Reading what the releases left in tests/fixtures."""

import json
from functools import cache

import numpy as np
import pytest

from tests.make_fixtures import answers
from tests.release.cases import RELEASES


@cache
def promises(release):
    return json.loads((release / "promises.json").read_text())


def each_release(name, cases_of):
    """Runs a test with `release`, and with each of that release's cases as the argument `name`."""
    pairs = [pytest.param(each, case, id=f"{each.name}-{case}") for each in RELEASES for case in cases_of(each)]
    return pytest.mark.parametrize(("release", name), pairs)


def stored(names, pattern):
    """For `each_release`: the names of which a release has a file."""
    return lambda release: [name for name in names if (release / pattern.format(name)).exists()]


def assert_frozen_answers(model, rows, path, tolerance=1e-9):
    frozen = np.loadtxt(path, ndmin=2)
    if np.size(getattr(model, "quantile_", 0)) > 1:  # the release let their curves cross
        frozen = np.sort(frozen)[:, np.argsort(model.quantile_).argsort()]
    np.testing.assert_allclose(answers(model, rows), frozen, atol=tolerance)
