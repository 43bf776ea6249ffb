"""Tables: which column is the target, which are text, and the matrix that they make."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from fastsvm._errors import warn
from fastsvm._estimators.intake import Column, Intake, intake_of
from fastsvm._estimators.parameters import FLAG, NONE, Rule, check_parameter, one_of
from fastsvm._types import Array, Data, Floats, stack_rows, to_csr
from fastsvm.io._cells import Cells, read_cells
from fastsvm.io._numbers import PATTERNS, find_decimal_mark, is_missing, looks_numeric, parse_numbers
from fastsvm.io._streams import Stream, reading

CHUNK_CELLS = 1 << 18
ONE_CHARACTER = Rule("one character", lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n')
MOST_DENSE_CATEGORIES = 200
REAL_CODES = ("NA", "na", "Na")  # not missing, in a column that is declared categorical
FEW_CATEGORIES = 30  # with more, and most of them met once, a column is an identifier


@dataclass(frozen=True)
class Table:
    """Unpacks as `X, y`."""

    X: Data
    y: Array | None
    feature_names: list[str]
    target_name: str | None
    _intake: Intake = field(repr=False)

    def __iter__(self) -> Any:
        return iter((self.X, self.y))


def read_table(
    f: Any,
    target: str | int | None = None,
    *,
    like: Any = None,
    has_target: bool = True,
    impute: bool = False,
    drop: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read CSV, TSV, .npy, .npz or Parquet. Text columns are one-hot encoded.

    A column is named, or counted from 1 (or back from -1). The target defaults to the last.
    `like` is an earlier Table or a model: columns then match it by name and get its encoding, and
    the target may be absent. `impute` fills gaps with the training median or commonest category.
    The header, delimiter and decimal mark are detected unless given.
    """
    options = {"like": like, "has_target": has_target, "impute": impute, "drop": drop, "categorical": categorical}
    with reading(f) as stream:
        return next(
            read_chunks(stream, math.inf, target, header=header, delimiter=delimiter, decimal=decimal, **options)
        )


def read_chunks(
    stream: Stream,
    most_cells: float,
    target: str | int | None = None,
    *,
    like: Any = None,
    has_target: bool = True,
    impute: bool = False,
    drop: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
) -> Iterator[Table]:
    """`read_table` in constant memory. Without `like`, the first chunk decides each column's type and
    fill, and later ones add their categories."""
    for name, value, rule in (
        ("header", header, FLAG),
        ("delimiter", delimiter, ONE_CHARACTER),
        ("decimal", decimal, one_of(".", ",")),
    ):
        check_parameter("read_table", name, value, NONE | rule)
    known = None if like is None else _expectations(like)
    names = None if known is None else {column["name"] for column in known["columns"] if known["has_header"]}
    chunks = read_cells(stream, most_cells, header, delimiter, names)
    reader = _Reader(next(chunks), impute or bool(known and known.get("imputes")))
    dropped, chosen = set(map(reader.locate, drop)), None if target is None else reader.locate(target)
    if known is None:
        as_text = set(map(reader.locate, categorical))
        yield (table := _learn(reader, chosen, has_target, dropped, as_text, decimal))
        for cells in chunks:
            reader.cells = cells
            yield (table := _learn_more(reader, table, as_text, decimal))
        return
    features, at = reader.match(known, dropped, chosen)
    for cells in chain([reader.cells], chunks):
        reader.cells = cells
        reader.settle_decimal(_numeric(features, known), decimal, known.get("decimal"))
        y, title = (None, None) if at is None else (reader.known_target(at, like), reader.cells.name(at))
        yield Table(reader.encode(features, known["columns"]), y, feature_names(known["columns"]), title, known)


def _numeric(features: list[int], intake: Intake) -> list[int]:
    return [k for k, column in zip(features, intake["columns"], strict=True) if column["categories"] is None]


def _learn_more(reader: _Reader, last: Table, as_text: set[int], decimal: str | None) -> Table:
    intake, is_text = last._intake, last.y is not None and last.y.dtype.kind == "O"
    features, at = intake["positions"], intake["target_position"]
    reader.settle_decimal(_numeric(features, intake) + ([] if at is None or is_text else [at]), decimal, None)
    intake["decimal"] = reader.decimal if reader.has_commas else None
    for k, column in zip(features, intake["columns"], strict=True):
        if column["categories"]:
            texts = reader.texts(k, reader.imputes, REAL_CODES if k in as_text else ())
            column["categories"] = sorted({*column["categories"], *filter(None, texts)})
    y = None
    if at is not None:
        y = reader.labels(at, at in as_text) if is_text else reader.numbers(at, False)
    return Table(
        reader.encode(features, intake["columns"]), y, feature_names(intake["columns"]), last.target_name, intake
    )


def _learn(
    reader: _Reader, at: int | None, has_target: bool, dropped: set[int], as_text: set[int], decimal: str | None
) -> Table:
    """Read a table for training, and note how."""
    free = [k for k in reader.used if k not in dropped]
    at = free[-1] if at is None and has_target and free else at
    if not (features := [k for k in free if k != at]):
        raise ValueError(f"{reader.cells.file} has no column left for features. Is its delimiter unusual?")
    reader.settle_decimal([k for k in free if k not in as_text and reader.is_numeric(k)], decimal, None)
    columns = [reader.describe(k, k in as_text) for k in features]
    y, title = (None, None) if at is None else (reader.target(at, at in as_text), reader.cells.name(at))
    intake = Intake(
        columns=columns,
        has_header=bool(reader.cells.names),
        positions=features,
        width=reader.used[-1] + 1,
        target=title or "",
        target_position=at,
        imputes=reader.imputes,
        decimal=reader.decimal if reader.has_commas else None,
    )
    return Table(reader.encode(features, columns), y, feature_names(columns), title, intake)


def feature_names(columns: list[Column]) -> list[str]:
    return [
        column["name"] + suffix
        for column in columns
        for suffix in [f"={c}" for c in column["categories"] or []] or [""]
    ]


def _expectations(like: Any) -> Intake:
    if isinstance(like, Table):
        return like._intake
    like._require_fitted()
    if "columns" in intake_of(like):
        return intake_of(like)
    names = getattr(like, "feature_names_in_", [f"column {k + 1}" for k in range(like.n_features_in_)])
    columns = [Column(name=name, categories=None, fill=np.nan) for name in names]
    count, has_header = len(columns), hasattr(like, "feature_names_in_")
    positions = list(range(count))
    return Intake(
        columns=columns, has_header=has_header, positions=positions, width=count + 1, target="", target_position=count
    )


class _Reader:
    def __init__(self, cells: Cells, imputes: bool) -> None:
        self.cells, self.imputes, self.has_commas = cells, imputes, False
        self.decimal: str | None = "."
        self.warned: set[int] = set()  # columns; each gets one warning, however many chunks there are
        self.used = [k for k in range(len(cells.columns)) if not self._is_padding(k)]
        repeated = [name for name, count in Counter(cells.names or []).items() if name and count > 1]
        if repeated:
            raise ValueError(f"{cells.file} has two columns called {repeated[0]!r}. Rename one.")

    def _is_padding(self, k: int) -> bool:
        """An unnamed column that is empty or, as pandas and R write them, the row labels."""
        names, column = self.cells.names, self.cells.columns[k]
        if isinstance(column, np.ndarray) or (names and names[k]):
            return False
        return not any(column) or (bool(names) and k == 0 and len(set(column)) == len(column))

    def locate(self, column: str | int) -> int:
        names, count = self.cells.names or [], max(self.used, default=-1) + 1
        if column in names:
            return names.index(str(column))
        if str(column).removeprefix("-").isdecimal() and 0 < abs(int(column)) <= count:
            return int(column) - 1 if int(column) > 0 else count + int(column)
        listed = f"Its columns are {', '.join(map(repr, names[:20]))}" if names else "It has no header"
        raise ValueError(f"{self.cells.file} has no column {column!r}. {listed}; positions run from 1 to {count}.")

    def match(self, known: Intake, dropped: set[int], chosen: int | None) -> tuple[list[int], int | None]:
        """The positions of the known features, and of the target if it is there."""
        wanted = [column["name"] for column in known["columns"]]
        if not (known["has_header"] and self.cells.names):
            return self._match_positions(known, dropped, chosen)
        found = {self.cells.name(k): k for k in self.used if k not in dropped}
        if absent := [name for name in wanted if name not in found]:
            raise ValueError(f"{self.cells.file} lacks the column {absent[0]!r}, which the model was trained on.")
        return [found[name] for name in wanted], found.get(known["target"]) if chosen is None else chosen

    def _match_positions(self, known: Intake, dropped: set[int], chosen: int | None) -> tuple[list[int], int | None]:
        """The training file's layout, the same without its target, or else the features alone."""
        positions, at, width = known["positions"], known["target_position"], known["width"]
        present = self.used if self.cells.names else range(len(self.cells.columns))
        free = [k for k in present if k not in dropped and k != chosen]
        while len(free) > width and free[-1] not in self.used:
            free.pop()
        if len(free) == len(positions):
            return free, chosen
        if len(free) == width:
            return [free[k] for k in positions], chosen if at is None else free[at]
        if len(free) == width - 1 and at is not None:
            return [free[k - (k > at)] for k in positions], chosen
        raise ValueError(
            f"{self.cells.file} has {len(free)} columns, but the model needs {len(positions)}, and perhaps a target."
        )

    def settle_decimal(self, numeric: list[int], given: str | None, trained: str | None) -> None:
        columns = [column for k in numeric if not isinstance(column := self.cells.columns[k], np.ndarray)]
        if not self.has_commas:  # otherwise an earlier chunk has settled it
            self.has_commas = any("," in "".join(column) for column in columns)
            self.decimal = given or ((find_decimal_mark(columns) or trained) if self.has_commas else ".")

    def is_numeric(self, k: int) -> bool:
        """Mostly so: a stray word is then an error, not a category."""
        column = self.cells.columns[k]
        if isinstance(column, np.ndarray):
            return True
        counts = [
            (cell, count) for cell, count in Counter(column[:: 1 + len(column) // 2000]).items() if not is_missing(cell)
        ]
        return 2 * sum(count for cell, count in counts if looks_numeric(cell)) >= sum(count for _, count in counts)

    def numbers(self, k: int, may_lack: bool) -> Floats:
        """NaN where a value is missing."""
        column = self.cells.columns[k]
        is_text = not isinstance(column, np.ndarray)
        if is_text and self.decimal is None and "," in "".join(column):
            row = next(row for row, cell in enumerate(column) if "," in cell)
            raise ValueError(
                f"{self.cells.place(row, k)}: the comma in {column[row]!r} may be a decimal mark or may group "
                "thousands. Say which with --decimal (decimal= in Python)."
            )
        values = parse_numbers(column, self.decimal or ".") if is_text else column
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if not is_missing(cell := str(column[row])):
                has_other_mark = any(pattern.fullmatch(cell) for pattern in PATTERNS.values())
                mark = f" with {self.decimal!r} as the decimal mark" if has_other_mark else ""
                raise ValueError(
                    f"{self.cells.place(row, k)}: {cell[:40]!r} is not a finite number{mark}. Correct it, or "
                    "declare the column with --categorical."
                )
            if not may_lack:
                raise self.missing(row, k)
        return np.asarray(values, np.float64)

    def texts(self, k: int, may_lack: bool, literal: Collection[str] = ()) -> list[str]:
        """Empty where a value is missing. A `literal` word, such as NA for North America, is not."""
        column = self.cells.columns[k]
        cells = [f"{value:.15g}" for value in column.tolist()] if isinstance(column, np.ndarray) else column
        gaps = {cell for cell in set(cells) if is_missing(cell) and cell not in literal}
        if gaps and not may_lack:
            raise self.missing(next(row for row, cell in enumerate(cells) if cell in gaps), k)
        return ["" if cell in gaps else cell for cell in cells]

    def warn_of_respellings(self, k: int, texts: list[str]) -> None:
        usual: dict[str, str] = {}
        for text, _ in Counter(texts).most_common():
            first = usual.setdefault(" ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split()), text)
            if first != text:
                self.warn_once(texts.index(text), k, f"{text!r} counts as different from {first!r}.")

    def warn_once(self, row: int, k: int, message: str) -> None:
        if k not in self.warned:
            self.warned.add(k)
            warn(f"{self.cells.place(row, k)}: {message}")

    def missing(self, row: int, k: int) -> ValueError:
        return ValueError(
            f"{self.cells.place(row, k)}: the value is missing. Fill it in or remove the row; --impute fills gaps "
            "in features."
        )

    def describe(self, k: int, is_text: bool) -> Column:
        name = self.cells.name(k)
        if not is_text and self.is_numeric(k):
            if np.isnan(values := self.numbers(k, self.imputes)).all():
                raise ValueError(
                    f"{self.cells.file}: {name!r} has no values in its first {len(values):,} rows. "
                    "Leave it out with --drop."
                )
            return Column(name=name, categories=None, fill=float(2 * np.nanmedian(values / 2)))
        counts = Counter(filter(None, self.texts(k, self.imputes, REAL_CODES if is_text else ())))
        if not counts or (not is_text and len(counts) > max(FEW_CATEGORIES, 0.7 * counts.total())):
            raise ValueError(
                f"{self.cells.file}: {name!r} has {len(counts):,} different texts in {counts.total():,} rows, like "
                "an identifier or a date. "
                "Leave it out with --drop, or insist with --categorical."
            )
        self.warn_of_respellings(k, self.texts(k, True))
        return Column(name=name, categories=sorted(counts), fill=counts.most_common(1)[0][0])

    def target(self, k: int, is_text: bool) -> Array:
        return self.numbers(k, False) if not is_text and self.is_numeric(k) else self.labels(k, is_text)

    def labels(self, k: int, is_declared: bool) -> Array:
        self.warn_of_respellings(k, texts := self.texts(k, False, REAL_CODES if is_declared else ()))
        return np.array(texts, object)

    def known_target(self, k: int, like: Any) -> Array | None:
        """At prediction, a target with gaps counts as absent, and so does a one-class model's text."""
        labels = like.y if isinstance(like, Table) else getattr(like, "classes_", None)
        is_text = labels is not None and isinstance(labels[0], str)
        texts = self.texts(k, True, labels if labels is not None and is_text else ())
        if not all(texts) or (getattr(like, "_estimator_type", "") == "outlier_detector" and not self.is_numeric(k)):
            return None
        if not (is_text or self.has_commas):
            self.settle_decimal([k], self.decimal if self.decimal == "," else None, None)
        return np.array(texts, object) if is_text else self.numbers(k, False)

    def encode(self, features: list[int], columns: list[Column]) -> Data:
        parts = [self._encode(k, column) for k, column in zip(features, columns, strict=True)]
        if sum(len(column["categories"] or []) for column in columns) <= MOST_DENSE_CATEGORIES:
            parts = [part.toarray() if hasattr(part, "toarray") else part for part in parts]
            return np.ascontiguousarray(stack_rows(*parts).T)
        return to_csr(stack_rows(*parts).T)

    def _encode(self, k: int, column: Column) -> Data:
        """The column's features, as rows."""
        if column["categories"] is None:
            values = self.numbers(k, self.imputes and column["fill"] == column["fill"])
            return np.where(np.isnan(values), column["fill"], values)[None]
        codes = {category: code for code, category in enumerate(column["categories"])}
        texts = [text or str(column["fill"]) for text in self.texts(k, self.imputes, codes)]
        found = np.array([codes.get(text, -1) for text in texts])
        if len(new := np.flatnonzero(found < 0)):
            self.warn_once(new[0], k, f"{texts[new[0]]!r} was not seen in training. Such values count as no category.")
        rows = np.flatnonzero(found >= 0)
        return to_csr((np.ones(len(rows)), (found[rows], rows)), shape=(len(codes), len(texts)))
