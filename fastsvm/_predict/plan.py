"""The one place where evaluators are chosen, and where they are kept with their packed rows.

The kind of function settles the kind of plan. The plan then chooses for each job, by the costs in _planning/routes.py.
Threads may share everything here: at worst, two of them make the same evaluator.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.preprocessing import with_width
from fastsvm._model.sphere import Ball, Sphere
from fastsvm._model.weights import Weights
from fastsvm._planning import routes
from fastsvm._planning.costs import BEARABLE_ERROR, most_tried_error, shape_of
from fastsvm._predict.bound import PlainBound, SignedSums
from fastsvm._predict.duels import Duels
from fastsvm._predict.evaluators import BatchEvaluator, CalledKernel, Constant, Evaluator, GivenValues
from fastsvm._predict.linear import HyperplaneProducts, NormalProducts
from fastsvm._predict.refine import Doubt, Refined
from fastsvm._predict.single_row import RowByRow
from fastsvm._predict.sphere import DistanceFromCentre, WithOwnTerm
from fastsvm._predict.tally import Tallying
from fastsvm._predict.tiles import ExactTiles, NarrowWherePossible, PackedVectors, RoughTiles, TileEvaluator
from fastsvm._runtime.arrays import Data, Floats, Indices, sample_rows, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._validation.arrays import as_matrix

LEAST_MASS, MOST_MASS = 1e-15, 1e15  # of weights that float32 can sum
TRIAL_ROWS = 16
FEW_COLUMNS = 3  # a label that hangs on more values is a vote


class Plan:
    """Chooses an evaluator for each job on one function. Unless a subclass knows better, it is the exact one."""

    def exact(self, X: Any, n_jobs: int | None) -> Evaluator:
        """The evaluator that computes all of these rows' values in float64."""
        raise NotImplementedError

    def for_values(self, X: Any, n_jobs: int | None, is_in_doubt: Doubt) -> Evaluator:
        """An evaluator whose values have at least float32's precision, and are exact in the rows that are in doubt."""
        return self.exact(X, n_jobs)

    def for_labels(self, X: Any, n_jobs: int | None, is_in_doubt: Doubt) -> Evaluator:
        """An evaluator whose values may be as rough as they like, but are exact in the rows that are in doubt."""
        return self.exact(X, n_jobs)

    def for_tally(self) -> Evaluator | None:
        """For one-vs-one: an evaluator that counts the votes as it goes, if that is quicker than storing the values."""
        return None

    def duels(self, X: Any, n_jobs: int | None) -> Duels | None:
        """For one-vs-one: what finds these rows' winners from a part of the pairs, if that is quicker."""
        return None


class Planner:
    """Makes a function's plan when the first rows come, and keeps it. An estimator holds one in its `_cached`."""

    def __init__(self, function: KernelExpansion | Hyperplanes) -> None:
        self.function = function
        self._kept: tuple[int | None, Plan] | None = None

    def plan_for(self, X: Any) -> Plan:
        """The plan for rows as wide as these. A model from LIBSVM takes any width, and is widened to match."""
        function = self.function
        if isinstance(function, Hyperplanes):
            return FixedPlan(HyperplaneProducts(function))
        width = X.shape[1] if isinstance(function.kernel, TiledKernel) else None
        kept = self._kept
        if kept is None or kept[0] != width:
            kept = self._kept = width, _make_plan(function, width)
        return kept[1]

    def values(self, X: Any, n_jobs: int | None = None) -> Floats:
        """The function's exact values, with a column for each problem, at rows that are already as it reads them."""
        return self.plan_for(X).exact(X, n_jobs).evaluate(X, n_jobs, np.asarray)

    @cached_property
    def normals(self) -> Data:
        """A linear function's weights, with a row for each problem, even if the model does not hold them."""
        return self.function.normals if isinstance(self.function, Hyperplanes) else self.function.collapsed


def _make_plan(function: KernelExpansion, width: int | None) -> Plan:
    """The plan for rows of this width, which is None if the tile does not compute their kernel values."""
    if isinstance(function, Ball):
        return FixedPlan(DistanceFromCentre(function))
    plan = _plan_for_sums(function, width)
    return SpherePlan(function, plan) if isinstance(function, Sphere) else plan


def _plan_for_sums(function: KernelExpansion, width: int | None) -> Plan:
    """The plan for the weighted sums of kernel values, which are all of the function unless it is a Sphere."""
    intercepts = function.intercepts
    if _has_too_many_pairs(function):
        return TallyPlan(function, width)
    if _multiplies_normals(function, width):
        return FixedPlan(NormalProducts(to_dense(function.normals), intercepts))

    weights = function.weights
    if not len(weights.values):
        return FixedPlan(_after_kernel_function(function, Constant(intercepts)))
    if width is None:
        return FixedPlan(_after_kernel_function(function, GivenValues(_places(function), weights, intercepts)))
    if function.normals is None:
        return TilePlan(function, _bind(function, function.vectors_for_sums(), width), weights)

    # Each normal serves as the one support vector of its problem.
    problems = np.arange(len(intercepts))
    ones = Weights(problems, problems, np.ones(len(problems)))
    return TilePlan(function, _bind(function, as_matrix(function.normals), width), ones)


def _multiplies_normals(function: KernelExpansion, width: int | None) -> bool:
    """Are the values plain products of the rows with a dense matrix of normals?"""
    if function.normals is None or function.normals.shape[1] != width:
        return False
    return function.has_dense_normals or routes.densifies_normals(shape_of(function.normals))


def _has_too_many_pairs(function: KernelExpansion) -> bool:
    """Are there so many pairs that their values are better not stored?"""
    if function.counts is None or len(function.counts) < 3 or function.normals is not None:
        return False
    return routes.tallies_votes(function.support_shape, len(function.counts))


def _bind(function: KernelExpansion, vectors: Data, width: int) -> BoundTiles:
    bound: BoundTiles = function.kernel.bind(with_width(vectors, width), Team(1))
    return bound


def _places(function: KernelExpansion) -> Indices:
    """Where the support vectors' columns are, among kernel values that are given."""
    has_all_columns = function.vectors is None or function.is_whole_batch
    return function.support.astype(np.intp) if has_all_columns else np.arange(len(function.support))


def _after_kernel_function(function: KernelExpansion, reader: BatchEvaluator) -> BatchEvaluator:
    """`reader`, after a call of the kernel function if the rows are not yet its values."""
    is_called = isinstance(function.kernel, Function) and not function.is_whole_batch
    if is_called and len(function.support):
        return CalledKernel(function.kernel, function.vectors, reader)
    return reader


class FixedPlan(Plan):
    """One evaluator does every job."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def exact(self, X: Any, n_jobs: int | None) -> Evaluator:
        return self.evaluator


class SpherePlan(Plan):
    """Adds SVDD's term in K(x, x) to the exact values from the plan for its `sums`."""

    def __init__(self, sphere: Sphere, sums: Plan) -> None:
        self.kernel = sphere.kernel
        self.own_weight = sphere.own_weight
        self.sums = sums

    def exact(self, X: Any, n_jobs: int | None) -> Evaluator:
        return WithOwnTerm(self.sums.exact(X, n_jobs), self.kernel, self.own_weight)


class TallyPlan(Plan):
    """Evaluates many classes with few support vectors each, from their coefficients where those lie."""

    def __init__(self, function: KernelExpansion, width: int | None) -> None:
        self.function = function
        self.source = _places(function) if width is None else _bind(function, function.vectors_for_sums(), width)

    def exact(self, X: Any, n_jobs: int | None) -> Evaluator:
        return self._of_pairs

    def for_tally(self) -> Evaluator:
        return self._of_votes

    @cached_property
    def _of_pairs(self) -> Evaluator:
        return _after_kernel_function(self.function, Tallying(self.function, self.source, counts_votes=False))

    @cached_property
    def _of_votes(self) -> Evaluator:
        return _after_kernel_function(self.function, Tallying(self.function, self.source, counts_votes=True))


class TilePlan(Plan):
    """Takes kernel values from the tile, in a precision and a form that suit the job."""

    def __init__(self, function: KernelExpansion, bound: BoundTiles, weights: Weights) -> None:
        self.function = function
        self.bound = bound
        self.weights = weights
        self.support_shape = function.support_shape
        self.row_cost = self.support_shape.rows * self.support_shape.kernel_value
        self.numbers = bound.rows * len(bound.centre)  # in the support vectors, if they were dense
        self._packed: dict[str, PackedVectors] = {}
        self.plain = FormEvaluators(function, weights, bound, self._packed)
        self._purpose = Purpose.LABELS if len(function.intercepts) <= FEW_COLUMNS else Purpose.VOTES
        self._narrow: dict[Purpose, FormEvaluators] = {}
        self._too_few = dict.fromkeys(Purpose, 0)  # rows, to repay looking for a narrow form

    def exact(self, X: Any, n_jobs: int | None) -> Evaluator:
        rows = X.shape[0]
        is_few = type(X) is np.ndarray and routes.repays_row_by_row(rows, self.numbers, self.support_shape)
        if is_few and self._row_by_row is not None:
            return self._row_by_row
        narrow = self._narrow_for_values(rows, n_jobs)
        return self.plain.exact if narrow is None else NarrowWherePossible(self.plain.exact, narrow.exact)

    def for_values(self, X: Any, n_jobs: int | None, is_in_doubt: Doubt) -> Evaluator:
        is_worth_trying = routes.repays_rough_values(len(self.function.intercepts))
        if self.function.is_precise or not (is_worth_trying and self._suits_float32):
            return self.exact(X, n_jobs)
        return self._refined(X, n_jobs, is_in_doubt)

    def for_labels(self, X: Any, n_jobs: int | None, is_in_doubt: Doubt) -> Evaluator:
        if not (routes.repays_rechecks(X.shape[0], self.row_cost) and self._suits_float32):
            return self.exact(X, n_jobs)
        narrow = self._narrow_for(self._purpose, X.shape[0], n_jobs)
        return self._refined(X, n_jobs, is_in_doubt) if narrow is None else narrow.refined(is_in_doubt)

    def duels(self, X: Any, n_jobs: int | None) -> Duels | None:
        rows, width = X.shape
        counts = self.function.counts
        if counts is None or self.bound.kernel.is_linear or width != self.support_shape.features:
            return None
        if not routes.repays_duels(rows, self.support_shape, len(counts), lambda: len(self.weights.rows)):
            return None
        if not self._suits_float32 or not self.bound.has_whole_rows:
            return None
        evaluators = self._narrow_for(self._purpose, rows, n_jobs) or self.plain
        return evaluators.duels

    def _refined(self, X: Any, n_jobs: int | None, is_in_doubt: Doubt) -> Evaluator:
        """Float32 values with the plain form's bits, and exact ones where they are in doubt."""
        plain = self.plain.refined(is_in_doubt)
        narrow = self._narrow_for_values(X.shape[0], n_jobs)
        return plain if narrow is None else NarrowWherePossible(plain, narrow.refined(is_in_doubt))

    @cached_property
    def _suits_float32(self) -> bool:
        """May the function be evaluated in float32 at all?"""
        if self.bound.needs_float64 or self.bound.kernel.is_linear:
            return False
        return bool(LEAST_MASS < self.plain.plain_bound.mass < MOST_MASS)

    @cached_property
    def _row_by_row(self) -> RowByRow | None:
        """The evaluator of single rows, if the support vectors can be put in the lanes."""
        bound = self.bound
        drops_columns = bool(bound.columns.width)
        if drops_columns or not bound.has_whole_rows:
            return None
        return RowByRow(bound, self.weights, self.function.intercepts)

    def _narrow_for_values(self, rows: int, n_jobs: int | None) -> "FormEvaluators | None":
        """The evaluators in a narrow form with the plain one's bits. It may decline a batch, so one must repay it."""
        return self._narrow_for(Purpose.VALUES, min(rows, self.plain.exact.batch_rows), n_jobs)

    def _narrow_for(self, purpose: Purpose, rows: int, n_jobs: int | None) -> "FormEvaluators | None":
        """The evaluators in a narrow form, if one suits. The first job that would repay the passes finds that out."""
        if purpose in self._narrow or rows <= self._too_few[purpose]:
            return self._narrow.get(purpose)
        if not self.bound.may_narrow(purpose, rows):
            self._too_few[purpose] = rows
            return None
        with Team(thread_count(n_jobs)) as team:
            bound = self.bound.narrowed(purpose, rows, team)
            narrow = None if bound is None else FormEvaluators(self.function, self.weights, bound, self._packed)
            if narrow is None or self._is_too_rough(narrow, team):
                self._too_few[purpose] = 2 * rows  # a larger job may repay another form
                return None
        self._narrow[purpose] = narrow
        return narrow

    def _is_too_rough(self, narrow: "FormEvaluators", team: Team) -> bool:
        """Would so many more rows be in doubt than in the plain form, that their rechecks undo the gain?"""
        error = narrow.plain_bound.usual_error
        if error < max(BEARABLE_ERROR, 3 * self.plain.plain_bound.usual_error):
            return False
        return narrow.typical_error(team) > BEARABLE_ERROR


class FormEvaluators:
    """A function's evaluators in one form of the tile.

    `packed` has the support vectors by their packing, for all the function's forms, since two may pack them alike.
    """

    def __init__(
        self, function: KernelExpansion, weights: Weights, bound: BoundTiles, packed: dict[str, PackedVectors]
    ) -> None:
        self.function = function
        self.weights = weights
        self.bound = bound
        self.rough_vectors = packed.setdefault(bound.packing(False), PackedVectors(bound, is_precise=False))
        exact_vectors = packed.setdefault(bound.packing(True), PackedVectors(bound, is_precise=True))
        self.exact = ExactTiles(bound, exact_vectors, weights, function.intercepts)

    def refined(self, is_in_doubt: Doubt) -> TileEvaluator:
        return Refined(self.rough, self.exact, is_in_doubt)

    @cached_property
    def plain_bound(self) -> PlainBound:
        return PlainBound(self.weights, self.bound.error_coefficients)

    @cached_property
    def rough(self) -> RoughTiles:
        signed = self._signed_sums()
        intercepts = self.function.intercepts
        may_bound = signed is not None and self.bound.is_in_integers and len(intercepts) <= FEW_COLUMNS
        bounds_rounding = may_bound and routes.repays_rounding_bounds(self.plain_bound.usual_error)
        most_error = most_tried_error(signed is not None, self.bound.is_rough, bounds_rounding)
        plain = self.plain_bound
        return RoughTiles(self.rough_vectors, self.weights, intercepts, plain, signed, most_error, bounds_rounding)

    def typical_error(self, team: Team) -> float:
        """The median bound on the rough values, at a few of the support vectors."""
        targets = self.bound.view(sample_rows(self.function.vectors, TRIAL_ROWS), team)
        estimates = self.rough.estimate(targets, team)
        return math.inf if estimates is None else float(np.median(estimates.errors))

    @cached_property
    def duels(self) -> Duels:
        return Duels(self.function, self.weights, self.rough_vectors, self.exact.vectors)

    def _signed_sums(self) -> SignedSums | None:
        """The weights by sign, if the rough values' bound is worth weighting by the kernel values."""
        bound = self.bound
        columns = len(self.function.intercepts)
        if not bound.kernel.is_local:
            return None
        if not routes.repays_signed_sums(bound.shape, columns, self.plain_bound.usual_error):
            return None
        coefficients = bound.error_coefficients[self.weights.rows]
        return SignedSums(self.weights, coefficients, columns, is_local=True)
