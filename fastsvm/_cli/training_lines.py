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
    """A line for each column of a table, on how it was read."""
    rows = [(shown(column.name), _reading(column, table.decimal) + _filling(column)) for column in table.columns]
    rows += [(shown(name), "dropped") for name in left_out]
    if len(rows) > MOST_COLUMNS:
        rows = _abridged(rows, ordinary=_reading(Column(""), table.decimal))
    return [f"  {line}" for line in aligned(rows, 2)]


def _abridged(rows: list[tuple[str, str]], ordinary: str) -> list[tuple[str, str]]:
    """The first columns whose reading is not the ordinary one, and then counts of the others by kind."""
    listed = [(name, reading) for name, reading in rows if reading != ordinary][:MOST_COLUMNS]
    others = Counter(_gist(reading, ordinary) for _, reading in rows)
    others -= Counter(_gist(reading, ordinary) for _, reading in listed)
    return listed + [(f"{count:,} columns", gist) for gist, count in others.items()]


def _gist(reading: str, ordinary: str) -> str:
    return reading if reading == ordinary else reading.split()[0].rstrip(",;")


def _reading(column: Column, decimal: str | None) -> str:
    categories = column.categories
    if column.kind == "text":
        some = ", ".join(map(repr, categories[:MOST_CATEGORIES]))
        if len(categories) > MOST_CATEGORIES:
            some += ", ..."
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
    marking = ", and marked by a feature" if column.marks_gaps else ""
    return f"; {share} missing, filled with {fill}{marking}"


def output_lines(model: Any) -> list[str]:
    """The summary of a fit of quantiles, or of several targets or labels."""
    iterations = sum(report.iterations for report in model.report_)
    lines = [f"optimization finished, #iter = {iterations}"]
    if hasattr(model, "classes_"):
        lines.append(f"Multi-label: {len(model.classes_):,} labels")
    support = getattr(model, "support_", None)
    if support is not None:
        lines.append(f"Total nSV = {len(support)}")
    return lines


def summed_lines(model: Any) -> list[str]:
    """The summary of a fit with too many pairs of classes to list."""
    reports = model.report_
    return [
        f"optimization finished, #iter = {sum(report.iterations for report in reports)}",
        f"{len(model.classes_):,} classes, in {len(reports):,} pairs",
        f"Total nSV = {len(model.support_)}",
    ]


def objective_lines(model: Any) -> list[str]:
    """liblinear-train's lines."""
    objective = sum(report.primal_objective for report in model.report_)
    return [f"optimization finished, #iter = {model.n_iter_}", f"Objective value = {objective:f}"]


def problem_lines(model: Any, y: Array, order: Array | None, row_weights: Array | None) -> list[str]:
    """svm-train's lines for each problem. `order` is that of a classifier's classes, as LIBSVM would list them."""
    by_column = model._model_function().weights.by_column(len(model.report_))
    weights = np.ones(len(y)) if row_weights is None else row_weights
    if order is None:
        rows, values = by_column[0]
        return _lines_of_problem(model, 0, 1.0, rows, values, weights, r=1.0)
    columns, signs = columns_in_order(order)
    if len(order) == 2:  # a single pair's value is positive for its second class
        signs = -signs
    weights = weights * model.class_weight_[np.searchsorted(model.classes_, y)]
    lines = []
    for column, sign in zip(columns, signs, strict=True):
        rows, values = by_column[column]
        r = _nu_scale(model, column, weights, y, values) if hasattr(model, "nu") else 1.0
        lines += _lines_of_problem(model, column, sign, rows, values, weights, r)
    return [*lines, f"Total nSV = {len(model.support_)}"]


def _lines_of_problem(
    model: Any, column: int, sign: float, rows: Array, values: Array, weights: Array, r: float
) -> list[str]:
    """The lines of one problem, whose coefficients are `values` at `rows` of the support vectors, divided by r."""
    report = model.report_[column]
    objective = 0.0 - report.dual_objective / r**2  # never -0
    rho = -sign * model.intercept_[column]
    sizes = np.abs(values) / weights[model.support_[rows]]
    bound = getattr(model, "C", 1 / r)
    at_bound = np.count_nonzero(sizes >= bound * (1 - 1e-12))
    return [
        f"optimization finished, #iter = {report.iterations}",
        f"obj = {objective:f}, rho = {rho:f}",
        f"nSV = {len(rows)}, nBSV = {at_bound}",
    ]


def _nu_scale(model: Any, column: int, weights: Array, y: Array, values: Array) -> float:
    """The r that nu-SVC's solution was divided by: its margin is 2 r / |w|, and its alphas add up to nu."""
    if not len(values):
        return 1.0
    margin = model.margin_[column]
    if math.isfinite(margin):
        return float(margin * math.sqrt(abs(model.report_[column].dual_objective) / 2))
    first, second = np.triu_indices(len(model.classes_), 1)
    pair = model.classes_[[first[column], second[column]]]
    return float(model.nu * weights[np.isin(y, pair)].sum() / np.abs(values).sum())
