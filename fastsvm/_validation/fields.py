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
        """A dense array. `kinds` are numpy's letters for types, and None in the shape is any length."""
        self.require(isinstance(self[name], np.ndarray), f"{name} is not an array")
        return np.asarray(self.matrix(name, kinds, *shape, finite=finite))

    def matrix(self, name: str, kinds: str, *shape: int | None, finite: bool = True) -> Data:
        """A dense or sparse array, with the arguments of `array`. If `kinds` is only "f", it must be float64."""
        value = self[name]
        self.require(isinstance(value, np.ndarray) or is_sparse(value), f"{name} is not an array")
        has_right_type = value.dtype == np.float64 if kinds == "f" else value.dtype.kind in kinds
        if not has_right_type:
            self.require(False, f"{name} has type {value.dtype}")  # naming a type is slow
        fits = value.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, value.shape, strict=True)
        )
        self.require(fits, f"{name} has shape {value.shape}, not {shape}")
        if finite and value.dtype.kind == "f":
            self.require(np.isfinite(value.data if is_sparse(value) else value).all(), f"{name} is not finite")
        return value
