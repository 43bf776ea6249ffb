"""Cells of CSV that a spreadsheet opens as they were meant."""

import re
import unicodedata

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)


def as_text(text: str) -> str:
    """The text, with a leading apostrophe if it would otherwise run as a formula."""
    bare = unicodedata.normalize("NFKC", text).lstrip()
    is_formula = bare.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not NUMBER.fullmatch(text) else text


def quoted(cell: str) -> str:
    """The cell, in quotes if it needs them.

    A semicolon or a tab does too, since some spreadsheets split there. The csv module knows only its one delimiter.
    """
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', cell) else cell
