"""What the driver must know of the whole data, added up from each worker's rows."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fastsvm._kernels import kernel_class, resolve_kernel
from fastsvm._kernels.domain import OfSums
from fastsvm._kernels.gamma import Moments, mean_row
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse, median_row, stack_rows, to_csr
from fastsvm._runtime.columns import UsedColumns, used_columns
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.labels import distinct_labels, require_trainable
from fastsvm._validation.weights import as_weights
from fastsvm.dask._workers import WorkerData, Workers


class DataSummary(NamedTuple):
    """The shape, columns and classes of the whole data."""

    moments: Moments
    columns: UsedColumns  # those that a kernel fit works in
    centre: Floats  # in those columns
    sample: Data  # one row, in those columns
    classes: Array  # a regression has one, named by a typical target
    counts: Floats  # of each class's rows
    totals: Floats  # of their weights, with negative ones as zero
    signed_totals: Floats  # of their weights as given, which is what LinearSVC balances


class WorkerSummary(NamedTuple):
    """What one worker tells of its own rows."""

    moments: Moments
    used: Indices  # the columns in use
    centre: Data  # one sparse row, of the full width
    sample: Data  # one row, of the full width
    classes: Array  # a regression has one, named by the median target
    sums: Floats  # (3, classes): their counts, totals and signed totals


def summarise_data(workers: Workers, is_classifier: bool, most_classes: float = np.inf) -> DataSummary:
    """Join the workers' summaries, and make the checks that need all the rows."""
    parts = workers.call(_summarise_rows, is_classifier, needs_state=False)
    if len({part.moments.features for part in parts}) > 1:
        raise ValueError("The partitions of X have different numbers of columns. Give them all the same.")
    moments = reduce(Moments.joined, [part.moments for part in parts])

    counts, totals, signed_totals = np.hstack([part.sums for part in parts])
    as_weights(totals, len(totals))  # a worker's may all be zero, but not every worker's
    worker_classes = np.concatenate([part.classes for part in parts])
    classes, labels = _classes_of(worker_classes, is_classifier)
    if is_classifier:
        require_trainable(classes, moments.rows, most_classes)
    sums = _class_sums(labels, counts, totals, signed_totals)

    used = np.unique(np.concatenate([part.used for part in parts]))
    columns = UsedColumns.given(used, moments.features)
    centres = stack_rows(*(part.centre for part in parts))
    centre = median_row(columns.narrowed(centres))
    sample = columns.narrowed(parts[0].sample)
    return DataSummary(moments, columns, centre, sample, classes, *sums)


def _summarise_rows(data: WorkerData, is_classifier: bool) -> WorkerSummary:
    X = data.X
    y = data.y if is_classifier else as_targets(data.y, len(data.y))
    classes, labels = _classes_of(y, is_classifier)
    sums = _class_sums(labels, None, data.weights, data.signed_weights)

    width = X.shape[1]
    is_wide = is_sparse(X) and width > X.nnz
    used = used_columns(X) if is_wide else np.arange(width)
    columns = UsedColumns.given(used, width)
    narrow_centre = median_row(columns.narrowed(X))
    centre = columns.widened(to_csr(narrow_centre[None]))
    return WorkerSummary(Moments.of(X), used, centre, X[:1].copy(), classes, sums)


def _classes_of(y: Array, is_classifier: bool) -> tuple[Array, Indices]:
    """The classes, and each value's place among them. A regression has one class, named by its median."""
    if is_classifier:
        return distinct_labels(y)
    return np.median(y, keepdims=True), np.zeros(len(y), np.intp)


def _class_sums(labels: Indices, *weights: Floats | None) -> Floats:
    """A row of sums by class for each vector of weights. None counts the labels."""
    return np.array([np.bincount(labels, each) for each in weights], np.float64)


def kernel_for(model: Any, workers: Workers, summary: DataSummary) -> Any:
    """The model's kernel, with the gamma that a local fit on all the rows would have."""
    kind: Any = kernel_class(model.kernel)
    gamma = model.gamma
    if gamma == "scale" and issubclass(kind, OfSums):
        gamma = kind.gamma_for(_mean_distance(workers, kind, summary.columns))
    return resolve_kernel(model.kernel, gamma, model.degree, model.coef0, summary.moments)


def _mean_distance(workers: Workers, kind: type[OfSums], columns: UsedColumns) -> float:
    """The mean distance of all the rows from their mean."""
    counts, means = zip(*workers.call(_mean_row, columns, needs_state=False), strict=True)
    offsets = np.array(means) - means[0]  # so that a constant column's mean is exact
    mean = means[0] + np.average(offsets, axis=0, weights=counts)
    distances = workers.call(_total_distance, kind, columns, mean, needs_state=False)
    return float(sum(distances) / sum(counts))


def _mean_row(data: WorkerData, columns: UsedColumns) -> tuple[int, Floats]:
    return data.X.shape[0], mean_row(columns.narrowed(data.X))


def _total_distance(data: WorkerData, kind: type[OfSums], columns: UsedColumns, row: Floats) -> float:
    return kind.total_distance(columns.narrowed(kind.check_rows(data.X)), row)
