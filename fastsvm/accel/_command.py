"""The arguments of `python -m fastsvm.accel`. Once the program is named, the rest are the program's own."""

import sys
from typing import NoReturn

from fastsvm.accel import _install_on_import, _program

USAGE = "usage: python -m fastsvm.accel [--verbose] (script.py | -m module | -c code | -) [its arguments ...]"
HELP = f"""{USAGE}

Run an unchanged Python program, with sklearn.svm on fastsvm's solver.

options:
  -h, --help     show this help and exit
  -v, --verbose  say on standard error what ran where"""


def main() -> None:
    arguments = sys.argv[1:]
    verbose = False
    while arguments and arguments[0] in ("-v", "--verbose"):
        verbose = True
        del arguments[0]
    if arguments and arguments[0] in ("-h", "--help"):
        print(HELP)
        return
    _install_on_import(verbose)
    _run(arguments)


def _run(arguments: list[str]) -> None:
    first, *rest = arguments or [""]
    if first.startswith("-m"):
        _program.run_module(*_value_and_rest(first, rest))
    elif first.startswith("-c"):
        _program.run_code(*_value_and_rest(first, rest))
    elif first in ("", "-"):
        if sys.stdin.isatty():
            _fail("name a script, a module after -m, or code after -c")
        _program.run_standard_input([first, *rest])
    elif first == "--" and rest:
        _program.run_path(rest[0], rest[1:])
    elif first.startswith("-"):
        _fail(f"there is no option {first}. Python's own options go before -m fastsvm.accel")
    else:
        _program.run_path(first, rest)


def _value_and_rest(option: str, rest: list[str]) -> tuple[str, list[str]]:
    """An option's value, and the arguments after it. Python takes both `-m name` and `-mname`."""
    if len(option) > 2:
        return option[2:], rest
    if not rest:
        _fail(f"{option} needs an argument")
    return rest[0], rest[1:]


def _fail(reason: str) -> NoReturn:
    print(f"{USAGE}\npython -m fastsvm.accel: error: {reason}", file=sys.stderr)
    sys.exit(2)
