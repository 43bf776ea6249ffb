"""The fastsvm command. docs/command.md describes it."""

import errno
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from fastsvm._cli.arguments import parse_arguments

TOOLS = ("info", "export", "plot")  # they share a module, and each other command has its own


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A user's mistake gets one line on stderr, and 1 (2 for a flag)."""
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            module = import_module("fastsvm._cli." + ("tools" if options.command in TOOLS else options.command))
            command = getattr(module, options.command)
            command(options)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough
        _discard_output()
        return 141
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full and not error.filename:  # our files name themselves
            _discard_output()
            error.filename = "standard output"
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except (ValueError, ImportError) as error:
        return _fail(error)
    return 0


def _discard_output() -> None:
    """Send standard output nowhere, or Python would try to flush it again on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(problem: object, status: int = 1) -> int:
    print(f"fastsvm: error: {problem}", file=sys.stderr)
    return status


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"fastsvm: warning: {message}", file=sys.stderr)
