"""Interpreting the cells of a table of labels, as spreadsheets write them and people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal

from harness.errors import abridge
from harness.spec.names import normalise_name

# A whole number as floats or digit grouping show it: 3.0, 3,0, 3.000e+00 or 1 003.
# 3,000 and 3.000 are ambiguous, and stay as they are.
_NUMBER = re.compile(r"-?\d+([.,](?!000$)0+|\.\d+[eE]\+\d\d)|[1-9]\d{0,2}( \d{3})+")
_NO_VALUE = re.compile(r"#N/A|#[A-Z/0]+[!?]|N/A|n/a|NaN|<NA>")
# These marks can mean that a value is missing, but can also be class names.
_MARKS = {"na", "nan", "null", "-", "?"}
_NO_NUMBER = {*_MARKS, "none", "inf", "infinity"}
_FLAGS = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False}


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


def as_flag(cell: str) -> bool | None:
    """Read a cell that marks a class. Return None if it is neither a 0 or 1 nor a word for one."""
    with suppress(ValueError):
        cell = f"{float(cell):g}".replace("nan", "0")
    return _FLAGS.get(value_key(cell) or "0")


def may_be_missing(value: str) -> bool:
    """Whether a value, such as `NA` or `none`, is one that some programs write for no value."""
    return value.lower() in _NO_NUMBER


def read_labels(
    counts: Counter[str], confirmed: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """Map each label to its most frequent spelling, or to "" if it means none. Also return doubts.

    `confirmed` are the labels that the user named as classes.
    """
    labels = sorted(filter(None, counts), key=lambda label: (-counts[label], len(label), label))
    known = set(map(value_key, confirmed))
    marks = [label for label in labels if may_be_missing(label) and value_key(label) not in known]
    rest = [label for label in labels if not may_be_missing(label)]
    is_numeric = len(rest) > 1 and all(label.removeprefix("-").isdecimal() for label in rest)

    def shown(own: list[str]) -> str:
        return abridge(f"{one} ({counts[one]:,} row{'s' * (counts[one] != 1)})" for one in own)

    doubts = []
    if missing := marks * is_numeric:
        doubts.append(
            f"among labels that are numbers, these are read as no label: {shown(missing)}. "
            "If one is a class, name it in dataset.class_names."
        )
    elif doubtful := [label for label in marks if label.lower() in _MARKS]:
        doubts.append(
            f"these labels are read as classes, but may mean no label: {shown(doubtful)}. "
            "List the true classes in dataset.classes."
        )
    groups: dict[str, list[str]] = {}
    for label in (label for label in labels if label not in missing):
        groups.setdefault(value_key(label), []).append(label)
    if merged := [own for own in groups.values() if len(own) > 1]:
        doubts.append(
            "labels that differ only in case, spacing or punctuation are read as one class: "
            f"{abridge(' = '.join(own) for own in merged)}. If they are different classes, give "
            "them different words in the table."
        )
    usual = {label: own[0] for own in groups.values() for label in own}
    return {label: usual.get(label, "") for label in counts}, doubts
