"""Runs a program in this process as the `python` command would.

`runpy.run_path` and `run_module` only lend the program `__main__` and `sys.argv`. Here it keeps them, since its
threads, exit handlers and pools go on after its last line, and pickle finds its classes through `__main__`.
"""

import builtins
import io
import os
import pkgutil
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import BuiltinImporter, SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import Any

# What the interpreter itself calls for `-m`, a folder or a zip file. It runs the module in the present `__main__`.
_run_in_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def run_module(name: str, arguments: list[str]) -> None:
    with _as_main(["-m", *arguments]):
        _run_in_main(name)


def run_code(source: str, arguments: list[str]) -> None:
    if sys.version_info >= (3, 14):
        import textwrap

        source = textwrap.dedent(source)
    _search_first("")
    with _as_main(["-c", *arguments]) as namespace:
        exec(_compile(source, "<string>"), namespace)


def run_standard_input(argv: list[str]) -> None:
    _search_first("")
    with _as_main(argv) as namespace, _as_file("<stdin>", namespace):
        exec(_compile(sys.stdin.buffer.read(), "<stdin>"), namespace)


def run_path(given: str, arguments: list[str]) -> None:
    """Run a script, or a folder or zip file that has a `__main__.py`."""
    path = os.getcwd() if given == "." else os.path.join(os.getcwd(), given)  # Python does not normalise it
    if pkgutil.get_importer(path) is None:
        _run_script(path, [given, *arguments])
    else:
        _run_folder(path, [given, *arguments])


def _run_folder(path: str, argv: list[str]) -> None:
    if sys.flags.safe_path:
        sys.path.insert(0, path)
    else:
        sys.path[0] = path
    with _as_main(argv):
        _run_in_main("__main__", alter_argv=False)


def _run_script(path: str, argv: list[str]) -> None:
    source = _read(path)
    _search_first(os.path.dirname(os.path.realpath(path)))
    with _as_main(argv) as namespace, _as_file(path, namespace):
        if path.endswith(".pyc"):
            namespace["__loader__"] = SourcelessFileLoader("__main__", path)
            exec(namespace["__loader__"].get_code("__main__"), namespace)
        else:
            namespace["__loader__"] = SourceFileLoader("__main__", path)
            exec(_compile(source, path), namespace)


def _read(path: str) -> bytes:
    try:
        with io.open_code(path) as file:
            return file.read()
    except OSError as error:
        print(f"{sys.orig_argv[0]}: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
        sys.exit(2)


def _compile(source: str | bytes, filename: str) -> CodeType:
    return compile(source, filename, "exec", dont_inherit=True)


def _search_first(folder: str) -> None:
    """Put the folder first on `sys.path`, in place of the working folder that `-m fastsvm.accel` has put there."""
    if not sys.flags.safe_path:
        sys.path[0] = folder


@contextmanager
def _as_main(argv: list[str]) -> Iterator[dict[str, Any]]:
    """Gives the namespace of a new `__main__`, which stays."""
    main = ModuleType("__main__")
    namespace = vars(main)
    namespace["__loader__"] = BuiltinImporter
    if sys.version_info < (3, 14):
        namespace["__annotations__"] = {}
    namespace["__builtins__"] = builtins
    sys.modules["__main__"] = main
    if "__mp_main__" in sys.modules:  # multiprocessing's alias, by which workers name the program's classes
        sys.modules["__mp_main__"] = main
    sys.argv = argv
    try:
        yield namespace
    except SystemExit:
        raise
    except BaseException as error:
        _report_with(_from_program_on(error.__traceback__))
        raise


@contextmanager
def _as_file(path: str, namespace: dict[str, Any]) -> Iterator[None]:
    """Set the two names that a script has until it has run to its end."""
    namespace.update(__file__=path, __cached__=None)
    yield
    namespace.pop("__file__", None)
    namespace.pop("__cached__", None)


def _from_program_on(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    return traceback


def _report_with(traceback: TracebackType | None) -> None:
    """Have the interpreter report this traceback, which omits our frames. It still picks the exit status."""
    programs_hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = programs_hook
        sys.last_traceback = traceback
        programs_hook(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = report
