"""All that is wrong with a table, gathered into one error that ends with the options that get round it."""

import shlex
from collections import defaultdict
from typing import Literal, NamedTuple, TypeAlias

from fastsvm._runtime.errors import warn
from fastsvm._tables.cells import Cells
from fastsvm._tables.matching import listed

Voice: TypeAlias = Literal["flags", "parameters"] | None  # how the caller sets options, if it can


class Remedy(NamedTuple):
    option: str
    value: str | None = None


class Fault(NamedTuple):
    column: int  # they are listed from left to right
    message: str
    remedy: Remedy | None


class Faults:
    def __init__(self, voice: Voice) -> None:
        self.voice = voice
        self.found: list[Fault] = []
        self.warned: set[int] = set()  # each column gets one warning, however many chunks there are

    def add(self, k: int, message: str, remedy: Remedy | None = None) -> None:
        self.found.append(Fault(k, message, remedy))

    def at(self, cells: Cells, row: int, k: int, fault: str, remedy: Remedy | None = None) -> None:
        self.add(k, f"{cells.place(row, k)}: {fault}", remedy)

    def warn_once(self, cells: Cells, row: int, k: int, message: str) -> None:
        if k not in self.warned:
            self.warned.add(k)
            warn(f"{cells.place(row, k)}: {message}")

    def raise_any(self, source: str) -> None:
        if not self.found:
            return
        found = {fault.message: fault.remedy for fault in sorted(self.found, key=lambda fault: fault.column)}
        first, *others = found
        message = listed([first, *(fault.removeprefix(f"{source}, ") for fault in others)], "; ") + "."
        remedies = [remedy for remedy in dict.fromkeys(found.values()) if remedy]
        if remedies and self.voice:
            noun = "file" if self.voice == "flags" else "table"
            advice = f"Correct the {noun}, or add:" if all(found.values()) else "For some of this, you can add:"
            message += f" {advice} {_as_flags(remedies) if self.voice == 'flags' else _as_parameters(remedies)}"
        raise ValueError(message)


def for_column(option: str, cells: Cells, k: int) -> Remedy:
    """The remedy of giving a column to an option: by its name or, if that cannot be typed, by its position."""
    name = cells.name(k)
    return Remedy(option, name if name.isprintable() else f"column {cells.origins[k] + 1}")


def _as_flags(remedies: list[Remedy]) -> str:
    return " ".join(f"--{option}" + ("" if value is None else f" {shlex.quote(value)}") for option, value in remedies)


def _as_parameters(remedies: list[Remedy]) -> str:
    values: dict[str, list[str | None]] = defaultdict(list)
    for option, value in remedies:
        values[option].append(value)
    words = []
    for option, given in values.items():
        argument = given if option in ("drop", "categorical") else given[0] or True
        words.append(f"{option}={argument!r}")
    return ", ".join(words)
