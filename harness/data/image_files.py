"""Opening an image file, within limits that bound the memory which decoding it takes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

MAX_PIXELS = 150_000_000
# Resizing by the shorter side makes a thin image enormous: 1 by 3,000,000 becomes 150 gigapixels.
MAX_ASPECT = 1_000
MAX_BYTES = 700_000_000  # enough for the largest image, uncompressed

register_heif_opener()


class UnreadableError(Exception):
    """Raised when the bytes are not a complete, valid image."""


@contextmanager
def opened(file: bytes | Path) -> Iterator[Image.Image]:
    """Yield an image of which only the header has been read.

    Raise UnreadableError if it is past a limit, or if reading it fails inside the block.
    """
    size = len(file) if isinstance(file, bytes) else file.stat().st_size
    if size > MAX_BYTES:
        raise UnreadableError(f"over {MAX_BYTES:,} bytes")
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableError(f"over {MAX_PIXELS:,} pixels")
            if max(image.size) > MAX_ASPECT * min(image.size):
                raise UnreadableError(f"one side is over {MAX_ASPECT:,} times the other")
            yield image
    except UnidentifiedImageError:
        raise UnreadableError("not an image" if size else "empty") from None
    except (
        OSError,
        SyntaxError,
        ValueError,
        EOFError,
        RuntimeError,
        Image.DecompressionBombError,
    ) as error:
        raise UnreadableError(getattr(error, "strerror", None) or str(error)) from None
