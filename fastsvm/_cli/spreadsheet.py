"""Cells of CSV that a spreadsheet opens as they were meant."""

import re
import unicodedata

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)


def as_text(text: str) -> str:
    """A leading apostrophe keeps what would be a formula from running."""
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@")) or text[:1] in (
        "\t",
        "\r",
    )
    return f"'{text}" if is_formula and not NUMBER.fullmatch(text) else text


def quoted(cell: str) -> str:
    """Also for a semicolon or a tab, at which some spreadsheets split. The csv module knows only its one delimiter."""
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', cell) else cell
