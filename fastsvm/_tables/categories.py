"""Which known category a text is, where it is not spelled as it was in training."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from fastsvm._tables import dates
from fastsvm._tables.matching import plain

DECIMAL = re.compile(r"[-+]?\d+(?:[.,]\d+)?", re.ASCII)
BOOLEANS = {"0": "false", "1": "true"}


def find_codes(texts: Iterable[str], categories: Sequence[str], is_typed_text: bool) -> dict[str, int]:
    """The place of each text that is a category, or that can only mean one. A container's text is never a number."""
    codes = {category: code for code, category in enumerate(categories)}
    strangers = [text for text in texts if text and text not in codes]
    if not strangers:
        return codes
    meanings = plain if is_typed_text else _meaning
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for code, category in enumerate(categories):
        alike[meanings(category)].append(code)
    is_boolean = alike.keys() <= {*BOOLEANS, *BOOLEANS.values()}
    for text in strangers:
        meaning = meanings(text)
        if is_boolean and meaning not in alike:
            meaning = next((a if b == meaning else b for a, b in BOOLEANS.items() if meaning in (a, b)), meaning)
        if len(alike.get(meaning, ())) == 1:
            codes[text] = alike[meaning][0]
    return codes


def _meaning(text: str) -> Hashable:
    """A key that spellings of one value share: 2 and 2.0, 0.10 and its float32, one moment, or any letter case."""
    if DECIMAL.fullmatch(text):
        whole, _, fraction = text.replace(",", ".").partition(".")
        return (whole, f"{float('0.' + fraction):.6g}") if fraction.strip("0") else whole
    hours = dates.hours(text)
    if not math.isnan(hours):
        return "hours", hours
    days = dates.days(text, None)
    return plain(text) if math.isnan(days) else ("days", days)
