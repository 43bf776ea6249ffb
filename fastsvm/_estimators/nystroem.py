"""The approximate kernel estimators, whose time is linear in the rows."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.linear.exact import (
    CLASSIFIER_CONSTRAINTS,
    REGRESSOR_CONSTRAINTS,
    FeatureMap,
    fit_classifier,
    fit_regressor,
    seed_of,
)
from fastsvm._estimators.roles import Classifier, Regressor, one_vs_rest_problems
from fastsvm._kernels import TILED_KERNEL, resolve_kernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.report import Report
from fastsvm._model.schema import check_sigmoids, count_classes, read_expansion
from fastsvm._runtime.arrays import Array, Data, Floats, Indices
from fastsvm._solve.dual import formulations
from fastsvm._solve.linear.solve import LinearSolver
from fastsvm._solve.nystroem.landmarks import Landmarks
from fastsvm._solve.nystroem.pilot import choose_landmarks
from fastsvm._solve.progress import Callback
from fastsvm._solve.settings import Settings
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import Constraint


class Nystroem(Estimator):
    n_components: int
    kernel: str
    degree: int
    gamma: float | str
    coef0: float
    random_state: Any

    components_: Data
    component_indices_: Array
    dual_coef_: Floats  # (problems, landmarks)
    intercept_: Floats
    report_: list[Report]

    def _map_features(self, X: Data, y: Array, costs: Floats, settings: Settings) -> FeatureMap:
        kernel, pilots = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X), partial(self._pilots, y)
        count, seed = int(self.n_components), seed_of(self.random_state)
        chosen = choose_landmarks(kernel, X, costs, count, pilots, seed, settings)
        with Team(settings.threads) as team:
            landmarks = Landmarks(kernel, X, chosen, float(costs.sum()), settings.cache_bytes, team)

        def attributes(W: Floats) -> dict[str, Any]:
            return {
                "components_": X[chosen].astype(np.float64),
                "component_indices_": chosen,
                "dual_coef_": landmarks.expansions(W).T.copy(),
                "intercept_": W[-1].copy(),
                "_kernel": kernel._asdict(),
            }

        return FeatureMap(LinearSolver(landmarks), True, attributes)

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        raise NotImplementedError

    def _read_function(self, fields: Fields) -> KernelExpansion:
        problems = 1
        if isinstance(self, Classifier):
            check_sigmoids(fields, problems := one_vs_rest_problems(count_classes(fields)))
        return read_expansion(fields, "components_", "component_indices_", problems)


class NystroemSVC(Classifier, Nystroem):
    """An approximation of SVC, in which f is built from `n_components` chosen rows instead of the support vectors.

    For each class against the rest it finds the optimum among such functions, to a duality gap of
    `tol`. With every row as a landmark, two classes give SVC's model. docs/large-data.md has the details.
    """

    _constraints: ClassVar[dict[str, Constraint]] = CLASSIFIER_CONSTRAINTS | {"kernel": TILED_KERNEL}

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        fit_classifier(self, X, y, sample_weight)
        return self

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        sides = [y[rows] == label for label in np.unique(y[rows])]
        return [
            formulations.classification(np.flatnonzero(side), np.flatnonzero(~side), costs, False)
            for side in sides[len(sides) == 2 :]
        ]


class NystroemSVR(Regressor, Nystroem):
    """An approximation of SVR, as NystroemSVC is of SVC."""

    _constraints: ClassVar[dict[str, Constraint]] = REGRESSOR_CONSTRAINTS | {"kernel": TILED_KERNEL}
    epsilon: float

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        fit_regressor(self, X, y, sample_weight)
        return self

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        return [formulations.regression(y[rows], costs, float(self.epsilon))]
