"""A kernel classifier by stochastic gradient descent."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._core.sgd import KernelStepper
from fastsvm._estimators.chunks import classes_of_stream
from fastsvm._estimators.intake import Intake, take_in
from fastsvm._estimators.roles import Classifier, one_vs_rest_problems
from fastsvm._estimators.sgd.base import SCHEDULES, SGD_CONSTRAINTS, StochasticModel, one_vs_rest_problem
from fastsvm._kernels import TILED_KERNEL, resolve_kernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import NEVER
from fastsvm._model.schema import count_classes, read_expansion, store_expansion
from fastsvm._runtime.arrays import Array, Data, Floats, stack_rows
from fastsvm._solve.settings import Callback, Settings
from fastsvm._solve.sgd.epochs import Epochs, require_finite_model, warn_if_diverging
from fastsvm._solve.sgd.kernel import KernelDescent, Weights
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import FLAG, Constraint, one_of


class Past(NamedTuple):
    """Where a stream's descent stands."""

    weights: Weights
    intercepts: Floats  # the last step's
    support: Array  # the vectors' places in the stream
    seen: int
    t: float

    @classmethod
    def empty(cls, columns: int) -> "Past":
        weights = Weights(np.zeros((columns, 0)), np.zeros((columns, 0)), np.zeros(columns))
        return cls(weights, np.zeros(columns), np.zeros(0, np.intp), 0, 1.0)


class KernelSGDClassifier(StochasticModel, Classifier):
    """A kernel classifier by stochastic gradient descent, which can learn from a stream.

    It takes SGDClassifier's steps on f(x) = sum of a_n K(x_n, x) + b, with the penalty alpha |f|^2 / 2. A row
    becomes a support vector when its loss has a slope, so the hinge keeps few and the logistic loss keeps all.
    `budget` caps their number. The model is a running mean of the steps' own, which swing from row to row. The
    classes are trained each against the rest, and stop together.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import KernelSGDClassifier
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> model = KernelSGDClassifier(alpha=0.01, budget=200, random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.predict([[1, 1], [1, -1]]).tolist()
    [True, False]
    >>> len(model.support_) <= 200
    True
    """

    _constraints: ClassVar[dict[str, Constraint]] = SGD_CONSTRAINTS | {
        "kernel": TILED_KERNEL,
        "learning_rate": one_of(*SCHEDULES),
        "average": FLAG,
    }
    kernel: str
    degree: int
    gamma: float | str
    coef0: float
    budget: int | None
    average: bool
    class_weight: Any

    dual_coef_: Floats  # (problems, support vectors)
    intercept_: Floats
    support_: Array
    support_vectors_: Data
    n_samples_seen_: int

    def __init__(
        self,
        loss: str = "hinge",
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        alpha: float = 0.0001,
        budget: int | None = None,
        average: bool = True,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        batch_size: int | None = 1,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        epsilon: float = 0.1,
        class_weight: Any = None,
        random_state: Any = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend until the objective, summed over the classes, levels off, or for `max_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels, of any type that sorts.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss. A negative one reverses the row's step, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        settings = self._begin()
        return self._train(take_in(self, X), y, sample_weight, settings, None)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over one chunk of a stream, going on from the model so far. The first call fixes the kernel.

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
        return self._train(self._take_chunk(X), y, sample_weight, settings, classes_of_stream(self, classes))

    def _train(self, intake: Intake, y: Any, sample_weight: Any, settings: Settings, classes: Array | None) -> Self:
        """Descend on these rows, which with `classes` are a chunk of a stream. The old support vectors then go in
        front of them, as rows that are never visited."""
        goes_on = classes is not None and self._is_fitted
        chunk = intake.rows
        rows = chunk.shape[0]
        classes, problem, is_absent = one_vs_rest_problem(y, sample_weight, self.class_weight, rows, classes)
        past = self._past() if goes_on else Past.empty(len(is_absent))
        old = len(past.support)
        matrix = stack_rows(self.support_vectors_, chunk) if old else chunk
        kernel = self._model_function().kernel if goes_on else self._kernel_for(chunk)
        kernel.check_rows(chunk)
        problem = problem._replace(targets=np.pad(problem.targets, (old, 0)), weights=np.pad(problem.weights, (old, 0)))
        stepper = KernelStepper(self._step_rule(0, 1), *problem, past.intercepts, past.t)
        weights = past.weights.with_more_rows(rows)
        epochs = self._epochs(1, settings)
        with Team(settings.threads) as team:
            bound = kernel.bind(matrix, team)
            precise = bound.needs_float64 or chunk.dtype == np.float64
            self._descend(KernelDescent(bound.source(team), precise, weights, self.budget), stepper, epochs, old)
        names = np.concatenate([past.support, past.seen + np.arange(rows)])
        fitted = {"classes_": classes, "n_samples_seen_": past.seen + rows, "_kernel": kernel._asdict()}
        fitted |= self._expansion_attributes(matrix, names, weights, stepper.intercept, is_absent)
        fitted |= intake.attributes
        self._adopt(fitted | self._progress_attributes(epochs, stepper.t, goes_on, bound.form, "kernel SGD"))
        warn_if_diverging(stepper.peak, 1.0)
        epochs.warn_if_cut_short()
        return self

    def _kernel_for(self, chunk: Data) -> Any:
        return resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, chunk)

    def _past(self) -> Past:
        """Where the fitted model left the descent. One that stores no last step, as without `average`, is that step."""
        intercepts = self.intercept_ * (self.intercept_ > NEVER)
        last = vars(self).get("_last_step") or {"dual_coef": self.dual_coef_, "intercept": intercepts}
        weights = Weights(last["dual_coef"], self.dual_coef_, intercepts)
        return Past(weights, np.array(last["intercept"], np.float64), self.support_, self.n_samples_seen_, self.t_)

    def _expansion_attributes(
        self, matrix: Data, names: Array, weights: Weights, last_intercepts: Floats, is_absent: Array
    ) -> dict[str, Any]:
        if not self.average:
            weights = Weights(weights.alphas, weights.alphas, last_intercepts)
        support = weights.support()
        last_step = {"dual_coef": weights.alphas[:, support], "intercept": last_intercepts}
        return {
            "support_": names[support],
            "support_vectors_": matrix[support].astype(np.float64),
            "dual_coef_": weights.mean_alphas[:, support],
            "intercept_": np.where(is_absent, NEVER, weights.mean_intercepts),
            "_last_step": last_step if self.average else None,
        }

    def _descend(self, model: KernelDescent, stepper: KernelStepper, epochs: Epochs, first: int) -> None:
        rows = np.arange(first, model.weights.alphas.shape[1])
        batch_size = min(int(self.batch_size or len(rows)), len(rows))
        rng = self._generator(stepper.t) if self.shuffle else None
        for order in epochs.orders(rows, rng):
            stepper.peak = 0
            rate = epochs.plateau.rate(0)
            if rate:  # it adapts
                stepper.set_rate(rate)
            with np.errstate(all="ignore"):
                model.run_epoch(stepper, order, batch_size)
                objectives = stepper.take_objectives() / len(rows) + self.alpha * model.squared_norms() / 2
            require_finite_model(len(epochs.curve) + 1, objectives, stepper.intercept)
            epochs.finish(objectives.sum(keepdims=True))
        model.prune()

    def _compressed_attributes(self, function: KernelExpansion) -> dict[str, Any]:
        return store_expansion(function, "support_vectors_") | {"support_": function.support, "_last_step": None}

    def _read_function(self, fields: Fields) -> KernelExpansion:
        expansion = read_expansion(fields, "support_vectors_", "support_", one_vs_rest_problems(count_classes(fields)))
        support = expansion.support
        seen = fields.count("n_samples_seen_")
        fields.require(((support >= 0) & (support < seen)).all(), "support_ is out of range")
        if fields.attributes.get("_last_step") is not None:
            last = Fields(fields["_last_step"])
            last.array("dual_coef", "f", *expansion.coefficients.shape)
            last.array("intercept", "f", len(expansion.intercepts))
        return expansion
