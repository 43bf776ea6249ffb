"""Kernel expansions that share their support vectors."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.normals import sum_by_pair
from fastsvm._model.pairs import weights_by_pair
from fastsvm._model.weights import Weights
from fastsvm._planning.costs import Shape, centre_rows, shape_of
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, median_row, to_dense
from fastsvm._validation.arrays import as_matrix


class KernelExpansion(NamedTuple):
    """f_c(x) = sum over s of weights[s, c] K(vectors[s], x) + intercepts[c].

    It keeps nothing but its fields, so a property is computed each time that it is read.
    """

    kernel: Any
    vectors: Any  # the support vectors; None for a precomputed kernel
    coefficients: Data  # (problems, vectors), or in LIBSVM's layout if there are `counts`
    intercepts: Floats  # (problems,)
    support: Array  # (vectors,): their places among the training rows
    counts: Array | None = None  # (classes,): the support vectors of each, for one-vs-one
    normals: Data = None  # (problems, features): what a linear kernel's expansions add up to
    is_whole_batch: bool = False  # a function's values depend on the batch, so `vectors` are all the training rows
    is_precise: bool = False  # its values are computed in float64, whatever the type of X
    radius: float = 0.0  # of a Ball
    total: float | None = None  # of a Sphere that was compressed: what its coefficients summed to before

    @property
    def weights(self) -> Weights:
        coefficients = to_dense(self.coefficients)
        if self.counts is not None:
            return weights_by_pair(coefficients, self.counts)
        rows, columns = map(np.ascontiguousarray, np.nonzero(coefficients.T))
        return Weights(rows, columns, coefficients[columns, rows])

    @property
    def collapsed(self) -> Data:
        """A linear kernel's `normals`, even where they were too many to keep."""
        if self.normals is not None:
            return self.normals
        centre = median_row(self.vectors) if len(self.support) and self._may_centre(self.vectors) else None
        return sum_by_pair(self.vectors, centre, to_dense(self.coefficients), self.counts, Team(1))

    @property
    def has_dense_normals(self) -> bool:
        return type(self.normals) is np.ndarray

    @property
    def support_shape(self) -> Shape:
        if isinstance(self.kernel, TiledKernel):
            return shape_of(self.vectors)
        return Shape(len(self.support), 0, 0)

    def vectors_for_sums(self) -> Data:
        """The support vectors, less any large offset that would only cancel."""
        vectors = as_matrix(self.vectors)
        if self._may_centre(vectors):
            return vectors - median_row(vectors, centre_rows(vectors.shape[1]))
        return vectors

    def _may_centre(self, vectors: Data) -> bool:
        """A pair's weights sum to zero, so moving its vectors changes no linear function. Sparse ones would fill."""
        return self.kernel.is_linear and self.counts is not None and not is_sparse(vectors)
