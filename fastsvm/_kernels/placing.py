"""Rows placed for a kernel: in the columns that are used, less a centre, and times a scale. Nothing is copied."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.kernel import CsrMatrix, DenseMatrix, Formula, Matrix
from fastsvm._core.runtime import Team
from fastsvm._kernels.recipe import TileRecipe
from fastsvm._runtime.arrays import Data, Floats, Indices, is_sparse
from fastsvm._runtime.columns import UsedColumns


class PlacedRows(NamedTuple):
    kernel: TileRecipe
    isa: str
    X: Data  # narrowed to `columns`
    columns: UsedColumns
    centre: Floats  # (features,)
    shifted: Indices  # the centre's non-zeros
    scale: float
    matrix: Matrix  # (X - centre) * scale

    @property
    def mean_nonzeros(self) -> float:
        return self.matrix.total_nonzeros / self.matrix.rows

    def view(self, X: Data, team: Team) -> Matrix:
        """Other rows, placed as these are."""
        narrowed = self.columns.narrowed(X, self.kernel.is_absolute)
        return _view(self.kernel, narrowed, self.centre, self.shifted, self.scale, team)

    def formula(
        self, form: str, features: int | None = None, halves: tuple[float, float] | None = None, **extras: Any
    ) -> Formula:
        """The kernel in the form of that name. By default it has the matrix's features, and the kernel's halves."""
        kernel = self.kernel
        features = features or self.matrix.features
        constant, per_norm = halves or kernel.halves
        return Formula(
            self.isa,
            kernel.epilogue,
            kernel.term,
            form,
            features,
            kernel.power,
            constant,
            per_norm,
            kernel.gain,
            **extras,
        )


def place(
    kernel: TileRecipe, isa: str, X: Data, columns: UsedColumns, centre: Floats, scale: float, team: Team
) -> PlacedRows:
    """Place and measure rows that have been narrowed to `columns` already."""
    shifted = centre.nonzero()[0]
    matrix = _view(kernel, X, centre, shifted, scale, team)
    return PlacedRows(kernel, isa, X, columns, centre, shifted, scale, matrix)


def _view(kernel: TileRecipe, X: Data, centre: Floats, shifted: Indices, scale: float, team: Team) -> Matrix:
    is_absolute = kernel.is_absolute
    matrix: Matrix
    if is_sparse(X):
        matrix = CsrMatrix(X, centre, shifted, scale, team, is_absolute)
    else:
        matrix = DenseMatrix(X, centre, scale, team, is_absolute)
    require_usable_norms(kernel, matrix)
    return matrix


def require_usable_norms(kernel: TileRecipe, matrix: Matrix, first_row: int = 0) -> None:
    """Refuse rows that this kernel would get wrong without showing it. Any other overflow shows in the values."""
    is_scale_free = kernel.is_scale_free
    if not (is_scale_free or kernel.is_absolute):
        return
    norms = np.asarray(matrix.norms)
    largest = 1e290 if is_scale_free else 1e150
    is_lost = ~(norms < largest)  # NaN too
    if is_scale_free:
        is_lost |= (norms < 1e-290) & (np.asarray(matrix.nonzeros) > 0)
    if is_lost.any():
        row = first_row + is_lost.argmax()
        raise ValueError(f"Row {row} has values too large or too small for this kernel in float64. Rescale it.")
