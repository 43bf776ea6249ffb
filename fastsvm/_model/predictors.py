"""Evaluating a kernel expansion, for each kind of kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._core.kernel import Expansion, Matrix, PackedRows, SingleRowPredictor, Tally, weigh
from fastsvm._core.runtime import Team
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.given import Function
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.products import products, require_finite_products
from fastsvm._model.signed import SignedSums
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, all_finite, count_rows
from fastsvm._runtime.config import instruction_set, thread_count
from fastsvm._runtime.errors import overflow_error

BATCH_VALUES = 1 << 21
FEW_ROWS = 3  # are quicker one by one than in a vector's lanes
FEWEST_ROWS = 64  # in a batch
SINGLE_ROW_LIMIT = 1 << 21  # numbers in the support vectors

# Given float32 values and a bound on each row's error: which rows need float64?
Recheck: TypeAlias = Callable[[Floats, Floats], Array]


class Weights(NamedTuple):
    """A sparse matrix with a row for each support vector, sorted by row."""

    rows: Indices
    columns: Indices
    values: Floats

    def by_column(self, count: int) -> list[tuple[Indices, Floats]]:
        order = np.argsort(self.columns, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(self.columns, minlength=count))[:-1])
        return [(self.rows[part], self.values[part]) for part in parts]


class Predictor:
    """Threads may share one. This base class has no support vectors."""

    nanoseconds = 0.0  # about what one row takes

    def __init__(self, intercepts: Floats) -> None:
        self.intercepts, self.batch_rows = intercepts, max(FEWEST_ROWS, BATCH_VALUES // (8 + len(intercepts)))

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        """`finish` of the values, batch by batch. Without `recheck`, all of them are computed in float64."""
        rows, size = count_rows(X), self.batch_rows
        with Team(thread_count(n_jobs) if routes.repays_threads(rows * self.nanoseconds) else 1) as team:
            if rows <= size:
                return finish(self.values(X, team, recheck))
            return np.concatenate(
                [finish(self.values(X[at : at + size], team, recheck)) for at in range(0, rows, size)]
            )

    def values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        return np.repeat(self.intercepts[None], count_rows(X), axis=0)


class NormalsPredictor(Predictor):
    """One pass over X, in which a value that is not finite shows in its row's results."""

    def __init__(self, normals: Floats, intercepts: Floats) -> None:
        super().__init__(intercepts)
        self.W, self.nanoseconds = np.ascontiguousarray(normals.T, np.float64), routes.product_cost(*normals.shape)

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        return super().evaluate(X, n_jobs, recheck, lambda values: finish(require_finite_products(values, X)))

    def values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        return products(X, self.W, self.intercepts, team)


class PrecomputedPredictor(Predictor):
    """Reads kernel values from X, in which the support vectors' are at `places`."""

    def __init__(self, places: Indices, weights: Weights, intercepts: Floats) -> None:
        super().__init__(intercepts)
        self.weights, self.nanoseconds = weights._replace(rows=places[weights.rows]), len(weights.rows)

    def values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        values = super().values(X, team, recheck)
        weigh(X, *self.weights, values, team)
        return _require_finite(values)


class FunctionPredictor(Predictor):
    """Asks a function for the kernel values between rows and the support vectors, and passes them on."""

    def __init__(self, kernel: Function, vectors: Any, reader: Predictor) -> None:
        self.kernel, self.vectors, self.reader, self.nanoseconds = kernel, vectors, reader, reader.nanoseconds
        self.batch_rows = min(reader.batch_rows, 1 + 4 * BATCH_VALUES // count_rows(vectors))

    def values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        return self.reader.values(self.kernel.values(X, self.vectors), team, recheck)


class TallyPredictor(Predictor):
    """Gives votes and summed values, or else the pairs' values.

    `source` is the bound support vectors, or their places among given values.
    """

    def __init__(
        self,
        source: BoundTiles | Indices,
        coefficients: Floats,
        starts: Indices,
        intercepts: Floats,
        counts_votes: bool,
    ) -> None:
        super().__init__(intercepts)
        self.source = source
        if counts_votes:
            self.batch_rows = max(1024, BATCH_VALUES // len(starts))
        vectors, value_cost = (source.sources, source.value_cost) if isinstance(source, BoundTiles) else (None, 1.0)
        self.tally = Tally(
            coefficients, starts, np.ascontiguousarray(intercepts), instruction_set(), counts_votes, vectors
        )
        self.nanoseconds = routes.expansion_cost(starts[-1], value_cost, len(intercepts))

    def values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        if not isinstance(bound := self.source, BoundTiles):
            return _require_finite(self.tally.of_values(X, bound, team))
        return _require_finite(self.tally.of_tiles(bound.tiles(team, bound.view(X, team)), np.arange(X.shape[0])))


class TilePredictor(Predictor):
    def __init__(self, bound: BoundTiles, weights: Weights, intercepts: Floats) -> None:
        super().__init__(intercepts)
        self.bound, self.weights = bound, weights
        self.nanoseconds = routes.expansion_cost(bound.rows, bound.value_cost, len(intercepts)) + bound.shape.length
        self.expansions: dict[bool, Expansion] = {}
        self._packed: dict[str, PackedRows] = {}
        self._on_grid: TilePredictor | None = None
        self._in_bits: TilePredictor | None = None
        self._is_grid_untried, self._are_bits_untried = True, bound.kernel.is_scale_free

    def for_labels(self, rows: int, n_jobs: int | None) -> "TilePredictor":
        """In the grid form, if that suits, from the first batch that repays it. Its float32 values are rougher."""
        if self._is_grid_untried and self.bound.may_narrow(Purpose.LABELS, rows) and self.uses_float32:
            with Team(thread_count(n_jobs)) as team:
                bound, self._is_grid_untried = self.bound.narrowed(Purpose.LABELS, rows, team), False
            if bound is not None:
                other = TilePredictor(bound, self.weights, self.intercepts)
                other._packed = self._packed
                self._on_grid = other
        return self._on_grid or self

    def packed(self, precise: bool, team: Team) -> PackedRows:
        if (form := self.bound.packing(precise)) not in self._packed:
            self._packed[form] = self.bound.sources.packed(precise, team)
        return self._packed[form]

    @cached_property
    def masses(self) -> tuple[float, float]:
        """The largest sum of a column's sizes of weights, and of those times their error coefficients."""
        rows, columns, values = self.weights
        with np.errstate(over="ignore"):
            errors = np.abs(values) * self.bound.error_coefficients[rows]
            return np.bincount(columns, np.abs(values)).max(), np.bincount(columns, errors).max()

    @cached_property
    def uses_float32(self) -> bool:
        return not (self.bound.needs_float64 or self.bound.kernel.is_linear) and 1e-15 < self.masses[0] < 1e15

    @cached_property
    def signed(self) -> SignedSums | None:
        """For the float32 values, if their bound is worth weighting by the kernel values."""
        bound, count, (rows, columns, values) = self.bound, len(self.intercepts), self.weights
        usual_error = 2 * FLOAT32_ROUNDOFF * self.masses[1]
        if bound.kernel.is_local and routes.repays_signed_sums(bound.shape, count, usual_error):
            return SignedSums(bound, rows, rows, columns, values, count)
        return None

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        if recheck is None and X.shape[0] <= FEW_ROWS and type(X) is np.ndarray and (single := self.single_row):
            values = single.values(X) if len(X) == 1 else np.concatenate([single.values(row) for row in X])
            return finish(_require_finite(values))
        return super().evaluate(X, n_jobs, recheck, finish)

    @cached_property
    def single_row(self) -> SingleRowPredictor | None:
        bound, row = self.bound, np.zeros((1, len(self.bound.centre)))
        if not bound.has_whole_rows or bound.columns.width or bound.rows * row.size > SINGLE_ROW_LIMIT:
            return None
        return SingleRowPredictor(bound.sources, bound.view(row, Team(1)), row, *self.weights, self.intercepts)

    def values(self, X: Data, team: Team, recheck: Recheck | None) -> Floats:
        targets = self.bound.view(X, team)
        if (counter := self._counter(targets.rows, team)) and (bits := counter.bound.recast(targets, team)):
            return counter._values(bits, team, recheck)
        return self._values(targets, team, recheck)

    def _counter(self, rows: int, team: Team) -> "TilePredictor | None":
        """In the bits form, if that suits, from the first batch that repays it."""
        if self._are_bits_untried and self.bound.may_narrow(Purpose.VALUES, rows):
            if bound := self.bound.narrowed(Purpose.VALUES, rows, team):
                self._in_bits = TilePredictor(bound, self.weights, self.intercepts)
            self._are_bits_untried = False
        return self._in_bits

    def _values(self, targets: Matrix, team: Team, recheck: Recheck | None) -> Floats:
        rows = np.arange(targets.rows)
        if recheck is None or not self.uses_float32:
            return self._in_float64(targets, rows, team)
        coefficients, is_narrowed = self.bound.target_coefficients(targets, team), self.bound.is_rough
        is_settled = self._errors(coefficients) < routes.most_tried_error(self.signed is not None, is_narrowed)
        if not len(tried := is_settled.nonzero()[0]):
            return self._in_float64(targets, rows, team)
        rough, errors = self._in_float32(targets, tried, coefficients[tried], team)
        is_settled[tried] = ~recheck(rough, errors) & (errors < routes.HOPELESS_ERROR)
        if len(tried) == len(rows):
            values = rough
        else:
            values = np.empty((len(rows), len(self.intercepts)))
            values[tried] = rough
        if len(again := rows[~is_settled]):
            values[again] = self._in_float64(targets, again, team)
        return values

    def _in_float32(self, targets: Matrix, rows: Indices, coefficients: Floats, team: Team) -> tuple[Floats, Floats]:
        """The values, and a bound on the error of each row's."""
        values, errors = self._expand(targets, rows, False, team), self._errors(coefficients)
        if self.signed:
            values, bounds = self.signed.join(values, coefficients)
            errors = FLOAT32_ROUNDOFF * bounds.max(axis=1)
        values += self.intercepts
        return values, errors

    def _in_float64(self, targets: Matrix, rows: Indices, team: Team) -> Floats:
        values = self._expand(targets, rows, True, team)
        values += self.intercepts
        return _require_finite(values)

    def _errors(self, coefficients: Floats) -> Floats:
        """For each target, a bound on the error of all its float32 values."""
        with np.errstate(over="ignore"):
            return FLOAT32_ROUNDOFF * (self.masses[1] + self.masses[0] * coefficients)

    def _expand(self, targets: Matrix, rows: Indices, precise: bool, team: Team) -> Floats:
        if precise not in self.expansions:
            packed, signed = self.packed(precise, team), None if precise else self.signed
            self.expansions[precise] = (
                signed.expansion(packed) if signed else Expansion(packed, *self.weights, len(self.intercepts))
            )
        return self.bound.tiles(team, targets).expand(self.expansions[precise], rows)


def _require_finite(values: Floats) -> Floats:
    if not all_finite(values):
        raise overflow_error("X has values so large that the kernel overflows float64.")
    return values
