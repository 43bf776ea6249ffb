"""Linear models by stochastic gradient descent."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.runtime import Seeds
from fastsvm._estimators.chunks import classes_of_stream
from fastsvm._estimators.intake import take_in
from fastsvm._estimators.linear.base import LinearModel, measure_cancellation
from fastsvm._estimators.roles import Classifier, Regressor
from fastsvm._estimators.sgd.base import (
    REGRESSION_LOSSES,
    SCHEDULES,
    SGD_CONSTRAINTS,
    StochasticModel,
    one_vs_rest_problem,
    step_weights,
)
from fastsvm._model.hyperplanes import NEVER, Hyperplanes
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse
from fastsvm._runtime.design import as_design
from fastsvm._runtime.errors import InvalidParameterError
from fastsvm._solve.settings import Callback, Settings
from fastsvm._solve.sgd.epochs import require_finite_model, warn_if_diverging
from fastsvm._solve.sgd.linear import Iterate, SgdProblem, descend
from fastsvm._validation.arrays import as_floats, as_targets, require_finite
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import NONE, Constraint, one_of

SPARSE_INTERCEPT_RATE = 0.01  # a sparse row's features are rare, but its constant is not
LINEAR_SGD_CONSTRAINTS = SGD_CONSTRAINTS | {
    "penalty": NONE | one_of("l2", "l1", "elasticnet"),
    "learning_rate": one_of(*SCHEDULES, "pa1", "pa2"),
}


class LinearSGD(LinearModel, StochasticModel):
    penalty: str | None
    l1_ratio: float | None
    early_stopping: bool
    validation_fraction: float
    warm_start: bool
    average: bool | int
    _memory: dict[str, Any]  # the parts of the iterate that coef_ and intercept_ do not give

    def _train(
        self,
        matrix: Data,
        problem: SgdProblem,
        state: Iterate,
        settings: Settings,
        goes_on: bool,
        extra: dict[str, Any],
        is_absent: Array | bool = False,
    ) -> Self:
        """Descend from `state`, and adopt the model with the `extra` attributes. `goes_on`: it continues a stream."""
        t = float(getattr(self, "t_", 1.0)) if goes_on else 1.0
        rule = self._linear_rule(matrix)
        rng = self._generator(t)
        epochs = self._epochs(len(state.intercepts), settings)
        split = self._split(problem, rng)
        design = as_design(matrix)
        average_from = float(self.average or math.inf)
        descent = descend(design, rule, problem, state, t, average_from, epochs, split, rng if self.shuffle else None)
        given_type = getattr(self.coef_, "dtype", None) if goes_on else matrix.dtype
        coefficients, intercepts, memory = _model_of(state, np.float32 if given_type == np.float32 else np.float64)
        require_finite_model(len(epochs.curve), coefficients, intercepts)
        intercepts = np.where(is_absent, NEVER, intercepts).astype(intercepts.dtype)
        fitted = self._progress_attributes(epochs, descent.t, goes_on, design.form, descent.route)
        fitted |= self._hyperplanes(coefficients, intercepts)
        fitted |= measure_cancellation(coefficients, matrix)
        self._adopt(fitted | extra | {"_memory": memory})
        warn_if_diverging(descent.peak, problem.scale)
        epochs.warn_if_cut_short()
        return self

    def _hyperplanes(self, coefficients: Array, intercepts: Array) -> dict[str, Any]:
        is_classifier = self._estimator_type == "classifier"
        return {"coef_": coefficients if is_classifier else coefficients.ravel(), "intercept_": intercepts}

    def _penalty_shares(self) -> tuple[float, float]:
        """The shares of alpha that go to the L1 penalty and to the L2."""
        if self.penalty != "elasticnet":
            return float(self.penalty == "l1"), float(self.penalty == "l2")
        if self.l1_ratio is None:
            raise InvalidParameterError("l1_ratio must be set when penalty is 'elasticnet'.")
        return float(self.l1_ratio), 1 - float(self.l1_ratio)

    def _linear_rule(self, matrix: Data) -> dict[str, Any]:
        needed = "hinge" if self._estimator_type == "classifier" else "epsilon_insensitive"
        if self.learning_rate in ("pa1", "pa2") and self.loss != needed:
            raise InvalidParameterError(f"Learning rate {self.learning_rate!r} only works with loss {needed!r}.")
        return self._step_rule(*self._penalty_shares(), SPARSE_INTERCEPT_RATE if is_sparse(matrix) else 1.0)

    def _begin_chunk(self) -> Settings:
        if self.early_stopping and not self._is_fitted:
            raise InvalidParameterError("early_stopping should be False with partial_fit.")
        return super()._begin_chunk()

    def _split(self, problem: SgdProblem, rng: Seeds) -> tuple[Indices, Indices]:
        """The rows to train on, and those to validate on: for a classifier, a like share of each class."""
        rows = np.arange(len(problem.targets))
        if not self.early_stopping:
            return rows, rows[:0]
        order = rng.permutation(len(rows))
        if problem.positives is not None:
            order = order[np.argsort(problem.targets[order], kind="stable")]
        is_held = np.diff(np.ceil(np.arange(len(rows) + 1) * float(self.validation_fraction))) > 0
        if is_held.all() or not problem.weights[order[is_held]].any():
            raise ValueError(
                "early_stopping leaves an empty set to train on, or the weights of its validation set are all zero. "
                "Change validation_fraction."
            )
        return np.sort(order[~is_held]), np.sort(order[is_held])

    def _first_iterate(self, problems: int, features: int, coef_init: Any, intercept_init: Any) -> Iterate:
        weights = np.zeros((features, problems))
        intercepts = np.zeros(problems)
        if self.warm_start and self._has_shape(problems, features):
            weights.T[:], intercepts[:] = self._coefficients()
        if coef_init is not None:
            weights.T[:] = _given_start(coef_init, "coef_init", weights.T.shape)
        if intercept_init is not None:
            intercepts[:] = _given_start(intercept_init, "intercept_init", intercepts.shape)
        return self._iterate(weights, intercepts, {})

    def _next_iterate(self, problems: int, features: int) -> Iterate:
        if not self._is_fitted:
            return self._first_iterate(problems, features, None, None)
        coefficients, intercepts = self._coefficients()
        if len(coefficients) != problems:
            raise ValueError(f"coef_ has {len(coefficients)} rows, but these classes need {problems}.")
        weights = np.array(coefficients.T, np.float64, order="C")
        return self._iterate(weights, intercepts, getattr(self, "_memory", {}))

    def _iterate(self, weights: Floats, intercepts: Floats, memory: dict[str, Any]) -> Iterate:
        fresh = Iterate(
            weights=weights,
            intercepts=np.where(intercepts > NEVER / 2, intercepts, 0),
            weight_sums=np.zeros(weights.shape) if self.average else None,
            intercept_sums=np.zeros(len(intercepts)),
            averaged=np.zeros(len(intercepts)),
            l1_taken=np.zeros(weights.shape) if self._penalty_shares()[0] else None,
            l1_owed=np.zeros(len(intercepts)),
        )
        kept = {name: value.copy() for name, value in memory.items() if getattr(fresh, name) is not None}
        return fresh._replace(**kept)

    def _read_function(self, fields: Fields) -> Hyperplanes:
        function = super()._read_function(fields)
        memory = Fields(fields["_memory"])
        fields.require(memory.attributes.keys() <= set(Iterate._fields) and fields["t_"] >= 1, "_memory is malformed")
        for name in memory.attributes:
            by_feature = [self.n_features_in_] if name in ("weights", "weight_sums", "l1_taken") else []
            memory.array(name, "f", *by_feature, len(function.intercepts))
        return function


def _given_start(given: Any, name: str, shape: tuple[int, ...]) -> Array:
    """A user's starting values in this shape, which counts the problems first. For one, any of that size will do."""
    values = np.atleast_1d(as_floats(given, name))
    require_finite(values, name)
    if values.shape != shape and (shape[0] > 1 or values.size != math.prod(shape)):
        raise ValueError(f"Provided {name} does not match dataset: its shape must be {shape}.")
    return values.reshape(shape)


def _model_of(state: Iterate, dtype: Any) -> tuple[Array, Array, dict[str, Any]]:
    """coef_, intercept_, and what else `partial_fit` will need."""
    weights = state.weights
    intercepts = state.intercepts
    names = [] if state.l1_taken is None else ["l1_taken", "l1_owed"]
    if state.weight_sums is not None:
        names += ["weights", "intercepts", "weight_sums", "intercept_sums", "averaged"]
        has_mean = state.averaged > 0
        steps = state.averaged.clip(min=1)
        weights = np.divide(state.weight_sums, steps, out=weights.copy(), where=has_mean)
        intercepts = np.where(has_mean, state.intercept_sums / steps, intercepts)
    memory = {name: getattr(state, name) for name in names}
    with np.errstate(over="ignore"):
        return weights.T.astype(dtype, copy=False), intercepts.astype(dtype), memory


class SGDClassifier(LinearSGD, Classifier):
    """A linear classifier by stochastic gradient descent, with scikit-learn's parameters.

    For each class against the rest it descends on the mean of loss(y_i (w.x_i + b)) + alpha R(w), where R is
    the penalty. The default hinge loss makes it a linear SVM. `partial_fit` takes a stream chunk by chunk.

    Examples
    --------
    >>> from fastsvm import SGDClassifier
    >>> model = SGDClassifier(random_state=0)
    >>> for X, y in [([[-2], [2]], [0, 1]), ([[-1], [3]], [0, 1])]:
    ...     model = model.partial_fit(X, y, classes=[0, 1])
    >>> model.predict([[-4], [4]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[dict[str, Constraint]] = LINEAR_SGD_CONSTRAINTS
    class_weight: Any

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int | None = 1,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None) -> Self:
        """Descend until the objective levels off, or for `max_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels, of any type that sorts.
        coef_init : array-like of shape (n_problems, n_features), optional
            The weights to start from, in place of zeros or a warm start's. Two classes make one problem.
        intercept_init : array-like of shape (n_problems,), optional
            The intercepts to start from.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss. A negative one reverses the row's step, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin()
        matrix, described = take_in(self, X)
        classes, problem, is_absent = one_vs_rest_problem(y, sample_weight, self.class_weight, matrix.shape[0])
        state = self._first_iterate(len(is_absent), matrix.shape[1], coef_init, intercept_init)
        return self._train(matrix, problem, state, settings, False, described | {"classes_": classes}, is_absent)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over one chunk of a stream, going on from the model so far.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels, of any type that sorts.
        classes : array-like, optional
            Every label of the stream. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss. A negative one reverses the row's step, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin_chunk()
        matrix, described = self._take_chunk(X)
        known = classes_of_stream(self, classes)
        rows = matrix.shape[0]
        classes, problem, is_absent = one_vs_rest_problem(y, sample_weight, self.class_weight, rows, known)
        state = self._next_iterate(len(is_absent), matrix.shape[1])
        return self._train(
            matrix, problem, state, settings, self._is_fitted, described | {"classes_": classes}, is_absent
        )


class SGDRegressor(LinearSGD, Regressor):
    """A linear regressor by stochastic gradient descent, with scikit-learn's parameters.

    It descends on the mean of loss(y_i - w.x_i - b) + alpha R(w), where R is the penalty. The steps suit
    features of about unit size, so scale them first. `partial_fit` takes a stream chunk by chunk.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SGDRegressor
    >>> X = np.random.RandomState(0).normal(size=(1000, 2))
    >>> model = SGDRegressor(random_state=0).fit(X, 3 * X[:, 0] - 2 * X[:, 1])
    >>> model.coef_.round(1).tolist()
    [3.0, -2.0]
    """

    _constraints: ClassVar[dict[str, Constraint]] = LINEAR_SGD_CONSTRAINTS | {"loss": one_of(*REGRESSION_LOSSES)}

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int | None = 1,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None) -> Self:
        """Descend until the objective levels off, or for `max_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        coef_init : array-like of shape (n_features,), optional
            The weights to start from, in place of zeros or a warm start's.
        intercept_init : float or array-like of shape (1,), optional
            The intercept to start from.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss. A negative one reverses the row's step, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin()
        matrix, described = take_in(self, X)
        state = self._first_iterate(1, matrix.shape[1], coef_init, intercept_init)
        return self._train(matrix, _regression(matrix, y, sample_weight), state, settings, False, described)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over one chunk of a stream, going on from the model so far.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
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
        return self._train(matrix, _regression(matrix, y, sample_weight), state, settings, self._is_fitted, described)


def _regression(matrix: Data, y: Any, sample_weight: Any) -> SgdProblem:
    return SgdProblem(as_targets(y, matrix.shape[0]), step_weights(sample_weight, matrix.shape[0]))
