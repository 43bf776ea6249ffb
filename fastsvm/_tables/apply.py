"""Apply: from a table's cells to features, as its schema says. What does not fit is an error that names the cell."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from fastsvm._model.table import Column, Schema
from fastsvm._runtime.arrays import Array, Data, Indices, to_csr
from fastsvm._tables import numbers
from fastsvm._tables.categories import find_codes
from fastsvm._tables.cells import Cells, Text
from fastsvm._tables.faults import Remedy
from fastsvm._tables.matching import listed, match_names, match_positions
from fastsvm._tables.options import Options, Selection
from fastsvm._tables.values import Features, Parser, Values

MOST_DENSE_CATEGORIES = 200
FEWEST_ALIKE = 5
UNSEEN = -1  # the code of a text that is no category
GAP = -2


class Encoded(NamedTuple):
    X: Data
    y: Array | None  # with a column for each target, if there are several
    schema: Schema
    target: str | None  # the name of the first
    left_out: list[str]  # the columns that were dropped
    kept: list[tuple[str, Sequence[str]]]  # the name and the cells of each that was asked for as it is
    gaps: Array  # which cells were filled, by row and by the schema's column. Unless it imputes, it has no columns
    has_header: bool
    weights: Array | None = None  # of the rows


class Targets(NamedTuple):
    """What is known of a model's targets, by which a later table's are read."""

    labels: Array | None
    role: str  # the estimator's type, or empty for a table


def apply(
    chunks: Iterator[Cells], schema: Schema, options: Options, targets: Targets | None = None
) -> Iterator[Encoded]:
    """Encode each chunk by the schema. Without `targets`, the target's column is not read."""
    first = next(chunks)
    options = options._replace(impute=options.impute or schema.imputes)
    selection = Selection(first, options)
    parser = Parser(options, schema.decimal, is_training=False)
    features, places = find_columns(selection, schema, parser)
    encoder = Encoder(parser, selection, places)
    cells: Cells | None = first
    while cells is not None:
        values = parser.read(cells, features)
        y = _known_targets(parser, cells, places, targets) if places and targets else None
        following = next(chunks, None)
        yield encoder.encode(cells, features, values, schema, y, is_last=following is None)
        cells = following


def features_of(cells: Cells, schema: Schema, options: Options | None = None) -> Data:
    return next(apply(iter([cells]), schema, options or Options())).X


def origins_of(cells: Cells, schema: Schema) -> list[int]:
    """The position in the source of each of the schema's columns."""
    parser = Parser(Options(), schema.decimal, is_training=False)
    features, _ = find_columns(Selection(cells, Options()), schema, parser)
    return [cells.origins[k] for k, _ in features]


def find_columns(selection: Selection, schema: Schema, parser: Parser) -> tuple[Features, list[int]]:
    """The schema's columns, by name if both sides have names and else by position, and the targets if all are there."""
    cells = selection.cells
    left_out = {*selection.dropped, *selection.targets}
    if not (schema.has_header and cells.names):
        present = selection.used if cells.names else range(len(cells.columns))
        places, targets = match_positions(cells, [k for k in present if k not in left_out], selection.used, schema)
        return list(zip(places, schema.columns, strict=True)), targets or selection.targets
    found = match_names(cells, set(selection.dropped), schema)
    absent = [repr(column.name) for column in schema.columns if column.name not in found]
    if absent:
        lacks = f"lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model was trained on"
        parser.faults.add(-1, f"{cells.source} {lacks} (it has {listed([*map(repr, cells.names)])})")
    features = [(found[column.name], column) for column in schema.columns if column.name in found]
    has_targets = all(name in found for name in schema.target_names)
    targets = [found[name] for name in schema.target_names] if has_targets else []
    return features, selection.targets or targets


def _known_targets(parser: Parser, cells: Cells, places: list[int], targets: Targets) -> Array | None:
    """The target's column, or a matrix of numbers if there are several. With a gap in any, they count as absent."""
    if len(places) == 1:
        return _known_target(parser, cells, places[0], targets)
    if not all(all(parser.texts(cells, k, [])) for k in places):
        return None
    return np.column_stack([read_numbers(parser, cells, k) for k in places])


def read_numbers(parser: Parser, cells: Cells, k: int) -> Array:
    """A column that is no feature, and must be numbers without gaps."""
    parser.quantities.add(k)
    column = cells.columns[k]
    unit = "" if isinstance(column, np.ndarray) else numbers.commonest_unit(column)
    return parser.numeric_target(cells, k, unit).astype(np.float64)


def _known_target(parser: Parser, cells: Cells, k: int, targets: Targets) -> Array | None:
    """The target column, in the type of the model's labels, or None if it is absent. A target with gaps counts as
    absent, and so does a one-class model's text."""
    labels = [] if targets.labels is None else targets.labels[:1].tolist()
    are_words = bool(labels) and isinstance(labels[0], str | bool)
    known = list(dict.fromkeys(targets.labels.tolist())) if are_words and targets.labels is not None else []
    texts = parser.texts(cells, k, list(map(str, known)))
    if not all(texts):
        return None
    distinct = set(texts)
    if are_words:
        codes = find_codes(distinct, list(map(str, known)), isinstance(texts, Text))
        found = [known[codes[text]] if text in codes else text for text in texts]
        return np.array(found, bool if isinstance(known[0], bool) and distinct <= codes.keys() else object)
    if targets.role in ("classifier", "outlier_detector") and not all(map(numbers.looks_numeric, distinct)):
        return np.array(texts, object) if targets.role == "classifier" else None  # the score warns of them
    return parser.numeric_target(cells, k, numbers.commonest_unit(list(distinct)))


class Encoder:
    """Turns parsed values into features, chunk after chunk."""

    def __init__(self, parser: Parser, selection: Selection, targets: list[int]) -> None:
        self.parser = parser
        self.selection = selection
        self.targets = targets
        self.matched: set[int] = set()  # the text columns in which a category has been met
        self.unseen: Counter[int] = Counter()  # the cells of each that are no category

    def encode(
        self,
        cells: Cells,
        features: Features,
        values: list[Values],
        schema: Schema,
        y: Array | None,
        is_last: bool = True,
    ) -> Encoded:
        """The chunk's features. If any faults have been found, one error lists them all."""
        imputes = self.parser.options.impute
        filled = []
        gaps = []
        for (k, column), each in zip(features, values, strict=True):
            coded = self._codes(cells, k, column, each, is_last) if column.kind == "text" else each
            is_gap = coded == GAP if column.kind == "text" else np.isnan(coded)
            can_fill = isinstance(column.fill, str) or not math.isnan(column.fill)
            if not (imputes and can_fill):
                self.parser.refuse_gaps(cells, k, is_gap, Remedy("impute") if can_fill else None)
            fill = column.categories.index(str(column.fill)) if column.categories else column.fill
            filled.append(np.where(is_gap, fill, coded) if is_gap.any() else coded)
            gaps.append(is_gap)
        self.parser.faults.raise_any(cells.source)
        rows = len(cells.lines)
        return Encoded(
            _matrix(schema, rows, zip(filled, gaps, strict=True)),
            y,
            schema,
            cells.name(self.targets[0]) if self.targets else None,
            [cells.name(k) for k in self.selection.dropped],
            [(cells.name(k), cells.as_written(k)) for k in self.selection.kept],
            np.column_stack(gaps) if imputes else np.zeros((rows, 0), bool),
            bool(cells.names),
        )

    def _codes(self, cells: Cells, k: int, column: Column, texts: list[str], is_last: bool) -> Indices:
        known = find_codes(set(texts), column.categories, isinstance(cells.columns[k], Text)) | {"": GAP}
        codes = np.fromiter(map(known.get, texts, repeat(UNSEEN)), np.intp, len(texts))
        unseen = np.flatnonzero(codes == UNSEEN)
        if (codes >= 0).any():
            self.matched.add(k)
        if not len(unseen):
            return codes
        row = int(unseen[0])
        self.unseen[k] += len(unseen)
        if is_last and k not in self.matched and _is_beyond_chance(self.unseen[k], len(set(texts) - {""}), column):
            examples = listed([*map(repr, column.categories)], most=3)
            fault = f"neither {texts[row]!r} nor any other of its values was seen in training, which had {examples}"
            self.parser.faults.at(cells, row, k, fault)
        else:
            advice = f"{texts[row]!r} was not seen in training. Such values count as no category."
            self.parser.faults.warn_once(cells, row, k, advice)
        return codes


def _is_beyond_chance(cells: int, distinct: int, column: Column) -> bool:
    """Are so many unseen texts, with no known one, a mistake? A few rows may all be new, the more so among many
    categories. A column of one category told the model nothing."""
    return (distinct > 1 or cells >= FEWEST_ALIKE) and 1 < len(column.categories) <= cells**2


def _matrix(schema: Schema, rows: int, columns: Iterable[tuple[Array, Array]]) -> Data:
    entries = _entries(schema, rows, columns)
    if sum(len(column.categories) for column in schema.columns) > MOST_DENSE_CATEGORIES:
        parts = (np.broadcast_arrays(*each) for each in entries)
        at_rows, at_features, values = map(np.concatenate, zip(*parts, strict=True))
        X = to_csr((values, (at_rows, at_features)), shape=(rows, schema.features), dtype=np.float64)
        X.eliminate_zeros()
        return X
    X = np.zeros((rows, schema.features))
    for places, features, entry in entries:
        X[places, features] = entry
    return X


def _entries(
    schema: Schema, rows: int, columns: Iterable[tuple[Array, Array]]
) -> Iterator[tuple[Indices, Indices | int, Array | float]]:
    """The rows, features and values of what may not be 0, from each column's numbers or codes and its gaps."""
    every_row = np.arange(rows)
    for (column, block), (filled, is_gap) in zip(schema.blocks, columns, strict=True):
        if column.kind == "text":
            seen = np.flatnonzero(filled != UNSEEN)
            yield seen, block.start + filled[seen], 1.0
        else:
            yield every_row, block.start, filled
        if column.marks_gaps:
            yield np.flatnonzero(is_gap), block.stop - 1, 1.0
