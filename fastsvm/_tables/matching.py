"""Which column is meant: by a name or position that the user gave, or by one that a model was trained on."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fastsvm._model.preprocessing import TableLayout
from fastsvm._tables.cells import Cells

MOST_LISTED = 20  # columns or faults, in one message


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())


def listed(items: Sequence[str], separator: str = ", ") -> str:
    return separator.join(items[:MOST_LISTED]) + f" and {len(items) - MOST_LISTED:,} more" * (len(items) > MOST_LISTED)


def _with_respellings(found: dict[str, int], wanted: set[str]) -> dict[str, int]:
    """Adds each wanted name that is absent, if it and one spare name are alone in having their plain form."""
    alike = defaultdict[str, list[str]](list)
    for name in wanted ^ found.keys():
        alike[plain(name)].append(name)
    pairs = (sorted(names, key=found.__contains__) for names in alike.values() if len(names) == 2)
    return found | {absent: found[spare] for absent, spare in pairs if absent not in found and spare in found}


def is_padding(cells: Cells, k: int) -> bool:
    """An unnamed column that is empty or, as pandas and R write them, the row labels."""
    names, column = cells.names, cells.columns[k]
    if isinstance(column, np.ndarray) or (names and names[k]):
        return False
    return not any(column) or (bool(names) and k == 0 and len(set(column)) == len(column))


def locate(cells: Cells, used: list[int], column: str | int) -> list[int]:
    """By name, by position, or as a message puts either. A column of lists is several, and so is `a,b`."""
    names, origins, word = cells.names or [], cells.origins, plain(str(column))
    if column in names:
        return [names.index(str(column))]
    count, number = origins[used[-1]] + 1 if used else 0, re.fullmatch(r"(?:column )?(-?\d+)", word)
    if number and 0 < abs(at := int(number[1])) <= count:
        return [k for k, origin in enumerate(origins) if origin == (at - 1 if at > 0 else count + at)]
    forms = ((name, repr(name)[1:-1], re.sub(r"\[\d+/\d+\]$", "", name)) for name in names)
    alike = [k for k, spellings in enumerate(forms) if word in map(plain, spellings)]
    if isinstance(column, str) and len({origins[k] for k in alike}) == 1:
        return alike
    if "," in word.strip(", "):
        return [k for part in str(column).split(",") if part.strip() for k in locate(cells, used, part.strip())]
    known = f"Its columns are {listed([*map(repr, names)])}" if names else "It has no header"
    raise ValueError(f"{cells.file} has no column {column!r}. {known}; positions run from 1 to {count}.")


def match_names(names: dict[str, int], known: TableLayout) -> dict[str, int]:
    """`names` with their positions, and also the known ones that they stand for."""
    # Some stored models have the names of a version 3 .npy file as Latin-1.
    garbled = {name.encode().decode("latin-1"): k for name, k in names.items()}
    return garbled | _with_respellings(names, {*(column["name"] for column in known.columns), known.target} - {""})


def match_positions(file: str, free: list[int], used: list[int], known: TableLayout) -> tuple[list[int], int | None]:
    """The features and any target. The layout is the training file's, that less its target, or the features alone."""
    positions, at, width = known.positions, known.target_position, known.width
    while len(free) > width and free[-1] not in used:
        free = free[:-1]
    if len(free) == len(positions):
        return free, None
    if len(free) == width:
        return [free[k] for k in positions], None if at is None else free[at]
    if len(free) == width - 1 and at is not None:
        return [free[k - (k > at)] for k in positions], None
    raise ValueError(f"{file} has {len(free)} columns, but the model needs {len(positions)}, and perhaps a target.")
