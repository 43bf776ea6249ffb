"""How much a model loses when its rows are rounded to float32, which keeps epoch seconds only to the nearest 128."""

import math

import numpy as np

from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Regression
from fastsvm._model.scaling import Scaling
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats, all_finite, sample_rows, scatter, to_csr

NOTICEABLE = 1e-4  # above this error float64 is chosen, where the choice is ours
RUINOUS = 1e-3  # above this error float32 is refused, where the choice is not ours
ROUNDOFF = 2.0**-24
NOISE = 1e-12  # of float64 values, relative to their size
SAMPLE_ROWS = 32


def float32_error(model: Model) -> float:
    """About how far the rounding moves the decision values, as a share of their range. It is 1e-7 on ordinary data."""
    function = model.function
    if isinstance(function, KernelExpansion) and function.vectors is not None and len(function.support) > 1:
        return _measured(function, model.preprocessing.scaling)
    if isinstance(function, Hyperplanes):
        return max(_estimated(model), ROUNDOFF * function.cancellation)
    return _estimated(model)


def _measured(function: KernelExpansion, scaling: Scaling | None) -> float:
    """The error as found by rounding some support vectors, which are training rows, and predicting them again."""
    rows = to_csr(sample_rows(function.vectors, SAMPLE_ROWS)).astype(np.float64)
    rounded = _rounded(rows, scaling)
    if not all_finite(rounded.data):
        return math.inf
    if np.array_equal(rounded.data, rows.data):
        return 0.0

    values_of = Planner(function).values
    exact = values_of(rows)
    change = np.abs(values_of(rounded) - exact).max()
    if change <= NOISE * np.abs(exact).max():
        return 0.0
    widest = np.ptp(np.vstack([exact, values_of(_blends(rows))]), axis=0).max()
    return float(change / max(widest, change))


def _rounded(rows: Data, scaling: Scaling | None) -> Data:
    """Scaled rows as they would be, had they been rounded to float32 before their scaling."""
    factors = scaling.factors[rows.indices] if scaling else 1.0
    offsets = scaling.offsets[rows.indices] if scaling else 0.0
    rounded = rows.copy()
    with np.errstate(all="ignore"):
        given = (rows.data - offsets) / factors
        moved = rows.data + (given.astype(np.float32) - given) * factors
        rounded.data = np.where(factors == 0, rows.data, moved)
    return rounded


def _blends(rows: Data) -> Data:
    """Points between the rows, with another mixture in each column. The rows alone may all lie on the boundary."""
    own = rows.copy()
    other = rows[np.roll(np.arange(rows.shape[0]), 1)]
    shares = scatter(SAMPLE_ROWS + 1)[1:]
    own.data *= shares[own.indices % SAMPLE_ROWS]
    other.data *= 1 - shares[other.indices % SAMPLE_ROWS]
    return own + other


def _estimated(model: Model) -> float:
    """A guess at the error of a model that keeps no rows. Its terms are at least as large as the intercept."""
    function = model.function
    if function.normals is not None:
        weights = abs(to_csr(function.normals))
    elif isinstance(function, KernelExpansion) and function.vectors is None:  # linear in the given kernel values
        _, problems, coefficients = function.weights
        by_problem = np.bincount(problems, np.abs(coefficients), len(function.intercepts))
        weights = to_csr(by_problem[:, None])
    else:
        return 0.0
    totals = np.asarray(weights.sum(axis=1)).ravel()
    sizes = _typical_sizes(model.preprocessing) if function.normals is not None else None
    terms = np.abs(function.intercepts) if sizes is None else weights @ sizes
    is_used = totals > 0
    return float(np.max(ROUNDOFF * terms[is_used] / _ranges(model, totals[is_used]), initial=0))


def _ranges(model: Model, totals: Floats) -> Floats:
    """A guess at how far a linear model's values vary. `totals` are the sums of its weights' sizes."""
    if model.preprocessing.scaling:  # so each feature spans about 1
        return totals
    # A target's unit is unknown, and SGD's values may be far beyond the margin. There, large weights mean large values.
    if isinstance(model.rule, Regression) or model.kind.startswith("SGD"):
        return np.maximum(totals, 1)
    return np.ones(len(totals))  # the margin


def _typical_sizes(preprocessing: Preprocessing) -> Floats | None:
    """How far each feature lies from the input's 0, in the units that the function reads, if the model knows."""
    if preprocessing.scaling:
        return np.abs(preprocessing.scaling.offsets)
    if not preprocessing.table:
        return None
    sizes = np.zeros(preprocessing.features)
    for column, block in preprocessing.table.blocks:
        if not column.categories:
            sizes[block.start] = abs(float(column.fill))
    return sizes
