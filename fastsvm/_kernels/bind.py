"""From a kernel, its rows and a purpose, to a bound kernel: place the rows, choose their form, and choose a route."""

import numpy as np

from fastsvm._core.kernel import Matrix, find_originals
from fastsvm._core.runtime import Team
from fastsvm._kernels.base import Needs
from fastsvm._kernels.forms import in_plain_form
from fastsvm._kernels.forms.base import PlainForm, Purpose
from fastsvm._kernels.gram import WholeMatrix
from fastsvm._kernels.placing import PlacedRows, place
from fastsvm._kernels.recipe import TileRecipe
from fastsvm._kernels.spread import measure_spread
from fastsvm._kernels.tiles import BoundTiles, Solving
from fastsvm._planning import routes
from fastsvm._planning.costs import Shape, centre_rows
from fastsvm._runtime.arrays import Data, Floats, Indices, distinct, median_row
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.config import instruction_set


def bind(kernel: TileRecipe, X: Data, team: Team, may_shift: bool, centre: Floats | None) -> BoundTiles:
    """Bind for any purpose, in a plain form. A given centre is a row of all the columns, so none is then dropped."""
    columns = UsedColumns(X if centre is None else None)
    rows = centre_and_place(kernel, X, columns, may_shift, centre, team)
    return BoundTiles(in_plain_form(rows, team))


def bind_for_training(kernel: TileRecipe, X: Data, team: Team, needs: Needs) -> BoundTiles:
    """Bind for the dual solver, by the route that suits its problems."""
    rows = centre_and_place(kernel, X, UsedColumns(X), needs.may_shift, needs.centre, team)
    plain = in_plain_form(rows, team)
    solving = _plan_solving(plain, needs, team)
    bound = BoundTiles(plain, solving=solving)
    if _repays_whole_matrix(bound, needs):
        return BoundTiles(plain, solving=solving._replace(gram=_by_class(bound, needs, team)))
    targets = bound.rows // 4  # a fit's work, as so many whole kernel rows
    narrow = bound.narrowed(Purpose.TRAINING, targets, team)
    return (narrow or bound).kept(team, is_precise=solving.in_blocks)


def centre_and_place(
    kernel: TileRecipe, X: Data, columns: UsedColumns, may_shift: bool, centre: Floats | None, team: Team
) -> PlacedRows:
    """Place the rows, centred if that is free or allowed. `centre` is in the used columns; None is the median."""
    X = columns.narrowed(X, kernel.is_absolute)
    features = X.shape[1]
    is_centred = kernel.is_stationary or (kernel.is_linear and may_shift)
    if not is_centred:
        centre = np.zeros(features)
    elif centre is None:
        centre = median_row(X, centre_rows(features))
    return place(kernel, instruction_set(), X, columns, centre, kernel.scale, team)


def _plan_solving(plain: PlainForm, needs: Needs, team: Team) -> Solving:
    """All the choices but that of the whole matrix."""
    matrix = plain.rows.matrix
    largest = max(needs.sizes.tolist())
    has_linear_start = plain.rows.kernel.is_linear and needs.has_primal  # which leaves SMO little to do
    spread = None
    if routes.measures_spread(Shape(matrix.rows, matrix.features, plain.length), needs.sizes):
        spread = measure_spread(BoundTiles(plain).tiles(team), matrix.rows)
    tiny = routes.largest_tiny_problem(matrix.features, len(needs.sizes), spread)
    originals = None if has_linear_start else _originals(matrix, largest, team)
    return Solving(tiny, originals, in_blocks=largest <= tiny)


def _originals(matrix: Matrix, largest: int, team: Team) -> Indices | None:
    """The row that each one is a copy of, if so many are copies that problems of this size should merge them."""
    most = routes.most_merged_rows(matrix.rows, largest)
    # Copies have equal norms, which are at hand. So most data is spared the search.
    if not most or len(distinct(np.asarray(matrix.norms))) > most:
        return None
    originals = find_originals(matrix, team)
    kept = np.count_nonzero(originals == np.arange(matrix.rows))
    return originals if kept <= most else None


def _repays_whole_matrix(bound: BoundTiles, needs: Needs) -> bool:
    """Is the whole matrix worth computing, for several problems on the same rows or for many tiny ones?"""
    is_reread = needs.shares_rows and not bound.kernel.is_linear  # whose sums never need the matrix
    if is_reread and routes.repays_gram(bound.shape, len(needs.sizes), needs.cache_bytes):
        return True
    return routes.shares_gram(bound.shape, needs.sizes, bound.tiny, needs.cache_bytes)


def _by_class(bound: BoundTiles, needs: Needs, team: Team) -> WholeMatrix:
    """The whole matrix, with each class's rows together so that a pair reads few cache lines."""
    bound.require_finite()
    order = needs.labels.argsort(kind="stable") if len(needs.labels) else np.arange(bound.rows)
    return WholeMatrix(bound.whole_matrix(order, team), places=order.argsort())
