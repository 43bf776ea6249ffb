"""A table's columns as the inputs of an ONNX graph, encoded as `read_table` encodes them."""

from typing import Any

import numpy as np

from fastsvm._export.graph import ML_DOMAIN, Graph
from fastsvm._model.preprocessing import Column, TableLayout

UNSEEN = -1  # the code of a text that is no category
MISSING = -2  # the code of an empty text that is not filled


def input_names(table: TableLayout, reserved: set[str]) -> list[str]:
    """The columns' own, with underscores added to one that the graph needs for itself."""
    names, taken = [], reserved | {column["name"] for column in table.columns}
    for column in table.columns:
        name = column["name"]
        while column["name"] in reserved and name in taken:
            name += "_"
        names.append(name)
    return names


def declare(graph: Graph, table: TableLayout, names: list[str], dtype: Any, is_optional: bool) -> list[Any]:
    types = [object if column["categories"] else dtype for column in table.columns]
    return [graph.declare(name, kind, ["rows"], is_optional) for name, kind in zip(names, types, strict=True)]


def encode(graph: Graph, table: TableLayout, cells: list[str]) -> str:
    columns = zip(table.columns, cells, strict=True)
    parts = [_features(graph, column, graph.reshape(each, -1, 1), table.imputes) for column, each in columns]
    return graph.add("Concat", *parts, axis=1)


def _features(graph: Graph, column: Column, cells: str, imputes: bool) -> str:
    if not (categories := column["categories"]):
        numbers = graph.cast(cells)
        return graph.add("Where", graph.add("Equal", numbers, numbers), numbers, column["fill"]) if imputes else numbers
    codes = {category: code for code, category in enumerate(categories)}
    codes[""] = codes.get(str(column["fill"]), UNSEEN) if imputes else MISSING
    listed = {"keys_strings": list(codes), "values_int64s": list(codes.values()), "default_int64": UNSEEN}
    found = graph.add("LabelEncoder", cells, domain=ML_DOMAIN, **listed)
    features = graph.cast(graph.add("Equal", found, np.arange(len(categories), dtype=np.int64)))
    return graph.add("Where", graph.add("Equal", found, np.int64(MISSING)), np.nan, features)
