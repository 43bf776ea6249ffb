"""Whether a test file's indices start at 0 or at 1. A file need not show it, so the model's features are the check."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._runtime.arrays import Array, Data, column_ranges, is_sparse, sample_rows, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm.io._svmlight import Lines

# One base fits clearly better if the other has so many times its strays, and so many more.
CLEAR_FACTOR = 3
CLEAR_LEAD = 10
CLEAR_MISFIT = 25  # five standard deviations, squared
MOST_VECTORS = 2000  # that a file is compared with


class Sign(NamedTuple):
    base: int  # the index that seems to be the model's first feature
    reason: str


def with_bases(chunks: Iterable[Lines], file: str, model: Model, is_libsvm: bool) -> Iterator[tuple[Lines, int]]:
    """Each chunk, with the model's base or else the one that the first chunk shows. A contradiction is refused."""
    base = model.preprocessing.index_base
    is_first = True  # of the chunks that have values
    has_warned = False
    for lines in chunks:
        if not len(lines.indices):
            yield lines, 1  # either will do
            continue
        sign = _index_zero(lines)
        if is_first and sign is None:
            sign = _fewest_strays(lines, model) or _last_index(lines, model)
        if is_first and sign is None and base == 1:  # this sign is enough to ask, but not to choose
            sign = _shifted_pattern(lines, model)
        is_first = False
        if base is None:
            if sign is None:
                raise ValueError(
                    f"Neither the model nor {file} shows where its indices start. Add --index-base 0 or --index-base 1."
                )
            base = sign.base
        if sign and sign.base != base and not has_warned:
            _object(file, base, sign, is_libsvm)
            has_warned = True
        yield lines, base


def _index_zero(lines: Lines) -> Sign | None:
    if lines.apparent_base() != 0:
        return None
    return Sign(0, f"line {lines.line_of(lines.indices.argmin())} has an index 0")


def _last_index(lines: Lines, model: Model) -> Sign | None:
    """The sign of a largest index that fits only a base of 1.

    A still larger one is no sign: by either base, the file then has features that the model lacks.
    """
    features = model.preprocessing.features
    if lines.indices.max() != features:
        return None
    return Sign(1, f"it has no index 0, and its largest is {features}, for the model's {features} features")


def _fewest_strays(lines: Lines, model: Model) -> Sign | None:
    """The base with clearly the fewest strays: values that fall on a feature that the model does not use."""
    bases = [0, 1]
    if model.preprocessing.index_base == 1 and not model.preprocessing.is_imported:
        bases.append(2)  # a training file from 0 passes for one from 1, if its first feature is empty
    used = _used_features(model)
    indices, counts = _varying_features(lines)
    strays = [int(counts[~np.isin(indices - base, used)].sum()) for base in bases]
    best = int(np.argmin(strays))
    other = 0 if best == 1 else 1
    if strays[other] <= CLEAR_FACTOR * strays[best] + CLEAR_LEAD:
        return None
    return Sign(best, f"from {other}, {strays[other]:,} values fall on features that the model does not use")


def _shifted_pattern(lines: Lines, model: Model) -> Sign | None:
    """The sign of a base of 0, if only by that do features have values about as often as among the support vectors."""
    vectors = _raw_vectors(model)
    if vectors is None:
        return None
    indices = np.union1d(lines.indices, np.concatenate([vectors.indices, vectors.indices + 1]))
    from_zero, from_one = (_misfits(lines, vectors, base, indices) for base in (0, 1))
    if from_one.sum() > CLEAR_FACTOR * from_zero.sum() + CLEAR_MISFIT:
        return Sign(0, "from 1, its features have values much more or less often than in training")
    lacks_last = lines.indices.max() < indices[-1] and from_one[-1] > CLEAR_MISFIT
    if lacks_last and from_zero[indices > 0].max() < CLEAR_MISFIT:  # from 0, it would lack the first feature instead
        return Sign(0, f"it has no index {indices[-1]}, which was common in training")
    return None


def _raw_vectors(model: Model) -> Data | None:
    """Some support vectors as the training file had them, if the model has any."""
    function = model.function
    if not isinstance(function, KernelExpansion) or function.vectors is None or not len(function.support):
        return None
    vectors = sample_rows(function.vectors, MOST_VECTORS)
    scaling = model.preprocessing.scaling
    if scaling and scaling.offsets.any():
        vectors = np.abs(to_dense(vectors) - scaling.offsets) > 1e-12  # a zero was scaled to the offset
    present = to_csr(vectors != 0)
    return present if present.nnz else None


def _misfits(lines: Lines, vectors: Data, base: int, indices: Array) -> Array:
    """For each of the indices: the squared z score of the difference between its two shares of rows."""
    rows = len(lines.lengths)
    known_rows = vectors.shape[0]
    found = np.bincount(indices.searchsorted(lines.indices[lines.values != 0]), minlength=len(indices))
    known = np.bincount(indices.searchsorted(vectors.indices + base), minlength=len(indices))
    pooled = (found + known + 0.5) / (rows + known_rows + 1)
    return np.asarray((found / rows - known / known_rows) ** 2 / (pooled * (1 - pooled) * (1 / rows + 1 / known_rows)))


def _used_features(model: Model) -> Array:
    if model.preprocessing.scaling:
        return np.flatnonzero(model.preprocessing.scaling.factors)
    function = model.function
    matrix = function.vectors if isinstance(function, KernelExpansion) else function.normals
    if is_sparse(matrix):
        return np.unique(matrix.indices[matrix.data != 0])
    return np.flatnonzero(matrix.any(axis=0))


def _varying_features(lines: Lines) -> tuple[Array, Array]:
    """The indices that vary, and how many values each has. A constant proves nothing, as a model may ignore it."""
    indices, places, counts = np.unique(lines.indices, return_inverse=True, return_counts=True)
    low, high = column_ranges(lines._replace(indices=places).matrix(0, len(indices)))
    return indices[low < high], counts[low < high]


def _object(file: str, base: int, sign: Sign, is_libsvm: bool) -> None:
    """Refuse the file, or only warn where svm-predict would take it."""
    shown, reason = sign
    if shown == 2:
        raise ValueError(
            f"The indices of {file} seem one higher than those of the training data: {reason}. If those started at 0, "
            "train again with --index-base 0. If they are numbered alike, add --index-base 1."
        )
    doubt = f"The indices of {file} seem to start at {shown}, not at {base}: {reason}."
    if not is_libsvm:
        raise ValueError(
            f"{doubt} Add --index-base {shown} if its index {shown} is the model's first feature, or "
            f"--index-base {base} if it is numbered as the training data was."
        )
    warn(f"{doubt} They are taken as they stand, as in svm-predict, unless you add --index-base {shown}.")
