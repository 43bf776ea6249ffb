"""fastsvm train --stream: SGD on a file that is larger than memory, a chunk at a time."""

import math
import os
import time
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastsvm._cli.files import is_table, read_chunks_of_lines, require_rows, table_options, training_base
from fastsvm._cli.models import Outline, as_labels, require_few_classes, scalers_of
from fastsvm._cli.read_ahead import read_ahead
from fastsvm._cli.rows import Rows, refilled, with_fills_from
from fastsvm._cli.shuffling import Pile, shuffled_copy
from fastsvm._cli.training_set import with_scaling
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import Summary, stays_sparse
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._solve.sgd.epochs import Epochs
from fastsvm._tables.apply import Targets
from fastsvm.io._streams import reading
from fastsvm.io._table import CHUNK_CELLS, read_chunks


class ShuffledChunks:
    """The rows as the model sees them. The first chunk is a random sample, and gives a table's fills."""

    def __init__(self, pile: Pile, outline: Outline, options: Namespace) -> None:
        self.pile = pile
        self.read_with = outline.preprocessing.table
        self.preprocessing = outline.preprocessing
        if self.read_with:
            self.preprocessing = self.preprocessing._replace(table=with_fills_from(next(iter(pile)), self.read_with))
        if scalers_of(options):
            summary = Summary.of_parts(X for X, _ in map(self._prepared, pile))
            self.preprocessing = with_scaling(options, outline._replace(preprocessing=self.preprocessing), summary)

    def first(self) -> tuple[Data, Array]:
        return self._prepared(next(iter(self.pile)))

    def __iter__(self) -> Generator[tuple[Data, Array], None, None]:
        return read_ahead(map(self._prepared, self.pile))

    def _prepared(self, rows: Rows) -> tuple[Data, Array]:
        table, scale = self.preprocessing.table, self.preprocessing.scaling
        X = refilled(rows, self.read_with, table) if self.read_with and table and rows.gaps.any() else rows.X
        return scale.apply(X) if scale else X, rows.y


class StreamedData:
    """A first pass finds the file's size, columns and labels, and a second makes a shuffled copy."""

    def __init__(self, options: Namespace) -> None:
        if options.data == "-" or (os.path.exists(options.data) and not os.path.isfile(options.data)):
            raise ValueError("--stream reads the data twice, so it needs a file, not a pipe.")
        self.options, self.preprocessing, self.base = options, Preprocessing(), 1
        self.targets = Targets(None, "")
        self.left_out: list[str] = []
        self.rows = self.features = self.values = 0
        self.counts: dict[Any, int] = {}
        with reading(options.data) as stream:
            for y in self._scan_table(stream) if is_table(stream) else self._scan_lines(stream):
                self._count(as_labels(options, y))
        require_rows(self.rows, options.data)

    def outline(self) -> Outline:
        largest = max(self.counts, default=0)
        kind = object if isinstance(largest, str) else np.uint64 if largest >= 2**63 else None
        labels, counts = np.array(sorted(self.counts), kind), np.array([n for _, n in sorted(self.counts.items())])
        return Outline(self.rows, self.features, self.values, labels, counts, self.preprocessing)

    def first_rows(self) -> Rows:
        with closing(self._read()) as parts:
            return next(parts)

    @contextmanager
    def shuffled(self) -> Iterator[ShuffledChunks]:
        size = self.values + self.rows
        chunks = size / (2 * CHUNK_CELLS)
        if scalers_of(self.options) and not stays_sparse(self.features, self.values / self.rows):
            chunks = max(chunks, self.rows * self.features / (8 * CHUNK_CELLS))
        parts = read_ahead(self._read())
        with closing(parts), shuffled_copy(parts, size, math.ceil(chunks), self.options.seed) as pile:
            yield ShuffledChunks(pile, self.outline(), self.options)

    def _read(self) -> Generator[Rows, None, None]:
        table = self.preprocessing.table
        with reading(self.options.data) as stream:
            if table is None:
                for lines in self._same_lines(stream):
                    X = lines.matrix(self.base, self.features)
                    yield Rows.without_gaps(X, as_labels(self.options, lines.labels))
            else:
                options = table_options(self.options)._replace(target=None, drop=(), header=table.has_header)
                for part in read_chunks(stream, CHUNK_CELLS, options, table, self.targets):
                    if part.y is None:
                        raise ValueError(f"{stream.name} has changed during training.")
                    yield Rows(part.X, as_labels(self.options, part.y), part.gaps)

    def _same_lines(self, stream: Any) -> Iterator[Any]:
        for lines in read_chunks_of_lines(stream, self.options):
            if lines.apparent_base() < self.base or lines.width(self.base) > self.features:
                raise ValueError(f"{stream.name} has changed during training.")
            yield lines

    def _scan_lines(self, stream: Any) -> Iterator[Array]:
        base, largest = 1, 0
        for lines in read_ahead(read_chunks_of_lines(stream, self.options)):
            base = min(base, training_base(stream.name, lines, self.options.index_base))
            largest = max(largest, lines.width(0))
            self.values += len(lines.values)
            yield lines.labels
        self.preprocessing, self.base, self.features = Preprocessing(index_base=base), base, max(1, largest - base)

    def _scan_table(self, stream: Any) -> Iterator[Any]:
        for table in read_chunks(stream, CHUNK_CELLS, table_options(self.options)):
            self.values += table.X.size
            yield table.y
        self.preprocessing = Preprocessing(table=table.schema)
        self.features = table.schema.features
        self.targets = Targets(self.outline().labels if self.counts else table.y, "")
        self.left_out = table.left_out

    def _count(self, y: Array) -> None:
        self.rows += len(y)
        if self.options.type == 0:
            for label, count in zip(*(part.tolist() for part in np.unique(y, return_counts=True)), strict=True):
                self.counts[label] = self.counts.get(label, 0) + count
            require_few_classes(len(self.counts))


def fit_streaming(model: Any, chunks: ShuffledChunks, classes: Array) -> None:
    """`fit`'s stopping rule and report, over epochs of `partial_fit`."""
    settings = model._begin()
    max_time = model.max_time
    model.set_params(verbose=False, max_time=None)
    learn = partial(model.partial_fit, classes=classes) if len(classes) else model.partial_fit
    epochs = Epochs(len(classes) if len(classes) > 2 else 1, settings, model.n_iter_no_change, None)
    for _ in epochs.orders(np.zeros(0, np.intp), None):
        objectives = _run_epoch(model, learn, chunks, settings.deadline)
        epochs.finish(objectives)
    model.set_params(max_time=max_time)
    fitted = model._kept_features() | model._progress_attributes(epochs, model.t_, False)
    each = zip(fitted["report_"], objectives.tolist(), strict=True)  # a column that has levelled off still learns
    model._adopt(fitted | {"report_": [replace(report, primal_objective=objective) for report, objective in each]})
    epochs.warn_if_cut_short()


def _run_epoch(model: Any, learn: Callable[..., object], chunks: ShuffledChunks, deadline: float) -> Floats:
    """Each problem's mean objective."""
    total, rows = np.zeros(1), 0
    with closing(iter(chunks)) as each:  # its thread must let go of the file
        for X, y in each:
            learn(X, y)
            model.loss_curve_ = []
            total = total + len(y) * np.array([report.primal_objective for report in model.report_])
            rows += len(y)
            if time.monotonic() > deadline:
                break
    return total / rows
