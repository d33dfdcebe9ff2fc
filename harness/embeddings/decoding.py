"""Decoding an image file to RGB, as an image viewer would display it.

A change to the pixels that any file decodes to needs a new cache key: see `harness.data.keys`.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import numpy as np
from PIL import Image, ImageOps

from harness.data.image_files import UnreadableError, opened
from harness.data.keys import pixel_range_in
from harness.data.pixel_range import extremes, is_deep, own_range, samples
from harness.data.splits import Image as ImageFile
from harness.spec.dataset import PixelRange

STRIP_PIXELS = 4_000_000  # An image is converted in strips, so that no step copies all of it.
LARGE_PIXELS = 30_000_000  # A process holds only one image of this size at a time.
COLOUR_SPAN = 1024  # Pillow drops the lower 8 bits of colour, so this range leaves four levels.

_large_image = threading.Lock()


@contextmanager
def decoded(content: bytes, pixel_range: PixelRange | None = None) -> Iterator[Image.Image]:
    """Yield what `decode` returns. Other threads wait with their large images until it ends."""
    with opened(content) as image:
        is_large = image.width * image.height > LARGE_PIXELS
    with _large_image if is_large else nullcontext():
        yield (image := decode(content, pixel_range))
        image.close()


def decode(content: bytes, pixel_range: PixelRange | None = None) -> Image.Image:
    """Decode an image to RGB, applying EXIF rotation and making transparent areas white.

    `pixel_range` applies to an image of over 8 bits. Without one, it is measured on this image.
    """
    with opened(content) as image:
        image.load()
        deep = is_deep(image, content)
        pixel_range = (pixel_range or own_range(extremes(image))) if deep else None
    # Corrupt EXIF data raises many exception types, but the pixels are still usable.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "RGB" and not deep and not image.has_transparency_data:
        return image
    result, rows = Image.new("RGB", image.size), 1 + STRIP_PIXELS // image.width
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if pixel_range:
            strip = _scaled(strip, image, *pixel_range)
        elif image.mode == "I":  # a PPM file, which Pillow has scaled to 16 bits
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        if strip.has_transparency_data:
            white = Image.new("RGBA", strip.size, "white")
            strip = Image.alpha_composite(white, strip.convert("RGBA"))
        result.paste(strip.convert("RGB"), (0, top))
    return result


def _scaled(strip: Image.Image, whole: Image.Image, black: float, white: float) -> Image.Image:
    """Convert part of a deep image to 8 bits. Pillow would clip grey to the range 0 to 255."""
    values = samples(strip, whole).astype(np.float64)
    if values.ndim == 3 and white - black <= COLOUR_SPAN:
        raise UnreadableError("16-bit colour that uses at most 10 bits; save it with 8 bits")
    levels = (np.nan_to_num(values, nan=black).clip(black, white) - black) * (256 / (white - black))
    scaled = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    if strip.mode == "RGBA":
        scaled.putalpha(strip.getchannel("A"))
    return scaled


def why_unreadable(image: ImageFile) -> str | None:
    """Return the reason that an image file cannot be decoded, or None if it can."""
    try:
        with decoded(image.path.read_bytes(), pixel_range_in(image.digest)):
            return None
    except UnreadableError as error:
        return str(error)
