"""The approximate kernel estimators, whose time is linear in the rows."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar, cast

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.expansion import ExpansionModel
from fastsvm._estimators.linear.exact import ExactClassifier, ExactModel, ExactRegressor, Setup
from fastsvm._kernels.gamma import resolve_kernel
from fastsvm._runtime.arrays import Array, Data, Floats, Indices
from fastsvm._solve.dual import formulations
from fastsvm._solve.linear.solve import LinearSolver
from fastsvm._solve.nystroem.landmarks import Landmarks
from fastsvm._solve.nystroem.pilot import choose_landmarks
from fastsvm._solve.progress import Callback
from fastsvm._solve.settings import Settings
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import NAMED_KERNELS, Constraint


class NystroemModel(ExpansionModel, ExactModel):
    n_components: int
    components_: Data
    component_indices_: Array

    def _set_up(self, X: Data, y: Array, costs: Floats, settings: Settings) -> Setup:
        kernel, pilots = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X), partial(self._pilots, y)
        chosen = choose_landmarks(kernel, X, costs, int(self.n_components), pilots, self._seed(), settings)
        with Team(settings.threads) as team:
            landmarks = Landmarks(kernel, X, chosen, float(costs.sum()), settings.cache_bytes, team)
        return Setup(LinearSolver(landmarks), np.zeros(landmarks.features), True, settings)

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        raise NotImplementedError

    def _model(self, X: Data, setup: Setup, W: Floats) -> dict[str, Any]:
        landmarks = cast(Landmarks, setup.linear.design)
        return {
            "components_": X[landmarks.chosen].astype(np.float64),
            "component_indices_": landmarks.chosen,
            "dual_coef_": landmarks.expansions(W).T.copy(),
            "intercept_": W[-1].copy(),
            "_kernel": landmarks.kernel._asdict(),
        }

    def _vectors(self) -> Data:
        return self.components_

    def _check_model(self, fields: Fields) -> None:
        super()._check_model(fields)
        count = len(fields.array("component_indices_", "i", None))
        fields.matrix("components_", "f", count, fields.count("n_features_in_"))
        self._check_expansion(fields, self._problems() if isinstance(self, ExactClassifier) else 1, count)


class NystroemSVC(ExactClassifier, NystroemModel):
    """An approximation of SVC, in which f is built from `n_components` chosen rows instead of the support vectors.

    For each class against the rest it finds the optimum among such functions, to a duality gap of
    `tol`. With every row as a landmark, two classes give SVC's model. docs/large-data.md has the details.
    """

    _constraints: ClassVar[dict[str, Constraint]] = ExactClassifier._constraints | {"kernel": NAMED_KERNELS}

    def __init__(
        self,
        *,
        n_components: int = 256,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        loss: str = "hinge",
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        probability: bool = False,
        random_state: Any = None,
        verbose: bool | int = False,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def decision_function(self, X: Any) -> Floats:
        """f(x). Shape (rows,) for two classes, and otherwise (rows, classes)."""
        return self._values(X)

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        sides = [y[rows] == label for label in np.unique(y[rows])]
        return [
            formulations.classification(np.flatnonzero(side), np.flatnonzero(~side), costs, False)
            for side in sides[len(sides) == 2 :]
        ]


class NystroemSVR(ExactRegressor, NystroemModel):
    """An approximation of SVR, as NystroemSVC is of SVC."""

    _constraints: ClassVar[dict[str, Constraint]] = ExactRegressor._constraints | {"kernel": NAMED_KERNELS}

    def __init__(
        self,
        *,
        n_components: int = 256,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        loss: str = "epsilon_insensitive",
        tol: float = 1e-3,
        cache_size: float = 1024,
        random_state: Any = None,
        verbose: bool | int = False,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> Floats:
        """f(x) for each row."""
        return self._values(X)

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        return [formulations.regression(y[rows], costs, float(self.epsilon))]
