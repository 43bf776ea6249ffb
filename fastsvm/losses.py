"""Classification losses, as functions of the margin m = y f(x), where y is 1 or -1.

`hinge(m)` is the value and `hinge.derivative(m)` the derivative, for a number or an array of any
shape, without overflow at any m. At a kink the derivative is the one from the left, and the
zero-one loss's is 0. They are the definitions that SGDClassifier trains with, under `sgd_name`.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastsvm._core import sgd as _native
from fastsvm._validation.arrays import as_floats

__all__ = ["hinge", "logistic", "perceptron", "sigmoid_square", "square", "squared_hinge", "zero_one"]


@dataclass(frozen=True)
class _Loss:
    """A classification loss. Call it on margins m = y f(x), where y is 1 or -1. None overflows at any m.

    - `zero_one` is 1 if m <= 0, else 0. It has no slope, so it cannot be trained on.
    - `square` is (m - 1)^2. SGD's `"squared_error"` is half of it.
    - `sigmoid_square` is (sigmoid(m) - 1)^2, SGD's `"sigmoid_squared"`.
    - `logistic` is ln(1 + e^-m), SGD's `"log_loss"`.
    - `hinge` is max(0, 1 - m), SGD's `"hinge"`.
    - `squared_hinge` is max(0, 1 - m)^2, SGD's `"squared_hinge"`.
    - `perceptron` is max(0, -m), SGD's `"perceptron"`.

    Parameters
    ----------
    m : float or array-like
        Margins, of any shape.

    Returns
    -------
    float or ndarray
        The loss at each margin, in float64.

    Attributes
    ----------
    name : str
        Its name in `fastsvm.losses`.
    formula : str
        Its definition, as text.
    sgd_name : str or None
        The `loss` with which SGDClassifier trains on it.

    Examples
    --------
    >>> from fastsvm.losses import hinge
    >>> hinge([-1, 0.25, 2]).tolist()
    [2.0, 0.75, 0.0]
    >>> hinge.derivative([0.25, 2]).tolist()
    [-1.0, 0.0]
    """

    name: str
    formula: str
    sgd_name: str | None
    _factor: float = field(default=1.0, repr=False)

    def __call__(self, m: Any) -> Any:
        return self._measure(m, 0)

    def derivative(self, m: Any) -> Any:
        """The loss's slope. At a kink it is the one from the left, and the zero-one loss's is 0.

        Parameters
        ----------
        m : float or array-like
            Margins, of any shape.

        Returns
        -------
        float or ndarray
            The derivative with respect to each margin, in float64.
        """
        return self._measure(m, 1)

    def _measure(self, m: Any, order: int) -> Any:
        """The loss's derivative of that order at m, where 0 is the loss itself."""
        margins = as_floats(m, "m").astype(np.float64)
        loss = _native.Loss[(self.sgd_name or self.name).upper()]
        both = _native.measure_margins(loss, margins.ravel())
        with np.errstate(over="ignore"):
            return self._factor * both[order].reshape(margins.shape)


zero_one = _Loss("zero_one", "1 if m <= 0, else 0", None)
square = _Loss("square", "(m - 1)^2", "squared_error", 2.0)  # squared_error is half of it
sigmoid_square = _Loss("sigmoid_square", "(sigmoid(m) - 1)^2", "sigmoid_squared")
logistic = _Loss("logistic", "ln(1 + e^-m)", "log_loss")
hinge = _Loss("hinge", "max(0, 1 - m)", "hinge")
squared_hinge = _Loss("squared_hinge", "max(0, 1 - m)^2", "squared_hinge")
perceptron = _Loss("perceptron", "max(0, -m)", "perceptron")
