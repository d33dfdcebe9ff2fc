"""Reading and writing durations and sizes."""

import re
from argparse import ArgumentTypeError

_SECONDS = {"h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d+(?:\.\d+)?) *(h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?) *"


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as `90s` or `1h30m`. A bare number is ambiguous."""
    given = text.strip().lower()
    amounts = re.findall(_AMOUNT, given) if re.fullmatch(f"(?:{_AMOUNT})+", given) else []
    if not (seconds := sum(float(number) * _SECONDS[unit[0]] for number, unit in amounts)):
        raise ArgumentTypeError(f"{text!r} should be a time above zero, such as 90s, 45m or 1h30m")
    return seconds


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def format_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(1, size / 1e6):.0f} MB"
