"""Every kind of kernel source keeps the contract, whatever computes its values."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from fastsvm._core import kernel as native
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from fastsvm._kernels.base import Needs
from fastsvm._kernels.tiles import CrossKernel
from tests.kernels import contract
from tests.kernels.contract import PARAMETERS, ROWS
from tests.reference import kernel_matrix

pytestmark = pytest.mark.usefixtures("isa")

X = np.random.default_rng(0).normal(size=(ROWS, 19)) / 2


def needs(cache_bytes, sizes=(ROWS,)):
    return Needs(np.array(sizes), np.arange(ROWS) % 7, cache_bytes, may_shift=False)


def tiled(name, sizes=(ROWS,)):
    bound = make_kernel(name, **PARAMETERS).bind_for_training(X, Team(1), needs(1e9, sizes))
    return bound, kernel_matrix(X, X, name, **PARAMETERS)


def crossed():
    bound, K = tiled("rbf")
    return CrossKernel(X, bound, Team(1)), K


def precomputed(container):
    K = container(kernel_matrix(X, X, "poly", **PARAMETERS))
    bound = make_kernel("precomputed").bind_for_training(K, Team(1), needs(0))
    return bound, K.astype(np.float64)


def called(cache_bytes):
    function = partial(kernel_matrix, kernel="rbf", **PARAMETERS)
    bound = make_kernel(function).bind_for_training(X, Team(1), needs(cache_bytes))
    return bound, function(X, X)


def cached(make):
    bound, K = make()
    behind_a_cache = SimpleNamespace(
        source=lambda team: native.RowCache(bound.source(team), 1 << 22),
        error_coefficients=bound.error_coefficients,
        needs_float64=bound.needs_float64,
    )
    return behind_a_cache, K


def paired():
    bound, K = tiled("rbf")
    blocks = native.ClassBlocks(np.arange(ROWS), np.array([0, 90, ROWS]), ROWS)
    sharing = SimpleNamespace(
        source=lambda team: native.PairSource(blocks, bound.source(team), bound.source(team)),
        error_coefficients=bound.error_coefficients,
        needs_float64=False,
    )
    return sharing, K


SOURCES = {
    "tiles": partial(tiled, "rbf"),
    "collapsed": partial(tiled, "linear"),
    "blocks": partial(tiled, "rbf", sizes=[60]),
    "whole matrix": partial(tiled, "rbf", sizes=[60] * 500),
    "crossed": crossed,
    "precomputed": partial(precomputed, np.array),
    "precomputed by column": partial(precomputed, np.asfortranarray),
    "precomputed in float32": partial(precomputed, np.float32),
    "function at once": partial(called, np.inf),
    "function in blocks": partial(called, 0),
    "pairs": paired,
    "cached tiles": partial(cached, partial(tiled, "rbf")),
    "cached function": partial(cached, partial(called, 0)),
}


def test_no_kind_of_source_is_left_out():
    kinds = {kind for kind in vars(native).values() if isinstance(kind, type) and issubclass(kind, native.Source)}
    assert {type(make()[0].source(Team(1))) for make in SOURCES.values()} == kinds - {native.Source}


@pytest.mark.parametrize("name", SOURCES)
def test_the_contract(name):
    bound, K = SOURCES[name]()
    contract.check_all(bound, K)
    contract.check_usefulness(bound, K)


@pytest.mark.parametrize(
    ("name", "form", "route"),
    [
        ("tiles", "dense", "float32 tiles"),
        ("blocks", "dense", "float64 blocks"),
        ("whole matrix", "dense", "whole matrix"),
        ("precomputed", "precomputed", "whole matrix"),
        ("function at once", "function", "whole matrix"),
        ("function in blocks", "function", "function blocks"),
    ],
)
def test_a_bound_kernel_names_its_form_and_route(name, form, route):
    bound, _ = SOURCES[name]()
    assert (bound.form, bound.route) == (form, route)


def test_rows_that_float32_cannot_hold_take_the_float64_tiles():
    bound = make_kernel("poly").bind_for_training(1e20 * X, Team(1), needs(0))
    assert bound.route == "float64 tiles"


def test_a_source_that_has_only_float64_says_so():
    bound, _ = SOURCES["precomputed"]()
    with pytest.raises(ValueError, match="float64"):
        bound.source(Team(1)).block_array(np.arange(9), np.arange(9), False)
