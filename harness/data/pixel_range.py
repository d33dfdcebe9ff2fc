"""The values that stand for black and white in a data set's images of over 8 bits a sample.

Files rarely say how many of their bits are used. The range is therefore measured, once for the
whole data set, so that equal samples give equal pixels in every image.
"""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLEFORMAT, TiffImageFile

from harness.data.image_files import UnreadableError, opened
from harness.spec.dataset import PixelRange

STRAY_PIXELS = 0.001  # the share of an image's samples, at each end, that may be faulty
STRAY_IMAGES = 0.01  # the share of the images, at each end, that may lie outside the range
MEASURED_SIDE = 2048  # a larger image is measured on a regular sample of its pixels
STEPS = 16  # The ends are rounded outwards, so that adding an image seldom moves them.
FAINT = 1 / 16  # images that span less than this share of the range look blank
WHITES = (1.0, 256.0, 1024.0, 4096.0, 16384.0, 65536.0)  # of floats, and of 8 to 16 bits
OVERSHOOT = 1.125  # A sensor's offset or noise can lift samples a little above its nominal white.


def is_deep(image: Image.Image, content: bytes) -> bool:
    """Whether an image has over 8 bits a sample, and does not state their range, as PPM does."""
    if image.mode.startswith(("I", "F")):
        return (image.mode, image.format) != ("I", "PPM")
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImageFile):
        return 16 in image.tag_v2.get(BITSPERSAMPLE, ())
    return image.format == "PNG" and content[24] == 16  # the bit depth in the header


def samples(part: Image.Image, whole: Image.Image) -> NDArray[Any]:
    """Return the grey or colour samples of `part`, which is cut from the deep image `whole`."""
    values = np.asarray(part)
    if values.ndim == 3:  # Pillow keeps only the upper 8 bits of 16-bit colour.
        return values[..., :3].astype(np.uint16) * 256 + 128
    is_unsigned = isinstance(whole, TiffImageFile) and 1 in whole.tag_v2.get(SAMPLEFORMAT, (1,))
    # Pillow holds all 32-bit integers as signed.
    return values.view(np.uint32) if whole.mode == "I" and is_unsigned else values


def extremes(image: Image.Image) -> PixelRange:
    """Return the lowest and highest samples of a deep image, apart from a few stray ones."""
    size = (min(image.width, MEASURED_SIDE), min(image.height, MEASURED_SIDE))
    values = samples(image.resize(size, Image.Resampling.NEAREST), image)
    if not (finite := values[np.isfinite(values)]).size:
        raise UnreadableError("no pixel is a finite number")
    finite = _without_stuck(finite)
    low, high = _trimmed(finite, finite, STRAY_PIXELS)
    # In a nearly empty image, the few pixels that differ are the picture.
    return (low, high) if low < high else (float(finite.min()), float(finite.max()))


def _without_stuck(values: NDArray[Any]) -> NDArray[Any]:
    """Drop one value far above or below all others: a dead column, or a mark for missing data."""
    for end in (values.max(), values.min()):
        if 2 * len(rest := values[values != end]) > len(values):
            low, high = float(rest.min()), float(rest.max())
            if max(float(end) - high, low - float(end)) > 3 * (high - low) > 0:
                values = rest
    return values


def measure(content: bytes) -> PixelRange | None:
    """Return the `extremes` of an image file, or None if it is not deep or cannot be read."""
    try:
        with opened(content) as image:
            return extremes(image) if is_deep(image, content) else None
    except UnreadableError:
        return None


def common_range(images: Collection[PixelRange]) -> PixelRange | None:
    """Return the range for the images that have these extremes, or None if there are none."""
    if not images:
        return None
    lows, highs = np.array(list(images)).T
    low, high = _trimmed(lows, highs, STRAY_IMAGES)
    if low >= high:  # Blank images say nothing about the range.
        return 0.0, next((white for white in WHITES if high <= white), high)
    low = 0 if 0 < low <= high / 2 else low  # Only a narrow band of values is moved to black.
    step = 2 ** math.ceil(math.log2(high - low)) / STEPS
    return math.floor(low / step) * step, math.ceil(high / step) * step


def own_range(image: PixelRange) -> PixelRange:
    """Return the range for an image with these extremes, if its data set has none.

    That is the smallest usual bit depth that holds it, so that a dim image stays dim.
    """
    white = next((white for white in WHITES if image[1] <= OVERSHOOT * white), math.inf)
    is_usual = image[0] >= 0 and image[1] >= FAINT * white
    return (0.0, white) if is_usual else common_range([image]) or image


def is_faint(images: Collection[PixelRange], shown: PixelRange | None) -> bool:
    """Whether the images with these extremes look blank, when `shown` runs from black to white."""
    if not shown:
        return False
    lows, highs = np.array(list(images)).T
    ends = _trimmed(lows, highs, STRAY_IMAGES)
    low, high = np.clip(ends, *shown)
    return ends[0] < ends[1] and high - low < FAINT * (shown[1] - shown[0])


def _trimmed(lows: NDArray[Any], highs: NDArray[Any], share: float) -> PixelRange:
    """Return the lowest and highest values, without `share` of them and one at least, if many."""
    count = min(math.ceil(share * len(lows)), (len(lows) - 1) // 4)
    return float(np.partition(lows, count)[count]), float(np.partition(highs, ~count)[~count])
