"""Interpreting the cells of a table of labels, as spreadsheets write them and people type them."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal

from harness.data.names import normalise_name

# A whole number as floats or digit grouping show it: 3.0, 3,0, 3.000e+00 or 1 003.
# 3,000 and 3.000 are ambiguous, and stay as they are.
_NUMBER = re.compile(r"-?\d+([.,](?!000$)0+|\.\d+[eE]\+\d\d)|[1-9]\d{0,2}( \d{3})+")
_NO_VALUE = re.compile(r"#N/A|#[A-Z/0]+[!?]|N/A|n/a|NaN|<NA>")
_NO_NUMBER = {"na", "nan", "null", "none", "inf", "infinity", "-", "?"}  # but possible class names


def tidy(cell: str) -> str:
    """Collapse white space, restore a whole number, and empty a mark for a missing value."""
    text = " ".join(cell.split())
    if _NUMBER.fullmatch(text):
        number = Decimal(text.replace(" ", "").replace(",", "."))
        return str(int(number)) if number == int(number) else text
    return "" if _NO_VALUE.fullmatch(text) else text


def value_key(value: str) -> str:
    """Normalise a typed value, so that `Cat`, `cat.` and its full-width form match."""
    return normalise_name(unicodedata.normalize("NFKC", tidy(value))).rstrip(".")


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each label to the most frequent spelling that matches it, or to "" if it means none."""
    words = {label for label in counts if label and not label.isdecimal()}
    is_numeric = len(words) < len(counts.keys() - {""}) and all(
        word.lower() in _NO_NUMBER for word in words
    )
    usual = dict.fromkeys(map(value_key, words), "") if is_numeric else {}
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), label)):
        usual.setdefault(value_key(label), label)
    return {label: usual[value_key(label)] for label in counts}
