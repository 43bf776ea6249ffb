"""What `tune` prints of its search."""

from typing import Any

import numpy as np

from fastsvm._cli.models import AXES
from fastsvm._selection.engine import Candidate


def table_lines(results: dict[str, Any], scoring: str | None, is_wide: bool) -> list[str]:
    """A line for each candidate, with the best first. A wide search lists only each family's best finalist."""
    columns = {name.removeprefix("param_"): column for name, column in results.items() if name.startswith("param_")}
    order = np.argsort(results["rank_test_score"], kind="stable").tolist()
    if is_wide:
        order = _best_finalists(results, order)
    columns["score"] = results["mean_test_score"]
    columns["spread"] = results["std_test_score"]
    if "n_resources" in results and not is_wide:
        columns["rows"] = results["n_resources"]
    rows = [list(columns)]
    for place in order:
        candidate = results["params"][place]
        rows.append(["" if name in AXES and name not in candidate else _cell(columns[name][place]) for name in columns])
    lines = ["".join(f"{cell:>13}" for cell in row) for row in rows]
    if is_wide:
        measure = f", by {scoring}" if scoring else ""
        lines.append(f"Of {len(results['params'])} candidates, these are the best finalists of their kinds{measure}.")
    return lines


def _best_finalists(results: dict[str, Any], best_first: list[int]) -> list[int]:
    """The first of each family, among the candidates that ran on all the rows."""
    sizes = results["n_resources"]
    by_family: dict[tuple[Any, ...], int] = {}
    for place in best_first:
        if sizes[place] == sizes.max():
            marks = tuple(value for name, value in results["params"][place].items() if name not in AXES)
            by_family.setdefault(marks, place)
    return list(by_family.values())


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.6g}"


def best_line(best: Candidate, score: float, added: list[str]) -> str:
    """The flags that were chosen: the best candidate's, and then any that were `added` to them."""
    flags = [f"--{AXES[name]} {value:g}" for name, value in best.items() if name in AXES]
    if "kernel" in best:
        flags.append(f"--kernel {best['kernel']}")
    if best.get("scaling", "none") != "none":
        flags.append(f"--{best['scaling']}")
    if best.get("weights") == "balanced":
        flags.append("--weight balanced")
    return f"Best: {' '.join(flags + added)}, with a score of {score:g}"
