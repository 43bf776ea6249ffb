"""fastsvm train --stream: training on a file that is larger than memory, a chunk at a time."""

import math
import os
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastsvm._cli.arguments import C_SVC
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
        X = rows.X
        table = self.preprocessing.table
        if self.read_with and table and rows.gaps.any():
            X = refilled(rows, self.read_with, table)
        if self.preprocessing.scaling:
            X = self.preprocessing.scaling.apply(X)
        return X, rows.y


class StreamedData:
    """A file that is read twice. A first pass finds its size, columns and labels, and a second shuffles it."""

    def __init__(self, options: Namespace) -> None:
        if options.data == "-" or (os.path.exists(options.data) and not os.path.isfile(options.data)):
            raise ValueError("--stream reads the data twice, so it needs a file, not a pipe.")
        self.options = options
        self.preprocessing = Preprocessing()
        self.base = 1  # the first index of an svmlight file
        self.targets = Targets(None, "")
        self.left_out: list[str] = []
        self.rows = 0
        self.features = 0
        self.values = 0
        self.counts: Counter[Any] = Counter()  # of each class's rows
        with reading(options.data) as stream:
            scan = self._scan_table if is_table(stream) else self._scan_lines
            for y in scan(stream):
                self._count(as_labels(options, y))
        require_rows(self.rows, options.data)

    def outline(self) -> Outline:
        labels = sorted(self.counts)
        counts = np.array([self.counts[label] for label in labels])
        return Outline(self.rows, self.features, self.values, _label_array(labels), counts, self.preprocessing)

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
                options = table_options(self.options)._replace(targets=(), drop=(), header=table.has_header)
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
        """Each chunk's labels. The file's index base and width are noted on the way."""
        largest = 0
        for lines in read_ahead(read_chunks_of_lines(stream, self.options)):
            self.base = min(self.base, training_base(stream.name, lines, self.options.index_base))
            largest = max(largest, lines.width(0))
            self.values += len(lines.values)
            yield lines.labels
        self.preprocessing = Preprocessing(index_base=self.base)
        self.features = max(1, largest - self.base)

    def _scan_table(self, stream: Any) -> Iterator[Any]:
        """Each chunk's targets. The table's schema is kept at the end."""
        for table in read_chunks(stream, CHUNK_CELLS, table_options(self.options)):
            self.values += table.X.size
            yield table.y
        self.preprocessing = Preprocessing(table=table.schema)
        self.features = table.schema.features
        self.targets = Targets(self.outline().labels if self.counts else table.y, "")
        self.left_out = table.left_out

    def _count(self, y: Array) -> None:
        self.rows += len(y)
        if self.options.type == C_SVC:
            labels, counts = np.unique(y, return_counts=True)
            self.counts.update(dict(zip(labels.tolist(), counts.tolist(), strict=True)))
            require_few_classes(len(self.counts))


def _label_array(labels: list[Any]) -> Array:
    """Sorted labels, in the type that they would have in a file that is read whole."""
    largest = labels[-1] if labels else 0
    if isinstance(largest, str):
        return np.array(labels, object)
    return np.array(labels, np.uint64 if largest >= 2**63 else None)


def fit_budget(model: Any, chunks: ShuffledChunks, outline: Outline) -> None:
    """Fit a model whose vectors move. The number of rows is known, so its steps follow the course of `fit`."""

    def endlessly() -> Generator[tuple[Data, Array], None, None]:
        while True:
            with closing(iter(chunks)) as each:  # its thread must let go of the file
                yield from each

    first = chunks.first()
    with closing(endlessly()) as stream:
        model._fit_stream(first, stream, outline.rows, outline.labels)


def fit_streaming(model: Any, chunks: ShuffledChunks, classes: Array) -> None:
    """Run epochs of `partial_fit`, with the stopping rule and the report of `fit`."""
    settings = model._begin()
    max_time = model.max_time
    model.set_params(verbose=False, max_time=None)
    learn = partial(model.partial_fit, classes=classes) if len(classes) else model.partial_fit
    epochs = Epochs(len(classes) if len(classes) > 2 else 1, settings, model.n_iter_no_change, None)
    for _ in epochs.orders(np.zeros(0, np.intp), None):
        objectives = _run_epoch(model, learn, chunks, settings.deadline)
        epochs.finish(objectives)
    model.set_params(max_time=max_time)
    last_chunk = model.report_[0]
    progress = model._progress_attributes(epochs, model.t_, False, last_chunk.form, last_chunk.route)
    fitted = model._kept_features() | progress
    each = zip(fitted["report_"], objectives.tolist(), strict=True)  # a column that has levelled off still learns
    model._adopt(fitted | {"report_": [replace(report, primal_objective=objective) for report, objective in each]})
    epochs.warn_if_cut_short()


def _run_epoch(model: Any, learn: Callable[..., object], chunks: ShuffledChunks, deadline: float) -> Floats:
    """Learn from every chunk once, and return each problem's mean objective."""
    total = np.zeros(1)
    rows = 0
    with closing(iter(chunks)) as each:  # its thread must let go of the file
        for X, y in each:
            learn(X, y)
            model.loss_curve_ = []
            total = total + len(y) * np.array([report.primal_objective for report in model.report_])
            rows += len(y)
            if time.monotonic() > deadline:
                break
    return total / rows
