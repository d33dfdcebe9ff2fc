"""Normalising domain and class names for comparison, file paths and prompts."""

import re
import unicodedata
from contextlib import suppress
from itertools import pairwise

from harness.spec.fields import Prompts

MAX_NAME_BYTES = 200  # file systems allow 255
# Where a word starts inside a name whose letters are written as A or a, by their case. It divides
# `SeaLake` and `USBStick`, but not `iPod`, `TShirt` or `DVDs`.
_WORD_START = re.compile(r"(?<=[Aa]a)(?=A)|(?<=AA)(?=Aaa)")


def normalise_name(name: str) -> str:
    """Normalise a name so that `Real World`, `real_world`, `real-world` and `RealWorld` match."""
    # A hyphen separates words only between letters, so `1-2` does not match `12`.
    breaks = r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])"
    return re.sub(breaks, "", unicodedata.normalize("NFC", printable(name)).casefold())


def as_words(name: str) -> str:
    """Convert a folder's name to words: `Alarm_Clock` and `AlarmClock` become "alarm clock"."""
    text = unicodedata.normalize("NFC", printable(name)).replace("_", " ")
    cases = "".join("A" if c.isupper() else "a" if c.islower() else " " for c in text)
    starts = [0, *(match.start() for match in _WORD_START.finditer(cases)), len(text)]
    return " ".join(" ".join(text[a:b] for a, b in pairwise(starts)).lower().split())


def words_in(name: str) -> list[str]:
    """Divide a name into lower-case words and numbers: `trainLabels_v2` has four."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", printable(name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def is_code(name: str) -> bool:
    """Whether a name is a number or an identifier, such as `n01443537`, and not plain words."""
    return bool(re.search(r"\d", name)) or not re.search(r"[^\W_]", name)


def printable(name: str) -> str:
    """Read a file name as UTF-8 in any locale, replacing undecodable bytes with `?`."""
    with suppress(UnicodeError):
        return name.encode(errors="surrogateescape").decode()
    return name.encode(errors="replace").decode()


def safe_filename(name: str) -> str:
    """Sanitise a name into a single path component that image discovery will not ignore."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)
    name = name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore").strip(". ")
    return "_" if name in ("", "__MACOSX") else name


def fill_prompt(prompt: str, class_name: str) -> str:
    """Replace `{}` in a prompt with the class name. Unlike `str.format`, keep other braces."""
    return prompt.replace("{}", class_name)


def as_tuple(prompts: Prompts) -> tuple[str, ...]:
    """Return a single prompt, or several, as a tuple."""
    return (prompts,) if isinstance(prompts, str) else prompts
