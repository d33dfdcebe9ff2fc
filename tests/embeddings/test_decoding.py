"""Decoding image files of every mode, including damaged ones."""

import hashlib
import io
import struct
import zlib
from functools import partial

import numpy as np
import pytest
from PIL import Image
from sweeping import CPU

from harness.data.collection import load_images
from harness.data.image_files import UnreadableError
from harness.data.keys import image_key
from harness.embeddings.cache import EmbeddingCache, Shard
from harness.embeddings.decoding import decode
from harness.embeddings.embed_missing import contents_of, embed_missing
from harness.embeddings.resolving import resolve
from harness.spec.dataset import Dataset
from harness.spec.sweep_file import Backbone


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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "HEIF"])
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


RAMP = np.tile(np.linspace(0, 1, 256), (4, 1))


def colour_png(samples):
    """A 16-bit RGB PNG, which Pillow cannot write."""

    def chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    rows = b"".join(b"\0" + np.repeat(row, 3).astype(">u2").tobytes() for row in samples)
    header = struct.pack(">IIBBBBB", *samples.shape[::-1], 16, 2, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*pair) for pair in chunks)


def grey(samples, dtype, kind="TIFF"):
    return saved(Image.fromarray(samples.astype(dtype)), kind)


DEEP = {
    "8-bits-in-16": grey(RAMP * 255, "u2"),
    "10-bits": grey(RAMP * 1023, "u2"),
    "12-bits": grey(RAMP * 4095, "u2"),
    "12-bits-big-endian": grey(RAMP * 4095, ">u2"),
    "12-bit-png": grey(RAMP * 4095, "u2", "PNG"),
    "14-bits": grey(RAMP * 16383, "u2"),
    "16-bits-in-32": grey(RAMP * 65535, "i4"),
    "31-bits": grey(RAMP * (2**31 - 1), "i4"),
    "signed": grey(RAMP * 4000 - 1000, "i4"),
    "float": grey(RAMP, "f4"),
    "float-to-255": grey(RAMP * 255, "f4"),
    "float-over-1": grey(RAMP * 1.5, "f4"),
    "float-tiny": grey(RAMP * 1e-4, "f4"),
    "float-with-nan": grey(np.where(RAMP == 0, np.nan, RAMP), "f4"),
    "float-pfm": grey(RAMP, "f4", "PPM"),
    "12-bit-colour": colour_png(RAMP * 4095),
    "14-bit-colour": colour_png(RAMP * 16383),
    "16-bit-colour": colour_png(RAMP * 65535),
}
COARSE = ("12-bit-colour", "float-tiny")  # Pillow drops bits, or the range is rounded up.


@pytest.mark.parametrize("name", DEEP)
def test_a_ramp_of_any_depth_runs_from_black_to_white_and_has_a_new_cache_key(name):
    seen = np.asarray(decode(DEEP[name]))[..., 0]
    np.testing.assert_allclose(seen, RAMP * 255, atol=17 if name in COARSE else 5)
    assert image_key(DEEP[name]) != hashlib.sha256(DEEP[name]).hexdigest()


def test_a_deep_image_that_would_be_blank_is_unreadable():
    with pytest.raises(UnreadableError, match="no pixel is a finite number"):
        decode(grey(RAMP * np.nan, "f4"))
    with pytest.raises(UnreadableError, match="at most 10 bits"):
        decode(colour_png(RAMP * 255))


def test_heic_is_decoded_and_rotated_once():
    picture, exif = Image.new("RGB", (64, 32), "red"), Image.Exif()
    picture.paste("blue", (0, 0, 32, 32))
    exif[0x0112] = 6
    heic, jpeg = (decode(saved(picture, kind, exif=exif.tobytes())) for kind in ("HEIF", "JPEG"))
    assert heic.size == jpeg.size == (32, 64)
    assert np.abs(np.asarray(heic, int) - np.asarray(jpeg, int)).mean() < 10


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "AVIF", "PPM"])
def test_an_ordinary_file_keeps_its_sha256_as_its_cache_key(kind):
    content = saved(Image.new("RGB", (8, 8), "red"), kind)
    assert image_key(content) == hashlib.sha256(content).hexdigest()


def test_cache_entries_from_the_earlier_decoding_are_not_used(tmp_path, own_cache, cluster):
    contents = {
        "a/x/deep.tif": DEEP["12-bits"],
        "a/y/heic.jpg": saved(Image.new("RGB", (32, 32), "red"), "HEIF"),
        "a/y/plain.png": saved(Image.new("RGB", (8, 8), "red")),
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    deep, heic, plain = (hashlib.sha256(content).hexdigest() for content in contents.values())
    checkpoint = resolve(Backbone(model="tiny-digits"))
    cache = EmbeddingCache(checkpoint.fingerprint(), "float32")
    fresh = checkpoint.loader(CPU)()(contents).vectors
    cache.add(Shard([deep, plain], np.zeros_like(fresh[:2]), {heic: "not an image"}))

    spec = Dataset(name="mine", root=tmp_path, prompts={"a": "a {}"})
    images = load_images(spec, ["a"]).images
    assert load_images(spec, ["a"]).images == images  # the second time, from the stored keys
    assert [image.sha256 for image in images] == [deep, heic, plain]
    embed_missing(cache, contents_of(images, []), partial(cluster.embed, checkpoint, CPU))
    served = cache.gather([image.digest for image in images])
    np.testing.assert_allclose(served[:2], fresh[:2], atol=1e-6)
    assert not served[2].any()
