"""Rewrites the marked parts of docs/benchmarks.md from the run that `bench.record` saved. `make docs` runs it."""

import json
import re
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("benchmarks.md")
SAVED = Path(__file__).parents[1] / "bench" / "run.json"
MARKED = re.compile(r"(<!-- measured: ([\w-]+) -->\n).*?(<!-- end -->)", re.S)


def circumstances(run: dict[str, Any]) -> str:
    machine = run["machine"]
    peers = ", ".join(f"{name} {version}" for name, version in run["peers"].items())
    return (
        f"The run was made on {run['date']}, on {machine['cores']} cores of an {machine['processor']}, "
        f"where fastsvm uses {machine['instruction set'].upper()}.\nThe peers are {peers}."
    )


def part(name: str, run: dict[str, Any]) -> str:
    """A table and its summary, under the command that printed them."""
    if name == "machine":
        return circumstances(run)
    table = run["tables"][name]
    return "\n".join([f"`python -m bench.{table['command']}`", "", *table["lines"]])


def updated(page: str) -> str:
    run = json.loads(SAVED.read_text("utf-8"))
    return MARKED.sub(lambda found: f"{found[1]}\n{part(found[2], run)}\n\n{found[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
