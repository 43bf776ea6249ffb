"""The kernel classifiers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsvm import _model, _predict
from fastsvm._estimators.roles import Classifier
from fastsvm._estimators.svm.base import NO_LABELS, KernelSVM, Training
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Array, Floats, Indices, count_rows
from fastsvm._runtime.errors import ConvergenceWarning, warn
from fastsvm._runtime.files import PathLike
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import as_indicators, encode_labels, locate_labels
from fastsvm._validation.parameters import draw_seeds
from fastsvm._validation.weights import as_costs, as_weights, weigh_classes, weigh_label, weigh_rows

if TYPE_CHECKING:
    from fastsvm._model.expansion import KernelExpansion
    from fastsvm._solve.dual.formulations import Problem
    from fastsvm._solve.dual.solution import Plan

MOST_CLASSES = 4096  # over eight million pairs


class PairwiseClassifier(Classifier, KernelSVM):
    """One problem for each pair of classes, and a vote."""

    probability: bool | str
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any

    class_weight_: Floats
    margin_: Floats
    probA_: Floats
    probB_: Floats
    multilabel_: bool

    def slack(self, X: Any, y: Any) -> Floats:
        """Each row's hinge loss, max(0, 1 - y f(x)): 0 outside the margin, and above 1 on the wrong side.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.
        y : array-like of shape (n_samples,)
            The true labels.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_pairs)
            One value a row for two classes. For more, one for each pair, with 0 for the pairs that the row is
            not in.
        """
        model = self._model_value()
        X = _predict.rows.prepare_rows(model, X)
        if model.has_columns and (is_set := as_indicators(y, count_rows(X))) is not None:
            signs = 2.0 * is_set - 1
        elif model.has_columns:
            raise ValueError("y must be a multi-label matrix, as it was in fit.")
        else:
            signs = _model.pairs.signs_by_pair(locate_labels(y, count_rows(X), self.classes_), len(self.classes_))
        values = self._planner(model.function).values(X, self._checked("n_jobs"))
        slack: Floats = np.maximum(np.abs(signs) - signs * values, 0)
        return slack[:, 0] if slack.shape[1] == 1 else slack

    def _costs_and_nu(self, weights: Floats, sample_weight: Floats, labels: Indices) -> tuple[Floats, float]:
        """`weights` have the class weights in them. C-SVC's nu is 0."""
        raise NotImplementedError

    def _pose(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None
    ) -> tuple[Training, Plan]:
        if self._takes_columns and (is_set := as_indicators(y, training.rows)) is not None:
            return self._pose_labels(training, is_set, as_weights(sample_weight, training.rows))
        classes, labels = encode_labels(y, training.rows, MOST_CLASSES) if repeats is None else training.classes()
        class_weight = weigh_classes(self.class_weight, classes, labels, repeats)
        if repeats is not None and isinstance(self.class_weight, str):  # a class that the fold lacks does not count
            class_weight *= len(classes) / np.count_nonzero(class_weight)
        weights = own = as_weights(sample_weight, training.rows, repeats)
        if not (sample_weight is self.class_weight is repeats is None):
            weights = weigh_rows(own, class_weight, labels)
        costs, nu = self._costs_and_nu(weights, own, labels)
        plan = dual.solution.Plan.of(dual.formulations.PairProblems(labels, len(classes), costs, nu))
        if not self._why_no_probabilities():
            plan = plan._replace(weights=own, seeds=draw_seeds(self.random_state, len(plan.sizes)))
        fitted = training.fitted | {"classes_": classes, "class_weight_": class_weight}
        return Training(training.X, training.rows, training.settings, fitted, labels), plan

    def _pose_labels(self, training: Training, is_set: Array, weights: Floats) -> tuple[Training, Plan]:
        """One problem for each label, against its absence."""

        def pose(has_label: Array) -> Problem:
            costs = self._costs_and_nu(weigh_label(self.class_weight, has_label, weights), weights, NO_LABELS)[0]
            sides = np.flatnonzero(has_label), np.flatnonzero(~has_label)
            return dual.formulations.classification(*sides, costs, costs.max() == math.inf)

        problems = dual.formulations.ColumnProblems(is_set, pose)
        plan = dual.solution.Plan.of(problems)
        if not self._why_no_probabilities():
            plan = plan._replace(weights=weights, seeds=draw_seeds(self.random_state).repeat(len(problems)))
        fitted = {"classes_": np.arange(len(problems)), "class_weight_": np.ones(len(problems)), "multilabel_": True}
        return training._replace(fitted=training.fitted | fitted), plan

    def _describe(self, outcomes: Array) -> dict[str, Array]:
        """As in LIBSVM, probA_ and probB_ are for each pair's first class, which of two is the negative one."""
        calibrated = outcomes[:0] if self._why_no_probabilities() else outcomes
        return {
            "n_iter_": np.minimum(outcomes["iterations"], 2**31 - 1).astype(np.int32),
            "margin_": outcomes["margin"].copy(),
            "probA_": calibrated["slope"].copy(),
            "probB_": -calibrated["offset"] if len(outcomes) == 1 else calibrated["offset"].copy(),
        }

    def _read_function(self, fields: Fields) -> KernelExpansion:
        classes, read = _model.schema.count_classes(fields), _model.schema.read_svm
        expansion = read(fields, outputs=classes) if "multilabel_" in fields else read(fields, classes)
        fields.array("class_weight_", "f", classes)
        for name, kinds in (("n_iter_", "i"), ("margin_", "f")):
            fields.array(name, kinds, len(expansion.intercepts), finite=False)
        _model.schema.check_sigmoids(fields, len(expansion.intercepts))
        return expansion

    def _model_rule(self) -> _model.rules.Rule:
        if "multilabel_" in vars(self):
            return super()._model_rule()
        options = self._checked("decision_function_shape"), self._checked("break_ties")
        return _model.rules.OneVsOne(np.asarray(self.classes_), _model.schema.read_order(vars(self)), *options)


class SVC(PairwiseClassifier):
    """C-support vector classification, with scikit-learn's parameters, attributes and optimum.

    For each pair of classes it minimises |w|^2 / 2 + sum of C_i max(0, 1 - y_i f(x_i)), where
    f(x) = w.phi(x) + b, phi is the kernel's feature map, and C_i is C times the row's class and sample weights.
    The pairs then vote.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> model = SVC(C=10).fit(X, y)
    >>> model.predict([[0.9, 0.8], [0.1, 0.9]]).tolist()
    ['same', 'differ']
    >>> model.report_[0].converged
    True
    """

    _takes_columns = True
    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _costs_and_nu(self, weights: Floats, sample_weight: Floats, labels: Indices) -> tuple[Floats, float]:
        return as_costs(self.C, weights), 0.0


class NuSVC(PairwiseClassifier):
    """Nu-support vector classification: SVC with `nu` in place of C.

    For each pair of classes it minimises |w|^2 / 2 - nu rho + the weighted mean of max(0, rho - y_i f(x_i)),
    over the margin's level rho as well as w and b. f is then divided by rho, so that the margin lies at 1 and
    -1 as in SVC. `class_weight` acts as a weight on each row.

    Examples
    --------
    >>> from fastsvm import NuSVC
    >>> model = NuSVC(nu=0.5).fit([[0], [1], [2], [5], [6], [7]], [0, 0, 0, 1, 1, 1])
    >>> model.predict([[1.5], [5.5]]).tolist()
    [0, 1]
    >>> len(model.support_) >= 0.5 * 6
    True
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _costs_and_nu(self, weights: Floats, sample_weight: Floats, labels: Indices) -> tuple[Floats, float]:
        largest, unweighted = (
            dual.formulations.largest_nu(np.bincount(labels, each)) for each in (weights, sample_weight)
        )
        if self.nu > largest * (1 + 1e-12):
            shown = math.floor(largest * 10 ** (digits := 5 - math.floor(math.log10(largest)))) / 10**digits
            problem = (
                f"The specified nu is infeasible: with classes this unequal, the largest feasible nu is {shown:g}."
            )
            if self.nu > unweighted * (1 + 1e-12):
                raise ValueError(f'{problem} Lower nu, or use class_weight="balanced".')
            warn(f"{problem} The cause is class_weight, so each pair of classes gets the largest nu that it can.")
        return weights, float(self.nu)

    def _warn_of(self, outcomes: Array, tol: float) -> None:
        super()._warn_of(outcomes, tol)
        if raised := outcomes["raised_nu"][outcomes["raised_nu"] > 0].tolist():
            where = f" in {len(raised)} of {len(outcomes)} pairs" if len(outcomes) > 1 else ""
            nu = max((nu for nu in raised if nu < math.inf), default=0)
            outcome = f" About the least nu that has one was used instead: up to {nu:.3g}." if nu else ""
            outcome += " Where no nu has one, the heavier class always wins." if math.inf in raised else ""
            warn(
                f"nu is too small for this data{where}: the classes overlap so much that the margin vanishes.{outcome} "
                "Raise nu, use a more flexible kernel, or scale the features.",
                ConvergenceWarning,
            )
