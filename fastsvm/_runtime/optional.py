"""The packages that only some features need, imported on first use."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def optional(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module.partition('.')[0]}. Run: pip install 'fastsvm[{extra}]'") from error


def submodules_on_demand(package: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, so that `package.module` is imported when it is first used."""

    def load(name: str) -> Any:
        if find_spec(f"{package}.{name}") is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}")

    return load
