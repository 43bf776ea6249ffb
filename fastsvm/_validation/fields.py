"""Stored attributes, which native code may only trust once they are checked."""

from numbers import Integral
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, Data, is_sparse


class Fields:
    """Reads attributes that came from outside, and raises ValueError unless they are as expected."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.attributes = attributes

    def __contains__(self, name: str) -> bool:
        return name in self.attributes

    def __getitem__(self, name: str) -> Any:
        self.require(name in self.attributes, f"{name} is missing")
        return self.attributes[name]

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            raise ValueError(f"The model's attributes disagree: {problem}.")

    def count(self, name: str) -> int:
        self.require(isinstance(self[name], Integral) and self[name] >= 0, f"{name} is not a count")
        return int(self[name])

    def array(self, name: str, kinds: str, *shape: int | None, finite: bool = True) -> Array:
        """`kinds` are numpy's letters, and None in the shape is any length."""
        self.require(isinstance(self[name], np.ndarray), f"{name} is not an array")
        return np.asarray(self.matrix(name, kinds, *shape, finite=finite))

    def matrix(self, name: str, kinds: str, *shape: int | None, finite: bool = True) -> Data:
        """The same, but it may be sparse."""
        value = self[name]
        self.require(isinstance(value, np.ndarray) or is_sparse(value), f"{name} is not an array")
        is_float = value.dtype.kind == "f"
        if value.dtype.kind not in kinds or (kinds == "f" and value.dtype != np.float64):
            self.require(False, f"{name} has type {value.dtype}")  # naming a type is slow
        fits = value.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, value.shape, strict=True)
        )
        self.require(fits, f"{name} has shape {value.shape}, not {shape}")
        if finite and is_float:
            self.require(np.isfinite(value.data if is_sparse(value) else value).all(), f"{name} is not finite")
        return value
