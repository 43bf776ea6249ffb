"""Evaluating a kernel expansion on the tile, exactly in float64 or roughly in float32."""

from typing import NamedTuple

import numpy as np

from fastsvm._core.kernel import Expansion, Matrix, PackedRows, RoundingBound
from fastsvm._core.runtime import Team
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.weights import Weights
from fastsvm._planning.costs import expansion_cost
from fastsvm._predict.bound import PlainBound, SignedSums
from fastsvm._predict.evaluators import BatchEvaluator, batch_rows_for, require_finite
from fastsvm._runtime.arrays import Data, Floats, Indices


class PackedVectors:
    """The support vectors as the tile reads them in one precision. They are packed when they are first needed."""

    def __init__(self, bound: BoundTiles, is_precise: bool) -> None:
        self.bound = bound
        self.is_precise = is_precise
        self._rows: PackedRows | None = None

    def rows(self, team: Team) -> PackedRows:
        if self._rows is None:
            self._rows = self.bound.sources.packed(self.is_precise, team)
        return self._rows


class TileEvaluator(BatchEvaluator):
    """An evaluator that reads a batch as *targets*: rows that are shifted and scaled as the support vectors were."""

    def __init__(self, bound: BoundTiles, columns: int) -> None:
        self.bound = bound
        self.columns = columns
        self.batch_rows = batch_rows_for(columns)
        self.nanoseconds = expansion_cost(bound.rows, bound.value_cost, columns) + bound.shape.length

    def values(self, X: Data, team: Team) -> Floats:
        return self.of_targets(self.bound.view(X, team), team)

    def of_targets(self, targets: Matrix, team: Team) -> Floats:
        raise NotImplementedError


class ExactTiles(TileEvaluator):
    """Computes every value in float64."""

    def __init__(self, bound: BoundTiles, vectors: PackedVectors, weights: Weights, intercepts: Floats) -> None:
        super().__init__(bound, len(intercepts))
        self.vectors = vectors
        self.weights = weights
        self.intercepts = intercepts
        self._expansion: Expansion | None = None

    def of_targets(self, targets: Matrix, team: Team) -> Floats:
        return self.of_some(targets, np.arange(targets.rows), team)

    def of_some(self, targets: Matrix, rows: Indices, team: Team) -> Floats:
        if self._expansion is None:
            self._expansion = Expansion(self.vectors.rows(team), *self.weights, self.columns)
        values = self.bound.tiles(team, targets).expand(self._expansion, rows)
        values += self.intercepts
        return require_finite(values)


class Estimates(NamedTuple):
    rows: Indices  # (rows,): those of the targets that were tried
    values: Floats  # (rows, columns)
    errors: Floats  # (rows,): a bound on the error of each row's values


class RoughTiles:
    """Computes values in float32 or narrower, with a bound on their errors. Threads may share one.

    A row is tried only if its plain bound is below `most_error`. With `signed`, the bound is then tightened, and
    with `bounds_rounding` it is tightened again, for each column by a RoundingBound.
    """

    def __init__(
        self,
        vectors: PackedVectors,
        weights: Weights,
        intercepts: Floats,
        plain: PlainBound,
        signed: SignedSums | None,
        most_error: float,
        bounds_rounding: bool,
    ) -> None:
        self.bound = vectors.bound
        self.vectors = vectors
        self.weights = weights
        self.intercepts = intercepts
        self.plain = plain
        self.signed = signed
        self.most_error = most_error
        self.bounds_rounding = bounds_rounding
        self._rounding: list[RoundingBound] | None = None
        self._expansion: Expansion | None = None

    def estimate(self, targets: Matrix, team: Team) -> Estimates | None:
        """The values of the targets that are worth trying, or None if none is."""
        coefficients = self.bound.target_coefficients(targets, team)
        plain_errors = self.plain.errors(coefficients)
        rows = (plain_errors < self.most_error).nonzero()[0]
        if not len(rows):
            return None
        tiles = self.bound.tiles(team, targets)
        sums = tiles.expand(self._expanded(team), rows)
        if self.signed is None:
            return Estimates(rows, sums + self.intercepts, plain_errors[rows])
        values, errors = self.signed.join(sums, coefficients[rows], FLOAT32_ROUNDOFF)
        for column, rounding in enumerate(self._rounding_bounds(team)):
            reaches = self.signed.reaches(sums, column)
            errors[:, column] = np.minimum(errors[:, column], rounding.errors(tiles, rows, reaches))
        values += self.intercepts
        return Estimates(rows, values, errors.max(axis=1))

    def _rounding_bounds(self, team: Team) -> list[RoundingBound]:
        if self._rounding is None:
            columns = self.weights.by_column(len(self.intercepts)) if self.bounds_rounding else []
            self._rounding = [RoundingBound(self.bound.sources, rows, values, team) for rows, values in columns]
        return self._rounding

    def _expanded(self, team: Team) -> Expansion:
        if self._expansion is None:
            packed = self.vectors.rows(team)
            if self.signed is None:
                self._expansion = Expansion(packed, *self.weights, len(self.intercepts))
            else:
                self._expansion = self.signed.expansion(packed)
        return self._expansion


class NarrowWherePossible(TileEvaluator):
    """Gives a batch to `narrow` if that evaluator's form can hold it, and otherwise to `plain`."""

    def __init__(self, plain: TileEvaluator, narrow: TileEvaluator) -> None:
        super().__init__(plain.bound, plain.columns)
        self.plain = plain
        self.narrow = narrow

    def of_targets(self, targets: Matrix, team: Team) -> Floats:
        recast = self.narrow.bound.recast(targets, team)
        if recast is None:
            return self.plain.of_targets(targets, team)
        return self.narrow.of_targets(recast, team)
