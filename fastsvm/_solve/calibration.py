"""Fitting LIBSVM's probability models for regression and for one class."""

import numpy as np

from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, LaplaceNoise
from fastsvm._runtime.arrays import Floats
from fastsvm._runtime.errors import warn


def laplace_noise(residuals: Floats) -> LaplaceNoise:
    """The noise whose scale is the mean size of held-out residuals, without those beyond five standard deviations.

    Lin and Weng 2004, "Simple probabilistic predictions for support vector regression".
    """
    sizes = np.abs(residuals)
    is_usual = sizes <= 5 * 2**0.5 * sizes.mean()
    return LaplaceNoise(float(sizes[is_usual].mean()))


def density_marks(values: Floats) -> DensityMarks | None:
    """The marks for a one-class model's decision values on its training rows, or None if they are too few.

    The negative values and the others are each cut into fifths, and the marks lie midway between the cuts.
    """
    values = np.sort(values)
    below = int(np.searchsorted(values, 0))
    above = len(values) - below
    half = DENSITY_MARKS // 2
    if min(below, above) < half:
        warn(f"Probabilities need {half} rows on each side of the boundary, so the model has none.")
        return None
    fifths = np.arange(half)
    lower_cuts = values[fifths * below // half]
    upper_cuts = values[below - 1 + (fifths + 1) * above // half]
    cuts = np.r_[lower_cuts, 0, upper_cuts]
    return DensityMarks((cuts[:-1] + cuts[1:]) / 2)
