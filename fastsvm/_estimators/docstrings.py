"""Completes an estimator's docstring from glossary.txt. It is imported only when someone reads one."""

import inspect
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

ENTRY = re.compile(r"^(\w[\w, ]*?)(?: : (.*?))?(?: @ (.*))?\n((?:    .*\n)+)", re.M)  # name : type @ scope, then text
HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.M)


class Entry(NamedTuple):
    name: str
    type: str
    scope: str  # names of estimators and of groups; empty for all
    text: str  # indented


@cache
def glossary() -> dict[str, list[Entry]]:
    """The entries of "Groups", "Parameters" and "Attributes"."""
    text = files(__package__).joinpath("glossary.txt").read_text("utf-8")
    _, *parts = HEADING.split(text)
    return {
        title: [Entry(*found) for found in ENTRY.findall(body)]
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }


def name_of(kind: type) -> str:
    """An estimator's name in the glossary, such as "SVC" or "dask.SVC"."""
    return f"{kind.__module__}.{kind.__name__}".removeprefix("fastsvm.")


def entries_for(kind: type, section: str) -> list[Entry]:
    """A section's entries whose scope takes in the estimator. Of parameters, only those that its constructor has."""
    name = name_of(kind)
    scopes = {name, *(group.name for group in glossary()["Groups"] if name in group.text.split())}
    found = [entry for entry in glossary()[section] if not entry.scope or scopes & set(entry.scope.split())]
    if section != "Parameters":
        return found
    taken = inspect.signature(kind).parameters
    return [entry for entry in found if entry.name in taken]


@cache
def complete(kind: type, own: str) -> str:
    """The estimator's `own` docstring, with Parameters and Attributes before its first section."""
    try:
        parameters = entries_for(kind, "Parameters")
        attributes = entries_for(kind, "Attributes")
    except OSError:  # an application was frozen without its data files
        return own
    added = "Parameters\n----------\n"
    for name, parameter in inspect.signature(kind).parameters.items():
        added += _describe(name, parameters, f", default={parameter.default!r}".replace("'", '"'))
    added += "\nAttributes\n----------\n"
    added += "".join(_describe(name, attributes) for name in dict.fromkeys(entry.name for entry in attributes))
    own = inspect.cleandoc(own) + "\n\n"
    heading = HEADING.search(own)
    at = heading.start() if heading else len(own)
    return f"{own[:at]}{added}\n{own[at:]}".rstrip() + "\n"


def _describe(name: str, entries: list[Entry], suffix: str = "") -> str:
    """The texts of the name's entries in turn, under the last type that they give."""
    own = [entry for entry in entries if entry.name == name]
    kind = next((entry.type for entry in reversed(own) if entry.type), "object")
    return f"{name} : {kind}{suffix}\n" + "".join(entry.text for entry in own)
