"""Novelty detection by stochastic gradient descent."""

from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.sgd import Loss
from fastsvm._estimators.intake import take_in
from fastsvm._estimators.roles import Detector
from fastsvm._estimators.sgd.base import SCHEDULES, SGD_CONSTRAINTS, step_weights
from fastsvm._estimators.sgd.linear import LinearSGD
from fastsvm._model.rules import Novelty
from fastsvm._runtime.arrays import Array, Data
from fastsvm._solve.settings import Callback
from fastsvm._solve.sgd.linear import SgdProblem
from fastsvm._validation.arrays import as_floats
from fastsvm._validation.parameters import Constraint, one_of


class SGDOneClassSVM(LinearSGD, Detector):
    """A linear one-class SVM by stochastic gradient descent, with scikit-learn's parameters and steps.

    It descends on nu |w|^2 / 2 - nu offset + the mean of max(0, offset - w.x_i), which is the problem of
    Schoelkopf et al. 2001, "Estimating the support of a high-dimensional distribution", times nu. Its optimum
    is that of `OneClassSVM(kernel="linear")`, divided by nu times the number of rows. The boundary is a
    hyperplane between the data and the origin, and `nu` stands for alpha in the learning rates.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SGDOneClassSVM
    >>> X = np.random.RandomState(0).normal(loc=5, size=(500, 2))
    >>> SGDOneClassSVM(nu=0.1, tol=None, random_state=0).fit(X).predict([[8, 8], [0, 0]]).tolist()
    [1, -1]
    """

    _constraints: ClassVar[dict[str, Constraint]] = SGD_CONSTRAINTS | {"learning_rate": one_of(*SCHEDULES)}
    # What the other SGD estimators take as parameters.
    loss = "hinge"
    penalty = "l2"
    l1_ratio = 0
    epsilon = 0.1
    early_stopping = False
    validation_fraction = 0.1
    n_iter_no_change = 5
    nu: float
    offset_: Array

    def __init__(
        self,
        nu: float = 0.5,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        warm_start: bool = False,
        average: bool | int = False,
        *,
        batch_size: int | None = 1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def alpha(self) -> float:  # type: ignore[override]
        """The penalty's strength, which is `nu`."""
        return self.nu

    @property
    def intercept_(self) -> Array:
        """Minus `offset_`, so that the decision function is w.x + b, as in the other linear models."""
        return np.negative(self.offset_)

    def fit(
        self, X: Any, y: Any = None, coef_init: Any = None, offset_init: Any = None, sample_weight: Any = None
    ) -> Self:
        """Descend until the objective levels off, or for `max_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Not used, since there are no labels. Pipelines pass it.
        coef_init : array-like of shape (n_features,), optional
            The weights to start from, in place of zeros or a warm start's.
        offset_init : float or array-like of shape (1,), optional
            The offset to start from.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss. A negative one reverses the row's step, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin()
        matrix, described = take_in(self, X)
        intercept = None if offset_init is None else -as_floats(offset_init, "offset_init")
        state = self._first_iterate(1, matrix.shape[1], coef_init, intercept)
        return self._train(matrix, _all_inliers(matrix, sample_weight), state, settings, False, described)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over one chunk of a stream, going on from the model so far.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Not used, since there are no labels. Pipelines pass it.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss. A negative one reverses the row's step, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin_chunk()
        matrix, described = self._take_chunk(X)
        state = self._next_iterate(1, matrix.shape[1])
        return self._train(matrix, _all_inliers(matrix, sample_weight), state, settings, self._is_fitted, described)

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """`fit`, then `predict` on the same rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Not used, since there are no labels. Pipelines pass it.
        **fit_params
            Passed on to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            1 for an inlier, and -1 for an outlier.
        """
        return self.fit(X, **fit_params).predict(X)

    def _model_rule(self) -> Novelty:
        """As in scikit-learn, a row on the boundary is an inlier."""
        return Novelty(np.array([-1, 1], np.int32), True)

    def _linear_rule(self, matrix: Data) -> dict[str, Any]:
        """The rule for SGD's steps. With b = -offset, the loss is the perceptron's at a label of 1."""
        return super()._linear_rule(matrix) | {"loss": Loss["PERCEPTRON"], "intercept_cost": float(self.nu)}

    def _hyperplanes(self, coefficients: Array, intercepts: Array) -> dict[str, Any]:
        return {"coef_": coefficients.ravel(), "offset_": -intercepts}


def _all_inliers(matrix: Data, sample_weight: Any) -> SgdProblem:
    return SgdProblem(np.ones(matrix.shape[0]), step_weights(sample_weight, matrix.shape[0]))
