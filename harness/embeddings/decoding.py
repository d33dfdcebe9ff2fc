"""Decoding an image file to RGB, as an image viewer would display it.

A change to the pixels that any file decodes to needs a new cache key: see `harness.data.keys`.
"""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLEFORMAT, TiffImageFile
from pillow_heif import register_heif_opener

MAX_PIXELS = 150_000_000
# The values that commonly stand for white: 1 in floats, and the largest value of 8 to 16 bits.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
DARK = 1 / 16  # a picture whose brightest value is below this fraction of white looks blank

register_heif_opener()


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
    if image.mode.startswith(("I", "F")):
        image = _scale_grey(image)
    elif _has_16_bit_colour(image, content):
        image = _scale_colour(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _scale_grey(image: Image.Image) -> Image.Image:
    """Convert grey samples of over 8 bits to 8 bits. Pillow would clip them to the range 0 to 255.

    Files rarely say how many of their bits are used, so white is the first of `WHITES` that no
    sample exceeds. Samples that fit none of these ranges are stretched from black to white.
    """
    samples = np.asarray(image)
    if (image.mode, image.format) == ("I", "PPM"):  # its header states the range
        return Image.fromarray((samples >> 8).astype(np.uint8))
    is_unsigned = isinstance(image, TiffImageFile) and 1 in image.tag_v2.get(SAMPLEFORMAT, (1,))
    if image.mode == "I" and is_unsigned:  # Pillow holds all 32-bit integers as signed
        samples = samples.view(np.uint32)
    if not (finite := samples[np.isfinite(samples)]).size:
        raise UnreadableError("no pixel is a finite number")
    low, high = float(finite.min()), float(finite.max())
    samples = np.nan_to_num(samples.astype(np.float64), nan=low, neginf=low, posinf=high)
    white = next((white for white in WHITES if high <= white), np.inf)
    if low < high and (low < 0 or high < DARK * white):
        scaled = (samples - low) / (high - low) * 255
    else:
        scaled = samples * (255 if white == 1 else 256 / (white + 1))
    return Image.fromarray(scaled.clip(0, 255).astype(np.uint8))


def _has_16_bit_colour(image: Image.Image, content: bytes) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImageFile):
        return 16 in image.tag_v2.get(BITSPERSAMPLE, ())
    return image.format == "PNG" and content[24] == 16  # the bit depth in the header


def _scale_colour(image: Image.Image) -> Image.Image:
    """Brighten 16-bit colour that uses only 12 or 14 bits. Pillow keeps the upper 8 of the 16."""
    samples = np.array(image)
    if (high := samples[..., :3].max()) < 4:
        raise UnreadableError("16-bit colour that uses at most 10 bits; save it with 8 bits")
    samples[..., :3] *= 17 if high < 16 else 4 if high < 64 else 1
    return Image.fromarray(samples)


def why_unreadable(path: Path) -> str | None:
    """Return the reason that an image file cannot be decoded, or None if it can."""
    try:
        decode(path.read_bytes())
    except UnreadableError as error:
        return str(error)
    return None
