"""Whether a test file's indices start at 0 or at 1. A file need not show it, so the model's features are the check."""

import numpy as np

from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._runtime.arrays import Array, is_sparse
from fastsvm._runtime.errors import warn
from fastsvm.io._svmlight import Lines

# One base fits clearly better if the other has so many times its strays, and so many more.
CLEAR_FACTOR = 3
CLEAR_LEAD = 10


class IndexBase:
    """Follows a file chunk by chunk. A stray is a value that falls on a feature that the model has no use for."""

    def __init__(self, file: str, model: Model, is_libsvm: bool) -> None:
        self.file = file
        self.is_libsvm = is_libsvm
        self.base = model.preprocessing.index_base
        self.features = model.preprocessing.features
        self.used = _used_features(model)
        self.strays = {0: 0, 1: 0}  # by the index that is taken as the model's first feature
        if self.base == 1 and not model.preprocessing.is_imported:
            self.strays[2] = 0  # a training file from 0 passes for one from 1, if its first feature is empty
        self.first_zero: int | None = None  # the line
        self.has_last_from_one = False
        self.has_warned = False

    def of(self, lines: Lines) -> int:
        """The model's, or else what the first chunk shows. A file that contradicts it is refused."""
        if not len(lines.indices):
            return 1  # either will do
        self._note(lines)
        sign = self._sign()
        if self.base is None:
            if sign is None:
                raise ValueError(
                    f"Neither the model nor {self.file} shows where its indices start. Add --index-base 0 or "
                    "--index-base 1."
                )
            self.base = sign[0]
        if sign and sign[0] != self.base:
            self._object(*sign)
        return self.base

    def _note(self, lines: Lines) -> None:
        if self.first_zero is None and lines.apparent_base() == 0:
            self.first_zero = lines.line_of(lines.indices.argmin())
        self.has_last_from_one |= bool((lines.indices == self.features).any())
        for base in self.strays:
            self.strays[base] += int(np.isin(lines.indices - base, self.used, invert=True).sum())

    def _sign(self) -> tuple[int, str] | None:
        """The base that the lines so far point to, and why."""
        if self.first_zero is not None:
            return 0, f"line {self.first_zero} has an index 0"
        best = min(self.strays, key=lambda base: self.strays[base])
        other = 0 if best == 1 else 1
        if self.strays[other] > CLEAR_FACTOR * self.strays[best] + CLEAR_LEAD:
            return best, f"from {other}, {self.strays[other]:,} values fall on features that the model does not use"
        if self.has_last_from_one:
            return 1, f"it has no index 0, and has an index {self.features} for the model's {self.features} features"
        return None

    def _object(self, shown: int, reason: str) -> None:
        if shown == 2:
            raise ValueError(
                f"The indices of {self.file} seem one higher than those of the training data: {reason}. If those "
                "started at 0, train again with --index-base 0. If they are numbered alike, add --index-base 1."
            )
        doubt = f"The indices of {self.file} seem to start at {shown}, not at {self.base}: {reason}."
        if not self.is_libsvm:
            raise ValueError(
                f"{doubt} Add --index-base {shown} if its index {shown} is the model's first feature, or "
                f"--index-base {self.base} if it is numbered as the training data was."
            )
        if not self.has_warned:
            warn(f"{doubt} They are taken as they stand, as in svm-predict, unless you add --index-base {shown}.")
        self.has_warned = True


def _used_features(model: Model) -> Array:
    scaling, function = model.preprocessing.scaling, model.function
    if scaling:
        return np.flatnonzero(scaling.factors)
    matrix = function.vectors if isinstance(function, KernelExpansion) else function.normals
    return np.unique(matrix.indices[matrix.data != 0]) if is_sparse(matrix) else np.flatnonzero(matrix.any(axis=0))
