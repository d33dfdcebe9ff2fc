"""Images of over 8 bits share one range, and huge or thin images take bounded memory."""

import io
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sweeping import run_in_process, write_sweep

from harness import api, demo
from harness.data.collection import load_images
from harness.embeddings.decoding import decode
from harness.errors import InputError
from harness.spec.dataset import Dataset

DOMAINS = ("printed", "outlined")


def png(samples):
    Image.fromarray(samples).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def run(folder, digits, convert, *assignments):
    """Run GDA on the digits in grey, after `convert(samples, domain)` has changed each image."""
    for domain in DOMAINS:
        for path in digits.glob(f"{domain}/*/*.png"):
            (new := folder / "set" / path.relative_to(digits)).parent.mkdir(
                parents=True, exist_ok=True
            )
            new.write_bytes(png(convert(np.array(Image.open(path).convert("L")), domain)))
    dataset = {"name": "mine", "root": "set", "prompts": {d: demo.PROMPTS[d] for d in DOMAINS}}
    keys = {"scenarios": [{"sources": ["printed"], "target": "outlined"}], "whole_target": True}
    path = write_sweep(folder, dataset=dataset, methods=["gda"], trials=1, seeds=[0], **keys)
    return run_in_process(path, *assignments)


def twelve_bits(samples, domain):
    return samples.astype(np.uint16) * 16


def with_hot_pixel(samples, domain):
    deep = twelve_bits(samples, domain)
    deep[0, 0] = 65535 if domain == "outlined" else deep[0, 0]
    return deep


def accuracy(done):
    return done.cells["gda"].model.accuracy["outlined"]


def test_twelve_bits_score_like_eight_even_with_a_hot_pixel_in_each_image(tmp_path, digits):
    plain = run(tmp_path / "plain", digits, lambda samples, domain: samples)
    hot = run(tmp_path / "hot", digits, with_hot_pixel)
    assert accuracy(hot) == pytest.approx(accuracy(plain), abs=5)
    assert accuracy(plain) > 50


def test_the_model_decodes_new_images_with_its_data_sets_range(tmp_path, digits):
    model = api.load_model(run(tmp_path, digits, twelve_bits).models["gda"])
    picture = np.array(Image.open(min(digits.glob("printed/7/*"))).convert("L"))
    for dimmed in (picture, picture // 5, picture // 20):
        deep, plain = model.backbone.embed_images([png(twelve_bits(dimmed, "")), png(dimmed)])
        np.testing.assert_allclose(deep, plain, atol=1e-6)


def test_the_key_sets_the_range_and_the_cache_keeps_ranges_apart(tmp_path, digits):
    measured = run(tmp_path, digits, twelve_bits)
    dark = run(tmp_path, digits, twelve_bits, "dataset.pixel_range=[0, 131072]")
    assert accuracy(dark) < accuracy(measured) - 10
    assert "almost blank" in dark.tables
    paths = sorted(tmp_path.glob("set/outlined/7/*"))
    clip = api.load_backbone("tiny-digits", pixel_range=(0, 131072))
    ours = api.load_model(dark.models["gda"]).backbone.embed_images(paths)
    np.testing.assert_array_equal(ours, clip.embed_images(paths))
    for wrong in ("[9, 1]", "[0, inf]", "4095"):
        with pytest.raises(InputError, match=r"dataset\.pixel_range"):
            run_in_process(tmp_path / "sweep.yaml", f"dataset.pixel_range={wrong}")


@pytest.mark.parametrize("seed", range(10))
def test_the_range_holds_most_samples_tightly_whatever_the_units(tmp_path, seed):
    random = np.random.default_rng(seed)
    span = 10 ** random.uniform(-4, 6)
    low = span * random.choice([0, -0.3, 20])
    for number in range(20):
        samples = low + span * random.uniform(0, 100 if number == 0 else 1, (16, 16))
        samples[0, 0] = low + 1000 * span
        (path := tmp_path / f"a/{'xy'[number % 2]}/{number}.tif").parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(samples.astype(np.float32)).save(path)
    found = load_images(Dataset(name="mine", root=tmp_path, prompts={"a": "a {}"}), ["a"])
    np.testing.assert_allclose(found.pixel_range, (low, low + span), atol=span / 8)


@pytest.mark.parametrize("stuck", [65535, -9999])
def test_a_dead_column_or_missing_data_does_not_move_the_range(tmp_path, stuck):
    for number in range(8):
        samples = np.random.default_rng(number).uniform(0, 3000, (32, 32)).astype(np.float32)
        samples[:, :3] = stuck
        (folder := tmp_path / "a" / "xy"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(samples).save(folder / f"{number}.tif")
    found = load_images(Dataset(name="mine", root=tmp_path, prompts={"a": "a {}"}), ["a"])
    assert found.pixel_range == (0, 3072)


def test_domains_in_different_units_are_refused(tmp_path, digits):
    def convert(samples, domain):
        return samples.astype(np.uint16) * (257 if domain == "printed" else 16)

    with pytest.raises(InputError, match="images of outlined would be almost blank"):
        run(tmp_path, digits, convert)


@pytest.mark.parametrize("scale", [16, 256])
def test_a_dim_image_by_itself_stays_dim(scale):
    for low, high in [(140, 200), (0, 130)]:
        plain = np.tile(np.linspace(low, high, 64).astype(np.uint8), (64, 1))
        assert decode(png(plain.astype(np.uint16) * scale)) == decode(png(plain))


def test_an_image_by_itself_is_scaled_without_a_jump():
    ramp = np.tile(np.linspace(0, 1, 64), (64, 1))
    grey = [np.asarray(decode(png((ramp * top).astype(np.uint16))), int) for top in (4000, 4200)]
    assert np.abs(grey[0] - grey[1]).max() < 25


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_huge_and_thin_images_are_classified_or_skipped_within_6_gb(tmp_path, digits):
    model = run(tmp_path, digits, twelve_bits).models["gda"]
    (folder := tmp_path / "new").mkdir()
    ramp = np.broadcast_to(np.arange(12_000, dtype=np.uint16), (12_000, 12_000))
    (folder / "0.png").write_bytes(png(ramp))
    (folder / "1.png").write_bytes(png(np.zeros((1, 3_000_000), np.uint8)))
    shutil.copy(min(digits.glob("printed/7/*")), folder / "2.png")
    done = subprocess.run(
        [sys.executable, "-m", "harness.predict", model, folder, "--no-cache"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2),
    )
    assert "MemoryError" not in done.stderr
    assert [line.split(",")[0][-5:] for line in done.stdout.splitlines()[1:]] == ["0.png", "2.png"]
    assert (done.returncode, "1.png: skipped" in done.stderr) == (1, True)
