"""Which column is meant: by a name or position that the user gave, or by one that a model was trained on."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fastsvm._model.table import Schema
from fastsvm._tables.cells import Cells

MOST_LISTED = 20  # columns or faults, in one message


def plain(text: str) -> str:
    """The text without differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())


def listed(items: Sequence[str], separator: str = ", ", most: int = MOST_LISTED) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def is_padding(cells: Cells, k: int) -> bool:
    """Is it an unnamed column of a file that is empty or, as pandas and R write them, has the row labels?"""
    column = cells.columns[k]
    if cells.unit != "line" or isinstance(column, np.ndarray) or (cells.names and cells.names[k]):
        return False
    labels = list(filter(None, column))  # an empty row has none
    return not labels or (bool(cells.names) and k == 0 and len(set(labels)) == len(labels) > 0.9 * len(column) - 2)


def locate(cells: Cells, used: list[int], column: str | int) -> list[int]:
    """The places of a column that is given by name, by position, or as a message puts either. A column of lists is
    several, and so is `a,b`."""
    names = cells.names or []
    if column in names:
        return [names.index(str(column))]
    word = plain(str(column))
    count = cells.origins[used[-1]] + 1 if used else 0
    number = re.fullmatch(r"(?:column )?(-?\d+)", word)
    position = int(number[1]) if number else 0
    if 0 < abs(position) <= count:
        wanted = position - 1 if position > 0 else count + position
        return [k for k, origin in enumerate(cells.origins) if origin == wanted]
    alike = [k for k, name in enumerate(names) if word in map(plain, spellings_of(name))]
    if isinstance(column, str) and len({cells.origins[k] for k in alike}) == 1:
        return alike
    if "," in word.strip(", "):
        parts = filter(None, map(str.strip, str(column).split(",")))
        return [k for part in parts for k in locate(cells, used, part)]
    known = f"Its columns are {listed([*map(repr, names)])}" if names else "It has no header"
    raise ValueError(f"{cells.source} has no column {column!r}. {known}; positions run from 1 to {count}.")


def spellings_of(name: str) -> tuple[str, ...]:
    """The ways to give a name: as it is, as a message escapes it, and as the list that it is a part of."""
    return name, repr(name)[1:-1], re.sub(r"\[\d+/\d+\]$", "", name)


def match_names(cells: Cells, left_out: set[int], schema: Schema) -> dict[str, int]:
    """The cells' names with their places, and also the schema's that they stand for."""
    names = {cells.name(k): k for k in range(len(cells.columns)) if k not in left_out}
    # Some stored models have the names of a version 3 .npy file as Latin-1.
    garbled = {name.encode(errors="replace").decode("latin-1"): k for name, k in names.items()}
    wanted = {*(column.name for column in schema.columns), *schema.target_names}
    return garbled | names | _respellings(names, wanted)


def _respellings(found: dict[str, int], wanted: set[str]) -> dict[str, int]:
    """Each wanted name that is absent, if it and one spare name are alone in having their plain form."""
    alike = defaultdict[str, list[str]](list)
    for name in wanted ^ found.keys():
        alike[plain(name)].append(name)
    pairs = (sorted(names, key=found.__contains__) for names in alike.values() if len(names) == 2)
    return {absent: found[spare] for absent, spare in pairs if absent not in found and spare in found}


def match_positions(cells: Cells, free: list[int], used: list[int], schema: Schema) -> tuple[list[int], list[int]]:
    """The features and any targets. The layout is the training table's, that less its targets, or the features."""
    positions = schema.positions
    targets = schema.target_positions
    while len(free) > schema.width and free[-1] not in used:
        free = free[:-1]
    if len(free) == len(positions):
        return free, []
    if len(free) == schema.width:
        return [free[k] for k in positions], [free[k] for k in targets]
    if len(free) == schema.width - len(targets):
        return [free[k - sum(target < k for target in targets)] for k in positions], []
    raise ValueError(
        f"{cells.source} has {len(free)} columns, but the model needs {len(positions)}, and perhaps a target."
    )
