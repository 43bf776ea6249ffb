"""Tables: which column is the target, which are text, and the matrix that they make."""

import math
import re
import shlex
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from fastsvm._model.preprocessing import Column, TableLayout
from fastsvm._model.schema import read_layout, read_preprocessing
from fastsvm._runtime.arrays import Array, Data, Floats, stack_rows, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._validation.parameters import FLAG, NONE, Constraint, check_parameter, one_of
from fastsvm.io._cells import Cells, Nested, Text, read_cells
from fastsvm.io._formats import naming_arff
from fastsvm.io._numbers import PATTERNS, find_decimal_mark, is_missing, looks_numeric, parse_numbers
from fastsvm.io._streams import Stream, reading

CHUNK_CELLS = 1 << 18
ONE_CHARACTER = Constraint(
    "one character", lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n'
)
MOST_DENSE_CATEGORIES = 200
REAL_CODES = ("NA", "na", "Na")  # not missing, in a column that is declared categorical
FEW_CATEGORIES = 30  # with more, and most of them met once, a column is an identifier
MOST_LISTED = 20  # columns or faults, in one message
Features: TypeAlias = list[tuple[int, Column]]  # with their positions


@dataclass(frozen=True)
class Table:
    """What `read_table` returns. It unpacks as `X, y`, and as `like` it gives another table the same encoding.

    Attributes
    ----------
    X : ndarray or CSR matrix of shape (n_samples, n_features)
        The features, with text columns one-hot encoded. It is sparse if they have over 200 categories in all.
    y : ndarray of shape (n_samples,) or None
        The target, as numbers or text. It is None if there is none or, with `like`, if it has gaps.
    feature_names : list of str
        A name for each column of X.
    target_name : str or None
        The name of the target's column, if there is one.

    Examples
    --------
    >>> import io
    >>> from fastsvm.io import read_table
    >>> table = read_table(io.BytesIO(b"size,colour,price\\n1,red,10\\n2,blue,20\\n"))
    >>> table.feature_names, table.target_name
    (['size', 'colour=blue', 'colour=red'], 'price')
    """

    X: Data
    y: Array | None
    feature_names: list[str]
    target_name: str | None
    _intake: dict[str, Any] = field(repr=False)  # its layout, as it is stored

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
    """Read CSV, TSV, .npy, .npz or Parquet as features and a target. Text columns are one-hot encoded.

    A column is given by its name, or by its position from 1 (or back from -1). An .npz file holds one array, or
    `X` and `y`. Parquet needs the `parquet` extra.

    Parameters
    ----------
    f : path, file descriptor or open file
        `"-"` is standard input. gzip, bzip2 and xz are recognised by content.
    target : str or int, optional
        The column to predict. The default is the last, or with `like` the one that it had.
    like : Table or fitted estimator, optional
        Read as its training table was read. Columns match by name (without a header, by position) and get the
        same encoding, and the target may be absent.
    has_target : bool, default=True
        False makes every column a feature. It has no effect with `target` or `like`, which settle that
        themselves.
    impute : bool, default=False
        Fill gaps in the features with the training median or commonest category. Otherwise a gap is an error,
        unless `like` was read with this.
    drop : sequence of str or int, default=()
        Columns to leave out.
    categorical : sequence of str or int, default=()
        Columns to treat as categories even if they look like numbers or identifiers. It has no effect with
        `like`, which gives the encoding.
    header : bool, optional
        Whether a text file starts with the columns' names. The default is to detect it.
    delimiter : str, optional
        The one character between a text file's cells. The default is to detect it.
    decimal : "." or ",", optional
        The decimal mark. The default is to detect it.

    Returns
    -------
    Table
        It unpacks as `X, y`, and has `feature_names` and `target_name`.

    Examples
    --------
    >>> import io
    >>> from fastsvm.io import read_table
    >>> train = read_table(io.BytesIO(b"size,colour,price\\n1,red,10\\n2,blue,20\\n"), "price")
    >>> X, y = read_table(io.BytesIO(b"colour,size\\nred,3\\n"), like=train)
    >>> X.tolist(), y
    ([[3.0, 0.0, 1.0]], None)
    """
    options = dict(locals())
    with reading(options.pop("f")) as stream:
        return next(read_chunks(stream, math.inf, **options))


def read_chunks(stream: Stream, most_cells: float, like: Any = None, **options: Any) -> Iterator[Table]:
    """`read_table`, with its options, in constant memory. Without `like`, the first chunk decides each column's
    type and fill, and later ones add their categories."""
    for name, constraint in (("header", FLAG), ("delimiter", ONE_CHARACTER), ("decimal", one_of(".", ","))):
        check_parameter("read_table", name, options[name], NONE | constraint)
    known = None if like is None else _expectations(like)
    names = {column["name"] for column in known.columns if known.has_header} if known else None
    with naming_arff(stream):
        chunks = read_cells(stream, most_cells, options["header"], options["delimiter"], names)
        reader = _Reader(next(chunks), known, options)
        chunks = chain([reader.cells], chunks)
        yield from reader.follow(chunks, like) if known else reader.learn(chunks, options.get("has_target", True))


def _expectations(like: Any) -> TableLayout:
    if isinstance(like, Table):
        return read_layout(like._intake)
    like._require_fitted()
    features, given, _, table, *_ = read_preprocessing(vars(like), like.n_features_in_)
    names = [f"column {k + 1}" for k in range(0 if table else features)] if given is None else list(given)
    columns = [Column(name=name, categories=None, fill=np.nan) for name in names]
    return table or TableLayout(columns, given is not None, "", list(range(len(names))), len(names) + 1, len(names))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())


def _listed(items: Sequence[str], separator: str = ", ") -> str:
    return separator.join(items[:MOST_LISTED]) + f" and {len(items) - MOST_LISTED:,} more" * (len(items) > MOST_LISTED)


def _with_respellings(found: dict[str, int], wanted: set[str]) -> dict[str, int]:
    """Adds each wanted name that is absent, if it and one spare name are alone in having their plain form."""
    alike = defaultdict[str, list[str]](list)
    for name in wanted ^ found.keys():
        alike[_plain(name)].append(name)
    pairs = (sorted(names, key=found.__contains__) for names in alike.values() if len(names) == 2)
    return found | {absent: found[spare] for absent, spare in pairs if absent not in found and spare in found}


class _Reader:
    def __init__(self, cells: Cells, known: Any, options: dict[str, Any]) -> None:
        self.cells, self.known, self.given_decimal, self.has_commas = cells, known, options["decimal"], False
        self.imputes = bool(options["impute"] or (known and known.imputes))
        self.decimal: str | None = "."
        self.warned: set[int] = set()  # columns; each gets one warning, however many chunks there are
        self.faults: dict[str, str] = {}  # each with the flag that gets round it, if there is one
        self.used = [k for k in range(len(cells.columns)) if not self._is_padding(k)]
        if repeated := [repr(name) for name, count in Counter(cells.names or []).items() if name and count > 1]:
            raise ValueError(f"{cells.file} has two columns called {_listed(repeated)}. Rename one.")
        self.dropped = {k for column in options["drop"] for k in self.locate(column)}
        self.declared = {k for column in options.get("categorical", ()) if not known for k in self.locate(column)}
        self.chosen = None if options["target"] is None else self.only(self.locate(options["target"]))

    def learn(self, chunks: Iterator[Cells], has_target: bool) -> Iterator[Table]:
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

    def follow(self, chunks: Iterator[Cells], like: Any) -> Iterator[Table]:
        """Read a table as the training table was read."""
        features, at = self._match_names() if self.known.has_header and self.cells.names else self._match_positions()
        for self.cells in chunks:
            self.settle_decimal([k for k, column in features if not column["categories"]], self.given_decimal)
            yield self.table(features, at, None if at is None else self.known_target(at, like), self.known)

    def _is_padding(self, k: int) -> bool:
        """An unnamed column that is empty or, as pandas and R write them, the row labels."""
        names, column = self.cells.names, self.cells.columns[k]
        if isinstance(column, np.ndarray) or (names and names[k]):
            return False
        return not any(column) or (bool(names) and k == 0 and len(set(column)) == len(column))

    def locate(self, column: str | int) -> list[int]:
        """By name, by position, or as a message puts either. A column of lists is several."""
        names, origins, word = self.cells.names or [], self.cells.origins, _plain(str(column))
        if column in names:
            return [names.index(str(column))]
        count, number = origins[self.used[-1]] + 1 if self.used else 0, re.fullmatch(r"(?:column )?(-?\d+)", word)
        if number and 0 < abs(at := int(number[1])) <= count:
            return [k for k, origin in enumerate(origins) if origin == (at - 1 if at > 0 else count + at)]
        forms = ((name, repr(name)[1:-1], re.sub(r"\[\d+/\d+\]$", "", name)) for name in names)
        alike = [k for k, spellings in enumerate(forms) if word in map(_plain, spellings)]
        if isinstance(column, str) and len({origins[k] for k in alike}) == 1:
            return alike
        listed = f"Its columns are {_listed([*map(repr, names)])}" if names else "It has no header"
        raise ValueError(f"{self.cells.file} has no column {column!r}. {listed}; positions run from 1 to {count}.")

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
        columns, target = self.known.columns, self.known.target
        wanted = [column["name"] for column in columns]
        found = {self.cells.name(k): k for k in self.used if k not in self.dropped}
        # Some stored models have the names of a version 3 .npy file as Latin-1.
        garbled = {name.encode().decode("latin-1"): k for name, k in found.items()}
        found = garbled | _with_respellings(found, {*wanted, target} - {""})
        if absent := [repr(name) for name in wanted if name not in found]:
            lacks = f"lacks the column{'s' * (len(absent) > 1)} {_listed(absent)}, which the model was trained on"
            self.faults[f"{self.cells.file} {lacks} (it has {_listed([*map(repr, self.cells.names or ())])})"] = ""
        features = [(found[column["name"]], column) for column in columns if column["name"] in found]
        return features, found.get(target) if self.chosen is None else self.chosen

    def _match_positions(self) -> tuple[Features, int | None]:
        """The training file's layout, the same without its target, or else the features alone."""
        positions, at, width = self.known.positions, self.known.target_position, self.known.width
        present, chosen = self.used if self.cells.names else range(len(self.cells.columns)), self.chosen
        free = [k for k in present if k not in self.dropped and k != chosen]
        while len(free) > width and free[-1] not in self.used:
            free.pop()
        if len(free) == width != len(positions):
            free, chosen = [free[k] for k in positions], chosen if at is None else free[at]
        elif len(free) == width - 1 != len(positions) and at is not None:
            free = [free[k - (k > at)] for k in positions]
        elif len(free) != len(positions):
            needs = f"the model needs {len(positions)}, and perhaps a target"
            raise ValueError(f"{self.cells.file} has {len(free)} columns, but {needs}.")
        return list(zip(free, self.known.columns, strict=True)), chosen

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
            if (first := usual.setdefault(_plain(text), text)) != text:
                self.warn_once(texts.index(text), k, f"{text!r} counts as different from {first!r}.")

    def warn_once(self, row: int, k: int, message: str) -> None:
        if k not in self.warned:
            self.warned.add(k)
            warn(f"{self.cells.place(row, k)}: {message}")

    def complain(self, row: Any, k: int, fault: str, flag: str = "") -> None:
        self.faults[f"{self.cells.place(row, k)}: {fault}"] = flag

    def check_gaps(self, k: int, is_gap: Any, can_fill: bool = False) -> None:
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
        elif len(counts) > max(FEW_CATEGORIES, 0.7 * counts.total()) and not is_declared:
            kind = "numbers stored as text" if looks_numeric(next(iter(counts))) else "an identifier or a date"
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

    def known_target(self, k: int, like: Any) -> Array | None:
        """At prediction, a target with gaps counts as absent, and so does a one-class model's text."""
        labels = like.y if isinstance(like, Table) else getattr(like, "classes_", None)
        is_text = labels is not None and isinstance(labels[0], str)
        texts = self.texts(k, set(labels) if labels is not None and is_text else ())
        if not all(texts) or (getattr(like, "_estimator_type", "") == "outlier_detector" and not self.is_numeric(k)):
            return None
        is_text = is_text or (
            hasattr(like, "classes_") and not all(map(looks_numeric, texts))
        )  # the score then warns of them
        if not (is_text or self.has_commas):
            self.settle_decimal([k], self.decimal if self.decimal == "," else None)
        return np.array(texts, object) if is_text else self.target(k)

    def table(self, features: Features, at: int | None, y: Array | None, layout: TableLayout) -> Table:
        """Or one error with every fault."""
        parts = [self._encode(k, column) for k, column in features]
        if self.faults:
            first, *others = self.faults
            faults = _listed([first, *(fault.removeprefix(f"{self.cells.file}, ") for fault in others)], "; ")
            flags = " ".join(filter(None, dict.fromkeys(self.faults.values())))
            advice = "Correct the file, or add:" if all(self.faults.values()) else "For some of this, you can add:"
            raise ValueError(f"{faults}." + f" {advice} {flags}" * bool(flags))
        if sum(len(column["categories"] or []) for _, column in features) <= MOST_DENSE_CATEGORIES:
            X = np.ascontiguousarray(stack_rows(*map(to_dense, parts)).T)
        else:
            X = to_csr(stack_rows(*parts).T)
        return Table(X, y, layout.feature_names, None if at is None else self.cells.name(at), layout._asdict())

    def _encode(self, k: int, column: Column) -> Data:
        """The column's features, as rows."""
        if column["categories"] is None:
            self.check_gaps(k, is_gap := np.isnan(values := self.numbers(k)), column["fill"] == column["fill"])
            return np.where(is_gap, column["fill"], values)[None]
        codes, cells = {category: code for code, category in enumerate(column["categories"])}, self.cells.columns[k]
        texts = cells if isinstance(cells, Text) and not self.imputes else self.texts(k, codes)
        self.check_gaps(k, [not text for text in texts], True)
        found = np.array([codes.get(text or str(column["fill"]), -1) for text in texts])
        if len(new := np.flatnonzero(found < 0)):
            self.warn_once(new[0], k, f"{texts[new[0]]!r} was not seen in training. Such values count as no category.")
        rows = np.flatnonzero(found >= 0)
        return to_csr((np.ones(len(rows)), (found[rows], rows)), shape=(len(codes), len(texts)))
