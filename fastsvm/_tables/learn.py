"""Learn: from the training table's cells to a schema. Each column's kind is decided first, and then its statistics."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from fastsvm._model.table import Column, Schema
from fastsvm._runtime.arrays import Array
from fastsvm._tables import dates, numbers
from fastsvm._tables.apply import Encoded, Encoder, find_columns, read_numbers
from fastsvm._tables.cells import Cells, Nested, Text
from fastsvm._tables.faults import Faults, Voice, for_column
from fastsvm._tables.matching import plain
from fastsvm._tables.options import Options, Selection
from fastsvm._tables.values import FEW_CATEGORIES, Features, Parser, Values

REAL_CODES = ("NA", "na", "Na")  # not missing, in a column that is declared categorical
IDENTIFYING_SHARE = 0.7  # of its cells being distinct makes a column of many categories an identifier
DATED_SHARE = 0.9  # of its cells make a column one of dates, and the rest are then errors
MOST_PLACEHOLDERS = 2
MARKED_SHARE = 0.25  # of its cells being filled gets a column a feature that says which
FEWEST_MARKED = 10
MOST_YEARS = 80  # between training's dates, for a later year of two digits to have one likely century


def learn(chunks: Iterator[Cells], options: Options) -> Iterator[Encoded]:
    """Each chunk, with the schema so far. The first decides the kinds and the medians, and later ones add the rest."""
    first = next(chunks)
    selection = Selection(first, options)
    declared = set(selection.places_of(options.categorical))
    parser = Parser(options, None, is_training=True)
    places, positions = _roles(selection, options.has_target)
    described = ((k, _describe(parser, first, k, k in declared)) for k in positions)
    features = [(k, column) for k, column in described if column]
    targets = [(k, _describe_target(parser, first, k, k in declared)) for k in places]
    schema = _layout(selection, positions, places)._replace(imputes=options.impute)
    census = Census(parser, features)
    encoder = Encoder(parser, selection, places)
    for cells in chain([first], chunks):
        parser.settle_mark(cells, [(k, column) for k, column in features + targets if column.kind == "number"])
        values = parser.read(cells, features)
        y = _read_targets(parser, cells, targets)
        weights = None if selection.weights is None else _read_weights(parser, cells, selection.weights)
        counted = census.add(cells, values)
        mark = parser.mark if parser.needs_mark or options.decimal else None
        schema = schema._replace(columns=[column for _, column in counted], decimal=mark)
        yield encoder.encode(cells, counted, values, schema, y)._replace(weights=weights)


def _layout(selection: Selection, positions: list[int], targets: list[int]) -> Schema:
    """A schema that says where things are, and has no columns yet."""
    cells = selection.cells
    named = [(cells.name(k), k) for k in targets]
    name, position = named[0] if named else ("", None)
    width = selection.used[-1] + 1
    return Schema([], bool(cells.names), name, positions, width, position, more_targets=tuple(named[1:]))


def relearn(cells: Cells, schema: Schema) -> Encoded:
    """The same columns, read in the same way, with these rows' categories and fills."""
    options = Options(impute=schema.imputes)
    selection = Selection(cells, options)
    parser = Parser(options, schema.decimal, is_training=False)
    features, _ = find_columns(selection, schema, parser)
    values = parser.read(cells, features)
    counted = Census(parser, features).add(cells, values)
    schema = schema._replace(columns=[column for _, column in counted])
    return Encoder(parser, selection, []).encode(cells, counted, values, schema, None)


def _roles(selection: Selection, has_target: bool) -> tuple[list[int], list[int]]:
    """The targets, which by default are the last column, and the features."""
    cells = selection.cells
    taken = {*selection.dropped, selection.weights}
    free = [k for k in selection.used if k not in taken]
    targets = selection.targets
    if not targets and has_target and free:
        targets = [selection.only([k for k in free if cells.origins[k] == cells.origins[free[-1]]])]
    positions = [k for k in free if k not in targets]
    if not positions:
        hint = " Is its delimiter unusual?" if cells.unit == "line" else ""
        raise ValueError(f"{cells.source} has no column left for features.{hint}")
    return targets, positions


def _describe(parser: Parser, cells: Cells, k: int, is_declared: bool) -> Column | None:
    """The column's kind, or None if it cannot be used."""
    name = cells.name(k)
    column = cells.columns[k]
    text = Column(name, "text", categories=REAL_CODES if is_declared else ())
    if _is_numeric(column):
        return text if is_declared else _numeric_column(name, column)
    filled = list(filter(None, parser.texts(cells, k, text.categories)))
    if filled and is_declared:
        return text
    kind = _kind_of_time(filled) if filled else None
    if kind:
        _warn_of_short_years(parser.faults, cells, k, filled)
        return Column(name, kind)
    fault = _why_no_categories(column, filled, parser.options.voice)
    if fault:
        parser.faults.add(k, f"{cells.source}, column {name!r} {fault}", for_column("drop", cells, k))
    return None if fault else text


def _numeric_column(name: str, column: Sequence[str]) -> Column:
    return Column(name, unit="" if isinstance(column, np.ndarray) else numbers.commonest_unit(column))


def _why_no_categories(column: Sequence[str], filled: list[str], voice: Voice) -> str | None:
    if not filled:
        return f"has no values in its first {len(column):,} rows"
    if isinstance(column, Nested):
        return "is nested: it holds records, or lists that are not all numbers and of one length"
    count = len(set(filled))
    if count <= max(FEW_CATEGORIES, IDENTIFYING_SHARE * len(filled)):
        return None
    what = "numbers stored as text" if numbers.looks_numeric(filled[0]) else "an identifier"
    option = "categorical=" if voice == "parameters" else "--categorical"
    return f"looks like {what}: {count:,} values in {len(column):,} rows ({option} keeps it)"


def _is_numeric(column: Sequence[str]) -> bool:
    """Is the column mostly numbers? A stray word is then an error, not a category. Text in a container counts only if
    it has a unit."""
    if isinstance(column, np.ndarray):
        return not np.isnan(column).all()
    sample = [cell for cell in _sample(column, 2000) if not numbers.is_missing(cell)]
    sample = sample or [cell for cell in set(column) if not numbers.is_missing(cell)]
    if isinstance(column, Text):
        return 2 * sum(numbers.looks_numeric(cell) for cell in sample if numbers.UNIT.search(cell)) > len(sample)
    return 2 * sum(map(numbers.looks_numeric, sample)) >= len(sample) > 0 or _has_placeholder(
        sample, numbers.looks_numeric
    )


def _has_placeholder(sample: Sequence[str], is_value: Callable[[str], object]) -> bool:
    """Are the cells many different values, and a word or two, such as "-", that stands for a gap however often?"""
    distinct = set(sample)
    return len(distinct) > FEW_CATEGORIES and sum(not is_value(cell) for cell in distinct) <= MOST_PLACEHOLDERS


def _sample(cells: Sequence[str], size: int) -> Sequence[str]:
    return cells[:: 1 + len(cells) // size]


def _kind_of_time(filled: list[str]) -> str | None:
    sample = _sample(filled, 200)
    kinds = Counter(map(dates.kind_of, sample))
    if kinds["duration"]:  # Python writes one of under a day as it writes a time
        kinds["duration"] += kinds.pop("time", 0)
    del kinds[None]
    kind = max(kinds, key=kinds.__getitem__, default=None)
    is_dated = kinds[kind] >= DATED_SHARE * len(sample) or (kind and _has_placeholder(sample, dates.kind_of))
    return kind if is_dated else None


def _warn_of_short_years(faults: Faults, cells: Cells, k: int, filled: list[str]) -> None:
    short = _with_short_year(filled)
    if short:
        advice = f"a year of two digits, as in {short!r}, is taken as 1969 to 2068."
        faults.warn_once(cells, cells.columns[k].index(short), k, advice)


def _with_short_year(filled: list[str]) -> str | None:
    short = filter(dates.has_short_year, _sample(filled, 200))
    return next((cell for cell in short if dates.kind_of(cell) == "date"), None)


def _describe_target(parser: Parser, cells: Cells, k: int, is_declared: bool) -> Column:
    column = cells.columns[k]
    if isinstance(column, Nested) and not is_declared:
        parser.faults.at(cells, 0, k, "a target cannot be a list or a record, so choose another with --target")
    if is_declared:
        return Column("", "text", categories=REAL_CODES)
    return _numeric_column("", column) if _is_numeric(column) else Column("", "text")


def _read_targets(parser: Parser, cells: Cells, targets: Features) -> Array | None:
    """One target may be of any kind. Several must be numbers."""
    if len(targets) > 1:
        return np.column_stack([read_numbers(parser, cells, k) for k, _ in targets])
    return _read_target(parser, cells, *targets[0]) if targets else None


def _read_weights(parser: Parser, cells: Cells, k: int) -> Array:
    weights = read_numbers(parser, cells, k)
    if (weights < 0).any():
        parser.faults.at(cells, int((weights < 0).argmax()), k, "a row's weight cannot be negative")
    return weights


def _read_target(parser: Parser, cells: Cells, k: int, column: Column) -> Array:
    if column.kind == "number":
        return parser.numeric_target(cells, k, column.unit)
    texts = parser.texts(cells, k, column.categories)
    _warn_of_respellings(parser.faults, cells, k, texts, Counter(texts))
    labels = np.array(texts, object)
    parser.refuse_gaps(cells, k, labels == "")
    return labels


def _warn_of_respellings(faults: Faults, cells: Cells, k: int, texts: list[str], counts: Counter[str]) -> None:
    usual: dict[str, str] = {}
    for text, _ in counts.most_common():
        first = usual.setdefault(plain(text), text)
        if first != text:
            faults.warn_once(cells, texts.index(text), k, f"{text!r} counts as different from {first!r}.")


class Census:
    """The columns' statistics, over the chunks so far."""

    def __init__(self, parser: Parser, features: Features) -> None:
        self.parser = parser
        self.features = features
        self.rows = 0
        self.gaps: Counter[int] = Counter()
        self.texts: dict[int, Counter[str]] = {k: Counter() for k, _ in features}
        self.medians: dict[int, float] = {}
        self.years: dict[int, list[int]] = {k: [] for k, _ in features}

    def add(self, cells: Cells, values: list[Values]) -> Features:
        """The columns, with all that is now known of them."""
        self.rows += len(cells.lines)
        counted = []
        for (k, column), each in zip(self.features, values, strict=True):
            count = self._count_texts if column.kind == "text" else self._count_numbers
            known = count(cells, k, column, each)
            share = self.gaps[k] / self.rows
            marks_gaps = self.gaps[k] >= FEWEST_MARKED and share >= MARKED_SHARE
            counted.append((k, known._replace(filled=share, marks_gaps=marks_gaps)))
        return counted

    def _count_texts(self, cells: Cells, k: int, column: Column, texts: list[str]) -> Column:
        counts = Counter(texts)
        self.gaps[k] += counts.pop("", 0)
        _warn_of_respellings(self.parser.faults, cells, k, texts, counts)
        self.texts[k].update(counts)
        if not self.texts[k]:  # a refit's rows may lack it
            return column
        return column._replace(categories=tuple(sorted(self.texts[k])), fill=self.texts[k].most_common(1)[0][0])

    def _count_numbers(self, cells: Cells, k: int, column: Column, values: Array) -> Column:
        present = values[~np.isnan(values)]
        self.gaps[k] += len(values) - len(present)
        if len(present) and k not in self.medians:
            self.medians[k] = float(2 * np.median(present / 2))  # so that the mean of the middle two cannot overflow
        column = column._replace(fill=self.medians.get(k, column.fill))
        if column.kind != "date":
            return column
        self.years[k] += [dates.year_of(present.min()), dates.year_of(present.max())] if len(present) else []
        order = self.parser.options.dates or column.order or self.parser.orders.get(k)
        return column._replace(order=order, century=self._century(cells, k, column))

    def _century(self, cells: Cells, k: int, column: Column) -> int | None:
        """The first year that two digits can mean. If training had no such years, its own lie in the middle of the
        hundred."""
        if not self.years[k] or _with_short_year(cells.as_written(k)):
            return column.century
        first, last = min(self.years[k]), max(self.years[k])
        return (first + last) // 2 - 49 if last - first <= MOST_YEARS else None
