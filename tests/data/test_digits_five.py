"""Tests of Digits-five's MATLAB files, on small ones with the arrays of the real files."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from sweeping import plan, resources_of, run_in_process, write_sweep

from harness import adapt, predict
from harness.errors import InputError
from harness.execution.worker import sorted_by_content
from landa import pixels

DOMAINS = ["mnist", "mnist_m", "svhn", "syn", "usps"]
COUNTS = {"train": 30, "test": 20}
END_TO_END = ["source_only_digits", "m3sda_digits", "stem_digits"]


def part(name, domain, side, colours):
    """Noisy images whose pixel in row 1, column 2 is 20 times the digit, and their digits."""
    digits = np.arange(COUNTS[name]) % 10
    random = np.random.default_rng([DOMAINS.index(domain), COUNTS[name]])
    images = random.integers(0, 256, (len(digits), side, side, colours), np.uint8)
    images[:, 1, 2] = 20 * digits[:, None]
    return images, digits


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDA_DATA", str(tmp_path / "data"))
    (folder := tmp_path / "download" / "Digit-Five").mkdir(parents=True)
    mnist, mnist_m, syn, usps = {}, {}, {}, np.empty((2, 2), object)
    for row, name in enumerate(COUNTS):
        images, digits = part(name, "mnist", 32, 1)
        mnist |= {f"{name}_32": images[..., 0], f"label_{name}": np.eye(10)[digits]}
        images, digits = part(name, "mnist_m", 28, 3)
        mnist_m |= {name: images, f"label_{name}": np.eye(10)[digits]}
        images, digits = part(name, "syn", 32, 3)
        syn |= {f"{name}_data": images, f"{name}_label": digits[:, None]}
        images, digits = part(name, "usps", 28, 1)
        usps[row, 0], usps[row, 1] = images.transpose(0, 3, 1, 2) / 255, digits[:, None]
        images, digits = part(name, "svhn", 32, 3)
        svhn = {"X": images.transpose(1, 2, 3, 0), "y": np.where(digits, digits, 10)[:, None]}
        savemat(folder / f"svhn_{name}_32x32.mat", svhn)
    savemat(folder / "mnist_data.mat", mnist)
    savemat(folder / "mnistm_with_label.mat", mnist_m)
    savemat(folder / "syn_number.mat", syn)
    savemat(folder / "usps_28x28.mat", {"dataset": usps})
    return folder


def sweep_on(root, folder, **keys):
    defaults = {
        "dataset": {"name": "digits_five", "root": str(root)},
        "scenarios": "leave_one_out",
        "backbones": ["pixels"],
        "methods": END_TO_END,
        "params": {"steps": 2, "hidden": 4, "batch_size": 4},
        "trials": 1,
        "seeds": [0],
    }
    return write_sweep(folder, **defaults | keys)


@pytest.mark.parametrize("above", [False, True])
def test_every_image_keeps_its_digit_its_part_and_its_orientation(root, tmp_path, above):
    found = resources_of(sweep_on(root.parent if above else root, tmp_path)).images["digits_five"]
    assert found.classes == tuple("0123456789")
    for domain in DOMAINS:
        own = [image for image in found.images if image.domain == domain]
        assert (len(own), sum(image.part == "test" for image in own)) == (50, 20)
        assert all(Image.open(i.path).getpixel((2, 1)) == (20 * i.label,) * 3 for i in own)


def test_a_missing_file_is_named_unless_its_domain_is_unused(root, tmp_path):
    (root / "svhn_test_32x32.mat").unlink()
    with pytest.raises(InputError, match=r"lacks svhn_test_32x32\.mat\. "):
        resources_of(sweep_on(root, tmp_path))
    scenarios = [{"sources": ["mnist", "syn"], "target": "usps"}]
    found = resources_of(sweep_on(root, tmp_path, scenarios=scenarios)).images["digits_five"]
    assert {image.domain for image in found.images} == {"mnist", "syn", "usps"}


@pytest.mark.parametrize("damage", ["cut", "other arrays", "labels"])
def test_a_damaged_file_is_named_and_its_repair_is_noticed(root, tmp_path, damage):
    content = (path := root / "syn_number.mat").read_bytes()
    if damage == "cut":
        path.write_bytes(content[: len(content) // 2])
    else:
        images, digits = part("train", "syn", 32, 3)
        savemat(
            path, {"train_data": images, "train_label" if damage == "labels" else "y": digits[1:]}
        )
    with pytest.raises(InputError, match=r"syn_number\.mat: is damaged, or is not Digits-five's"):
        resources_of(sweep_on(root, tmp_path))
    path.write_bytes(content)
    assert len(resources_of(sweep_on(root, tmp_path)).images["digits_five"].images) == 250


def test_only_a_changed_domain_is_unpacked_again(root, tmp_path):
    def times():
        found = resources_of(sweep_on(root, tmp_path)).images["digits_five"]
        assert not found.passed_over
        return {image.domain: image.path.stat().st_mtime_ns for image in found.images}

    before = times()
    (root / "usps_28x28.mat").touch()
    assert [domain for domain, time in times().items() if time != before[domain]] == ["usps"]


@pytest.mark.parametrize("folder", ["zipped", "absent"])
def test_a_root_without_the_files_says_how_to_get_them(tmp_path, folder):
    (tmp_path / "zipped").mkdir()
    (tmp_path / "zipped" / "Digit-Five.zip").touch()
    with pytest.raises(InputError, match=r"lacks mnist_data\.mat, .*unzip"):
        resources_of(sweep_on(tmp_path / folder, tmp_path))


def test_a_users_own_data_set_of_that_name_keeps_its_own_domains(digits, tmp_path):
    prompts = {"printed": "a printed {}", "outlined": "an outlined {}"}
    dataset = {"name": "digits_five", "root": str(digits), "prompts": prompts}
    cells = plan(sweep_on(digits, tmp_path, dataset=dataset))
    assert {cell.target for cell in cells} == set(prompts)


def test_the_order_of_unlabelled_pixels_does_not_reveal_their_classes():
    images = torch.rand(50, *pixels.SHAPE, generator=torch.Generator().manual_seed(0))
    images[:, :, 0, 0] = -1  # as in MNIST, whose corners are black
    x = pixels.to_vectors(images)
    assert torch.equal(sorted_by_content(x), sorted_by_content(x.flip(0)))


def test_a_method_for_pixels_is_refused_on_another_backbone(root, tmp_path):
    with pytest.raises(
        InputError, match="stem_digits: trains on pixels, and RN50 gives embeddings"
    ):
        plan(sweep_on(root, tmp_path, backbones=["RN50"]))


def test_a_sweep_trains_from_pixels_and_its_model_classifies_files(root, tmp_path, capsys):
    scenarios = [{"sources": ["mnist", "svhn"], "target": "usps"}]
    done = run_in_process(sweep_on(root, tmp_path, scenarios=scenarios))
    assert all(f"end to end{mark}" in done.tables for mark in (" ‡", "  "))
    tests = next((tmp_path / "data").glob("digits_five-*")) / "usps" / "test"
    capsys.readouterr()
    assert predict.main([str(done.models["stem_digits"]), str(tests), "--accuracy"]) == 0
    assert f"{done.cells['stem_digits'].model.accuracy['usps']:.2f}" in capsys.readouterr().err
    assert adapt.main([str(done.models["stem_digits"]), str(tests)]) == 2
    assert "trained on pixels" in capsys.readouterr().err
