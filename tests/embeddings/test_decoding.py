"""Decoding image files of every mode, including damaged ones."""

import io

import numpy as np
import pytest
from PIL import Image

from harness.embeddings.decoding import UnreadableError, decode


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(Image.new("L", (4, 4), 100)), (100, 100, 100)),
        (saved(Image.fromarray(np.full((4, 4), 100 * 256, np.uint16))), (100, 100, 100)),
        (b"P5 4 4 65535 " + bytes([100, 0]) * 16, (100, 100, 100)),
        (saved(Image.new("RGB", (4, 4), (204, 0, 0)).convert("P")), (204, 0, 0)),
        (saved(Image.new("P", (4, 4)), transparency=0), (255, 255, 255)),
        (saved(Image.new("RGBA", (4, 4), (9, 9, 9, 0))), (255, 255, 255)),
        (saved(Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
        (saved(Image.new("L", (4, 4), 100), "JPEG", exif=b"Exif\0\0nonsense"), (100, 100, 100)),
    ],
    ids=[
        "grey",
        "16-bit",
        "16-bit-pgm",
        "palette",
        "clear-palette",
        "clear",
        "cmyk",
        "broken-exif",
    ],
)
def test_every_mode_decodes_to_its_displayed_colour(content, colour):
    assert decode(content).getpixel((1, 1)) == colour


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode(saved(Image.new("RGB", (8, 2)), "JPEG", exif=exif)).size == (2, 8)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_unreadable_image_gives_the_reason():
    whole = saved(Image.effect_noise((64, 64), 50), "JPEG")
    huge = b"P4 13000 13000 "
    for content, reason in [
        (b"", "empty"),
        (b"<html>", "not an image"),
        (whole[:900], "truncated"),
        (huge, "over 150"),
    ]:
        with pytest.raises(UnreadableError, match=reason):
            decode(content)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF"])
@pytest.mark.filterwarnings("ignore")
def test_a_file_damaged_anywhere_decodes_or_is_unreadable(kind):
    whole, unreadable = saved(Image.effect_noise((32, 32), 50).convert("RGB"), kind), 0
    for cut in range(0, len(whole), len(whole) // 20):
        for content in (whole[:cut], whole[:cut].ljust(len(whole), b"\0")):
            try:
                assert decode(content).mode == "RGB"
            except UnreadableError:
                unreadable += 1
    assert unreadable > 5
