"""fastsvm explain: each column's Shapley value in each row's score."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from fastsvm._cli.models import with_flags
from fastsvm._cli.outputs import Outputs, outputs_of
from fastsvm._cli.overwriting import EXPLANATIONS, PICTURE
from fastsvm._cli.paths import ModelFile, read_predictor, require_apart, require_replaceable
from fastsvm._cli.results import aligned, show, shown
from fastsvm._cli.sampling import Sample, sample_of_file
from fastsvm._cli.spreadsheet import as_text, quoted
from fastsvm._estimators.base import model_of
from fastsvm._files import replacing
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import with_width
from fastsvm._predict import shapley
from fastsvm._predict.plan import Planner
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import warn
from fastsvm._solve.progress import showing_share

USUAL_ROWS = 300  # that give the importances, where no row's own values are written
FEWEST_REFERENCES = 10
MOST_LISTED = 30  # columns
BATCH_VALUES = 1 << 23
MOST_VALUES = 1 << 28
OWN_HEADINGS = ("row", "explains", "score", "base")


class Explained(NamedTuple):
    """A line for each row and each output of it that is explained."""

    rows: Indices  # (lines,): places in the sample
    outputs: Indices  # (lines,)
    bases: Floats  # (lines,): the background's mean score
    values: Floats  # (lines, columns)


def explain(options: Namespace) -> None:
    _check_flags(options)
    if options.plot:
        from fastsvm._plot import explanation, files

        figure = files.new_figure(options.plot)
    file = read_predictor(options)
    named = model_of(file.estimator, "fastsvm")
    model = named.without_names()
    shapley.require_exact_kernel(model.function.kernel, "explain")
    sample, usual = _read_rows(options, file)
    X, background = _prepared(model, sample.chunk.X, usual.smaller(options.background_rows).chunk.X)
    outputs = outputs_of(options, file, model, sample.chunk, usual.chunk)
    table = model.preprocessing.table
    starts = np.array(table.starts) if table else np.arange(X.shape[1])
    name_of = named.preprocessing.name_of
    names = [column.name for column in table.columns] if table else list(map(name_of, starts))
    explained = _explain(options, model, X, background, starts, outputs)
    if options.output:
        with nullcontext(sys.stdout.buffer) if options.output == "-" else replacing(options.output) as output:
            output.writelines(line.encode() for line in _csv_lines(sample, explained, names, outputs.names))
    importances = np.abs(explained.values).mean(axis=0)
    if options.plot:
        drawn = np.argsort(-importances, kind="stable")[: explanation.MOST_COLUMNS]
        cells = _cells(model, with_width(sample.chunk.X, X.shape[1])[explained.rows], starts, drawn)
        explanation.draw(figure, [names[k] for k in drawn], explained.values[:, drawn], cells, outputs.subject)
        files.save_figure(figure, options.plot)
    if options.output != "-":
        _report(options, dict(zip(names, importances.tolist(), strict=True)), outputs, sample, len(background.shares))


def _check_flags(options: Namespace) -> None:
    for name, least in (("rows", 1), ("background_rows", 1), ("seed", 0)):
        value = getattr(options, name)
        if value is not None and not least <= value < 2**63:
            raise ValueError(f"--{name.replace('_', '-')} must be a whole number from {least}, not {value}.")
    if options.keep and not options.output:
        raise ValueError("--keep copies columns to the output, so name a file for that.")
    if options.data == options.background == "-":
        raise ValueError("Standard input can be read only once. Leave --background out, and DATA serves for it.")
    inputs = (options.data, options.model, options.background)
    if options.output not in (None, "-"):
        require_replaceable(options.output, EXPLANATIONS, *inputs)
    if options.plot:
        require_replaceable(options.plot, PICTURE, *inputs)
        require_apart("--plot", options.output or None, options.plot, "the values go")


def _read_rows(options: Namespace, file: ModelFile) -> tuple[Sample, Sample]:
    """The rows to explain, and those that the background is drawn from."""
    usual_rows = max(options.background_rows, USUAL_ROWS)
    count = options.rows or (sys.maxsize if options.output else USUAL_ROWS)
    if options.background:
        source = with_flags(options, data=options.background, keep=[])
        return sample_of_file(options, file, count), sample_of_file(source, file, usual_rows)
    sample = sample_of_file(options, file, max(count, usual_rows))
    if sample.rows_in_file == 1:
        raise ValueError(
            "One row has no others to be compared with. Give --background a file, such as the training data."
        )
    if sample.rows_in_file < FEWEST_REFERENCES:
        warn(f"The {sample.rows_in_file} rows are compared only with each other. Give --background the training data.")
    return sample.smaller(count), sample.smaller(usual_rows)


def _prepared(model: Model, X: Data, references: Data) -> tuple[Data, shapley.Background]:
    """Both as the function reads them. A model from LIBSVM takes any width, so they may differ in that."""
    width = max(X.shape[1], references.shape[1])
    X, references = (prepare_rows(model, with_width(rows, width)).astype(np.float64) for rows in (X, references))
    return X, shapley.Background.of(references)


def _explain(
    options: Namespace, model: Model, X: Data, background: shapley.Background, starts: Indices, outputs: Outputs
) -> Explained:
    """Take the rows in batches, since there may be thousands of pairs of classes."""
    rows, each = outputs.of_rows.shape
    if rows * each * len(starts) > MOST_VALUES:
        raise ValueError(f"There would be over {MOST_VALUES:,} values. Explain a sample of the rows, with --rows.")
    planner = Planner(model.function)
    threads = thread_count(options.jobs)
    means = background.shares @ planner.values(background.rows, threads)
    values = np.empty((rows, each, len(starts)))
    step = max(1, BATCH_VALUES // (max(X.shape[1], each) * len(means)))
    with showing_share("explain", sys.stderr.isatty() and not options.quiet) as show_share:
        for first in range(0, rows, step):
            batch = slice(first, first + step)
            size = min(step, rows - first)

            def show_progress(share: float, first: int = first, size: int = size) -> None:
                show_share((first + share * size) / rows)

            by_problem = shapley.values_of(planner, X[batch], background, starts, threads, show_progress)
            values[batch] = np.einsum("rcp,rop->roc", by_problem, outputs.mixtures[outputs.of_rows[batch]])
    lines = outputs.of_rows.ravel()
    bases = (outputs.mixtures @ means)[lines]
    return Explained(np.arange(rows).repeat(each), lines, bases, values.reshape(len(lines), -1))


def _csv_lines(sample: Sample, explained: Explained, columns: list[str], outputs: list[str]) -> Iterator[str]:
    kept = sample.chunk.kept
    headings: list[str] = []
    for name in [*(name for name, _ in kept), *OWN_HEADINGS]:  # the values keep their columns' names
        headings.append(_unused(name, {*headings, *columns}))
    headings += columns
    yield ",".join(quoted(as_text(name)) for name in headings) + "\n"
    for row, output, base, values in zip(*explained, strict=True):
        texts = [*(cells[row] for _, cells in kept), str(sample.places[row] + 1), outputs[output]]
        numbers = (np.r_[base + values.sum(), base, values] + 0.0).tolist()  # adding 0 turns -0 into 0
        yield ",".join([*(quoted(as_text(text)) for text in texts), *map(repr, numbers)]) + "\n"


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _cells(model: Model, X: Data, starts: Indices, drawn: Indices) -> list[Array]:
    """Those columns' own cells: numbers, or else the categories' texts."""
    table = model.preprocessing.table
    found = []
    for k in drawn:
        categories = table.columns[k].categories if table else ()
        block = to_dense(X[:, starts[k] : starts[k] + max(1, len(categories))])
        if categories:
            codes = np.where(block.any(axis=1), block.argmax(axis=1), len(categories))
            found.append(np.array([*categories, "(unseen)"], object)[codes])
        else:
            found.append(block[:, 0])
    return found


def _report(options: Namespace, by_name: dict[str, float], outputs: Outputs, sample: Sample, references: int) -> None:
    importances = dict(sorted(by_name.items(), key=lambda item: -item[1]))
    total = sum(importances.values()) or 1
    table = [[shown(name), f"{size:.4g}", f"{size / total:.1%}"] for name, size in importances.items()]
    lines = aligned([["column", "importance", "share"], *table[:MOST_LISTED]])
    if len(table) > MOST_LISTED:
        lines.append(f"and {len(table) - MOST_LISTED:,} more, which --json lists")
    rows = len(sample.places)
    extent = (
        f"{rows:,} rows" if rows == sample.rows_in_file else f"a sample of {rows:,} of the {sample.rows_in_file:,} rows"
    )
    lines += ["", f"Importance is how far a column moves {shown(outputs.subject)}, on average."]
    lines.append(f"It is from {extent}, compared with {references:,} background rows.")
    figures = {"output": options.output, "rows": rows, "background_rows": references, "explains": outputs.subject}
    show(options, figures | {"importances": importances}, [] if options.quiet else lines)
