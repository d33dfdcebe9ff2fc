"""Domain and class names, as folders spell them and as prompts need them."""

import re
import unicodedata

from harness.schema.sweep_file import Prompts

MAX_NAME_BYTES = 200  # file systems allow 255


def fold(name: str) -> str:
    """The form in which `Real World`, `real_world`, `real-world` and `RealWorld` are equal."""
    # Only a hyphen between letters is a word break: `1-2` is not `12`.
    breaks = r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])"
    return re.sub(breaks, "", unicodedata.normalize("NFC", printable(name)).casefold())


def spoken(name: str) -> str:
    """A class folder's name as words for a prompt: `Alarm_Clock` is "alarm clock"."""
    return " ".join(unicodedata.normalize("NFC", printable(name)).replace("_", " ").lower().split())


def printable(name: str) -> str:
    """A file's name can hold bytes that are not text."""
    return name.encode(errors="replace").decode()


def plain_name(name: str) -> str:
    """A name from the data as one step of a path, which discovery will not take for a stray."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)
    name = name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore").strip(". ")
    return "_" if name in ("", "__MACOSX") else name


def fill(prompt: str, class_name: str) -> str:
    """Not `str.format`: other braces in a prompt are text."""
    return prompt.replace("{}", class_name)


def each(prompts: Prompts) -> tuple[str, ...]:
    return (prompts,) if isinstance(prompts, str) else prompts
