"""The whole kernel matrix of some rows, in float64."""

from typing import NamedTuple

from fastsvm._core.kernel import DenseMatrix, Epilogue, Formula, Gram, Rows, Term, TileSource
from fastsvm._core.runtime import Team
from fastsvm._kernels.forms.base import PlainForm
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Floats, Indices, is_sparse


class WholeMatrix(NamedTuple):
    values: Floats  # (rows, rows)
    places: Indices  # (rows,): where each row lies in it, across and down


def whole_matrix(plain: PlainForm, order: Indices, team: Team) -> Floats:
    """The matrix, with the rows in this order. Long, dense rows are multiplied a slice of features at a time."""
    rows = plain.rows
    gram = Gram(plain.sources, order, team)
    is_dense_product = not (is_sparse(rows.X) or rows.kernel.is_absolute)
    if plain.slice_form and is_dense_product and routes.repays_slices(rows.matrix.features):
        for start in range(0, rows.matrix.features, routes.GRAM_SLICE):
            columns = slice(start, start + routes.GRAM_SLICE)
            gram.add(_sums_over(columns, plain, plain.slice_form, team))
        return gram.finish(needs_epilogue=True)
    gram.add(TileSource(plain.sources, plain.sources, plain.error_coefficients, team))
    return gram.finish(needs_epilogue=False)


def _sums_over(columns: slice, plain: PlainForm, form: str, team: Team) -> TileSource:
    """The source of these columns' part in each dot product or distance."""
    rows = plain.rows
    matrix = DenseMatrix(rows.X[:, columns], rows.centre[columns], rows.scale, None)
    formula = Formula(rows.isa, Epilogue.IDENTITY, Term.PRODUCT, form, matrix.features, 1, 0, 0, rows.kernel.gain)
    part = Rows(formula, matrix)
    return TileSource(part, part, plain.error_coefficients, team)
