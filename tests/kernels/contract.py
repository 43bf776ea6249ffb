"""What every kernel source must do. test_sources.py asks it of each kind of source, and test_forms.py of each form.

Each check takes a bound kernel, or anything with its `source`, `error_coefficients` and `needs_float64`. K is its
matrix by the plain formula.
"""

import numpy as np

from fastsvm._core.dual import Solver
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._solve.dual.formulations import classification
from fastsvm._solve.dual.schedule import choose_routes

ROWS = 203
PARAMETERS = {"gamma": 0.2, "degree": 2, "coef0": 0.5}


def requests():
    """Rows, weights and targets: in any order, with repeated targets, and of sizes that fill no vector."""
    rng = np.random.default_rng(1)
    for rows, targets in ((1, 1), (1, ROWS), (ROWS, 1), (20, 9), (77, 130), (ROWS, 300)):
        yield rng.permutation(ROWS)[:rows], rng.normal(size=rows), rng.integers(ROWS, size=targets)


def precisions(bound):
    """The values of `precise` that a caller may give."""
    return [True] if bound.needs_float64 else [False, True]


def error_limits(row_coefficients, target_coefficients, precise):
    roundoff = 2.0**-52 if precise else 2.0**-24  # the float64 reference rounds too
    return roundoff * np.add.outer(row_coefficients, target_coefficients)


def check_all(bound, K):
    check_values_and_sums(bound, K)
    check_symmetric_sums(bound, K)
    check_threads_and_repeats(bound)
    check_single_rows(bound)
    check_an_empty_sum(bound)


def check_values_and_sums(bound, K):
    """They are within the error coefficients."""
    source = bound.source(Team(1))
    coefficients = bound.error_coefficients
    for precise in precisions(bound):
        for rows, weights, targets in requests():
            expected = K[np.ix_(rows, targets)]
            limits = error_limits(coefficients[rows], coefficients[targets], precise)
            values = source.block_array(rows, targets, precise)
            assert values.dtype == (np.float64 if precise else np.float32)
            assert (np.abs(values - expected) <= limits).all()
            sums = source.apply_array(rows, weights, targets, precise)
            assert (np.abs(sums - weights @ expected) <= np.abs(weights) @ limits).all()


def check_symmetric_sums(bound, K):
    """With the rows as their own targets, sums are within the error coefficients too."""
    source = bound.source(Team(1))
    rng = np.random.default_rng(2)
    for count in (1, 70, ROWS):
        rows = rng.permutation(ROWS)[:count]
        weights = rng.normal(size=count)
        limits = error_limits(bound.error_coefficients[rows], bound.error_coefficients[rows], True)
        errors = source.within_array(rows, weights) - weights @ K[np.ix_(rows, rows)]
        assert (np.abs(errors) <= np.abs(weights) @ limits).all()


def check_threads_and_repeats(bound):
    """Neither threads nor the hint that targets will be repeated change a bit."""
    alone = bound.source(Team(1))
    with Team(3) as team:
        shared = bound.source(team)
        for precise in precisions(bound):
            for rows, weights, targets in requests():
                sums = alone.apply_array(rows, weights, targets, precise)
                values = alone.block_array(rows, targets, precise)
                for is_repeated in (False, True, True):
                    assert np.array_equal(shared.apply_array(rows, weights, targets, precise, is_repeated), sums)
                    assert np.array_equal(shared.block_array(rows, targets, precise, is_repeated), values)


def check_single_rows(bound):
    """Rows that are asked for one at a time have a block's bits."""
    source = bound.source(Team(1))
    for precise in precisions(bound):
        for rows, _, targets in requests():
            assert np.array_equal(source.rows_array(rows, targets, precise), source.block_array(rows, targets, precise))


def check_an_empty_sum(bound):
    sums = bound.source(Team(1)).apply_array(np.zeros(0, np.intp), np.zeros(0), np.arange(ROWS), True)
    assert np.array_equal(sums, np.zeros(ROWS))


def check_usefulness(bound, K):
    """The error coefficients are tight enough to be of use, and the solver meets the KKT conditions through it."""
    loosest = bound.error_coefficients.max()
    assert error_limits(loosest, loosest, bound.needs_float64) < 1e-3 * np.abs(K).max()
    variables = classification(np.arange(90), np.arange(90, ROWS), np.ones(ROWS), False).variables()
    options = {"tol": 1e-6, "precise": True, "shrinking": True, "max_steps": -1, "seconds": np.inf}
    assert (
        Solver(RowCache(bound.source(Team(1)), 0), choose_routes, **options).solve(variables)["status"] == "converged"
    )
    rows = variables["row"]
    values = variables["value"]
    gradient = variables["linear"] - K[np.ix_(rows, rows)] @ values
    assert gradient[values < variables["upper"]].max() - gradient[values > variables["lower"]].min() <= 1.001e-6
