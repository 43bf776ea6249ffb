"""Every route gives the judge the same models, in the order of the candidates and the folds."""

import numpy as np
import pytest

from fastsvm import SVC
from fastsvm._selection.engine import EachFold, cross_validate, variants_of
from fastsvm._selection.folds import shuffled_folds
from fastsvm._selection.paths import Paths, Posed
from fastsvm._selection.refits import Refits
from tests.problems import blobs

X, y = blobs(90, 4, 2)
FOLDS = shuffled_folds(y, 3, seed=0, is_stratified=True)
MAKE_MODEL = variants_of(SVC(tol=1e-9, gamma=0.3))
CANDIDATES = [
    {"C": 3.0, "gamma": 0.1},
    {"C": 0.5, "kernel": "linear"},
    {"C": 0.3, "gamma": 0.1, "class_weight": {0: 4.0}},
    {"C": 0.3, "gamma": 0.1},
    {"C": 1.0, "gamma": 1.0, "class_weight": "balanced"},
]
ROUTES = {
    "paths": lambda: Paths(MAKE_MODEL, Posed.of(MAKE_MODEL(), X, y)),
    "refits": lambda: Refits(MAKE_MODEL, X, y),
    "refits side by side": lambda: Refits(MAKE_MODEL, X, y, workers=3),
    "each fold": lambda: EachFold(lambda fold: ROUTES["paths"]()),
}


@pytest.mark.parametrize("route", ROUTES)
def test_held_out_values_are_those_of_plain_fits(route):
    found = cross_validate(ROUTES[route](), CANDIDATES, FOLDS, lambda each: each.model.decision_function(each.held_out))
    for candidate, by_fold in zip(CANDIDATES, found, strict=True):
        for (train, test), values in zip(FOLDS, by_fold, strict=True):
            expected = MAKE_MODEL(**candidate).fit(X[train], y[train]).decision_function(X[test])
            np.testing.assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("route", ROUTES)
def test_a_judges_error_reaches_the_caller(route):
    with pytest.raises(ZeroDivisionError):
        cross_validate(ROUTES[route](), CANDIDATES, FOLDS, lambda fitted: 1 / 0)
