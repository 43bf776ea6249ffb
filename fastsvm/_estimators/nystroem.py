"""The approximate kernel estimators, whose time is linear in the rows."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.linear.exact import CLASSIFIER_CONSTRAINTS, REGRESSOR_CONSTRAINTS, ExactModel, FeatureMap
from fastsvm._estimators.roles import Classifier, Regressor, one_vs_rest_problems
from fastsvm._kernels import TILED_KERNEL, kernel_class, resolve_kernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.schema import check_sigmoids, count_classes, read_expansion, store_expansion
from fastsvm._runtime.arrays import Array, Data, Floats, Indices
from fastsvm._runtime.errors import warn
from fastsvm._solve.dual import formulations
from fastsvm._solve.linear.solve import LinearSolver
from fastsvm._solve.nystroem.landmarks import Landmarks
from fastsvm._solve.nystroem.pilot import choose_landmarks
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import Constraint


class Nystroem(ExactModel):
    n_components: int
    kernel: str
    degree: int
    gamma: float | str
    coef0: float

    components_: Data
    component_indices_: Array
    dual_coef_: Floats  # (problems, landmarks)
    intercept_: Floats

    def _map_features(self, X: Data, y: Array, costs: Floats, settings: Settings) -> FeatureMap:
        kernel_class(self.kernel).check_rows(X)
        kernel = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X)
        pilots = partial(self._pilots, y)
        chosen = choose_landmarks(kernel, X, costs, int(self.n_components), pilots, self._seed(), settings)
        with Team(settings.threads) as team:
            landmarks = Landmarks(kernel, X, X[chosen], float(costs.sum()), settings.cache_bytes, team)
        if landmarks.may_hide_features:
            warn("The kernel's values are so large that rounding may hide features. Scale the features, or lower C.")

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
        """The exact problems, on a sample of the rows, whose solutions guide the choice of landmarks."""
        raise NotImplementedError

    def _compressed_attributes(self, function: KernelExpansion) -> dict[str, Any]:
        return store_expansion(function, "components_") | {"component_indices_": function.support}

    def _read_function(self, fields: Fields) -> KernelExpansion:
        problems = 1
        if isinstance(self, Classifier):
            problems = one_vs_rest_problems(count_classes(fields))
            check_sigmoids(fields, problems)
        return read_expansion(fields, "components_", "component_indices_", problems)


class NystroemSVC(Classifier, Nystroem):
    """An approximation of SVC, in time that is linear in the rows.

    f is a kernel expansion over at most `n_components` chosen rows, the landmarks, instead of the support
    vectors. For each class against the rest it finds the optimum of SVC's objective among such functions, with
    a finite C and no penalty on the intercept. With every row as a landmark, two classes give SVC's model.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import NystroemSVC
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> model = NystroemSVC(n_components=20).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.components_.shape
    (20, 2)
    >>> model.predict([[1, 1], [1, -1]]).tolist()
    [True, False]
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

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        sides = [y[rows] == label for label in np.unique(y[rows])]
        if len(sides) == 2:  # the first class's problem would mirror the second's
            sides = sides[1:]
        return [
            formulations.classification(np.flatnonzero(side), np.flatnonzero(~side), costs, False) for side in sides
        ]


class NystroemSVR(Regressor, Nystroem):
    """An approximation of SVR, in time that is linear in the rows.

    f is a kernel expansion over at most `n_components` chosen rows, the landmarks, instead of the support
    vectors. It finds the optimum of SVR's objective among such functions, with a finite C and no penalty on the
    intercept. With every row as a landmark, that is SVR's model.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import NystroemSVR
    >>> X = np.linspace(0, 6, 500)[:, None]
    >>> model = NystroemSVR(n_components=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    """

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

    def _pilots(self, y: Array, rows: Indices, costs: Floats) -> list[formulations.Problem]:
        return [formulations.regression(y[rows], costs, float(self.epsilon))]
