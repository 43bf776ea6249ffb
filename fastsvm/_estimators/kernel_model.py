"""What the kernel estimators share: the kernel's parameters, the solver's, and the fitted expansion."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsvm._config import thread_count
from fastsvm._core.team import Team
from fastsvm._errors import overflow_error
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.inputs import as_matrix, row_chunks
from fastsvm._solve.dual import Problem
from fastsvm._solve.kernel import Embedding, Kernel
from fastsvm._solve.machine import Doubt, Machine, Weights
from fastsvm._solve.progress import Callback
from fastsvm._solve.report import Report
from fastsvm._solve.schedule import Settings, Solution, solve_all
from fastsvm._types import Array, Floats, Indices

SERIAL_ROWS = 256  # a smaller fit does not even ask how many cores there are


class KernelModel(Estimator):
    kernel: str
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
    callback: Callback | None

    support_: Array
    support_vectors_: Array
    n_support_: Array
    dual_coef_: Floats
    intercept_: Floats
    fit_status_: int
    shape_fit_: tuple[int, ...]
    report_: list[Report]
    _kernel: Kernel
    _normals: Floats | None
    _machine: Machine | None

    @property
    def coef_(self) -> Floats:
        """The weight of each feature, for the linear kernel."""
        self._require_fitted()
        if self._normals is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._normals

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but the usual way to read what gamma="scale" came to."""
        return self._kernel.gamma

    def __getstate__(self) -> dict[str, Any]:
        """The packed support vectors suit this CPU only, so they are left out."""
        return {name: None if name == "_machine" else value for name, value in vars(self).items()}

    def _weights(self) -> Weights:
        """dual_coef_, with a column for each intercept."""
        raise NotImplementedError

    def _begin_fit(self, X: Any) -> tuple[Array, Settings]:
        began = time.monotonic()
        self._check_parameters()
        X = as_matrix(X)
        return X, Settings(
            tol=float(self.tol),
            shrinking=bool(self.shrinking),
            max_iter=min(int(self.max_iter), 2**62),
            deadline=began + float(self.max_time or math.inf),
            cache_bytes=float(self.cache_size) * 2**20,
            threads=thread_count(self.n_jobs) if len(X) > SERIAL_ROWS else 1,
            callback=self.callback,
            verbose=bool(self.verbose),
        )

    def _solve(
        self, X: Array, problems: Sequence[Problem], settings: Settings
    ) -> tuple[list[Solution], dict[str, Any]]:
        """The solutions, and the attributes that follow from them in any formulation."""
        kernel = Kernel(self.kernel, self._resolve_gamma(X), int(self.degree), float(self.coef0))
        with Team(settings.threads) as team:
            embedding = Embedding(kernel, X, team)
            if not embedding.needs_float64:
                embedding.sources.keep(team)
        solutions = solve_all(embedding, problems, settings)
        intercepts, normals = np.array([solution.intercept for solution in solutions]), None
        if kernel.name == "linear":  # it was solved for x - centre
            normals = np.array([np.einsum("s,sf->f", s.weights, X[s.rows] - embedding.centre) for s in solutions])
            intercepts -= np.einsum("pf,f->p", normals, embedding.centre)
        return solutions, {
            "n_features_in_": X.shape[1],
            "shape_fit_": X.shape,
            "intercept_": intercepts,
            "fit_status_": int(not all(solution.report.converged for solution in solutions)),
            "report_": [solution.report for solution in solutions],
            "_kernel": kernel,
            "_normals": normals,
            "_machine": None,
        }

    def _resolve_gamma(self, X: Array) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto":
            return 1 / int(X.shape[1])
        gamma = _scaled_gamma(X)
        if not 0 < gamma < math.inf and self.kernel != "linear":
            raise overflow_error('The variance of X is too large or small for gamma="scale" to fit in a float64.')
        return gamma

    def _support_attributes(self, X: Array, support: Indices) -> dict[str, Any]:
        return {
            "support_": support.astype(np.int32 if len(X) < 2**31 else np.int64),
            "support_vectors_": X[support].astype(np.float64, order="C", copy=False),
        }

    def _as_query(self, X: Any) -> Array:
        self._require_fitted()
        matrix = as_matrix(X)
        self._require_same_features(matrix.shape[1])
        return matrix

    def _evaluate(self, X: Array, doubt: Doubt | None, finish: Callable[[Floats], Array]) -> Array:
        machine = self._machine
        if machine is None and self._normals is not None:
            machine = self._machine = Machine.linear(self._normals, self.intercept_)
        elif machine is None:
            machine = self._machine = Machine(self._kernel, self.support_vectors_, self._weights(), self.intercept_)
        return machine.evaluate(X, self._checked("n_jobs"), doubt, finish)


def _scaled_gamma(X: Array) -> float:
    """1 / (features * X.var()), without a copy of X."""
    with np.errstate(all="ignore"):
        mean = sum(chunk.sum(dtype=np.float64) for _, chunk in row_chunks(X)) / X.size
        squares = sum(np.square(np.subtract(chunk, mean, dtype=np.float64)).sum() for _, chunk in row_chunks(X))
        return 1.0 if squares == 0 and X.min() == X.max() else float(len(X) / squares)
