"""The packages that only some features need, imported on first use."""

from importlib import import_module
from typing import Any


def optional(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module.partition('.')[0]}. Run: pip install 'fastsvm[{extra}]'") from error
