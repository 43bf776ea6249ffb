"""python -m fastsvm.accel: run a script or a module as Python would, with `install` called first."""

import argparse
import os
import runpy
import sys
from importlib.util import find_spec

from fastsvm.accel import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m fastsvm.accel",
        usage="%(prog)s [--verbose] (script.py | -m module) [its arguments ...]",
        description="Run an unchanged Python program, with sklearn.svm on fastsvm's solver.",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="say on standard error what ran where")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module's name")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="what to run, and its own arguments")
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script, or a module after -m")
    target = options.program[0]
    if not (find_spec(target.partition(".")[0] or target) if options.is_module else os.path.exists(target)):
        parser.error(f"there is no {'module' if options.is_module else 'file'} named {target!r}")
    if not options.is_module and not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(target))
    try:
        install(verbose=options.verbose)
    except ImportError as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")
    sys.argv = options.program
    if options.is_module:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(os.path.abspath(target), run_name="__main__")


if __name__ == "__main__":
    main()
