"""JSON objects that carry a checksum of their own text, so that damage to them is detected."""

import hashlib
import json
import re
from typing import Any

_LAST_FIELD = re.compile(rb',"checksum":"([0-9a-f]{16})"\}\s*')


def with_checksum(text: str) -> bytes:
    """Add a last field, `checksum`, to the text of a JSON object that has at least one field."""
    body = text.encode(errors="backslashreplace").removesuffix(b"}")
    return body + f',"checksum":"{_checksum(body)}"}}'.encode()


def read_checked(content: bytes) -> tuple[dict[str, Any], bool]:
    """Parse a JSON object, and return it with whether it had a checksum.

    Raises ValueError if the text is not a JSON object, or does not match its checksum.
    """
    if not isinstance(document := json.loads(content), dict):
        raise ValueError("it is not a JSON object")
    if "checksum" not in document:
        return document, False
    field = _LAST_FIELD.fullmatch(content, content.rfind(b',"checksum":'))
    if not field or field[1].decode() != _checksum(content[: field.start()]):
        raise ValueError("its checksum does not match")
    del document["checksum"]
    return document, True


def _checksum(body: bytes) -> str:
    # Git and editors may convert line endings, which does not change the content.
    return hashlib.sha256(body.replace(b"\r\n", b"\n")).hexdigest()[:16]
