"""What `train` prints: how it read a table, and svm-train's lines."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsvm._cli.results import aligned, shown
from fastsvm._model.pairs import columns_in_order
from fastsvm._model.table import Column, Schema
from fastsvm._runtime.arrays import Array

MOST_COLUMNS = 40  # beyond it, those of numbers are only counted
MOST_CATEGORIES = 5
MOST_PAIRS = 10  # of a table's model, beyond which they are summed up
ORDERS = {"dmy": " (day first)", "mdy": " (month first)", "ymd": " (year first)"}


def readings(table: Schema, left_out: Sequence[str]) -> dict[str, str]:
    """Each column's kind, by its name."""
    return {column.name: column.kind for column in table.columns} | dict.fromkeys(left_out, "dropped")


def decisions(table: Schema) -> dict[str, Any]:
    """What the listing says besides the kinds."""
    names = ("order", "unit", "filled", "fill", "marks_gaps")
    columns = {column.name: {name: getattr(column, name) for name in names} for column in table.columns}
    return {"decimal": table.decimal or ".", "columns": columns}


def column_lines(table: Schema, left_out: Sequence[str]) -> list[str]:
    rows = [(shown(column.name), _reading(column, table.decimal) + _filling(column)) for column in table.columns]
    rows += [(shown(name), "dropped") for name in left_out]
    if len(rows) > MOST_COLUMNS:
        ordinary = _reading(Column(""), table.decimal)
        listed = [row for row in rows if row[1] != ordinary][:MOST_COLUMNS]
        others = Counter(_gist(how, ordinary) for _, how in rows) - Counter(_gist(how, ordinary) for _, how in listed)
        rows = listed + [(f"{count:,} columns", how) for how, count in others.items()]
    return [f"  {line}" for line in aligned(rows, 2)]


def _gist(reading: str, ordinary: str) -> str:
    return reading if reading == ordinary else reading.split()[0].rstrip(",;")


def _reading(column: Column, decimal: str | None) -> str:
    categories = column.categories
    if column.kind == "text":
        some = ", ".join(map(repr, categories[:MOST_CATEGORIES])) + ", ..." * (len(categories) > MOST_CATEGORIES)
        return f"text, one-hot in {len(categories):,}: {some}"
    if column.kind == "number":
        unit = f" in {column.unit}" if column.unit else ""
        return f"number{unit}, decimal {'comma' if decimal == ',' else 'point'}"
    if column.kind == "date":
        return f"date{ORDERS.get(column.order or '', '')}, as days since 1970"
    return "time, as hours since midnight" if column.kind == "time" else "duration, as hours"


def _filling(column: Column) -> str:
    if not column.filled:
        return ""
    share = f"{column.filled:.0%}" if 0.01 <= column.filled <= 0.99 else f"{column.filled:.2%}"
    if column.kind == "date":
        fill = str(np.datetime64(math.floor(float(column.fill)), "D"))
    else:
        fill = repr(column.fill) if column.kind == "text" else f"{column.fill:g}"
    return f"; {share} missing, filled with {fill}" + ", and marked by a feature" * column.marks_gaps


def label_lines(model: Any) -> list[str]:
    iterations, support = sum(report.iterations for report in model.report_), getattr(model, "support_", None)
    lines = [f"optimization finished, #iter = {iterations}", f"Multi-label: {len(model.classes_):,} labels"]
    return lines if support is None else [*lines, f"Total nSV = {len(support)}"]


def summed_lines(model: Any) -> list[str]:
    reports = model.report_
    return [
        f"optimization finished, #iter = {sum(report.iterations for report in reports)}",
        f"{len(model.classes_):,} classes, in {len(reports):,} pairs",
        f"Total nSV = {len(model.support_)}",
    ]


def objective_lines(model: Any) -> list[str]:
    objective = sum(report.primal_objective for report in model.report_)
    return [f"optimization finished, #iter = {model.n_iter_}", f"Objective value = {objective:f}"]


def problem_lines(model: Any, y: Array, order: Array | None) -> list[str]:
    by_column = model._model_function().weights.by_column(len(model.report_))
    columns, signs = ([0], np.ones(1)) if order is None else columns_in_order(order)
    signs = -signs if order is not None and len(order) == 2 else signs
    weights = np.ones(len(y)) if order is None else model.class_weight_[np.searchsorted(model.classes_, y)]
    lines = []
    for column, sign in zip(columns, signs, strict=True):
        (rows, values), report = by_column[column], model.report_[column]
        sizes = np.abs(values) / weights[model.support_[rows]]
        r = _nu_scale(model, column, weights, y, values) if order is not None and hasattr(model, "nu") else 1.0
        bound = getattr(model, "C", 1 / r)
        lines += [
            f"optimization finished, #iter = {report.iterations}",
            f"obj = {0.0 - report.dual_objective / r**2:f}, rho = {-sign * model.intercept_[column]:f}",
            f"nSV = {len(rows)}, nBSV = {np.count_nonzero(sizes >= bound * (1 - 1e-12))}",
        ]
    return lines + [f"Total nSV = {len(model.support_)}"] * (order is not None)


def _nu_scale(model: Any, column: int, weights: Array, y: Array, values: Array) -> float:
    """The r that nu-SVC's solution was divided by: its margin is 2 r / |w|, and its alphas add up to nu."""
    if not len(values):
        return 1.0
    if math.isfinite(margin := model.margin_[column]):
        return float(margin * math.sqrt(abs(model.report_[column].dual_objective) / 2))
    pair = model.classes_[[side[column] for side in np.triu_indices(len(model.classes_), 1)]]
    return float(model.nu * weights[np.isin(y, pair)].sum() / np.abs(values).sum())
