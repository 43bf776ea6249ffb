"""The exact linear estimators."""

import math
from typing import Any, ClassVar

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.linear.base import LinearModel, measure_cancellation
from fastsvm._estimators.linear.exact import CLASSIFIER_CONSTRAINTS, REGRESSOR_CONSTRAINTS, ExactModel, FeatureMap
from fastsvm._estimators.roles import Classifier, Regressor, one_vs_rest_problems
from fastsvm._model.hyperplanes import NEVER, Hyperplanes
from fastsvm._model.schema import check_sigmoids, count_classes
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.design import as_design
from fastsvm._runtime.errors import InvalidParameterError
from fastsvm._solve.linear.design import reduced_design, training_design
from fastsvm._solve.linear.solve import LinearSolver, Start, columns_of
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import encode_labels
from fastsvm._validation.parameters import Constraint, check_parameter, one_of


class LinearSVM(LinearModel, ExactModel):
    fit_intercept: bool
    intercept_scaling: float
    penalize_intercept: bool
    warm_start: bool

    def _constant(self) -> tuple[float, bool]:
        """The constant feature's value, and whether its weight is free of the penalty."""
        if not self.fit_intercept:
            return 0.0, False
        if not self.penalize_intercept:
            return 1.0, True
        return float(self.intercept_scaling), False

    def _is_l1(self) -> bool:
        return False

    def _map_features(self, X: Data, y: Array, costs: Floats, settings: Settings) -> FeatureMap:
        constant, has_free_bias = self._constant()
        is_l1 = self._is_l1()
        width = X.shape[1]
        columns = UsedColumns(X, share=0.5)
        X = columns.narrowed(X)
        design, centre = training_design(X, constant, has_free_bias and not is_l1)
        solver = LinearSolver(design, is_l1, columns_of(X, constant) if is_l1 else None, self._seed())
        problems = int(y.max()) + 1 if self._estimator_type == "classifier" else 1
        may_reduce = not (is_l1 or self.warm_start or centre.any())
        if may_reduce and routes.reduces_rows(X.shape[0], design.mean_length, problems):
            solver = solver._replace(reduced=reduced_design(X, design, settings.threads))

        def attributes(W: Floats) -> dict[str, Any]:
            fitted = self._hyperplanes(W, centre)
            fitted |= measure_cancellation(fitted["coef_"], X)
            wide = columns.widened(np.atleast_2d(fitted["coef_"]))
            return fitted | {"coef_": wide if fitted["coef_"].ndim == 2 else wide[0]}

        def starts(problems: int) -> list[Start] | None:
            """The last solutions, if they still have the right shape."""
            if not (self.warm_start and self._has_shape(problems, width)):
                return None
            normals, intercepts = self._coefficients()
            if not all_finite(normals):
                raise ValueError("coef_ has NaN or infinity, so it cannot be a warm start. Set warm_start=False.")
            normals = columns.chosen(normals)
            constants = np.where(intercepts > NEVER, intercepts + normals @ centre, 0) / (constant or math.inf)
            cached = vars(self).get("_cached", {})
            duals = cached.get("duals", [None] * problems)
            detours = cached.get("detours", [None] * problems)
            return [Start(*start) for start in zip(np.c_[normals, constants], duals, detours, strict=True)]

        return FeatureMap(solver, has_free_bias, attributes, starts)

    def _hyperplanes(self, W: Floats, centre: Floats) -> dict[str, Any]:
        intercepts = self._constant()[0] * W[-1] - np.einsum("fp,f->p", W[:-1], centre)
        coefficients = W[:-1].T if self._estimator_type == "classifier" else W[:-1, 0]
        return {"coef_": coefficients, "intercept_": intercepts if self.fit_intercept else 0.0}


class LinearSVC(Classifier, LinearSVM):
    """Linear support vector classification, with scikit-learn's parameters and optimum.

    For each class against the rest it minimises |w|^2 / 2 (or |w|_1) + sum of C_i loss(y_i (w.x_i + b)), where
    C_i is C times the row's class and sample weights. As in LIBLINEAR, b is the weight of a constant feature
    and so is penalised, unless `penalize_intercept` is False.

    Examples
    --------
    >>> from fastsvm import LinearSVC
    >>> model = LinearSVC().fit([[-2, 0], [-1, 1], [1, 0], [2, 1]], ["left", "left", "right", "right"])
    >>> model.predict([[3, 0]]).tolist()
    ['right']
    >>> model.report_[0].gap <= model.tol
    True
    """

    _constraints: ClassVar[dict[str, Constraint]] = CLASSIFIER_CONSTRAINTS | {"penalty": one_of("l1", "l2")}
    multilabel_: bool
    penalty: str
    loss: str
    multi_class: str
    margin_: Floats
    probA_: Floats
    probB_: Floats

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        probability: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _read_function(self, fields: Fields) -> Hyperplanes:
        classes = count_classes(fields)
        check_sigmoids(fields, classes if "multilabel_" in fields else one_vs_rest_problems(classes))
        fields.require("multilabel_" not in fields or fields["coef_"].shape[0] == classes, "coef_ lacks a label")
        return super()._read_function(fields)

    @property
    def _takes_columns(self) -> bool:  # type: ignore[override]
        return bool(self.multi_class == "ovr")

    def _is_l1(self) -> bool:
        return self.penalty == "l1" and self.multi_class == "ovr"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_joint = self.multi_class == "crammer_singer"
        if is_joint and self.fit_intercept and not self.penalize_intercept:
            raise InvalidParameterError("multi_class='crammer_singer' needs penalize_intercept=True. Change either.")
        if not is_joint and (self.penalty, self.loss) == ("l1", "hinge"):
            raise InvalidParameterError(
                "Unsupported set of arguments: penalty='l1' and loss='hinge' is not supported. "
                "Use loss='squared_hinge'."
            )


class LinearSVR(Regressor, LinearSVM):
    """Linear support vector regression, with scikit-learn's parameters and optimum.

    It minimises |w|^2 / 2 + sum of C_i loss(y_i - w.x_i - b), where C_i is C times the row's weight. As in
    LIBLINEAR, b is penalised too, unless `penalize_intercept` is False.

    Examples
    --------
    >>> from fastsvm import LinearSVR
    >>> model = LinearSVR(C=100).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.coef_.round(1).tolist(), model.intercept_.round(1).tolist()
    ([2.0], [1.0])
    """

    _constraints: ClassVar[dict[str, Constraint]] = REGRESSOR_CONSTRAINTS

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())


def l1_min_c(
    X: Any, y: Any, *, loss: str = "squared_hinge", fit_intercept: bool = True, intercept_scaling: float = 1.0
) -> float:
    """The C at and below which an L1-penalised classifier has only zero weights.

    Zero is optimal while no entry of C times the loss's gradient there exceeds 1. A search over C can start
    here.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,)
        Their labels, of any type that sorts.
    loss : "squared_hinge" or "log", default="squared_hinge"
        The loss of `LinearSVC`, or that of logistic regression.
    fit_intercept : bool, default=True
        Whether the model has a penalised intercept, which then counts as one of the weights.
    intercept_scaling : float, default=1.0
        The size of the intercept's constant feature. Without `fit_intercept` there is none, so it has no
        effect.

    Returns
    -------
    float
        That C. If every C gives zero weights, there is a ValueError.

    Examples
    --------
    >>> from fastsvm import LinearSVC, l1_min_c
    >>> X, y = [[-1], [1]], [0, 1]
    >>> l1_min_c(X, y)
    0.25
    >>> [bool(LinearSVC(penalty="l1", C=C).fit(X, y).coef_.any()) for C in (0.2, 0.3)]
    [False, True]
    """
    check_parameter("l1_min_c", "loss", loss, one_of("squared_hinge", "log"))
    bias = check_parameter("l1_min_c", "intercept_scaling", intercept_scaling)
    X = as_matrix(X)
    has_intercept = check_parameter("l1_min_c", "fit_intercept", fit_intercept)
    design = as_design(UsedColumns(X).narrowed(X), float(bias) if has_intercept else 0.0)
    classes, labels = encode_labels(y, design.rows)
    members = [np.flatnonzero(labels == label) for label in range(len(classes))]
    sums = np.hstack([design.transposed_times(rows, np.ones((len(rows), 1)), Team(1)) for rows in members])
    largest = float(np.abs(2 * sums - sums.sum(axis=1, keepdims=True)).max())
    if largest == 0:
        raise ValueError("Ill-posed l1_min_c calculation: on this X and y, an L1 penalty gives zero weights at any C.")
    return (0.5 if loss == "squared_hinge" else 2.0) / largest
