"""Embedding images and texts from Python."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from sweeping import CPU, prepared_from, resources_of, write_sweep

from harness import api
from harness.embeddings.cache import EmbeddingCache
from harness.embeddings.resolving import resolve
from harness.pipeline.embedding import groups
from harness.spec.sweep_file import Backbone

NOISE = np.random.default_rng(0).integers(0, 256, (40, 30, 4), np.uint8)


def load(**options):
    return api.load_backbone("tiny-digits", device="cpu", precision="float32", **options)


def shards(cache):
    return sorted(cache.glob("embeddings-*/*/*.safetensors"))


@pytest.fixture(scope="module")
def clip():
    return load(cache=False)


def test_embeddings_equal_those_of_rays_workers_and_are_found_in_their_cache(
    tmp_path, own_cache, cluster, clip
):
    resources = resources_of(write_sweep(tmp_path, methods=["zero_shot_generic"]))
    prepared_from(resources, cluster)
    [group], before = groups(resources, CPU), shards(own_cache)
    images = group.images[::-7]
    expected = group.cache.gather([image.digest for image in images])
    assert np.array_equal(clip.embed_images(image.path for image in images), expected)
    assert np.array_equal(load().embed_images([image.path for image in images]), expected)
    assert np.array_equal(clip.embed_texts(group.texts), load().embed_texts(group.texts))
    assert shards(own_cache) == before


def test_every_form_of_an_image_gives_the_same_embedding(clip, paths):
    path, expected = paths[0], clip.embed_images(paths[:1])
    pixels = np.array(Image.open(path).convert("RGB"))
    forms = [path, str(path), path.read_bytes(), Image.open(path), pixels, torch.tensor(pixels)]
    for form in [*forms, pixels[None], np.array([str(path)]), pixels[::-1].copy()[::-1]]:
        assert np.array_equal(clip.embed_images(form), expected)
    assert np.array_equal(clip.embed_images(forms), expected.repeat(len(forms), axis=0))
    grey = pixels[..., 0]
    assert np.array_equal(clip.embed_images(grey), clip.embed_images(grey[..., None]))
    assert len(clip.embed_images([])) == len(clip.embed_texts([])) == 0
    assert clip.embed_texts("a 7").shape == expected.shape


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, "png") for mode in ("RGBA", "LA", "P", "1", "I;16")),
        *((mode, "jpg") for mode in ("RGB", "CMYK")),
        *((mode, "tif") for mode in ("F", "I")),
    ],
)
def test_an_opened_image_is_treated_as_its_file_is(clip, tmp_path, mode, suffix):
    image = Image.fromarray(NOISE[..., 0].astype(np.uint16) * 200)
    image = image if mode == "I;16" else Image.fromarray(NOISE).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = 6  # rotated by a quarter turn
    image.save(path := tmp_path / f"image.{suffix}", exif=exif)
    with Image.open(path) as opened:
        assert np.array_equal(*clip.embed_images([path, opened]))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("gone.jpg", r"No such file or directory \(gone.jpg\)"),
        (".", "it is a folder"),
        (os.devnull, "not a regular file"),
        (b"text", "not an image"),
        (None, "its type is NoneType"),
        (NOISE / 255, "should be uint8"),
        (NOISE.transpose(2, 0, 1), r"not uint8 with the shape \(4, 40, 30\)"),
    ],
)
def test_an_unusable_image_is_named(clip, image, message):
    with pytest.raises(ValueError, match=f"image 1 cannot be read: .*{message}"):
        clip.embed_images([NOISE, image])


def test_other_bad_input_is_explained(clip):
    with pytest.raises(ValueError, match="text 1 should be a string, not bytes"):
        clip.embed_texts(["a", b"b"])
    with pytest.raises(api.InputError, match=r"precision: cannot be float16; did you mean"):
        api.load_backbone("tiny-digits", precision="float16")
    with pytest.raises(api.InputError, match="did you mean tiny-digits"):
        api.load_backbone("tiny-digit")


def test_a_timm_backbone_embeds_only_images(tmp_path):
    timm.models.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    backbone = api.load_backbone(f"timm:local-dir:{tmp_path}", cache=False)
    assert np.linalg.norm(backbone.embed_images(NOISE)) == pytest.approx(1)
    with pytest.raises(api.InputError, match="it embeds images only"):
        backbone.embed_texts("a dog")


def test_only_new_images_are_added_to_the_cache(own_cache, paths):
    load(cache=False).embed_images(paths)
    assert shards(own_cache) == []
    expected = load().embed_images(paths)
    assert np.array_equal(load().embed_images(paths[::-1]), expected[::-1])
    assert len(shards(own_cache)) == 1


def test_a_cache_that_cannot_be_written_does_not_stop_embedding(own_cache, clip, paths, caplog):
    own_cache.touch()  # Unlike a read-only folder, this also stops root.
    assert np.array_equal(load().embed_images(paths), clip.embed_images(paths))
    assert "not being cached" in caplog.text


def test_embedding_does_not_wait_for_a_sweep_that_holds_the_cache(own_cache, clip, paths, caplog):
    load().embed_images(paths[:3])
    cache = EmbeddingCache(resolve(Backbone(model="tiny-digits")).fingerprint(), "float32")
    with cache.writing(pytest.fail):
        assert np.array_equal(load().embed_images(paths), clip.embed_images(paths))
    assert "another program is writing" in caplog.text
    assert len(shards(own_cache)) == 1


def test_threads_can_share_a_backbone(own_cache, clip, paths):
    with ThreadPoolExecutor(4) as threads:
        rows = list(threads.map(load().embed_images, paths))
    assert np.array_equal(np.concatenate(rows), clip.embed_images(paths))


NOTEBOOK = """
import json, sys, torch
from harness import api

def state():
    backends = torch.backends
    found = [torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()]
    found += [o.fp32_precision for o in (backends.cuda.matmul, backends.cudnn.conv)]
    return [*found, backends.mkldnn.matmul.fp32_precision, torch.get_rng_state().tolist(), {read}]

torch.set_num_threads(3)
torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)
{setting}
before = state()
with torch.autocast("cpu"):
    clip = api.load_backbone("tiny-digits", device="cpu", precision="float32", cache=False)
    vectors = [*clip.embed_images(sys.argv[1]).tolist(), *clip.embed_texts("a 7").tolist()]
assert state() == before
assert "ray" not in sys.modules
print(json.dumps(vectors))
"""


@pytest.mark.parametrize(
    ("setting", "read"),
    [
        (
            "torch.set_float32_matmul_precision('medium')",
            "torch.get_float32_matmul_precision(), backends.cudnn.allow_tf32",
        ),
        ("torch.backends.fp32_precision = 'tf32'", "backends.fp32_precision"),
    ],
)
def test_torchs_settings_are_kept_and_change_no_embedding(clip, paths, setting, read):
    program = NOTEBOOK.format(setting=setting, read=read)
    done = subprocess.run([sys.executable, "-c", program, paths[0]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = [*clip.embed_images(paths[0]).tolist(), *clip.embed_texts("a 7").tolist()]
    assert json.loads(done.stdout) == expected
