"""Which column is the target, which are text or dates, and the matrix that they make."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._model.preprocessing import Column, TableLayout, kind_of
from fastsvm._runtime.arrays import Array, Data, Floats, stack_rows, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._tables import dates
from fastsvm._tables.cells import Cells, Flags, Nested, Text
from fastsvm._tables.matching import is_padding, listed, locate, match_names, match_positions, plain
from fastsvm._tables.numbers import PATTERNS, find_decimal_mark, is_missing, looks_numeric, parse_numbers

MOST_DENSE_CATEGORIES = 200
REAL_CODES = ("NA", "na", "Na")  # not missing, in a column that is declared categorical
FEW_CATEGORIES = 30  # with more, and most of them met once, a column is an identifier
DATED_SHARE = 0.9  # of its cells make a column one of dates, and the rest are then errors
Features: TypeAlias = list[tuple[int, Column]]  # with their positions


class Encoded(NamedTuple):
    X: Data
    y: Array | None
    layout: TableLayout
    target: str | None
    left_out: list[str]  # the columns that were dropped
    kept: list[tuple[str, Sequence[str]]]  # the name and the cells of each that was asked for as it is
    gaps: Array  # which cells were filled, by row and by the layout's column. Unless it imputes, it has no columns


class Targets(NamedTuple):
    """What a model's were."""

    labels: Array | None
    role: str  # the estimator's type, or empty for a table


class Reader:
    def __init__(self, cells: Cells, known: Any, options: dict[str, Any]) -> None:
        self.cells, self.known, self.given_decimal, self.has_commas = cells, known, options.get("decimal"), False
        self.imputes = bool(options.get("impute") or (known and known.imputes))
        self.decimal: str | None = "."
        self.warned: set[int] = set()  # columns; each gets one warning, however many chunks there are
        self.gaps: dict[int, Any] = {}  # which of each column's cells are missing, in this chunk
        self.faults: dict[str, str] = {}  # each with the flag that gets round it, if there is one
        self.used = [k for k in range(len(cells.columns)) if not is_padding(cells, k)]
        if repeated := [repr(name) for name, count in Counter(cells.names or []).items() if name and count > 1]:
            raise ValueError(f"{cells.file} has two columns called {listed(repeated)}. Rename one.")
        self.dropped = {k for column in options.get("drop", ()) for k in self.locate(column)}
        self.declared = {k for column in options.get("categorical", ()) if not known for k in self.locate(column)}
        self.chosen = None if options.get("target") is None else self.only(self.locate(options["target"]))
        self.kept = list(dict.fromkeys(k for column in options.get("keep", ()) for k in self.locate(column)))
        self.given_order, self.orders = options.get("dates"), dict[int, str]()  # of each column's day, month and year

    def learn(self, chunks: Iterator[Cells], has_target: bool) -> Iterator[Encoded]:
        """Read a table for training, and note how."""
        free, origins, at = [k for k in self.used if k not in self.dropped], self.cells.origins, self.chosen
        if at is None and has_target and free:
            at = self.only([k for k in free if origins[k] == origins[free[-1]]])
        if not (positions := [k for k in free if k != at]):
            raise ValueError(f"{self.cells.file} has no column left for features. Is its delimiter unusual?")
        numeric = {k for k in (*free, at) if k is not None and k not in self.declared and self.is_numeric(k)}
        self.settle_decimal(numeric, self.given_decimal)
        features = [(k, column) for k in positions if (column := self.describe(k, k in numeric))]
        columns, title = [column for _, column in features], "" if at is None else self.cells.name(at)
        layout = TableLayout(columns, bool(self.cells.names), title, positions, self.used[-1] + 1, at, self.imputes)
        for self.cells in chunks:
            self.settle_decimal(numeric, self.given_decimal)
            layout = layout._replace(decimal=self.decimal if self.has_commas else None)
            for k, column in features:
                if column["categories"]:
                    column["categories"] = sorted({*column["categories"], *self.learnt_texts(k)} - {""})
            y = None if at is None else self.target(at) if at in numeric else self.labels(at)
            yield self.table(features, at, y, layout)

    def follow(self, chunks: Iterator[Cells], like: Targets | None) -> Iterator[Encoded]:
        """Read a table as the training table was read. Without `like`, the target is not wanted."""
        features, at = self._match_names() if self.known.has_header and self.cells.names else self._match_positions()
        for self.cells in chunks:
            self.settle_decimal([k for k, column in features if kind_of(column) == "number"], self.given_decimal)
            yield self.table(features, at, None if at is None or not like else self.known_target(at, like), self.known)

    def locate(self, column: str | int) -> list[int]:
        return locate(self.cells, self.used, column)

    def only(self, target: list[int]) -> int:
        if len(target) > 1:
            raise ValueError(f"{self.cells.place(0, target[0])}: a target cannot be a list. Choose one with --target.")
        return target[0]

    def flag(self, name: str, k: int) -> str:
        """As a shell takes it."""
        word = self.cells.name(k)
        return f"--{name} {shlex.quote(word if word.isprintable() else f'column {self.cells.origins[k] + 1}')}"

    def _match_names(self) -> tuple[Features, int | None]:
        """The known features, and the target if it is there."""
        columns = self.known.columns
        found = match_names({self.cells.name(k): k for k in self.used if k not in self.dropped}, self.known)
        if absent := [repr(column["name"]) for column in columns if column["name"] not in found]:
            lacks = f"lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model was trained on"
            self.faults[f"{self.cells.file} {lacks} (it has {listed([*map(repr, self.cells.names or ())])})"] = ""
        features = [(found[column["name"]], column) for column in columns if column["name"] in found]
        return features, found.get(self.known.target) if self.chosen is None else self.chosen

    def _match_positions(self) -> tuple[Features, int | None]:
        present = self.used if self.cells.names else range(len(self.cells.columns))
        free = [k for k in present if k not in self.dropped and k != self.chosen]
        places, at = match_positions(self.cells.file, free, self.used, self.known)
        return list(zip(places, self.known.columns, strict=True)), self.chosen if at is None else at

    def settle_decimal(self, numeric: Collection[int], given: str | None) -> None:
        columns = [column for k in numeric if not isinstance(column := self.cells.columns[k], np.ndarray)]
        if not self.has_commas:  # otherwise an earlier chunk has settled it
            self.has_commas, trained = (
                any("," in "".join(column) for column in columns),
                self.known and self.known.decimal,
            )
            self.decimal = given or ((find_decimal_mark(columns) or trained) if self.has_commas else ".")

    def is_numeric(self, k: int) -> bool:
        """Mostly so: a stray word is then an error, not a category."""
        if isinstance(column := self.cells.columns[k], np.ndarray | Text):
            return not isinstance(column, Text)
        sample = Counter(column[:: 1 + len(column) // 2000]).items()
        return sum(count if looks_numeric(cell) else -count for cell, count in sample if not is_missing(cell)) >= 0

    def numbers(self, k: int) -> Floats:
        """NaN where a value is missing."""
        column = self.cells.columns[k]
        if isinstance(column, Flags):
            return np.array([{"True": 1, "False": 0}.get(cell, np.nan) for cell in column], np.float64)
        is_text = not isinstance(column, np.ndarray)
        if is_text and self.decimal is None and "," in "".join(column):
            row, self.decimal = next(row for row, cell in enumerate(column) if "," in cell), "."
            doubt = f"the comma in {column[row]!r} may be a decimal mark or may group thousands"
            self.complain(row, k, f"{doubt}, so say which with --decimal (decimal= in Python)")
        values = parse_numbers(column, self.decimal or ".") if is_text else column.astype(np.float64)
        if strays := [row for row in np.flatnonzero(~np.isfinite(values)).tolist() if not is_missing(str(column[row]))]:
            cell, values[strays] = str(column[strays[0]]), 0
            mark = f" with {self.decimal!r} as the decimal mark" * any(p.fullmatch(cell) for p in PATTERNS.values())
            flag = self.flag("categorical", k) * (not self.known)
            self.complain(strays[0], k, f"{cell[:40]!r} is not a finite number{mark}", flag)
        return values

    def moments(self, k: int, usual: str) -> Floats:
        """Dates or times, with NaN where one is missing. `usual` is how the training table had them."""
        if isinstance(cells := self.cells.columns[k], np.ndarray):  # a frame may hold the numbers already
            return self.numbers(k)
        values = dates.parse(cells, order := "time" if usual == "time" else self.settle_order(k, usual))
        if strays := [row for row in np.flatnonzero(np.isnan(values)).tolist() if not is_missing(cells[row])]:
            wanted = {"time": "a time of day", "iso": "a date"}.get(order, f"a date in the order {order}")
            values[strays], flag = 0, self.flag("categorical", k) * (not self.known)
            self.complain(strays[0], k, f"{cells[strays[0]][:40]!r} is not {wanted}", flag)
        return values

    def settle_order(self, k: int, usual: str) -> str:
        """By the flag, an earlier chunk, the cells or training, in that order. It is "iso" while none is needed."""
        if order := self.given_order or self.orders.get(k):
            return str(order)
        orders, doubtful = dates.likeliest_orders(cells := self.cells.columns[k])
        if doubtful is None and len(orders) > 1:
            return "iso"
        if doubtful and usual not in orders:
            choice = f"say which with {' or '.join(f'--dates {order}' for order in orders)} (dates= in Python)"
            self.complain(
                cells.index(doubtful), k, f"the order of day and month in {doubtful!r} is unclear, so {choice}"
            )
        elif usual in dates.ORDERS and usual not in orders:
            self.warn_once(0, k, f"the dates are in the order {orders[0]}, where training had {usual}.")
        return self.orders.setdefault(k, usual if usual in orders else orders[0])

    def describe_dates(self, k: int, texts: list[str]) -> Column | None:
        """If it holds dates or times."""
        filled = list(filter(None, texts))
        kind, count = Counter(map(dates.looks_like, sample := filled[:: 1 + len(filled) // 200])).most_common(1)[0]
        if not kind or count < DATED_SHARE * len(sample):
            return None
        order = "time" if kind == "time" else self.settle_order(k, "")
        if short := next(filter(dates.has_short_year, sample), None):
            self.warn_once(texts.index(short), k, f"a year of two digits, as in {short!r}, is taken as 1969 to 2068.")
        fill = float(np.nanmedian(self.moments(k, order)))
        return Column(name=self.cells.name(k), categories=None, fill=fill, dates=order)

    def texts(self, k: int, literal: Collection[str] = ()) -> list[str]:
        """Empty where a value is missing. A `literal` word, such as NA for North America, is not."""
        cells = self.cells.columns[k]
        if isinstance(cells, np.ndarray):  # integers keep every digit, unless a model knows them rounded
            rounded = ((value, f"{value:.15g}") for value in cells.tolist())
            cells = [text if isinstance(value, float) or text in literal else str(value) for value, text in rounded]
        gaps = {cell for cell in set(cells) if is_missing(cell) and cell not in literal}
        return ["" if cell in gaps else cell for cell in cells]

    def learnt_texts(self, k: int) -> list[str]:
        column = self.cells.columns[k]
        return column if isinstance(column, Text) else self.texts(k, REAL_CODES if k in self.declared else ())

    def warn_of_respellings(self, k: int, texts: list[str]) -> None:
        usual: dict[str, str] = {}
        for text, _ in Counter(texts).most_common():
            if (first := usual.setdefault(plain(text), text)) != text:
                self.warn_once(texts.index(text), k, f"{text!r} counts as different from {first!r}.")

    def warn_once(self, row: int, k: int, message: str) -> None:
        if k not in self.warned:
            self.warned.add(k)
            warn(f"{self.cells.place(row, k)}: {message}")

    def complain(self, row: Any, k: int, fault: str, flag: str = "") -> None:
        self.faults[f"{self.cells.place(row, k)}: {fault}"] = flag

    def check_gaps(self, k: int, is_gap: Any, can_fill: bool = False) -> None:
        self.gaps[k] = is_gap
        if not (can_fill and self.imputes) and np.any(is_gap):
            self.complain(np.argmax(is_gap), k, "the value is missing", "--impute" * can_fill)

    def describe(self, k: int, is_numeric: bool) -> Column | None:
        """None for a column that has to be left out."""
        name, is_declared = self.cells.name(k), k in self.declared
        if is_numeric and not np.isnan(values := self.numbers(k)).all():
            return Column(name=name, categories=None, fill=float(2 * np.nanmedian(values / 2)))
        counts = Counter(filter(None, texts := self.learnt_texts(k)))
        if not counts:
            fault = f"has no values in its first {len(texts):,} rows"
        elif isinstance(self.cells.columns[k], Nested) and not is_declared:
            fault = "is nested: it holds records, or lists that are not all numbers and of one length"
        elif not is_declared and (dated := self.describe_dates(k, texts)):
            return dated
        elif len(counts) > max(FEW_CATEGORIES, 0.7 * counts.total()) and not is_declared:
            kind = "numbers stored as text" if looks_numeric(next(iter(counts))) else "an identifier"
            fault = f"looks like {kind}: {len(counts):,} values in {len(texts):,} rows (--categorical keeps it)"
        else:
            self.warn_of_respellings(k, texts)
            return Column(name=name, categories=sorted(counts), fill=counts.most_common(1)[0][0])
        self.faults[f"{self.cells.file}, column {name!r} {fault}"] = self.flag("drop", k)
        return None

    def target(self, k: int) -> Array:
        """Integers where floats would round them, and so merge classes."""
        self.check_gaps(k, np.isnan(values := self.numbers(k)))
        if len(large := np.flatnonzero(np.abs(values) >= 2**53)):
            for kind in (np.int64, np.uint64):
                with suppress(ValueError, OverflowError):
                    return np.array([int(str(cell)) for cell in self.cells.columns[k]], kind)
            if len(set(self.cells.columns[k])) > len(set(values)):
                self.warn_once(large[0], k, "the numbers are too long to tell apart. For classes, use --categorical.")
        return values

    def labels(self, k: int) -> Array:
        if isinstance(self.cells.columns[k], Nested) and k not in self.declared:
            self.complain(0, k, "a target cannot be a list or a record, so choose another with --target")
        self.warn_of_respellings(k, texts := self.learnt_texts(k))
        self.check_gaps(k, (labels := np.array(texts, object)) == "")
        return labels

    def known_target(self, k: int, like: Targets) -> Array | None:
        """At prediction, a target with gaps counts as absent, and so does a one-class model's text."""
        labels = like.labels
        is_text = labels is not None and isinstance(labels[0], str)
        texts = self.texts(k, set(labels) if labels is not None and is_text else ())
        if not all(texts) or (like.role == "outlier_detector" and not self.is_numeric(k)):
            return None
        is_text = is_text or (like.role == "classifier" and not all(map(looks_numeric, texts)))  # the score warns
        if not (is_text or self.has_commas):
            self.settle_decimal([k], self.decimal if self.decimal == "," else None)
        return np.array(texts, object) if is_text else self.target(k)

    def table(self, features: Features, at: int | None, y: Array | None, layout: TableLayout) -> Encoded:
        """Or one error with every fault."""
        parts = [self._encode(k, column) for k, column in features]
        if self.faults:
            first, *others = self.faults
            faults = listed([first, *(fault.removeprefix(f"{self.cells.file}, ") for fault in others)], "; ")
            flags = " ".join(filter(None, dict.fromkeys(self.faults.values())))
            advice = "Correct the file, or add:" if all(self.faults.values()) else "For some of this, you can add:"
            raise ValueError(f"{faults}." + f" {advice} {flags}" * bool(flags))
        if sum(len(column["categories"] or []) for _, column in features) <= MOST_DENSE_CATEGORIES:
            X = np.ascontiguousarray(stack_rows(*map(to_dense, parts)).T)
        else:
            X = to_csr(stack_rows(*parts).T)
        name, kept = self.cells.name, [(self.cells.name(k), self.cells.as_text(k)) for k in self.kept]
        gaps = np.column_stack([self.gaps[k] for k, _ in features]) if self.imputes else np.zeros((X.shape[0], 0), bool)
        return Encoded(X, y, layout, None if at is None else name(at), [*map(name, sorted(self.dropped))], kept, gaps)

    def _encode(self, k: int, column: Column) -> Data:
        """The column's features, as rows."""
        if column["categories"] is None:
            values = self.moments(k, column["dates"]) if "dates" in column else self.numbers(k)
            self.check_gaps(k, is_gap := np.isnan(values), column["fill"] == column["fill"])
            return np.where(is_gap, column["fill"], values)[None]
        codes, cells = {category: code for code, category in enumerate(column["categories"])}, self.cells.columns[k]
        if isinstance(cells, Flags):
            codes = {category.capitalize(): code for category, code in codes.items()} | codes
        texts = cells if isinstance(cells, Text) and not self.imputes else self.texts(k, codes)
        self.check_gaps(k, [not text for text in texts], True)
        found = np.array([codes.get(text or str(column["fill"]), -1) for text in texts])
        if len(new := np.flatnonzero(found < 0)):
            self.warn_once(new[0], k, f"{texts[new[0]]!r} was not seen in training. Such values count as no category.")
        rows = np.flatnonzero(found >= 0)
        return to_csr((np.ones(len(rows)), (found[rows], rows)), shape=(len(column["categories"]), len(texts)))
