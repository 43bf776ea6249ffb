"""A spreadsheet's last row of totals, which is no record."""

import re

import numpy as np

from fastsvm._model.table import Schema
from fastsvm._runtime.errors import warn
from fastsvm._tables import numbers
from fastsvm._tables.cells import Cells, each_distinct

LABEL = re.compile(r"(grand |sub)?totals?:?|sums?:?|summe:?|gesamt:?", re.IGNORECASE)
FEWEST_ROWS = 5  # above a row that has no such label


def without_totals(cells: Cells, is_whole: bool, schema: Schema | None) -> Cells:
    """The table's last chunk, less any row of totals. A sum can be checked only if that chunk is the whole table."""
    last = [column[-1] for column in cells.columns]
    figures = [k for k, cell in enumerate(last) if numbers.looks_numeric(cell)]
    strangers = [cell for k, cell in enumerate(last) if k not in figures and _is_only_last(cells.columns[k])]
    categories = {text for column in schema.columns for text in column.categories} if schema else set()
    strangers = [cell for cell in strangers if cell not in categories]
    is_labelled = len(cells.lines) > 2 and any(map(LABEL.fullmatch, strangers))
    place = f"{cells.source}, line {cells.lines[-1]}"
    if is_labelled and figures and not is_whole:
        raise ValueError(f"{place} seems to be a row of totals. Delete it.")
    if not is_labelled:
        if not (is_whole and strangers and len(cells.lines) > FEWEST_ROWS):
            return cells
        if 2 * sum(_stands_out(cells.columns[k]) for k in figures) < len(figures):  # which spares the sums
            return cells
    sums = sum(_ends_with_its_sum(cells.columns[k]) for k in figures)
    if sums < (1 if is_labelled else max(2, len(figures) / 2)):
        return cells
    warn(f"{place} is a row of totals, so it is left out.")
    return cells._replace(columns=[column[:-1] for column in cells.columns], lines=cells.lines[:-1])


def _is_only_last(column: list[str]) -> bool:
    return column.index(column[-1]) == len(column) - 1


def _readings(cells: list[str]) -> list[np.ndarray]:
    unit = numbers.commonest_unit(cells)
    bare = each_distinct(lambda cell: numbers.without_unit(unit, cell), cells) if unit else cells
    return [np.nan_to_num(numbers.parse_numbers(bare, mark)) for mark in ".,"]


def _stands_out(column: list[str]) -> bool:
    """Is the last cell well above each of the first ones?"""
    sample = [*column[: min(50, len(column) - 1)], column[-1]]
    return any(abs(values[-1]) > 2 * np.abs(values[:-1]).max() for values in _readings(sample))


def _ends_with_its_sum(column: list[str]) -> bool:
    """Is the last cell about the sum of the others? They may have been rounded after they were added up."""
    with np.errstate(all="ignore"):
        return any(abs(values[-1] - values[:-1].sum()) < 1e-3 * abs(values[-1]) for values in _readings(column))
