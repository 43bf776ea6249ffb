"""The column names of data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array
from fastsvm._runtime.errors import warn

NAMES_SHOWN = 5


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and not hasattr(type(X), "to_dask_array")


def is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def column_labels(X: Any) -> list[Any]:
    if hasattr(type(X), "collect_schema"):  # polars warns if a lazy frame is asked for its columns
        return list(X.collect_schema())
    if hasattr(type(X), "column_names"):  # Arrow's `columns` are the data
        return list(X.column_names)
    return list(getattr(X, "columns", ()))


def feature_names(X: Any) -> Array | None:
    """A frame's column names, if they are text."""
    columns = column_labels(X)
    is_text = [isinstance(name, str) for name in columns]
    if not any(is_text):
        return None
    if not all(is_text):
        raise TypeError("Feature names need all columns to have string names. Use X.columns = X.columns.astype(str).")
    return np.array(columns, object)


def describe_features(X: Any, matrix: Any) -> dict[str, Any]:
    return {"n_features_in_": matrix.shape[1]} | describe_names(X)


def describe_names(X: Any) -> dict[str, Any]:
    names = feature_names(X)
    return {} if names is None else {"feature_names_in_": names}


def require_same_names(owner: str, fitted: Array | None, given: Array | None) -> None:
    if given is None and fitted is not None:
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
    elif fitted is None and given is not None:
        warn(f"X has feature names, but {owner} was fitted without feature names")
    elif fitted is not None and given is not None and not np.array_equal(fitted, given):
        details = _listing("Feature names unseen at fit time", set(given) - set(fitted))
        details += _listing("Feature names seen at fit time, yet now missing", set(fitted) - set(given))
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (details or "Feature names must be in the same order as they were in fit.\n")
        )


def _listing(title: str, names: set[str]) -> str:
    if not names:
        return ""
    shown = sorted(names)[:NAMES_SHOWN]
    if len(names) > NAMES_SHOWN:
        shown.append("...")
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown)
