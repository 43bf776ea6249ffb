"""Long dense rows, most of which are support vectors: the matrix unit, a cache that overflows, a symmetric proof."""

import numpy as np
import pytest

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.reference import judge

ROWS, FEATURES = 2300, 140


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, FEATURES))
    return X, X[:, 0] + rng.normal(size=ROWS)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_optimum_is_reached_whatever_the_cache_and_threads(kind, data, isa):
    X, y = data[0], data[1] > 0 if kind in (SVC, NuSVC) else data[1]
    models = [kind(gamma=0.03, cache_size=size, n_jobs=jobs).fit(X, y) for size, jobs in ((1000, 1), (12, 3))]
    assert len(models[0].support_) > 1500
    assert judge(models[0], X, y).violation <= 1e-3
    np.testing.assert_array_equal(models[0].dual_coef_, models[1].dual_coef_)
