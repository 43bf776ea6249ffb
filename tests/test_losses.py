"""fastsvm.losses."""

import numpy as np
import pytest

from fastsvm import SGDClassifier, losses
from tests.problems import assert_alike

FORMULAS = {
    "zero_one": lambda m: 1.0 * (m <= 0),
    "square": lambda m: (m - 1) ** 2,
    "sigmoid_square": lambda m: (1 / (1 + np.exp(-m)) - 1) ** 2,
    "logistic": lambda m: np.log(1 + np.exp(-m)),
    "hinge": lambda m: np.maximum(0, 1 - m),
    "squared_hinge": lambda m: np.maximum(0, 1 - m) ** 2,
    "perceptron": lambda m: np.maximum(0, -m),
}
EACH = pytest.mark.parametrize("loss", [getattr(losses, name) for name in losses.__all__], ids=losses.__all__)


@EACH
def test_values_and_derivatives(loss):
    m = np.linspace(-6.03, 6, 40).reshape(8, 5).T
    assert_alike(loss(m), FORMULAS[loss.name](m), atol=1e-14)
    np.testing.assert_allclose(loss.derivative(m), (loss(m + 1e-6) - loss(m - 1e-6)) / 2e-6, atol=1e-7)
    assert (isinstance(loss(0), float), loss([]).shape, np.isnan(loss(np.nan))) == (True, (0,), True)


@EACH
def test_safe_at_any_margin(loss):
    m = np.array([-np.inf, -1e308, -800, 800, 1e308, np.inf])
    assert (loss(m) >= 0).all()
    assert not np.isnan(loss.derivative(m)).any()


def test_the_logistic_keeps_its_tails():
    np.testing.assert_allclose(losses.logistic([-800, 50]), [800, np.exp(-50)], rtol=1e-14)


@pytest.mark.parametrize("name", [name for name in FORMULAS if name != "zero_one"])
def test_sgd_steps_along_the_same_derivative(name):
    loss = getattr(losses, name)
    model = SGDClassifier(loss.sgd_name, penalty=None, learning_rate="constant", eta0=1, fit_intercept=False)
    model.set_params(max_iter=1, tol=None, batch_size=None).fit([[1], [-1]], [1, 0], coef_init=[[-0.3]])
    assert model.coef_[0, 0] == pytest.approx(-0.3 - loss.derivative(-0.3) / (2 if name == "square" else 1))
