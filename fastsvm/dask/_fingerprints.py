"""Hashes of an index or a column, by which orders of rows are compared without moving the rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array
from fastsvm._runtime.optional import optional

INDEX = ()  # the key of the index's fingerprint, among the columns' names
SAMPLE_SIZE = 256


class Fingerprint(NamedTuple):
    """A digest of a column's values and their order. It is the same however the column is partitioned."""

    rows: int
    content: int  # the sum of the values' hashes
    order: int  # the sum of the hashes, each weighted by its position
    sample: Array  # the smallest hashes, in which values that recur from partition to partition meet
    has_repeats: bool
    is_plain: bool  # unnamed integers, which pandas may have made up
    is_counter: bool  # unnamed integers that only count the rows and may start again from 0

    @classmethod
    def of(cls, column: Any) -> Fingerprint:
        hashes = _hashes(column)
        distinct = np.unique(hashes)
        is_plain = column.name is None and column.dtype.kind == "i" and not column.hasnans
        return cls(
            rows=len(hashes),
            content=int(hashes.sum()),
            order=int(hashes @ np.arange(len(hashes), dtype=np.uint64)),
            sample=distinct[:SAMPLE_SIZE].copy(),
            has_repeats=len(distinct) < len(hashes),
            is_plain=is_plain,
            is_counter=is_plain and _counts_rows(np.asarray(column)),
        )

    def then(self, later: Fingerprint) -> Fingerprint:
        """The fingerprint of these rows followed by the later ones."""
        sample = np.union1d(self.sample, later.sample)
        samples_meet = len(sample) < len(self.sample) + len(later.sample)
        return Fingerprint(
            rows=self.rows + later.rows,
            content=(self.content + later.content) % 2**64,
            order=(self.order + later.order + self.rows * later.content) % 2**64,
            sample=sample[:SAMPLE_SIZE],
            has_repeats=self.has_repeats or later.has_repeats or samples_meet,
            is_plain=self.is_plain and later.is_plain,
            is_counter=self.is_counter and later.is_counter,
        )

    def has_values_of(self, other: Fingerprint) -> bool:
        return self.rows == other.rows and self.content == other.content

    def equals(self, other: Fingerprint) -> bool:
        return self.has_values_of(other) and self.order == other.order

    def is_permutation_of(self, other: Fingerprint) -> bool:
        """Whether it has the same values in another order. Counters that start again at other rows do not count."""
        if self.is_counter and other.is_counter and self.has_repeats:
            return False
        return self.has_values_of(other) and self.order != other.order

    def has_other_labels_than(self, other: Fingerprint) -> bool:
        """Whether their values differ. A counter labels nothing, so it never disagrees."""
        if self.is_counter or other.is_counter:
            return False
        return not self.has_values_of(other)


def _hashes(column: Any) -> Array:
    if column.dtype == object:
        column = column.astype(str)
    if hasattr(column, "as_unit"):  # a file may hold the same times in another unit
        column = column.as_unit("us")
    return np.asarray(optional("pandas", "dask").util.hash_pandas_object(column, index=False))


def _counts_rows(labels: Array) -> bool:
    goes_on = np.diff(labels) == 1
    starts_again = labels[1:] == 0
    return bool(np.all(goes_on | starts_again))


def fingerprints(part: Any, of_columns: bool) -> dict[Any, Fingerprint] | None:
    """The fingerprints of a partition's index, and perhaps of its columns. None for an array, or for no rows."""
    if not hasattr(part, "iloc") or not len(part):
        return None
    columns = dict(part.items()) if of_columns and part.ndim == 2 else {}
    columns[INDEX] = part.index.to_flat_index()
    return {name: Fingerprint.of(column) for name, column in columns.items()}


def join(partitions: list[dict[Any, Fingerprint] | None]) -> dict[Any, Fingerprint]:
    """The fingerprints of a whole frame."""
    parts = [part for part in partitions if part is not None]
    if not parts:
        return {}
    whole = parts[0]
    for part in parts[1:]:
        whole = {name: whole[name].then(part[name]) for name in whole.keys() & part.keys()}
    return whole
