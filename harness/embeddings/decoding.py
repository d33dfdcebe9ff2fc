"""Decoding an image file to RGB, as an image viewer would display it."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 150_000_000


class UnreadableError(Exception):
    """Raised when the bytes are not a complete, valid image."""


def decode(content: bytes) -> Image.Image:
    """Decode an image to RGB, applying EXIF rotation and making transparent areas white."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content))
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableError(f"over {MAX_PIXELS:,} pixels")
        image.load()
    except UnidentifiedImageError:
        raise UnreadableError("not an image" if content else "empty") from None
    except (
        OSError,
        SyntaxError,
        ValueError,
        EOFError,
        RuntimeError,
        Image.DecompressionBombError,
    ) as error:
        raise UnreadableError(str(error)) from None
    # Corrupt EXIF data raises many exception types, but the pixels are still usable.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        # Pillow would clip 16-bit grey at 255, which turns the picture white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def why_unreadable(path: Path) -> str | None:
    """Return the reason that an image file cannot be decoded, or None if it can."""
    try:
        decode(path.read_bytes())
    except UnreadableError as error:
        return str(error)
    return None
