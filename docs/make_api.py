"""Rewrites the marked parts of docs/api.md from the docstrings and the glossary. `make docs` runs it."""

import importlib
import inspect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpydoc.docscrape import NumpyDocString

from fastsvm import TableEncoder
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.docstrings import entries_for, glossary, name_of
from fastsvm._model.report import Report
from fastsvm._solve.progress import Progress
from fastsvm.io._table import Table
from fastsvm.kernels import MercerCheck

PAGE = Path(__file__).with_name("api.md")
MARKED = re.compile(r"(<!-- generated: ([\w.]+) -->\n).*?(<!-- end -->)", re.S)
MODULES = [
    "fastsvm",
    *(f"fastsvm.{name}" for name in ("accel", "io", "kernels", "losses", "plot", "dask", "explain", "model_selection")),
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
}
RESULTS = {kind.__name__: kind for kind in (Report, Progress, Table, MercerCheck)}
GROUPS = {group.name: group.text.split() for group in glossary()["Groups"]}
ORDER = [name for names in GROUPS.values() for name in names]
CLASSES = [x for x in PUBLIC.values() if isinstance(x, type) and issubclass(x, Estimator)]
ESTIMATORS = sorted(CLASSES, key=lambda kind: ORDER.index(name_of(kind)))


def parsed(thing: Any) -> NumpyDocString:
    return NumpyDocString(inspect.getdoc(thing))


def methods_of(kind: type) -> dict[str, Any]:
    return {name: method for name, method in inspect.getmembers(kind, inspect.isfunction) if name[0] != "_"}


def description(thing: Any) -> str:
    return " ".join(filter(None, parsed(thing)["Summary"] + parsed(thing)["Extended Summary"]))


def call(name: str, thing: Any) -> str:
    """The signature, without types."""
    signature = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return name + re.sub(r"<class '(.*?)'>", r"\1", text).replace("'", '"')


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (titles, *rows)]
    lines.insert(1, ["---"] * len(titles))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def who(kinds: Iterable[type]) -> str:
    """Some estimators in few words: whole groups by name, or what is missing from all."""
    everyone, names = [name_of(kind) for kind in ESTIMATORS], {name_of(kind) for kind in kinds}

    def words(chosen: set[str]) -> list[str]:
        found, left = [], set(chosen)
        for group, members in sorted(GROUPS.items(), key=lambda item: -len(item[1])):
            if chosen >= set(members) and len(left & set(members)) > 1:
                found.append(f"*{group}*")
                left -= set(members)
        return found + [name for name in everyone if name in left]

    present, absent = words(names), words(set(everyone) - names)
    if not absent:
        return "all"
    return f"all but {', '.join(absent)}" if len(absent) <= 2 < len(present) else ", ".join(present)


def shared(section: str) -> str:
    """A row for each of the glossary's entries. One that adds to an earlier row does not repeat its name."""
    rows, last, applying = [], "", {kind: entries_for(kind, section) for kind in ESTIMATORS}
    for entry in glossary()[section]:
        kinds = [kind for kind in ESTIMATORS if entry in applying[kind]]
        name = "" if entry.name == last else ", ".join(f"`{name}`" for name in entry.name.split(", "))
        rows.append([name, entry.type, who(kinds), entry.text])
        last = entry.name
    return table([section[:-1].lower(), "type", "of", "meaning"], rows)


def methods() -> str:
    """A row for each signature and summary."""
    owners: dict[tuple[str, str], list[type]] = {}
    for kind in ESTIMATORS:
        for name, method in methods_of(kind).items():
            owners.setdefault((call(name, method), description(method)), []).append(kind)
    rows = [[f"`{signature}`", who(kinds), text] for (signature, text), kinds in owners.items()]
    return table(["method", "of", "meaning"], sorted(rows, key=lambda row: row[0].partition("(")[0]))


def estimators() -> str:
    return "\n".join(
        f"### {name_of(kind)}\n\n`{call(name_of(kind), kind)}`\n\n{description(kind)}\n" for kind in ESTIMATORS
    )


def functions(module: str) -> str:
    rows = []
    for path, function in PUBLIC.items():
        home, _, name = path.rpartition(".")
        if home == module and inspect.isfunction(function):
            results = parsed(function)["Returns"] + parsed(function)["Yields"]
            gives = "; ".join(result.name or result.type for result in results)
            rows.append([f"`{call(name, function)}`", gives, description(function)])
    return table(["function", "gives", "meaning"], rows)


def fields(kind: type) -> str:
    rows = [[f"`{field.name}`", field.type, " ".join(field.desc)] for field in parsed(kind)["Attributes"]]
    return f"{description(kind)}\n\n{table(['field', 'type', 'meaning'], rows)}"


def encoder() -> str:
    parameters = [[f"`{each.name}`", each.type, " ".join(each.desc)] for each in parsed(TableEncoder)["Parameters"]]
    calls = [[f"`{call(name, method)}`", description(method)] for name, method in methods_of(TableEncoder).items()]
    heading = f"`{call('TableEncoder', TableEncoder)}`\n\n{description(TableEncoder)}\n"
    return "\n".join(
        [heading, table(["parameter", "type", "meaning"], parameters), table(["method", "meaning"], calls)]
    )


def part(name: str) -> str:
    if name == "TableEncoder":
        return encoder()
    if name in RESULTS:
        return fields(RESULTS[name])
    if name == "fastsvm.losses":
        loss = parsed(PUBLIC["fastsvm.losses.hinge"])
        return "\n".join([*loss["Summary"], "", *loss["Extended Summary"], ""])
    if name in MODULES:
        return functions(name)
    if name == "Groups":
        return table(["group", "estimators"], ([f"*{group}*", ", ".join(names)] for group, names in GROUPS.items()))
    return shared(name) if name in glossary() else {"Methods": methods, "Estimators": estimators}[name]()


def updated(page: str) -> str:
    return MARKED.sub(lambda found: f"{found[1]}\n{part(found[2])}\n{found[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
