"""Entrants that cannot share an environment with the others. Each is installed once, in a folder of its own."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.workloads import CACHE

REPOSITORY = Path(__file__).parents[1]


def package(name: str) -> Path:
    return _installed(name, name)


def commit(revision: str) -> Path:
    """A build of fastsvm."""
    name = _git("rev-parse", "--verify", f"{revision}^{{commit}}")
    with tempfile.TemporaryDirectory() as folder:
        _git("archive", f"--output={folder}/fastsvm.tar.gz", "--prefix=fastsvm/", name)
        return _installed(name, f"{folder}/fastsvm.tar.gz")


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=REPOSITORY, text=True).strip()


def _installed(name: str, requirement: str) -> Path:
    if not (folder := CACHE / "installs" / name).exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(folder), requirement]
        subprocess.run(pip, check=True, stdout=sys.stderr)
    return folder
