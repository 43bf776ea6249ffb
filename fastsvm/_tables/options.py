"""What a caller says about a table, and which of its columns that leaves."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastsvm._tables.cells import Cells
from fastsvm._tables.faults import Voice
from fastsvm._tables.matching import is_padding, listed, locate


class Options(NamedTuple):
    """The user's choices of how to read a table. `read_table` describes them."""

    target: str | int | None = None
    targets: Sequence[str | int] = ()  # in place of `target`, where there may be several
    sample_weight: str | int | None = None  # the column of the rows' weights, in training
    has_target: bool = True
    impute: bool = False
    drop: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()  # columns to hand back as they were written
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    keeps_empty_rows: bool = False  # of a text file, so that each gets a prediction
    voice: Voice = None


class Selection:
    """The options' columns, by their places among the cells."""

    def __init__(self, cells: Cells, options: Options) -> None:
        repeated = [repr(name) for name, count in Counter(cells.names or []).items() if name and count > 1]
        if repeated:
            raise ValueError(f"{cells.source} has two columns called {listed(repeated)}. Rename one.")
        self.cells = cells
        self.used = [k for k in range(len(cells.columns)) if not is_padding(cells, k)]
        self.dropped = sorted(self.places_of(options.drop))
        self.kept = self.places_of(options.keep)
        self.targets = self.places_of(options.targets)
        if options.target is not None:
            self.targets = [self.only(self.places_of([options.target]))]
        self.weights = None if options.sample_weight is None else self._place_of_weights(options.sample_weight)

    def _place_of_weights(self, column: str | int) -> int:
        first, *others = self.places_of([column])
        if others or first in self.targets:
            raise ValueError(f"{self.cells.place(0, first)}: the rows' weights must be one column, and no target.")
        return first

    def places_of(self, columns: Sequence[str | int]) -> list[int]:
        return list(dict.fromkeys(k for column in columns for k in locate(self.cells, self.used, column)))

    def only(self, target: list[int]) -> int:
        if len(target) > 1:
            raise ValueError(f"{self.cells.place(0, target[0])}: a target cannot be a list. Choose one with --target.")
        return target[0]
