"""Waiting for the program to import a module, so that we never import it before the program has set it up."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """A finder for `sys.meta_path`, where it stays only while it has something to wait for."""

    def __init__(self) -> None:
        self.actions: dict[str, Callable[[], object]] = {}

    def after_import(self, name: str, action: Callable[[], object]) -> None:
        """Call `action` once the module is imported, which may be now."""
        if name in sys.modules:
            action()
            return
        self.actions[name] = action
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def cancel(self) -> None:
        self.actions.clear()
        # A new list, since another thread's import may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        for finder in others:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                spec.loader = _WatchedLoader(spec, self._imported)  # type: ignore[assignment]
                return spec
        return None

    def _imported(self, name: str) -> None:
        action = self.actions.pop(name, None)
        if not self.actions:
            self.cancel()
        if action:
            action()


class _WatchedLoader:
    """Stands in for a module's loader until the module is run, and says when that is done."""

    def __init__(self, spec: ModuleSpec, done: Callable[[str], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._done = done

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = self._loader
        module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._done(self._spec.name)
