"""Tables: which column is the target, which are text, and the matrix that they make."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastsvm._errors import warn
from fastsvm._estimators.intake import Column, Intake, intake_of
from fastsvm._estimators.parameters import FLAG, NONE, Rule, check_parameter, one_of
from fastsvm._types import Array, Data, Floats, stack_rows, to_csr
from fastsvm.io._cells import Cells, read_cells
from fastsvm.io._numbers import PATTERNS, find_decimal_mark, is_missing, looks_numeric, parse_numbers
from fastsvm.io._streams import reading

MOST_DENSE_CATEGORIES = 200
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
    one_character = Rule(
        "one character", lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n'
    )
    for name, value, rule in (
        ("header", header, FLAG),
        ("delimiter", delimiter, one_character),
        ("decimal", decimal, one_of(".", ",")),
    ):
        check_parameter("read_table", name, value, NONE | rule)
    known = None if like is None else _expectations(like)
    with reading(f) as stream:
        names = {column["name"] for column in known["columns"]} if known and known["has_header"] else set()
        reader = _Reader(
            read_cells(stream, header, delimiter, names), decimal, impute or bool(known and known.get("imputes"))
        )
    dropped = {reader.locate(column) for column in drop} | reader.row_labels()
    free = [k for k in range(len(reader.cells.columns)) if k not in dropped]
    chosen = None if target is None else reader.locate(target)
    if known:
        features, at = reader.match(known, [k for k in free if k != chosen])
        at, columns = chosen if chosen is not None else at, known["columns"]
    else:
        at = free[-1] if chosen is None and has_target and free else chosen
        if not (features := [k for k in free if k != at]):
            raise ValueError(f"{stream.name} has no column left for features. Is its delimiter unusual?")
        as_text = {reader.locate(column) for column in categorical}
        columns = [reader.describe(k, k in as_text) for k in features]
    y = None if at is None else reader.target(at, like, at in {reader.locate(column) for column in categorical})
    title = None if at is None else reader.cells.name(at)
    position = sum(k < at for k in features) if at is not None else len(features)
    intake = Intake(
        columns=columns,
        has_header=bool(reader.cells.names),
        target=title or "",
        target_position=position,
        imputes=impute,
    )
    return Table(reader.encode(features, columns), y, feature_names(columns), title, known or intake)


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
    return Intake(
        columns=columns, has_header=hasattr(like, "feature_names_in_"), target="", target_position=len(columns)
    )


class _Reader:
    def __init__(self, cells: Cells, decimal: str | None, imputes: bool) -> None:
        self.cells, self.imputes = cells, imputes
        self.decimal = decimal or find_decimal_mark(c for c in cells.columns if not isinstance(c, np.ndarray))
        repeated = [name for name, count in Counter(cells.names or []).items() if name and count > 1]
        if repeated:
            raise ValueError(f"{cells.file} has two columns called {repeated[0]!r}. Rename one.")

    def locate(self, column: str | int) -> int:
        names, count = self.cells.names or [], len(self.cells.columns)
        if column in names:
            return names.index(str(column))
        if str(column).removeprefix("-").isdecimal() and 0 < abs(int(column)) <= count:
            return int(column) - 1 if int(column) > 0 else count + int(column)
        listed = f"Its columns are {', '.join(map(repr, names[:20]))}" if names else "It has no header"
        raise ValueError(f"{self.cells.file} has no column {column!r}. {listed}; positions run from 1 to {count}.")

    def row_labels(self) -> set[int]:
        """pandas and R write the row labels as a first column without a name."""
        names, first = self.cells.names, self.cells.columns[0]
        return {0} if names and not names[0] and len(set(first)) == len(first) else set()

    def match(self, known: Intake, free: list[int]) -> tuple[list[int], int | None]:
        """The positions of the known features, and of the target if it is there."""
        wanted, position = [column["name"] for column in known["columns"]], known["target_position"]
        if known["has_header"] and self.cells.names:
            found = {self.cells.name(k): k for k in free}
            if absent := [name for name in wanted if name not in found]:
                raise ValueError(f"{self.cells.file} lacks the column {absent[0]!r}, which the model was trained on.")
            return [found[name] for name in wanted], found.get(known["target"])
        if len(free) == len(wanted) + 1 and position < len(free):
            return free[:position] + free[position + 1 :], free[position]
        if len(free) != len(wanted):
            raise ValueError(
                f"{self.cells.file} has {len(free)} columns, but the model needs {len(wanted)}, and perhaps a target."
            )
        return free, None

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
        if (
            is_text
            and self.decimal is None
            and (row := next((r for r, cell in enumerate(column) if "," in cell), None)) is not None
        ):
            raise ValueError(
                f"{self.cells.place(row, k)}: the comma in {column[row]!r} may be a decimal mark or may group "
                "thousands. Say which with --decimal (decimal= in Python)."
            )
        values = parse_numbers(column, self.decimal or ".") if is_text else column
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if not is_missing(cell := str(column[row])):
                mark = (
                    f" with {self.decimal!r} as the decimal mark"
                    if any(p.fullmatch(cell) for p in PATTERNS.values())
                    else ""
                )
                raise ValueError(
                    f"{self.cells.place(row, k)}: {cell[:40]!r} is not a finite number{mark}. Correct it, or "
                    "declare the column with --categorical."
                )
            if not may_lack:
                raise self.missing(row, k)
        return np.asarray(values, np.float64)

    def texts(self, k: int, may_lack: bool) -> list[str]:
        """Empty where a value is missing."""
        column = self.cells.columns[k]
        cells = [f"{value:.15g}" for value in column.tolist()] if isinstance(column, np.ndarray) else column
        gaps = set(filter(is_missing, set(cells)))
        if gaps and not may_lack:
            raise self.missing(next(row for row, cell in enumerate(cells) if cell in gaps), k)
        return ["" if cell in gaps else cell for cell in cells]

    def warn_of_respellings(self, k: int, texts: list[str]) -> None:
        usual: dict[str, str] = {}
        for text, _ in Counter(texts).most_common():
            first = usual.setdefault(" ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split()), text)
            if first != text:
                warn(f"{self.cells.place(texts.index(text), k)}: {text!r} counts as different from {first!r}.")
                return

    def missing(self, row: int, k: int) -> ValueError:
        return ValueError(
            f"{self.cells.place(row, k)}: the value is missing. Fill it in or remove the row; --impute fills gaps "
            "in features."
        )

    def describe(self, k: int, is_text: bool) -> Column:
        name = self.cells.name(k)
        if not is_text and self.is_numeric(k):
            if np.isnan(values := self.numbers(k, self.imputes)).all():
                raise ValueError(f"{self.cells.file}: {name!r} has no values at all. Leave it out with --drop.")
            return Column(name=name, categories=None, fill=float(2 * np.nanmedian(values / 2)))
        counts = Counter(filter(None, self.texts(k, self.imputes)))
        if not counts or (not is_text and len(counts) > max(FEW_CATEGORIES, 0.7 * counts.total())):
            raise ValueError(
                f"{self.cells.file}: {name!r} has {len(counts):,} different texts in {counts.total():,} rows, like "
                "an identifier or a date. "
                "Leave it out with --drop, or insist with --categorical."
            )
        self.warn_of_respellings(k, self.texts(k, True))
        return Column(name=name, categories=sorted(counts), fill=counts.most_common(1)[0][0])

    def target(self, k: int, like: Any, is_text: bool) -> Array | None:
        """At prediction, a target with gaps counts as absent."""
        if like is None:
            if is_text := is_text or not self.is_numeric(k):
                self.warn_of_respellings(k, self.texts(k, False))
        elif not all(self.texts(k, True)):
            return None
        else:
            labels = like.y if isinstance(like, Table) else getattr(like, "classes_", None)
            is_text = labels is not None and isinstance(labels[0], str)
        return np.array(self.texts(k, False), object) if is_text else self.numbers(k, False)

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
        texts = [text or str(column["fill"]) for text in self.texts(k, self.imputes)]
        found = np.array([codes.get(text, -1) for text in texts])
        if len(new := np.flatnonzero(found < 0)):
            warn(
                f"{self.cells.place(new[0], k)}: {texts[new[0]]!r} was not seen in training. {len(new)} such "
                "value(s) count as no category."
            )
        rows = np.flatnonzero(found >= 0)
        return to_csr((np.ones(len(rows)), (found[rows], rows)), shape=(len(codes), len(texts)))
