"""The public interface as plain data, and what a later one must keep of it."""

import importlib
import inspect
import re
import subprocess
import sys

SUBMODULES = ("accel", "dask", "explain", "io", "kernels", "losses", "model_selection", "plot")
MODULES = ["fastsvm", *(f"fastsvm.{name}" for name in SUBMODULES)]
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters_of(function):
    """Name, kind and default, in order."""
    each = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in each if p.name != "self"]


def public_names(thing):
    return sorted(name for name in dir(thing) if not name.startswith("_"))


def signatures():
    """Of every public function, class and method, by its dotted name."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            found[f"{module.__name__}.{name}"] = parameters_of(thing := getattr(module, name))
            for member in [] if inspect.isfunction(thing) else public_names(thing):
                if inspect.isroutine(method := getattr(thing, member)):
                    found[f"{module.__name__}.{name}.{member}"] = parameters_of(method)
    return found


def attributes_of(thing):
    return [name for name in public_names(thing) if hasattr(thing, name)]


def broken_calls(old, new):
    """The parameters through which a call that suited `old` would fail, or mean something else, under `new`."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    broken = [name for name, kind, default in new if default is None and not kind.startswith("VAR_")]
    broken = [name for name in broken if name not in [each[0] for each in old]]
    for place, (name, kind, default) in enumerate(old):
        new_place, new_kind, new_default = now.get(name, (None, None, None))
        is_kept = new_kind == kind or (new_kind == "POSITIONAL_OR_KEYWORD" and not kind.startswith("VAR_"))
        if not is_kept or (kind in POSITIONAL and new_place != place) or default not in (None, new_default):
            broken.append(name)
    return broken


def help_of(*command):
    words = [sys.executable, "-m", "fastsvm", *command, "--help"]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def flags_of(*command):
    """Each option's spellings, as its help lists them."""
    heads = re.findall(r"^  (-.*?)(?:  |$)", help_of(*command), re.M)
    return [re.findall(r"(?:^|, )(--?[a-z][\w-]*)", head) for head in heads]
