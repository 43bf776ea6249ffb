"""Data frames, for a model that the command trained on a table."""

from typing import Any

import numpy as np

from fastsvm._model.preprocessing import TableLayout
from fastsvm._runtime.arrays import Data
from fastsvm._tables.cells import Flags, frame_cells
from fastsvm._tables.matching import match_names
from fastsvm._tables.reader import Reader
from fastsvm._validation.arrays import as_floats


def encode(frame: Any, layout: TableLayout) -> Data:
    """A frame of numbers that is as wide as the features, and lacks some of the table's columns, is encoded already."""
    cells, features = frame_cells(frame), layout.feature_names
    found = match_names(dict.fromkeys(cells.names or (), 0), layout)
    is_numeric = all(isinstance(column, np.ndarray | Flags) for column in cells.columns)
    if is_numeric and len(cells.columns) == len(features) and any(each["name"] not in found for each in layout.columns):
        return as_floats(frame, "X") if cells.names == features else frame
    return next(Reader(cells, layout, {}).follow(iter([cells]), None)).X
