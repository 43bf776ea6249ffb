"""What the kernel estimators share: a fit that validates, poses, solves and keeps a model."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from fastsvm import _model
from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.intake import STEPS, Intake, take_in
from fastsvm._files import PathLike
from fastsvm._kernels import ANY_KERNEL, kernel_class, resolve_kernel
from fastsvm._kernels.base import BoundKernel, Kernel, Needs
from fastsvm._kernels.given import Function, KernelFunction
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, count_rows, is_sparse
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import CONSTRAINTS, Constraint
from fastsvm._validation.weights import as_weights

if TYPE_CHECKING:
    from fastsvm._core.dual import Solutions
    from fastsvm._kernels.tiles import BoundTiles
    from fastsvm._model.expansion import KernelExpansion
    from fastsvm._model.report import Report
    from fastsvm._solve.dual.checkpoint import Checkpoint
    from fastsvm._solve.dual.formulations import Problem
    from fastsvm._solve.dual.seeding import Guess
    from fastsvm._solve.dual.solution import Plan

NO_LABELS = np.zeros(0, np.intp)


class Training(NamedTuple):
    """A fit in progress. `fitted` gathers the attributes, which the estimator adopts at the end."""

    X: Any
    rows: int
    settings: Settings
    fitted: dict[str, Any]
    labels: Indices = NO_LABELS  # of the rows, if the problems are pairs of classes

    def classes(self) -> tuple[Array, Indices]:
        return self.fitted["classes_"], self.labels

    def empty_solutions(self, problems: int) -> Solutions:
        classes = len(self.fitted["classes_"]) if len(self.labels) else 0
        return dual.schedule.Solutions(problems, self.rows, self.labels, classes)


class KernelSVM(Estimator):
    _constraints: ClassVar[dict[str, Constraint]] = CONSTRAINTS | {"kernel": ANY_KERNEL}
    _may_shift: ClassVar[bool] = True  # with the linear kernel, shifting the rows leaves the dual variables as they are
    kernel: str | KernelFunction
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float | str
    verbose: bool | int
    max_iter: int
    n_jobs: int | None
    max_time: float | None
    warm_start: bool
    callback: Callback | None
    checkpoint: PathLike | None

    support_: Array
    support_vectors_: Data
    n_support_: Array
    dual_coef_: Data
    intercept_: Floats
    fit_status_: int
    n_iter_: Any
    shape_fit_: tuple[int, ...]
    report_: Sequence[Report]
    _kernel: dict[str, Any]  # the parameters that `fit` used, with gamma as a number

    @property
    def coef_(self) -> Data:
        """The weight of each feature, for the linear kernel."""
        self._require_fitted()
        function = self._model_function()
        if not function.kernel.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        normals = self._planner(function).normals
        view = normals.copy() if is_sparse(normals) else normals.view()
        values = view.data if is_sparse(view) else view
        values.flags.writeable = False
        return view

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but the usual way to read what gamma="scale" came to."""
        return float(self._kernel["gamma"])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their dense square matrix of kernel values.
        y : array-like of shape (n_samples,)
            Labels for a classifier, or numbers for a regressor. SVC also takes a multi-label matrix of 0 and 1, and
            SVR a column for each of several targets.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        training, plan = self._pose(self._validate_rows(X), y, sample_weight)
        checkpoint = self._open_checkpoint(training, plan)
        bound = self._bind_kernel(training, plan, checkpoint)
        training, plan = self._complete(training, plan, bound)
        plan = self._with_starts(plan, training, bound)
        solutions = training.empty_solutions(len(plan.sizes))
        saving = checkpoint.saving(plan, training.X, bound, training.settings) if checkpoint else nullcontext(plan)
        with saving as plan:
            dual.schedule.solve_all(bound, plan, training.settings, solutions)
            self._keep_model(training, bound, solutions)
        self._warn_of(solutions.outcomes, training.settings.tol)
        return self

    def _validate_rows(self, X: Any) -> Training:
        settings = self._begin()
        kind = kernel_class(self.kernel)
        if kind is Function and STEPS not in vars(self):  # the rows may be anything, such as texts
            data, fitted = Intake(kind.check_rows(X), {})
        else:
            data, fitted = take_in(self, X, kind.check_rows)
        rows = count_rows(data)
        return Training(data, rows, settings, fitted | {"shape_fit_": tuple(getattr(data, "shape", [rows]))})

    def _pose(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None
    ) -> tuple[Training, Plan]:
        """Check y and the weights, and pose the problems. For a fold, `repeats` says how many times each row is in it,
        and `training` is what posing all the rows returned."""
        weights = as_weights(sample_weight, training.rows, repeats)
        return training, dual.solution.Plan.of([self._formulate(y, weights)])

    def _formulate(self, y: Any, weights: Floats) -> Problem:
        raise NotImplementedError

    def _open_checkpoint(self, training: Training, plan: Plan) -> Checkpoint | None:
        if self.checkpoint is None:
            return None
        if callable(self.kernel):
            raise ValueError("checkpoint cannot tell whether a kernel function has changed. Use a precomputed kernel.")
        checkpoint = dual.checkpoint.Checkpoint(self.checkpoint, training.rows, self.gamma)
        if checkpoint.is_of_first_format:
            dual.checkpoint_migration.migrate(checkpoint, self, training.X, plan)
        return checkpoint

    def _bind_kernel(self, training: Training, plan: Plan, checkpoint: Checkpoint | None = None) -> BoundKernel:
        X = training.X
        settings = training.settings
        kernel: Kernel = resolve_kernel(self.kernel, (checkpoint or self).gamma, self.degree, self.coef0, X)
        needs = Needs(
            plan.sizes,
            training.labels,
            settings.cache_bytes,
            self._may_shift,
            plan.has_primal,
            checkpoint.centre_for(X) if checkpoint else None,
            plan.shares_rows,
        )
        with Team(settings.threads) as team:
            return kernel.bind_for_training(X, team, needs)

    def _complete(self, training: Training, plan: Plan, bound: BoundKernel) -> tuple[Training, Plan]:
        """Add what a formulation can pose only once it has the kernel."""
        return training, plan

    def _with_starts(self, plan: Plan, training: Training, bound: BoundKernel) -> Plan:
        """Add the ways to a better start than the formulation's own: the last fit, and the linear solvers."""
        if self.warm_start and self._has_like_problems(training, plan):
            plan = plan._replace(guesses=self._guesses())
        if bound.kernel.is_linear:
            shape = cast("BoundTiles", bound).shape
            return dual.shortcut.with_shortcut(plan, training.X, shape, training.settings)
        return plan

    def _has_like_problems(self, training: Training, plan: Plan) -> bool:
        """Does each of the last fit's problems have its counterpart in this one?"""
        if not self._is_fitted or len(self.report_) != len(plan.sizes):
            return False
        if _model.schema.COMPRESSED in vars(self):  # its coefficients are no dual variables
            return False
        return _classes_in(vars(self)) == _classes_in(training.fitted)

    def _guesses(self) -> list[Guess]:
        """The last fit's solutions."""
        columns = self._model_function().weights.by_column(len(self.report_))
        return [
            dual.seeding.Guess(self.support_[vectors], weights, report.dual_objective)
            for (vectors, weights), report in zip(columns, self.report_, strict=True)
        ]

    def _keep_model(self, training: Training, bound: BoundKernel, solutions: Solutions) -> None:
        reports = dual.assembly.usable_reports(solutions, bound, training.settings)
        expansion = self._assemble(training, bound, solutions)
        self._adopt(training.fitted | self._describe(solutions.outcomes) | _model.schema.store_svm(expansion, reports))

    def _assemble(self, training: Training, bound: BoundKernel, solutions: Solutions) -> KernelExpansion:
        return dual.assembly.assemble(bound, training.X, solutions, training.settings.threads)

    def _describe(self, outcomes: Array) -> dict[str, Any]:
        """The fitted attributes that come from the solver's outcomes."""
        return {"n_iter_": int(outcomes["iterations"].max())}

    def _warn_of(self, outcomes: Array, tol: float) -> None:
        dual.assembly.warn_of(self.report_, outcomes, tol)

    def _compressed_attributes(self, function: KernelExpansion) -> dict[str, Any]:
        has_pairs = hasattr(self, "classes_") and "multilabel_" not in vars(self)
        return _model.schema.store_compressed(function, len(self.classes_) if has_pairs else None)  # type: ignore[attr-defined]

    def _read_function(self, fields: Fields) -> KernelExpansion:
        return _model.schema.read_svm(fields, outputs=fields.count("n_outputs_") if "n_outputs_" in fields else 1)


def _classes_in(attributes: dict[str, Any]) -> tuple[Any, bool]:
    """The classes that fitted attributes name, or None, and whether those are a multi-label fit's."""
    return np.asarray(attributes.get("classes_")).tolist(), "multilabel_" in attributes
