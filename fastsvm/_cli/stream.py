"""fastsvm train --stream: SGD on a file that is read again for each epoch, a chunk at a time."""

import os
import time
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastsvm._cli.files import is_table, read_chunks_of_lines, require_rows, table_options
from fastsvm._cli.models import Outline, as_labels, require_few_classes, scaling
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._runtime.arrays import Array, Data, Floats, column_ranges, is_sparse
from fastsvm._runtime.errors import warn
from fastsvm._solve.sgd.epochs import Epochs
from fastsvm.io._streams import reading
from fastsvm.io._table import CHUNK_CELLS, Table, read_chunks

Item = TypeVar("Item")
SORTED_BELOW = 0.1  # of the changes of label that a shuffled file would have


class StreamedData:
    """A first pass finds the file's size, columns and labels."""

    def __init__(self, options: Namespace) -> None:
        if options.data == "-" or (os.path.exists(options.data) and not os.path.isfile(options.data)):
            raise ValueError("--stream reads the data once for each epoch, so it needs a file, not a pipe.")
        self.options, self.preprocessing, self.base = options, Preprocessing(), 1
        self.like: Table | None = None
        self.left_out: list[str] = []
        self.rows = self.features = self.values = self.changes = 0
        self.counts: dict[Any, int] = {}
        with reading(options.data) as stream:
            for y in self._scan_table(stream) if is_table(stream) else self._scan_lines(stream):
                self._count(as_labels(options, y))
        require_rows(self.rows, options.data)
        shuffled = self.rows * (1 - sum((count / self.rows) ** 2 for count in self.counts.values()))
        if self.counts and self.changes < SORTED_BELOW * shuffled - len(self.counts):
            warn(
                "The rows seem to be sorted by label. --stream shuffles only within a chunk, so shuffle the file first."
            )

    def outline(self) -> Outline:
        largest = max(self.counts, default=0)
        kind = object if isinstance(largest, str) else np.uint64 if largest >= 2**63 else None
        labels, counts = np.array(sorted(self.counts), kind), np.array([n for _, n in sorted(self.counts.items())])
        return Outline(self.rows, self.features, self.values, labels, counts, self.preprocessing)

    def add_scaling(self) -> None:
        low, high = np.full(self.features, np.inf), np.full(self.features, -np.inf)
        for X, _ in self:
            least, most = column_ranges(X)
            low, high = np.minimum(low, least), np.maximum(high, most)
        mean_length = self.values / self.rows if is_sparse(X) else self.features
        self.preprocessing = self.preprocessing._replace(scaling=scaling(low, high, mean_length))

    def first_chunk(self) -> tuple[Data, Array]:
        with closing(self._chunks()) as chunks:
            return next(chunks)

    def __iter__(self) -> Iterator[tuple[Data, Array]]:
        return read_ahead(self._chunks())

    def _chunks(self) -> Generator[tuple[Data, Array], None, None]:
        table, scale = self.preprocessing.table, self.preprocessing.scaling
        with reading(self.options.data) as stream:
            if table is None:
                chunks = ((lines.matrix(self.base, self.features), lines.labels) for lines in self._same_lines(stream))
            else:
                layout = table_options(self.options) | {"target": None, "drop": (), "header": table.has_header}
                chunks = ((each.X, each.y) for each in read_chunks(stream, CHUNK_CELLS, like=self.like, **layout))
            for X, y in chunks:
                step = max(1, 8 * CHUNK_CELLS // self.features) if scale and scale.offsets.any() else len(y)
                for start in range(0, len(y), step):  # offsets make sparse rows dense
                    part = slice(start, start + step)
                    rows = X[part] if step < len(y) else X
                    yield scale.apply(rows) if scale else rows, as_labels(self.options, y[part])

    def _same_lines(self, stream: Any) -> Iterator[Any]:
        for lines in read_chunks_of_lines(stream, self.options):
            if lines.apparent_base() < self.base or lines.width(self.base) > self.features:
                raise ValueError(f"{stream.name} has changed during training.")
            yield lines

    def _scan_lines(self, stream: Any) -> Iterator[Array]:
        base, largest = int(self.options.index_base != 0), 0
        for lines in read_ahead(read_chunks_of_lines(stream, self.options)):
            base, largest = min(base, lines.apparent_base()), max(largest, lines.width(0))
            self.values += len(lines.values)
            yield lines.labels
        self.preprocessing, self.base, self.features = Preprocessing(index_base=base), base, max(1, largest - base)

    def _scan_table(self, stream: Any) -> Iterator[Any]:
        for table in read_chunks(stream, CHUNK_CELLS, **table_options(self.options)):
            self.values += table.X.size
            yield table.y
        self.preprocessing, self.features = Preprocessing(table=table.layout), len(table.layout.feature_names)
        labels = self.outline().labels if self.counts else table.y
        self.like, self.left_out = Table(None, labels, [], None, table.layout._asdict()), table.left_out

    def _count(self, y: Array) -> None:
        self.rows += len(y)
        if self.options.type == 0:
            self.changes += int(np.count_nonzero(y[1:] != y[:-1]))
            for label, count in zip(*(part.tolist() for part in np.unique(y, return_counts=True)), strict=True):
                self.counts[label] = self.counts.get(label, 0) + count
            require_few_classes(len(self.counts))


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Another thread makes the next item while the caller works on this one."""
    with ThreadPoolExecutor(1, "fastsvm") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def fit_streaming(model: Any, data: StreamedData) -> None:
    """`fit`'s stopping rule and report, over epochs of `partial_fit`."""
    settings, classes, max_time = model._begin(), data.outline().labels, model.max_time
    model.set_params(verbose=False, max_time=None)
    learn = partial(model.partial_fit, classes=classes) if len(classes) else model.partial_fit
    epochs = Epochs(len(classes) if len(classes) > 2 else 1, settings, model.n_iter_no_change, None)
    for _ in epochs.orders(np.zeros(0, np.intp), None):
        objectives = _run_epoch(model, learn, data, settings.deadline)
        epochs.finish(objectives)
    model.set_params(max_time=max_time)
    fitted = model._features_after(None, None, True) | model._progress_attributes(epochs, model.t_, False)
    each = zip(fitted["report_"], objectives.tolist(), strict=True)  # a column that has levelled off still learns
    model._adopt(fitted | {"report_": [replace(report, primal_objective=objective) for report, objective in each]})
    epochs.warn_if_cut_short()


def _run_epoch(model: Any, learn: Callable[..., object], data: StreamedData, deadline: float) -> Floats:
    """Each problem's mean objective."""
    total, rows = np.zeros(1), 0
    for X, y in data:
        learn(X, y)
        model.loss_curve_ = []
        total, rows = total + len(y) * np.array([report.primal_objective for report in model.report_]), rows + len(y)
        if time.monotonic() > deadline:
            break
    return total / rows
