"""Kernel SVMs with a fixed number of vectors, which move to where they serve best."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._estimators.chunks import ChunkedModel, classes_of_stream
from fastsvm._estimators.intake import take_in
from fastsvm._estimators.linear.targets import SingleLabel
from fastsvm._estimators.nystroem import NystroemSVC, NystroemSVR
from fastsvm._estimators.protocol import defaults_of
from fastsvm._estimators.roles import Classifier, Regressor, available_unless, one_vs_rest_problems
from fastsvm._kernels import resolve_kernel
from fastsvm._kernels.base import KERNELS
from fastsvm._model.calibration import Softmax
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import NEVER
from fastsvm._model.report import Report, all_converged
from fastsvm._model.schema import check_sigmoids, count_classes, read_expansion, store_expansion
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._solve.budget.calibration import calibrate
from fastsvm._solve.budget.descent import Pace
from fastsvm._solve.budget.fit import Fitted, fit, fit_in_parts
from fastsvm._solve.budget.function import MOST_VECTORS, MOVING_KERNELS, is_too_sparse
from fastsvm._solve.budget.goals import Classes, Goal, Targets
from fastsvm._solve.budget.schedule import warn_if_cut_short
from fastsvm._solve.budget.start import Sample, sample_size
from fastsvm._solve.budget.stream import Visits, learn_chunk
from fastsvm._solve.linear.classes import positive_classes
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.arrays import as_matrix, as_targets
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import locate_labels
from fastsvm._validation.parameters import CONSTRAINTS, POSITIVE, Constraint, draw_seeds, one_of, whole
from fastsvm._validation.weights import (
    as_costs,
    as_signed_weights,
    require_some_weight,
    weigh_classes,
    without_negatives,
)

VECTOR_COUNT = whole(f"a whole number from 1 to {MOST_VECTORS}", lambda value: 0 < value <= MOST_VECTORS)
BUDGET_CONSTRAINTS = CONSTRAINTS | {
    "C": POSITIVE,
    "n_vectors": VECTOR_COUNT,
    "kernel": one_of(*(name for name, kind in KERNELS.items() if kind in MOVING_KERNELS)),
}
TOO_SPARSE = (
    "X is so wide and sparse that vectors cannot move in it: they would become dense, and far larger than its rows."
)

Chunk = tuple[Data, Array]  # rows, and their targets


class BudgetModel(ChunkedModel):
    _constraints: ClassVar[dict[str, Constraint]] = BUDGET_CONSTRAINTS
    _picker: ClassVar[Any]  # the estimator for rows in which vectors cannot move
    n_vectors: int
    C: float
    kernel: str
    degree: int
    gamma: float | str
    coef0: float
    random_state: Any

    support_vectors_: Data
    dual_coef_: Floats  # (problems, vectors)
    intercept_: Floats
    n_iter_: int
    loss_curve_: list[float]
    report_: list[Report]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Labels for a classifier, or numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin()
        rows, described = take_in(self, X)
        if is_too_sparse(rows):
            self._adopt(self._pick_vectors(rows, y, sample_weight) | described)
        else:
            self._adopt(self._fit_rows(rows, y, sample_weight, settings) | described)
            warn_if_cut_short(self.report_[0])
        return self

    def _fit_rows(self, X: Data, y: Any, sample_weight: Any, settings: Settings) -> dict[str, Any]:
        """The fitted attributes, but for those that describe X."""
        raise NotImplementedError

    def _fit_stream(self, first: Chunk, chunks: Iterator[Chunk], rows: int, classes: Array) -> None:
        """Fit so many rows, which come round again and again in random chunks. `first` is any one of those."""
        settings = self._begin()
        X, described = take_in(self, first[0])
        _require_room_to_move(X)
        count = int(self.n_vectors)
        seed = self._seed()
        share = X.shape[0] / rows
        goal = self._goal(first[1], 1 / share, X.shape[0], classes)
        sample = Sample.of(X, goal, sample_size(goal.columns, count), seed)
        sample = sample._replace(share=sample.share * share)
        goals = ((as_matrix(X), self._goal(y, None, len(y), classes)) for X, y in chunks)
        visits = Visits(goals, seed, settings.threads)
        fitted = fit_in_parts(self._kernel_for(X), sample, rows, visits, count, seed, settings)
        self._adopt(self._with_classes(attributes_of(fitted), classes) | described)
        warn_if_cut_short(fitted.report)

    def _goal(self, y: Any, sample_weight: Any, rows: int, classes: Any) -> Goal:
        """The goal of a chunk's rows. A regressor has no `classes`."""
        raise NotImplementedError

    def _with_classes(self, fitted: dict[str, Any], classes: Any) -> dict[str, Any]:
        """A stream's attributes, with any that only a classifier has."""
        return fitted

    def _kernel_for(self, X: Data) -> Any:
        return resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X)

    def _seed(self) -> int:
        return 0 if self.random_state is None else int(draw_seeds(self.random_state)[0])

    def _pick_vectors(self, X: Data, y: Any, sample_weight: Any) -> dict[str, Any]:
        """The attributes of the best function over vectors that are rows of X."""
        shared = {name: getattr(self, name) for name in defaults_of(self._picker) if hasattr(self, name)}
        if shared["max_iter"] < 0:
            del shared["max_iter"]
        picked = self._picker(n_components=self.n_vectors, **shared).fit(X, y, sample_weight)._fitted_attributes()
        kept = ("dual_coef_", "intercept_", "_kernel", "n_iter_", "report_", "classes_", "probA_", "probB_")
        fitted = {name: picked[name] for name in kept if name in picked}
        objective = sum(report.primal_objective for report in picked["report_"])
        return fitted | {"support_vectors_": picked["components_"], "loss_curve_": [objective], "_pace": None}

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Array | None) -> Self:
        """Learn from one more chunk. The first gets a whole fit."""
        settings = self._begin()
        X, described = self._take_chunk(X)
        goal = self._goal(y, sample_weight, X.shape[0], classes)
        if self._is_fitted and not goal.total_cost:
            return self
        require_some_weight(goal.costs)
        count = int(self.n_vectors)
        if self._is_fitted:
            fitted = learn_chunk(self._past(), X, goal, count, self._seed(), settings)
        else:
            _require_room_to_move(X)
            fitted = fit(self._kernel_for(X), X, goal, count, self._seed(), settings)
        self._adopt(self._with_classes(attributes_of(fitted), classes) | described)
        warn_if_cut_short(fitted.report)
        return self

    def _past(self) -> Fitted:
        """Where the fitted model left its descent."""
        stored = vars(self)["_pace"]
        if stored is None:
            raise ValueError(
                "This model's vectors were picked from sparse rows, or compressed, so partial_fit cannot go on from it."
            )
        function = self._model_function()
        if len(function.support) > self.n_vectors:
            raise ValueError(
                f"The model has {len(function.support)} vectors, and partial_fit cannot bring them down to "
                f"n_vectors={self.n_vectors}. Fit again, or use compress."
            )
        intercepts = np.where(function.intercepts > NEVER, function.intercepts, -1.0)
        pace = Pace(*(stored[name] for name in Pace._fields))
        return Fitted(function._replace(intercepts=intercepts), pace, stored["total_cost"], self.report_[0])

    def _compressed_attributes(self, function: KernelExpansion) -> dict[str, Any]:
        return store_expansion(function, "support_vectors_") | {"_pace": None}

    def _read_function(self, fields: Fields) -> KernelExpansion:
        problems = 1
        if isinstance(self, Classifier):
            problems = one_vs_rest_problems(count_classes(fields))
            check_sigmoids(fields, problems)
        function = read_expansion(fields, "support_vectors_", None, problems)
        if fields["_pace"] is not None:
            _check_pace(Fields(fields["_pace"]), function)
        return function


def _chunk_weights(sample_weight: Any, rows: int) -> Floats:
    """Unlike a whole fit's, a chunk's weights may all be zero."""
    return without_negatives(as_signed_weights(sample_weight, rows), "sample_weight")


def _require_room_to_move(X: Data) -> None:
    if is_too_sparse(X):
        raise ValueError(f"{TOO_SPARSE} Fit them in memory, where vectors are picked, or stream them to an SGD model.")


def attributes_of(fitted: Fitted) -> dict[str, Any]:
    function = fitted.function
    return store_expansion(function, "support_vectors_") | {
        "n_iter_": fitted.report.iterations,
        "report_": [fitted.report],
        "loss_curve_": list(fitted.curve) or [fitted.report.primal_objective],
        "_kernel": function.kernel._asdict(),
        "_pace": fitted.pace._asdict() | {"total_cost": fitted.total_cost},
    }


def class_attributes(classes: Array, intercepts: Floats, is_absent: Array) -> dict[str, Any]:
    """The attributes that only a classifier has, and its intercepts, by which a class without weight never wins."""
    intercepts = np.where(is_absent, NEVER, intercepts)
    return {"classes_": classes, "intercept_": intercepts, "probA_": np.zeros(0), "probB_": np.zeros(0)}


def _check_pace(pace: Fields, function: KernelExpansion) -> None:
    columns, vectors = function.coefficients.shape
    pace.require(vectors > 0 and isinstance(function.kernel, MOVING_KERNELS), "its vectors cannot move")
    pace.count("steps")
    pace.count("batch_rows")
    pace.array("vector_squares", "f", vectors)
    pace.array("weight_squares", "f", columns, vectors + 1)
    for name in ("unit", "total_cost"):
        pace.require(POSITIVE.accepts(pace[name]), f"{name} is not a positive number")


class BudgetSVC(Classifier, BudgetModel):
    """A near-exact SVC with a small model, in time that is linear in the rows.

    f is a kernel expansion over at most `n_vectors` vectors, which need not be training rows. It descends SVC's
    objective, with the hinge's corner rounded, by moving the vectors and their weights together. Three or more classes
    have an f each, over the same vectors, and each pair's hinge is of their difference. The result is a local
    optimum, without a certificate.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import BudgetSVC
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> model = BudgetSVC(n_vectors=4).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.support_vectors_.shape
    (4, 2)
    >>> model.predict([[1, 1], [1, -1]]).tolist()
    [True, False]
    """

    _picker = NystroemSVC
    class_weight: Any

    def __init__(
        self,
        *,
        n_vectors: int = 256,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        probability: bool = False,
        random_state: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _why_no_stream(self) -> str | None:
        if self._why_no_probabilities():
            return None
        return "a stream holds no rows out, so it cannot calibrate. Set probability=False, or use fit."

    @available_unless("_why_no_stream")
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of a stream, whose rows must come in a random order. The first fixes the kernel.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels, of any type that sorts.
        classes : array-like, optional
            Every label of the stream. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        if isinstance(self._checked("class_weight"), str):
            raise ValueError("class_weight 'balanced' is not supported for partial_fit. Pass the weights as a dict.")
        return self._learn(X, y, sample_weight, classes_of_stream(self, classes))

    def _goal(self, y: Any, sample_weight: Any, rows: int, classes: Array) -> Classes:
        labels = locate_labels(y, rows, classes)
        weights = _chunk_weights(sample_weight, rows) * self._class_weights(classes)[labels]
        return Classes(labels, len(classes), as_costs(self.C, weights))

    def _with_classes(self, fitted: dict[str, Any], classes: Array) -> dict[str, Any]:
        is_absent = self._class_weights(classes)[positive_classes(len(classes))] == 0
        return fitted | class_attributes(classes, fitted["intercept_"], is_absent)

    def _class_weights(self, classes: Array) -> Floats:
        return weigh_classes(self.class_weight, classes, np.arange(len(classes)))

    def _fit_rows(self, X: Data, y: Any, sample_weight: Any, settings: Settings) -> dict[str, Any]:
        targets = SingleLabel(y, sample_weight, X.shape[0], self.C, self.class_weight)
        classes = targets.attributes["classes_"]
        goal = Classes(targets.labels, len(classes), targets.own_costs)
        kernel = self._kernel_for(X)
        count = int(self.n_vectors)
        seed = self._seed()
        fitted = attributes_of(fit(kernel, X, goal, count, seed, settings))
        fitted |= class_attributes(classes, fitted["intercept_"], targets.is_absent)
        if self._why_no_probabilities():
            return fitted

        def refit(fold: Classes) -> KernelExpansion:
            found = fit(kernel, X, fold, count, seed, settings._replace(callback=None))
            folds.append(found.report)
            return found.function

        folds: list[Report] = []
        calibration = calibrate(X, goal, targets.costs / self.C, refit, seed, settings.threads)
        if all_converged(fitted["report_"]):
            warn_unless_converged([], 0, all_converged(folds))
        has_softmax = isinstance(calibration, Softmax)
        return fitted | {"probA_": calibration.slopes, "probB_": calibration.offsets, "_has_softmax": has_softmax}


class BudgetSVR(Regressor, BudgetModel):
    """A near-exact SVR with a small model, in time that is linear in the rows.

    f is a kernel expansion over at most `n_vectors` vectors, which need not be training rows. It descends SVR's
    objective, with the tube's corners rounded, by moving the vectors and their weights together. The result is a local
    optimum, without a certificate.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import BudgetSVR
    >>> X = np.linspace(0, 6, 500)[:, None]
    >>> model = BudgetSVR(n_vectors=4, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    """

    _picker = NystroemSVR
    epsilon: float

    def __init__(
        self,
        *,
        n_vectors: int = 256,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        random_state: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of a stream, whose rows must come in a random order. The first fixes the kernel.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        return self._learn(X, y, sample_weight, None)

    def _fit_rows(self, X: Data, y: Any, sample_weight: Any, settings: Settings) -> dict[str, Any]:
        goal = self._goal(y, sample_weight, X.shape[0])
        require_some_weight(goal.costs)
        return attributes_of(fit(self._kernel_for(X), X, goal, int(self.n_vectors), self._seed(), settings))

    def _goal(self, y: Any, sample_weight: Any, rows: int, classes: Any = None) -> Targets:
        return Targets(as_targets(y, rows), as_costs(self.C, _chunk_weights(sample_weight, rows)), float(self.epsilon))
