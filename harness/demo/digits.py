"""Digits in four styles: a small data set with real shifts between its domains.

The handwritten ones are scikit-learn's copy of the UCI data set "Optical Recognition of Handwritten
Digits" (E. Alpaydin and C. Kaynak, 1998). The others are drawn with Pillow's built-in font.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Literal

import numpy as np
from PIL import Image, ImageChops, ImageColor, ImageDraw, ImageFilter, ImageFont
from sklearn.datasets import load_digits

from harness.demo import PROMPTS

SIZE = 32
PER_CLASS = 20
# Pillow draws lines without antialiasing, so draw large and shrink.
CANVAS = 2 * SIZE

# The tiny model is trained only on "pretraining", which shares no scan or seed with "demo".
Part = Literal["demo", "pretraining"]
Colour = tuple[int, ...]

_font = cache(ImageFont.load_default)


def write_digits(root: Path) -> None:
    """Write `<root>/<domain>/<class>/<nnn>.png`, the same 800 images every time."""
    for domain in PROMPTS:
        for digit in range(10):
            folder = root / domain / str(digit)
            folder.mkdir(parents=True, exist_ok=True)
            for number, image in enumerate(draw_digits("demo", domain, digit, PER_CLASS)):
                image.save(folder / f"{number:03}.png")


def draw_digits(part: Part, domain: str, digit: int, count: int) -> Iterator[Image.Image]:
    """Yield `count` RGB images of one digit in one style."""
    rng = Random(f"{part}/{domain}/{digit}")
    for number in range(count):
        if domain == "handwritten":
            pool = scans(part, digit)
            image = _handwritten(pool[number % len(pool)], rng)
        else:
            image = _RENDERERS[domain](digit, rng)
        yield _add_noise(image.reduce(CANVAS // SIZE), rng)


def scans(part: Part, digit: int) -> Sequence[Image.Image]:
    """Return the 8×8 handwritten scans of one digit that belong to `part`."""
    pool = _all_scans()[digit]
    return pool[:PER_CLASS] if part == "demo" else pool[PER_CLASS:]


@cache
def _all_scans() -> list[list[Image.Image]]:
    data = load_digits()
    pixels = (data.images * 255 / 16).astype(np.uint8)
    return [[Image.fromarray(scan) for scan in pixels[data.target == d]] for d in range(10)]


def _handwritten(scan: Image.Image, rng: Random) -> Image.Image:
    """Draw a scan in light grey on a dark background."""
    side = rng.randint(42, 56)
    mask = Image.new("L", (CANVAS, CANVAS))
    mask.paste(scan.resize((side, side), Image.Resampling.BICUBIC), ((CANVAS - side) // 2,) * 2)
    return _paint(mask, rng, ink=_grey(rng, 180, 255), background=_grey(rng, 0, 60))


def _printed(digit: int, rng: Random) -> Image.Image:
    """Draw a dark digit on a light background."""
    mask = _glyph(digit, rng, stroke=rng.randint(0, 2))
    return _paint(mask, rng, ink=_grey(rng, 0, 80), background=_grey(rng, 200, 255))


def _outlined(digit: int, rng: Random) -> Image.Image:
    """Draw a digit's white outline on a blue background."""
    solid = _glyph(digit, rng, stroke=rng.randint(3, 4))
    mask = ImageChops.subtract(solid, solid.filter(ImageFilter.MinFilter(5)))
    background = _hue(rng.uniform(200, 235), value=rng.uniform(45, 70))
    return _paint(mask, rng, ink=_grey(rng, 220, 255), background=background)


def _coloured(digit: int, rng: Random) -> Image.Image:
    """Draw a digit in one bright colour on another."""
    mask = _glyph(digit, rng, stroke=rng.randint(1, 3))
    hue = rng.uniform(0, 360)
    ink = _hue(hue, value=rng.uniform(80, 100))
    background = _hue(hue + rng.uniform(90, 270), value=rng.uniform(60, 100))
    return _paint(mask, rng, ink=ink, background=background)


_RENDERERS = {"printed": _printed, "outlined": _outlined, "coloured": _coloured}


def _glyph(digit: int, rng: Random, stroke: int) -> Image.Image:
    mask = Image.new("L", (CANVAS, CANVAS))
    font = _font(rng.randint(34, 62))
    ImageDraw.Draw(mask).text(
        (CANVAS / 2, CANVAS / 2), str(digit), 255, font, anchor="mm", stroke_width=stroke
    )
    return mask


def _paint(mask: Image.Image, rng: Random, ink: Colour, background: Colour) -> Image.Image:
    """Distort, scratch and colour a digit, so that the model makes errors for a method to fix."""
    mask = _random_affine(mask, rng)
    pen = ImageDraw.Draw(mask)
    for _ in range(rng.randint(1, 4)):
        ends = [rng.uniform(0, CANVAS) for _ in range(4)]
        pen.line(ends, fill=rng.choice((0, 160)), width=rng.randint(1, 3))
    image = Image.new("RGB", mask.size, background)
    image.paste(ink, mask=mask)
    return image


def _random_affine(mask: Image.Image, rng: Random) -> Image.Image:
    """Randomly shear and rotate a mask about its centre, and shift it."""
    angle, slant = math.radians(rng.uniform(-20, 20)), rng.uniform(-0.25, 0.25)
    cos, sin = math.cos(angle), math.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) @ np.array([[1, slant], [0, 1]])
    centre = np.full(2, CANVAS / 2)
    offset = centre - linear @ centre + [rng.uniform(-7, 7), rng.uniform(-5, 5)]
    affine = np.column_stack([linear, offset]).ravel().tolist()
    return mask.transform(mask.size, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)


def _add_noise(image: Image.Image, rng: Random) -> Image.Image:
    noise = np.frombuffer(rng.randbytes(SIZE * SIZE), np.int8).reshape(SIZE, SIZE, 1) / 128
    pixels = np.asarray(image) + rng.uniform(4, 24) * noise
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _grey(rng: Random, low: int, high: int) -> Colour:
    return (rng.randint(low, high),) * 3


def _hue(degrees: float, value: float) -> Colour:
    return ImageColor.getrgb(f"hsv({degrees % 360:.0f},85%,{value:.0f}%)")
