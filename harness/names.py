"""Domain and class names, as folders spell them and as prompts need them."""

import re
import unicodedata


def fold(name: str) -> str:
    """The form in which `Real World`, `real_world` and `RealWorld` are equal."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold())


def spoken(name: str) -> str:
    """A class folder's name as words for a prompt: `Alarm_Clock` is "alarm clock"."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").lower().split())


def fill(prompt: str, class_name: str) -> str:
    """Not `str.format`: other braces in a prompt are text."""
    return prompt.replace("{}", class_name)
