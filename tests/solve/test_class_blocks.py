"""Pairs of classes share each class's kernel values with itself, and that changes no bit."""

import numpy as np
import pytest

from fastsvm import SVC, NuSVC
from fastsvm._core.kernel import ClassBlocks, PairSource
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from tests import route_jobs
from tests.problems import blobs


def some_of(rows, rng):
    """All of them, their first few, or a draw in which some may repeat."""
    return [rows, rows[: rng.integers(1, len(rows) + 1)], rng.choice(rows, rng.integers(1, 70))][rng.integers(3)]


@pytest.mark.parametrize("seed", range(4))
def test_any_block_has_the_tiles_bits(seed, isa):
    rng = np.random.default_rng(seed)
    sizes = [1, *rng.integers(2, 260, 3), 20]
    bound = make_kernel("rbf", 0.1).bind(rng.normal(size=(sum(sizes), 9)), Team(1))
    *classes, outsiders = np.split(rng.permutation(sum(sizes)), np.cumsum(sizes)[:-1])
    blocks = ClassBlocks(np.concatenate(classes), np.cumsum([0, *sizes[:-1]]), sum(sizes))
    groups = [*classes, outsiders]
    with Team(2) as team:
        plain = bound.source(team)
        workers = [PairSource(blocks, bound.source(team), bound.source(team)) for _ in range(2)]
        for turn in range(60):
            sides = [groups[place] for place in rng.permutation(len(groups))[: rng.choice([1, 2, 2, 2, 3])]]
            rows = np.concatenate([some_of(side, rng) for side in sides])
            targets = np.concatenate([some_of(side, rng) for side in sides])
            values = workers[turn % 2].block_array(rows, targets, False, turn % 3 == 0)
            np.testing.assert_array_equal(values, plain.block_array(rows, targets, False))


@pytest.mark.threads
@pytest.mark.parametrize(
    "model",
    [SVC(), NuSVC(nu=0.3), SVC(probability=True, random_state=0), SVC(kernel="poly", C=30)],
    ids=["plain", "nu", "calibrated", "poly"],
)
def test_a_fit_computes_fewer_values_for_the_same_model(model):
    X, y = blobs(700, 140, 10)
    weights = np.random.default_rng(0).choice([0, 1, 2], len(y), p=[0.05, 0.5, 0.45])

    def fit(**options):
        model.set_params(**options).fit(X, y, weights)
        return model.dual_coef_, model.probA_, sum(report.kernel_evaluations for report in model.report_)

    with route_jobs.closed("class_block_bytes"):
        *plain, plain_values = fit(n_jobs=1)
    for jobs in (1, 3):
        *shared, values = fit(n_jobs=jobs)
        np.testing.assert_equal(shared, plain)
        assert values < 0.9 * plain_values


def test_a_small_cache_size_leaves_no_room_for_them():
    X, y = blobs(700, 140, 10)
    small, roomy = (SVC(cache_size=size, n_jobs=1).fit(X, y) for size in (0.3, 1))
    assert sum(each.kernel_evaluations for each in small.report_) > sum(
        each.kernel_evaluations for each in roomy.report_
    )
    np.testing.assert_array_equal(small.dual_coef_, roomy.dual_coef_)
