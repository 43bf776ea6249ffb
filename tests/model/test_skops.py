"""skops stores a model without pickle."""

import numpy as np
import pytest
import scipy.sparse
import skops.io

import fastsvm
from tests.problems import CALIBRATED, outputs, task

ESTIMATORS = [getattr(fastsvm, name) for name in fastsvm.__all__ if hasattr(getattr(fastsvm, name), "predict")]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize(("kind", "options"), [*((kind, {}) for kind in ESTIMATORS), *CALIBRATED])
@pytest.mark.quick_one_in(3)
def test_round_trip(kind, options, form):
    X, y = task(kind)
    model = kind(**options).fit(form(X), y)
    stored = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=stored)
    assert {name.removeprefix("fastsvm.") for name in untrusted} <= {*fastsvm.__all__, "scipy.sparse._csr.csr_matrix"}
    loaded = skops.io.loads(stored, trusted=untrusted)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(outputs(loaded, X), outputs(model, X))
    if options:
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
