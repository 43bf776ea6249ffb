"""How rows reach a model's function. All but the width and the names come from the command, LIBSVM or LIBLINEAR."""

from collections.abc import Callable
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from fastsvm._kernels import kernel_class
from fastsvm._runtime.arrays import Array, Data, Floats, column_ranges, is_sparse, to_csr, to_dense
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.names import feature_names, require_same_names

DATE_FORMS = ("iso", "dmy", "mdy", "ymd", "time")  # "iso": every date was plain without an order


class Column(TypedDict):
    name: str
    categories: list[str] | None  # None for numbers
    fill: float | str  # for a missing value
    dates: NotRequired[str]  # one of DATE_FORMS, if the numbers are written as dates or times


def kind_of(column: Column) -> str:
    if "dates" in column:
        return "time" if column["dates"] == "time" else "date"
    return "text" if column["categories"] else "number"


class TableLayout(NamedTuple):
    """How the training table was read, so that later ones are read alike."""

    columns: list[Column]
    has_header: bool
    target: str
    positions: list[int]  # of the columns, in a file of `width` columns
    width: int
    target_position: int | None
    imputes: bool = False
    decimal: str | None = None

    @property
    def has_text(self) -> bool:
        return any(column["categories"] for column in self.columns)

    @property
    def has_dates(self) -> bool:
        return any("dates" in column for column in self.columns)

    @property
    def feature_names(self) -> list[str]:
        encoded = ([f"{c['name']}={text}" for text in c["categories"] or []] or [c["name"]] for c in self.columns)
        return [name for names in encoded for name in names]


class Scaling(NamedTuple):
    """x * factors + offsets. Both are 0 for a feature that was constant."""

    factors: Floats
    offsets: Floats

    def apply(self, X: Data) -> Data:
        with np.errstate(over="ignore", invalid="ignore"):
            if is_sparse(X) and not self.offsets.any():
                return to_csr((X.data * self.factors[X.indices], X.indices, X.indptr), shape=X.shape)
            return to_dense(X) * self.factors + self.offsets


def keeps_zeros(kernel: Any) -> bool:
    """Is a zero an absence to that kernel?"""
    kind = kernel_class(kernel)
    return getattr(kind, "is_scale_free", False) or not getattr(kind, "takes_negatives", True)


def stays_sparse(features: int, mean_length: float) -> bool:
    """Are the rows so wide and sparse that `scaling` must not shift them?"""
    return features > max(1000, 10 * mean_length)


def scaling(low: Floats, high: Floats, mean_length: float, is_only_divided: bool = False) -> Scaling:
    """To [-1, 1], as svm-scale does, and a constant feature to 0, whatever its later values.

    Wide sparse rows are only divided, so that they stay sparse.
    """
    low = low / 2  # so that the range cannot overflow
    high = high / 2
    varies = high - low > 1e-300
    if is_only_divided or stays_sparse(len(low), mean_length):
        high = np.maximum(high, -low)
        low = -high
    with np.errstate(all="ignore"):
        factors = np.where(varies, 1 / (high - low), 0.0)
    return Scaling(factors, 0.0 - (high + low) * factors)


class Preprocessing(NamedTuple):
    features: int = 0
    names: Array | None = None
    scaling: Scaling | None = None
    table: TableLayout | None = None
    index_base: int | None = None  # of svmlight files
    is_open: bool = False  # a model of LIBSVM's, which has no feature count
    solver_type: str | None = None  # of a model of LIBLINEAR's, which leaves out features that it has no weight for

    @property
    def is_imported(self) -> bool:
        """LIBSVM's and LIBLINEAR's files say nothing of C, epsilon or how training went."""
        return self.is_open or self.solver_type is not None

    def name_of(self, feature: int) -> str:
        """Without names, it is numbered as in an svmlight file."""
        names = self.table.feature_names if self.table else self.names
        return f"feature {feature + (self.index_base != 0)}" if names is None else str(names[feature])

    def relearnt(self, X: Data, kernel: Any) -> "Preprocessing":
        """The same steps for a new fit, on encoded rows. What only an imported model needs is dropped."""
        features = X.shape[1]
        fits_table = self.table is not None and len(self.table.feature_names) == features
        steps = Preprocessing(features, table=self.table if fits_table else None, index_base=self.index_base)
        if self.scaling is None or kernel == "precomputed":
            return steps
        low, high = column_ranges(X)
        mean_length = X.size / X.shape[0]
        return steps._replace(scaling=scaling(low.astype(float), high.astype(float), mean_length, keeps_zeros(kernel)))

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
    """Columns are dropped, or zeros added, on the right."""
    if X.shape[1] >= features:
        return X if X.shape[1] == features else X[:, :features]
    X = X if is_sparse(X) else to_csr(X)
    return to_csr((X.data, X.indices, X.indptr), shape=(X.shape[0], features))
