"""Exact support vector machines on SIMD tiles and threads, with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["SVC", "show_config"]

# Each name's module is loaded when the name is first used, which keeps the import quick.
_HOMES = {"SVC": "_estimators.classifiers", "show_config": "_config"}

if TYPE_CHECKING:
    from fastsvm._config import show_config
    from fastsvm._estimators.classifiers import SVC
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fastsvm' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"fastsvm.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
