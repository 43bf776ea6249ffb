from collections.abc import Callable
from enum import IntEnum
from typing import Any, Final, final

from typing_extensions import disjoint_base

from fastsvm._core.runtime import Team, _Array, _Floats, _Indices

class Epilogue(IntEnum):
    IDENTITY = 0
    POWER = 1
    EXP2 = 2
    TANH = 3
    RATIO = 4
    NORMALISED = 5

class Term(IntEnum):
    PRODUCT = 0
    OVERLAP = 1
    HARMONIC = 2

@disjoint_base
class Source:
    def within_array(self, rows: _Indices, weights: _Floats) -> _Floats: ...
    def block_array(self, rows: _Indices, targets: _Indices, precise: bool, repeated: bool = False) -> _Array: ...
    def rows_array(self, rows: _Indices, targets: _Indices, precise: bool) -> _Array: ...
    def apply_array(
        self, rows: _Indices, weights: _Floats, targets: _Indices, precise: bool, repeated: bool = False
    ) -> _Floats: ...

@disjoint_base
class Matrix:
    rows: Final[int]
    features: Final[int]
    norms: Final[memoryview]
    nonzeros: Final[memoryview]
    total_nonzeros: Final[int]
    most_nonzeros: Final[int]
    largest_norm: Final[float]

@final
class DenseMatrix(Matrix):
    def __init__(
        self, X: _Array, centre: _Floats, scale: float, team: Team | None, is_absolute: bool = False
    ) -> None: ...

@final
class CsrMatrix(Matrix):
    def __init__(
        self, X: Any, centre: _Floats, shifted: _Indices, scale: float, team: Team, is_absolute: bool = False
    ) -> None: ...

def find_originals(matrix: Matrix, team: Team) -> _Indices: ...

@final
class BitMatrix(Matrix):
    def __init__(self, plain: Matrix, team: Team) -> None: ...
    @property
    def is_binary(self) -> bool: ...

@final
class Formula:
    def __init__(
        self,
        isa: str,
        epilogue: Epilogue,
        term: Term,
        form: str,
        features: int,
        degree: int,
        half_constant: float,
        half_per_norm: float,
        gain: float,
        *,
        common: _Indices | None = None,
        grid: tuple[_Array, float] | None = None,
        float_errors: tuple[float, float] = ...,
        counts_bits: bool = False,
    ) -> None: ...

def form_names() -> list[str]: ...

@final
class Rows:
    def __init__(self, formula: Formula, matrix: Matrix) -> None: ...
    def with_copy(self, team: Team, precise: bool = False) -> Rows: ...
    def packed(self, precise: bool, team: Team) -> PackedRows: ...

def column_sizes(rows: Rows, team: Team) -> tuple[_Array, _Array, _Array]: ...
def grid_losses(rows: Rows, team: Team, keeps: bool) -> _Floats: ...

@final
class PackedRows:
    def some(self, places: _Indices) -> PackedRows: ...

@final
class Expansion:
    def __init__(
        self, packed: PackedRows, rows: _Indices, columns: _Indices, weights: _Floats, column_count: int
    ) -> None: ...

@final
class TileSource(Source):
    def __init__(self, sources: Rows, targets: Rows, error_coefficients: _Floats, team: Team) -> None: ...
    def expand(self, expansion: Expansion, targets: _Indices) -> _Floats: ...

@final
class RoundingBound:
    def __init__(self, sources: Rows, rows: _Indices, weights: _Floats, team: Team) -> None: ...
    def errors(self, tiles: TileSource, targets: _Indices, reaches: _Floats) -> _Floats: ...

@final
class Gram:
    def __init__(self, rows: Rows, order: _Indices, team: Team) -> None: ...
    def add(self, tiles: TileSource) -> None: ...
    def finish(self, needs_epilogue: bool) -> _Floats: ...

@final
class RowCache(Source):
    def __init__(self, inner: Source, limit: float) -> None: ...
    def point_at(self, inner: Source) -> None: ...

@final
class ClassBlocks:
    def __init__(self, members: _Indices, starts: _Indices, rows: int) -> None: ...

@final
class PairSource(Source):
    def __init__(self, blocks: ClassBlocks, first: Source, second: Source) -> None: ...

@final
class CollapsedSource(Source):
    def __init__(self, tiles: Source, rows: Rows) -> None: ...

@disjoint_base
class PrecomputedSource(Source):
    def __init__(
        self, values: _Array, error_coefficients: _Floats, isa: str, team: Team, places: _Indices | None = None
    ) -> None: ...

@final
class FunctionSource(PrecomputedSource):
    def __init__(
        self, function: Callable[[_Indices, _Indices], _Array], error_coefficients: _Floats, isa: str, team: Team
    ) -> None: ...

def weigh(values: _Array, places: _Indices, columns: _Indices, weights: _Floats, out: _Floats, team: Team) -> None: ...
def collapse_sparse(
    values: _Floats, columns: _Indices, row_starts: _Indices, features: int, coefficients: _Floats, starts: _Indices
) -> tuple[_Floats, _Indices, _Indices]: ...
def collapse(
    vectors: _Floats, centre: _Floats, coefficients: _Floats, starts: _Indices, isa: str, team: Team
) -> _Floats: ...

@final
class Tally:
    def __init__(
        self,
        coefficients: _Floats,
        starts: _Indices,
        intercepts: _Floats,
        isa: str,
        counts_votes: bool,
        vectors: Rows | None = None,
    ) -> None: ...
    def of_tiles(self, tiles: TileSource, targets: _Indices) -> _Floats: ...
    def of_values(self, values: _Array, places: _Indices, team: Team) -> _Floats: ...

@final
class Query:
    @property
    def view(self) -> Matrix: ...
    def __init__(self, vectors: Rows, view: Matrix, row: _Floats) -> None: ...

@final
class SingleRowPredictor:
    def __init__(
        self, vectors: Rows, rows: _Indices, columns: _Indices, weights: _Floats, intercepts: _Floats
    ) -> None: ...
    def values(self, X: _Array, query: Query) -> _Floats: ...

def plain_errors(unit: float, mass: float, usual: float, coefficients: _Floats) -> _Floats: ...
def join_signed_sums(
    sums: _Floats, unit: float, masses: _Floats, usual: _Floats, excess: _Floats, coefficients: _Floats, is_local: bool
) -> tuple[_Floats, _Floats]: ...
def elect(values: _Floats, errors: _Floats, classes: int) -> tuple[_Indices, _Array]: ...
def one_vs_rest(values: _Floats, classes: int) -> _Floats: ...
def couple(log_odds: _Floats, classes: int, always_iterates: bool = False) -> _Floats: ...
def shapley_sums(
    present: _Floats, absent: _Floats, differs: _Array, shares: _Floats, nodes: _Floats, team: Team
) -> _Floats: ...
