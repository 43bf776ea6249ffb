"""What the kernel estimators share: the kernel's parameters, the solver's, and the fitted expansion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.calibrated import warn_unless_folds_converged
from fastsvm._kernels.bound import Embedding, Kernel
from fastsvm._kernels.gamma import check_kernel, resolve_kernel
from fastsvm._kernels.given import Called, KernelFunction, Precomputed, Space, call_kernel
from fastsvm._model.predictors import CallingMachine, Doubt, Machine, PrecomputedMachine, TileMachine, Weights
from fastsvm._model.preprocessing import with_width
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import (
    Array,
    Data,
    Floats,
    Indices,
    count_rows,
    is_sparse,
    stack_rows,
    take,
    to_csr,
    to_dense,
)
from fastsvm._runtime.files import PathLike
from fastsvm._solve.dual.schedule import solve_all
from fastsvm._solve.dual.seeding import Guess
from fastsvm._solve.dual.solution import Job, Solution, amended
from fastsvm._solve.progress import Callback
from fastsvm._solve.report import require_bounded, warn_unless_converged
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import as_matrix, as_rows, require_square
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import CONSTRAINTS

NO_LABELS = np.zeros(0, np.intp)


class Training(NamedTuple):
    """A fit in progress. `fitted` gathers the attributes, which the estimator adopts at the end."""

    X: Any
    rows: int
    settings: Settings
    fitted: dict[str, Any]
    jobs: Sequence[Job] = ()
    labels: Indices = NO_LABELS

    def classes(self) -> tuple[Array, Indices]:
        return self.fitted["classes_"], self.labels


class KernelModel(Estimator):
    kernel: str | KernelFunction
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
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
    shape_fit_: tuple[int, ...]
    report_: list[Report]
    _kernel: dict[str, Any]  # the parameters that `fit` used, with gamma as a number
    _basis: Any  # what prediction needs instead of support_vectors_: the linear weights, or a function's rows
    _training_rows: Any  # only for a function whose values depend on the whole batch

    @property
    def coef_(self) -> Data:
        """The weight of each feature, for the linear kernel."""
        self._require_fitted()
        if self._kernel["name"] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        view = self._basis.copy() if is_sparse(self._basis) else self._basis.view()
        (view.data if is_sparse(view) else view).flags.writeable = False
        return view

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but the usual way to read what gamma="scale" came to."""
        return float(self._kernel["gamma"])

    def _vectors(self) -> Data:
        return self.support_vectors_

    def _weights(self) -> Weights:
        """dual_coef_, with a column for each intercept."""
        values = to_dense(self.dual_coef_)[0]
        return Weights(np.arange(len(values)), np.zeros(len(values), np.intp), np.ascontiguousarray(values))

    def _begin_fit(self, X: Any) -> Training:
        settings = self._begin(X)
        if self.kernel == "precomputed":
            data = to_dense(as_matrix(_require_dense(X)))
        else:
            data = as_rows(X) if callable(self.kernel) else as_matrix(X)
        rows = count_rows(data)
        fitted = {} if callable(self.kernel) else self._describe_features(X, data)
        return Training(data, rows, settings, fitted | {"shape_fit_": tuple(getattr(data, "shape", [rows]))})

    def _train(self, X: Any, y: Any, sample_weight: Any) -> Self:
        training = self._pose(self._begin_fit(X), y, sample_weight)
        space = self._space(training)
        with self._checkpointed(self._with_starts(training), training, space) as jobs:
            self._conclude(training, space, solutions := solve_all(space, jobs, training.settings))
        self._warn_of(solutions, training.settings.tol)
        return self

    def _warn_of(self, solutions: list[Solution], tol: float) -> None:
        warn_unless_converged(self.report_, tol)
        warn_unless_folds_converged(self, all(solution.folds_converged for solution in solutions))

    def _pose(self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None) -> Training:
        """Add the jobs. For a fold, `repeats` says how many times each row is in it."""
        raise NotImplementedError

    def _space(self, training: Training) -> Space:
        X = training.X
        if callable(self.kernel) or self.kernel == "precomputed":
            return (
                Called(self.kernel, X, training.settings.cache_bytes)
                if callable(self.kernel)
                else Precomputed(require_square(X))
            )
        kernel = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X)
        with Team(training.settings.threads) as team:
            return Embedding(kernel, X, team, centred=training.jobs[0].problem.sums_to_zero).kept(team)

    def _with_starts(self, training: Training) -> Sequence[Job]:
        jobs, classes = training.jobs, np.asarray(training.fitted.get("classes_")).tolist()
        if self.warm_start and self._is_fitted and np.asarray(vars(self).get("classes_")).tolist() == classes:
            earlier = zip(self._weights().by_column(len(jobs)), self.report_, strict=True)
            guesses = [Guess(self.support_[rows], values, report.dual_objective) for (rows, values), report in earlier]
            jobs = amended(jobs, lambda index: {"guess": guesses[index]})
        if self.kernel == "linear":
            from fastsvm._solve.dual.shortcut import with_shortcut

            return with_shortcut(jobs, training.X, training.settings)
        return jobs

    def _checkpointed(
        self, jobs: Sequence[Job], training: Training, space: Space
    ) -> AbstractContextManager[Sequence[Job]]:
        if self.checkpoint is None:
            return nullcontext(jobs)
        if callable(self.kernel):
            raise ValueError("checkpoint cannot tell whether a kernel function has changed. Use a precomputed kernel.")
        from fastsvm._solve.dual.checkpoint import checkpointed

        return checkpointed(self.checkpoint, jobs, training.X, (self._kernel_of(space), training.settings.tol))

    def _kernel_of(self, space: Space) -> dict[str, Any]:
        if isinstance(space, Embedding):
            return space.kernel._asdict()
        return Kernel("", 0.0)._asdict() | {"name": self.kernel}

    def _conclude(self, training: Training, space: Space, solutions: list[Solution]) -> None:
        require_bounded([solution.report for solution in solutions], training.settings.max_iter)
        X, (support, coefficients, own) = training.X, self._lay_out(solutions, training)
        basis, shifts, vectors, whole = None, np.zeros(1), np.empty((0, 0)), dict[str, Any]()
        if isinstance(space, Embedding):
            vectors = X[support].astype(np.float64) if is_sparse(X) else np.ascontiguousarray(X[support], np.float64)
            coefficients = to_csr(coefficients) if is_sparse(X) else coefficients
            if self.kernel == "linear":
                basis, shifts = _collapse(space, X, solutions)
        elif isinstance(space, Called):
            basis, whole = (take(X, support), {}) if space.is_pairwise_on(support) else (None, {"_training_rows": X})
        shared = {
            "intercept_": np.array([solution.intercept for solution in solutions]) - shifts,
            "fit_status_": int(not all(solution.report.converged for solution in solutions)),
            "report_": [solution.report for solution in solutions],
            "support_": support.astype(index_type(training.rows)),
            "support_vectors_": vectors,
            "dual_coef_": coefficients,
            "_kernel": self._kernel_of(space),
            "_basis": basis,
        }
        self._adopt(training.fitted | own | shared | whole)

    def _lay_out(self, solutions: list[Solution], training: Training) -> tuple[Indices, Floats, dict[str, Any]]:
        """support_, dual_coef_, and the attributes whose form depends on the kind of estimator."""
        (solution,) = solutions
        counts = {"n_support_": np.array([len(solution.rows)], np.int32), "n_iter_": solution.report.iterations}
        return solution.rows, solution.weights[None], counts

    def _check_model(self, fields: Fields, classes: int = 1) -> None:
        super()._check_model(fields)
        name, problems = check_kernel(fields, CONSTRAINTS["kernel"]), max(1, classes * (classes - 1) // 2)
        support, counts = fields.array("support_", "i", None), fields.array("n_support_", "i", classes)
        fields.require(counts.min() >= 0 and sum(counts.tolist()) == len(support), "n_support_ does not add up")
        fields.require(((support >= 0) & (support < fields["shape_fit_"][0])).all(), "support_ is out of range")
        fields.matrix("dual_coef_", "f", max(1, classes - 1), len(support))
        fields.array("intercept_", "f", problems)
        fields.require(len(fields["report_"]) == problems, "report_ has the wrong length")
        if callable(name):
            rows, count = (
                ("_training_rows", fields["shape_fit_"][0]) if "_training_rows" in fields else ("_basis", len(support))
            )
            fields.require(count_rows(fields[rows]) == count, "the support vectors are miscounted")
            return
        features = fields.count("n_features_in_")
        fields.require(fields["shape_fit_"][1:] == (features,) and features > 0, "shape_fit_ has the wrong width")
        if name == "precomputed":
            fields.require(fields["shape_fit_"][0] == features, "shape_fit_ is not square")
        else:
            fields.matrix("support_vectors_", "f", len(support), features)
        if name == "linear":
            fields.matrix("_basis", "f", problems, features)

    def _as_query(self, X: Any) -> Any:
        self._require_fitted()
        name = self._kernel["name"]
        if callable(name):
            return call_kernel(name, as_rows(X), self._training_rows) if "_training_rows" in vars(self) else as_rows(X)
        X = super()._as_query(_require_dense(X) if name == "precomputed" else X)
        X = to_dense(X) if name == "precomputed" else X
        if X.shape[1] < self.n_features_in_ and name == "precomputed":
            raise ValueError(f"X has {X.shape[1]} features, but the model needs {self.n_features_in_} kernel values.")
        return with_width(X, self.n_features_in_) if X.shape[1] < self.n_features_in_ else X

    def _machine(self, X: Any) -> Machine:
        """A model from LIBSVM takes rows of any width. Narrow ones have been widened, and wide ones widen it."""
        width = X.shape[1] if "_intake_" in self.__dict__ else None
        built_for, machine = self._cached.get("machine", (0, None))
        if built_for != width:
            self._cached["machine"] = width, (machine := self._build_machine(width))
        return machine  # type: ignore[no-any-return]

    def _build_machine(self, width: int | None) -> Machine:
        self._check_model(Fields(vars(self)))
        name, weights, intercepts = self._kernel["name"], self._weights(), self.intercept_
        if not len(weights.values):
            return Machine(weights, intercepts)
        if callable(name) and "_training_rows" not in vars(self):
            return CallingMachine(name, self._basis, weights, intercepts)
        if callable(name) or name == "precomputed":
            return PrecomputedMachine(self.support_.astype(np.intp), weights, intercepts)
        vectors = as_matrix(self._basis if name == "linear" else self.support_vectors_)
        vectors = vectors if width in (None, vectors.shape[1]) else with_width(vectors, width or 0)
        if name == "linear":
            return TileMachine.linear(vectors, intercepts)
        return TileMachine(Kernel(**self._kernel), vectors, weights, intercepts)

    def _evaluate(self, X: Any, doubt: Doubt | None, finish: Callable[[Floats], Array]) -> Array:
        return self._machine(X).evaluate(X, self._checked("n_jobs"), doubt, finish)


def index_type(rows: int) -> type:
    return np.int32 if rows < 2**31 else np.int64


def is_float32(X: Any) -> bool:
    return bool(getattr(X, "dtype", None) == np.float32)


def _require_dense(K: Any) -> Any:
    if is_sparse(K):
        raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray(), or a kernel function.")
    return K


def _collapse(embedding: Embedding, X: Data, solutions: list[Solution]) -> tuple[Data, Floats]:
    """A linear kernel's weights, and their products with the centre that it was solved around."""
    normals, shifts = [], []
    for solution in solutions:
        normal = embedding.combine(X[solution.rows], solution.weights)
        normals.append(to_csr(normal[None]) if is_sparse(X) else normal[None])
        shifts.append((normal * embedding.centre).sum())
    return embedding.columns.widened(stack_rows(*normals)), np.array(shifts)
