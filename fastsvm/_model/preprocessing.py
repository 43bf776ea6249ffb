"""How rows reach a model's function: their width and names, a table's schema, and any scaling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Data, is_sparse, to_csr
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.names import feature_names, require_same_names

if TYPE_CHECKING:
    from fastsvm._model.scaling import Scaler, Scaling
    from fastsvm._model.table import Schema


class Preprocessing(NamedTuple):
    """What is checked of a row, and done to it, before the function reads it."""

    features: int = 0
    names: Array | None = None  # (features,)
    scaling: Scaling | None = None
    table: Schema | None = None
    index_base: int | None = None  # of svmlight files
    is_open: bool = False  # a model of LIBSVM's, which has no feature count
    solver_type: str | None = None  # of a model of LIBLINEAR's, which leaves out features that it has no weight for
    scalers: tuple[Scaler, ...] = ()  # the rules that gave the scaling

    @property
    def is_imported(self) -> bool:
        """Is the model from a file of LIBSVM's or LIBLINEAR's? Those say nothing of C, epsilon or the training."""
        return self.is_open or self.solver_type is not None

    def name_of(self, feature: int) -> str:
        """A feature's name. Without names, it is numbered as in an svmlight file."""
        names = self.table.feature_names if self.table else self.names
        if names is not None:
            return str(names[feature])
        first = 0 if self.index_base == 0 else 1
        return f"feature {first + feature}"

    def expected_table(self) -> Schema:
        """What a table's columns must be, even for a model that was fitted on a matrix."""
        from fastsvm._model.table import Schema

        return self.table or Schema.of_numbers(None if self.names is None else list(self.names), self.features)

    def with_scaling_from(self, X: Data, kernel: Any) -> Preprocessing:
        """The same preprocessing, with the scaling that its scalers learn from those features."""
        if not self.scalers:
            return self
        from fastsvm._model.scaling import learn_in_turn

        numeric = self.table.numeric_features if self.table else None
        return self._replace(scaling=learn_in_turn(self.scalers, X, numeric, kernel))

    def apply(self, X: Any, owner: str, check: Callable[[Any], Data] = as_matrix) -> Data:
        """X as a matrix with the columns that `fit` saw, scaled as they were."""
        if type(X) is not np.ndarray or self.names is not None:
            require_same_names(owner, self.names, feature_names(X))
        matrix = check(X) if self.solver_type is None else with_width(check(X), self.features)
        if matrix.shape[1] != self.features and not self.is_open:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {owner} is expecting {self.features} "
                "features as input. Pass the columns that it was fitted on."
            )
        return as_matrix(self.scaling.apply(matrix)) if self.scaling else matrix


def with_width(X: Data, features: int) -> Data:
    """X with so many features: columns are dropped, or zeros added, on the right."""
    if X.shape[1] == features:
        return X
    if X.shape[1] > features:
        return X[:, :features]
    X = X if is_sparse(X) else to_csr(X)
    return to_csr((X.data, X.indices, X.indptr), shape=(X.shape[0], features))
