"""The kernel classifiers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsvm import _model, _predict
from fastsvm._estimators.roles import Classifier
from fastsvm._estimators.svm.base import NO_LABELS, KernelSVM, Training
from fastsvm._files import PathLike
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Array, Floats, Indices, count_rows
from fastsvm._runtime.errors import ConvergenceWarning, warn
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
        signs = self._true_signs(y, count_rows(X), model.has_columns)
        values = self._planner(model.function).values(X, self._checked("n_jobs"))
        slack: Floats = np.maximum(np.abs(signs) - signs * values, 0)
        return slack[:, 0] if slack.shape[1] == 1 else slack

    def _true_signs(self, y: Any, rows: int, is_multilabel: bool) -> Array:
        """Each row's side in each problem: 1 or -1, or 0 in a pair that it is not in."""
        if not is_multilabel:
            return _model.pairs.signs_by_pair(locate_labels(y, rows, self.classes_), len(self.classes_))
        is_set = as_indicators(y, rows)
        if is_set is None:
            raise ValueError("y must be a multi-label matrix, as it was in fit.")
        return 2.0 * is_set - 1

    def _costs_and_nu(self, weights: Floats, sample_weight: Floats, labels: Indices) -> tuple[Floats, float]:
        """The rows' costs, and nu, which is 0 in C-SVC. `weights` are `sample_weight` times the class weights."""
        raise NotImplementedError

    def _pose(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None
    ) -> tuple[Training, Plan]:
        is_set = as_indicators(y, training.rows) if self._takes_columns else None
        if is_set is None:
            return self._pose_pairs(training, y, sample_weight, repeats)
        return self._pose_labels(training, is_set, sample_weight, repeats)

    def _pose_pairs(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None
    ) -> tuple[Training, Plan]:
        """Pose one problem for each pair of classes."""
        is_fold = repeats is not None
        classes, labels = training.classes() if is_fold else encode_labels(y, training.rows, MOST_CLASSES)
        class_weight = weigh_classes(self.class_weight, classes, labels, repeats)
        if is_fold and isinstance(self.class_weight, str):  # a class that the fold lacks does not count
            class_weight *= len(classes) / np.count_nonzero(class_weight)
        own = as_weights(sample_weight, training.rows, repeats)
        is_weighted = is_fold or sample_weight is not None or self.class_weight is not None
        weights = weigh_rows(own, class_weight, labels) if is_weighted else own
        costs, nu = self._costs_and_nu(weights, own, labels)
        plan = dual.solution.Plan.of(dual.formulations.PairProblems(labels, len(classes), costs, nu))
        if not self._why_no_probabilities():
            plan = plan._replace(weights=own, seeds=draw_seeds(self.random_state, len(plan.sizes)))
        fitted = training.fitted | {"classes_": classes, "class_weight_": class_weight}
        return Training(training.X, training.rows, training.settings, fitted, labels), plan

    def _pose_labels(
        self, training: Training, is_set: Array, sample_weight: Any, repeats: Floats | None
    ) -> tuple[Training, Plan]:
        """Pose one problem for each label, against its absence."""
        own = as_weights(sample_weight, training.rows, repeats)

        def pose(has_label: Array) -> Problem:
            weights = weigh_label(self.class_weight, has_label, own, repeats)
            costs, _ = self._costs_and_nu(weights, own, NO_LABELS)
            is_hard = costs.max() == math.inf
            return dual.formulations.classification(
                np.flatnonzero(has_label), np.flatnonzero(~has_label), costs, is_hard
            )

        problems = dual.formulations.ColumnProblems(is_set, pose)
        plan = dual.solution.Plan.of(problems)
        if not self._why_no_probabilities():
            plan = plan._replace(weights=own, seeds=draw_seeds(self.random_state).repeat(len(problems)))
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
        classes = _model.schema.count_classes(fields)
        if "multilabel_" in fields:
            expansion = _model.schema.read_svm(fields, outputs=classes)
        else:
            expansion = _model.schema.read_svm(fields, classes)
        fields.array("class_weight_", "f", classes)
        for name, kinds in (("n_iter_", "i"), ("margin_", "f")):
            fields.array(name, kinds, len(expansion.intercepts), finite=False)
        _model.schema.check_sigmoids(fields, len(expansion.intercepts))
        return expansion

    def _model_rule(self) -> _model.rules.Rule:
        if "multilabel_" in vars(self):
            return super()._model_rule()
        shape = self._checked("decision_function_shape")
        breaks_ties = self._checked("break_ties")
        return _model.rules.OneVsOne(
            np.asarray(self.classes_), _model.schema.read_order(vars(self)), shape, breaks_ties
        )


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
        cache_size: float | str = "auto",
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
        cache_size: float | str = "auto",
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
        largest = dual.formulations.largest_nu(np.bincount(labels, weights))
        if self._exceeds(largest):
            problem = (
                "The specified nu is infeasible: with classes this unequal, the largest feasible nu is "
                f"{_rounded_down(largest):g}."
            )
            if self._exceeds(dual.formulations.largest_nu(np.bincount(labels, sample_weight))):
                raise ValueError(f'{problem} Lower nu, or use class_weight="balanced".')
            warn(f"{problem} The cause is class_weight, so each pair of classes gets the largest nu that it can.")
        return weights, float(self.nu)

    def _exceeds(self, largest: float) -> bool:
        """Is nu above this, by more than rounding?"""
        return self.nu > largest * (1 + 1e-12)

    def _warn_of(self, outcomes: Array, tol: float) -> None:
        super()._warn_of(outcomes, tol)
        raised = outcomes["raised_nu"][outcomes["raised_nu"] > 0].tolist()
        if not raised:
            return
        where = f" in {len(raised)} of {len(outcomes)} pairs" if len(outcomes) > 1 else ""
        message = f"nu is too small for this data{where}: the classes overlap so much that the margin vanishes."
        used = [nu for nu in raised if nu < math.inf]
        if used:
            message += f" About the least nu that has one was used instead: up to {max(used):.3g}."
        if math.inf in raised:
            message += " Where no nu has one, the heavier class always wins."
        warn(f"{message} Raise nu, use a more flexible kernel, or scale the features.", ConvergenceWarning)


def _rounded_down(nu: float) -> float:
    """To six digits, so that a user who copies a feasible nu from a message gets one that is still feasible."""
    factor: int = 10 ** (5 - math.floor(math.log10(nu)))
    return math.floor(nu * factor) / factor
