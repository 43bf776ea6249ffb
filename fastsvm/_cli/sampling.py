"""A random sample of a file's rows. A long file is never held whole."""

from argparse import Namespace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastsvm._cli.files import Chunk, read_test_data
from fastsvm._cli.paths import ModelFile
from fastsvm._core.runtime import Seeds
from fastsvm._model.preprocessing import with_width
from fastsvm._runtime.arrays import Array, Indices, stack_rows


class Sample(NamedTuple):
    """Some rows, in the file's order."""

    chunk: Chunk
    places: Indices  # in the file
    keys: Array  # random numbers. A row is kept if it has one of the least
    rows_in_file: int

    @classmethod
    def join(cls, parts: list["Sample"]) -> "Sample":
        chunks = [part.chunk for part in parts]
        width = max(chunk.X.shape[1] for chunk in chunks)  # a model from LIBSVM takes rows of any width
        X = stack_rows(*(with_width(chunk.X, width) for chunk in chunks))
        has_targets = all(chunk.y is not None for chunk in chunks)
        y = np.concatenate([chunk.y for chunk in chunks]) if has_targets else None
        kept = []
        for column, (name, _) in enumerate(chunks[0].kept):
            kept.append((name, list(chain.from_iterable(chunk.kept[column][1] for chunk in chunks))))
        places = np.concatenate([part.places for part in parts])
        keys = np.concatenate([part.keys for part in parts])
        return cls(Chunk(X, y, kept), places, keys, parts[-1].rows_in_file)

    def smaller(self, count: int) -> "Sample":
        if count >= len(self.keys):
            return self
        rows = np.sort(self.keys.argsort()[:count])
        X, y, kept = self.chunk
        kept = [(name, [cells[row] for row in rows]) for name, cells in kept]
        chunk = Chunk(X[rows], None if y is None else y[rows], kept)
        return Sample(chunk, self.places[rows], self.keys[rows], self.rows_in_file)


def sample_of_file(options: Namespace, file: ModelFile, count: int) -> Sample:
    seeds = Seeds(options.seed)
    parts: list[Sample] = []
    read = 0
    for chunk in read_test_data(options, file):
        rows = chunk.X.shape[0]
        parts.append(Sample(chunk, np.arange(read, read + rows), seeds.draw(rows), read + rows))
        read += rows
        if sum(len(part.keys) for part in parts) > 2 * count:
            parts = [Sample.join(parts).smaller(count)]
    return Sample.join(parts).smaller(count)
