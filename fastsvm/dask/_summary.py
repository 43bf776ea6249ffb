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
    moments: Moments
    columns: UsedColumns  # those that a kernel fit works in
    centre: Floats  # in those columns
    sample: Data  # one row, in those columns
    classes: Array  # a regression has one, named by a typical target
    counts: Floats  # of each class's rows
    totals: Floats  # of their weights, with negative ones as zero
    signed_totals: Floats  # of their weights as given, which is what LinearSVC balances


def summarise_data(workers: Workers, is_classifier: bool, most_classes: float = np.inf) -> DataSummary:
    summaries = workers.call(_summarise_rows, is_classifier, needs_state=False)
    moments, used, centres, samples, classes, sums = zip(*summaries, strict=True)
    if len({each.features for each in moments}) > 1:
        raise ValueError("The partitions of X have different numbers of columns. Give them all the same.")
    whole, by_class = reduce(Moments.joined, moments), np.hstack(sums)
    as_weights(by_class[1], len(by_class[1]))  # a worker's may all be zero, but not every worker's
    if is_classifier:
        names, labels = distinct_labels(np.concatenate(classes))
        require_trainable(names, whole.rows, most_classes)
    else:
        names, labels = np.median(classes, axis=0), np.zeros(len(classes), np.intp)
    columns = UsedColumns.given(np.unique(np.concatenate(used)), whole.features)
    centre, totals = median_row(columns.narrowed(stack_rows(*centres))), _class_sums(labels, *by_class)
    return DataSummary(whole, columns, centre, columns.narrowed(samples[0]), names, *totals)


def _summarise_rows(data: WorkerData, is_classifier: bool) -> tuple[Moments, Indices, Data, Data, Array, Floats]:
    X, y, width = data.X, data.y, data.X.shape[1]
    if is_classifier:
        classes, labels = distinct_labels(y)
    else:
        classes, labels = np.median(as_targets(y, len(y)), keepdims=True), np.zeros(len(y), np.intp)
    used = used_columns(X) if is_sparse(X) and width > X.nnz else np.arange(width)
    columns = UsedColumns.given(used, width)
    centre = columns.widened(to_csr(median_row(columns.narrowed(X))[None]))
    sums = _class_sums(labels, None, data.weights, data.signed_weights)
    return Moments.of(X), used, centre, X[:1].copy(), classes, sums


def kernel_for(model: Any, workers: Workers, summary: DataSummary) -> Any:
    """The model's kernel, with the gamma that a local fit on all the rows would have."""
    kind: Any = kernel_class(model.kernel)
    gamma = model.gamma
    if gamma == "scale" and issubclass(kind, OfSums):
        counts, means = zip(*workers.call(_mean_row, summary.columns, needs_state=False), strict=True)
        mean = means[0] + np.average(np.array(means) - means[0], axis=0, weights=counts)
        distances = workers.call(_total_distance, kind, summary.columns, mean, needs_state=False)
        gamma = kind.gamma_for(sum(distances) / sum(counts))
    return resolve_kernel(model.kernel, gamma, model.degree, model.coef0, summary.moments)


def _mean_row(data: WorkerData, columns: UsedColumns) -> tuple[int, Floats]:
    return data.X.shape[0], mean_row(columns.narrowed(data.X))


def _total_distance(data: WorkerData, kind: type[OfSums], columns: UsedColumns, row: Floats) -> float:
    return kind.total_distance(columns.narrowed(kind.check_rows(data.X)), row)


def _class_sums(labels: Indices, *weights: Floats | None) -> Floats:
    return np.array([np.bincount(labels, each) for each in weights], np.float64)
