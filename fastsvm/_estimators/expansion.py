"""What the models share that are one kernel expansion for each class, or one for a regression."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastsvm._estimators.base import Estimator
from fastsvm._kernels.bound import Kernel
from fastsvm._kernels.gamma import check_kernel
from fastsvm._model.predictors import Machine, TileMachine, Weights
from fastsvm._runtime.arrays import Data, Floats
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import NAMED_KERNELS


class ExpansionModel(Estimator):
    kernel: str
    degree: int
    gamma: float | str
    coef0: float

    dual_coef_: Floats  # (problems, vectors)
    intercept_: Floats
    _kernel: dict[str, Any]

    def _vectors(self) -> Data:
        raise NotImplementedError

    def _weights(self) -> Weights:
        rows, columns = map(np.ascontiguousarray, np.nonzero(self.dual_coef_.T))
        return Weights(rows, columns, self.dual_coef_[columns, rows])

    def _values(self, X: Any) -> Floats:
        """Shape (rows,) for one problem, and (rows, problems) for more."""
        X = self._as_query(X)
        if "machine" not in self._cached:
            self._cached["machine"] = self._build_machine()
        values: Floats = self._cached["machine"].evaluate(X, self._checked("n_jobs"), None, np.asarray)
        return values[:, 0] if values.shape[1] == 1 else values

    def _build_machine(self) -> Machine:
        self._check_model(Fields(vars(self)))
        weights = self._weights()
        if not len(weights.rows):
            return Machine(weights, self.intercept_)
        return TileMachine(Kernel(**self._kernel), as_matrix(self._vectors()), weights, self.intercept_)

    def _check_expansion(self, fields: Fields, problems: int, vectors: int) -> None:
        check_kernel(fields, NAMED_KERNELS)
        fields.array("dual_coef_", "f", problems, vectors)
        fields.array("intercept_", "f", problems)
