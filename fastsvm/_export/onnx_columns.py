"""A table's columns as the inputs of an ONNX graph, encoded as `read_table` encodes them."""

from typing import Any

import numpy as np

from fastsvm._export.graph import ML_DOMAIN, Graph
from fastsvm._model.table import Column, Schema

UNSEEN = -1  # the code of a text that is no category
MISSING = -2  # the code of an empty text


def input_names(table: Schema, reserved: set[str]) -> list[str]:
    """The inputs' names: the columns' own, with underscores added to one that the graph needs for itself."""
    taken = reserved | {column.name for column in table.columns}
    names = []
    for column in table.columns:
        name = column.name
        while column.name in reserved and name in taken:
            name += "_"
        names.append(name)
    return names


def declare(graph: Graph, table: Schema, names: list[str], dtype: Any, is_optional: bool) -> list[Any]:
    types = [object if column.categories else dtype for column in table.columns]
    return [graph.declare(name, kind, ["rows"], is_optional) for name, kind in zip(names, types, strict=True)]


def encode(graph: Graph, table: Schema, cells: list[str]) -> str:
    """The float64 matrix of features, from a vector of cells for each column."""
    parts = []
    for column, vector in zip(table.columns, cells, strict=True):
        parts.append(_features(graph, column, graph.reshape(vector, -1, 1), table.imputes))
    return graph.add("Concat", *parts, axis=1)


def _features(graph: Graph, column: Column, cells: str, imputes: bool) -> str:
    if column.categories:
        values, is_gap = _one_hot(graph, column, cells)
        fill = np.array([text == column.fill for text in column.categories], np.float64)
    else:
        values, is_gap = _numbers(graph, cells)
        fill = np.array([float(column.fill)])
    filled = graph.add("Where", is_gap, fill if imputes else np.nan, values)
    return graph.add("Concat", filled, graph.cast(is_gap), axis=1) if column.marks_gaps else filled


def _numbers(graph: Graph, cells: str) -> tuple[str, str]:
    """A column of numbers as a feature, and where its gaps are."""
    numbers = graph.cast(cells)
    return numbers, _is_nan(graph, numbers)


def _one_hot(graph: Graph, column: Column, cells: str) -> tuple[str, str]:
    """A column of text as a feature for each category, and where its gaps are."""
    codes = {category: code for code, category in enumerate(column.categories)} | {"": MISSING}
    listed = {"keys_strings": list(codes), "values_int64s": list(codes.values()), "default_int64": UNSEEN}
    found = graph.add("LabelEncoder", cells, domain=ML_DOMAIN, **listed)
    features = graph.cast(graph.add("Equal", found, np.arange(len(column.categories), dtype=np.int64)))
    return features, graph.add("Equal", found, np.int64(MISSING))


def fill_matrix(graph: Graph, table: Schema | None, X: str) -> str:
    """X with its gaps filled. Where the features are the table's own columns, a NaN among them is a gap."""
    if table is None or table.adds_features or not table.imputes:
        return X
    return graph.add("Where", _is_nan(graph, X), np.array([column.fill for column in table.columns]), X)


def _is_nan(graph: Graph, numbers: str) -> str:
    return graph.add("Not", graph.add("Equal", numbers, numbers))
