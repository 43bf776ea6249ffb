"""Completes an estimator's docstring from glossary.txt. It is imported only when someone reads one."""

import inspect
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

ENTRY = re.compile(r"^(\w[\w, ]*?)(?: : (.*?))?(?: @ (.*))?\n((?:    .*\n)+)", re.M)
HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.M)


class Entry(NamedTuple):
    name: str
    type: str
    scope: str  # names of estimators and of groups; empty for all
    text: str  # indented


@cache
def glossary() -> dict[str, list[Entry]]:
    """The entries of "Groups", "Parameters" and "Attributes"."""
    _, *parts = HEADING.split(files(__package__).joinpath("glossary.txt").read_text("utf-8"))
    return {
        title: [Entry(*found) for found in ENTRY.findall(body)]
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }


def name_of(kind: type) -> str:
    """As in "SVC" and "dask.SVC"."""
    return f"{kind.__module__}.{kind.__name__}".removeprefix("fastsvm.")


def entries_for(kind: type, section: str) -> list[Entry]:
    """Those whose scope takes in the estimator, and which for parameters its constructor has."""
    name, taken = name_of(kind), inspect.signature(kind).parameters
    names = {name, *(group.name for group in glossary()["Groups"] if name in group.text.split())}
    found = [entry for entry in glossary()[section] if not entry.scope or names & set(entry.scope.split())]
    return [entry for entry in found if section != "Parameters" or entry.name in taken]


@cache
def complete(kind: type, own: str) -> str:
    """`own`, with Parameters and Attributes before its first section."""
    try:
        parameters, attributes = entries_for(kind, "Parameters"), entries_for(kind, "Attributes")
    except OSError:  # an application was frozen without its data files
        return own
    added = "Parameters\n----------\n"
    for name, parameter in inspect.signature(kind).parameters.items():
        added += _describe(name, parameters, f", default={parameter.default!r}".replace("'", '"'))
    added += "\nAttributes\n----------\n"
    added += "".join(_describe(name, attributes) for name in dict.fromkeys(entry.name for entry in attributes))
    own = inspect.cleandoc(own) + "\n\n"
    at = heading.start() if (heading := HEADING.search(own)) else len(own)
    return f"{own[:at]}{added}\n{own[at:]}".rstrip() + "\n"


def _describe(name: str, entries: list[Entry], suffix: str = "") -> str:
    """The texts of the name's entries in turn, under the last type that they give."""
    own = [entry for entry in entries if entry.name == name]
    kind = next((entry.type for entry in reversed(own) if entry.type), "object")
    return f"{name} : {kind}{suffix}\n" + "".join(entry.text for entry in own)
