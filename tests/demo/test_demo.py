"""The quickstart's images, and its model's accuracy on them."""

from itertools import product

import open_clip
import pytest
import torch
from PIL import Image

from harness.demo import MODEL_FOLDER, PROMPTS
from harness.demo.digits import draw_digits, scans, write_digits


def files_under(root):
    paths = sorted(path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def pixels(images):
    return {image.tobytes() for image in images}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    write_digits(folder)
    return folder


@pytest.fixture(scope="module")
def images(root):
    """Each domain's images, sorted by digit."""
    return {
        domain: [Image.open(path).copy() for path in sorted((root / domain).glob("*/*.png"))]
        for domain in PROMPTS
    }


@pytest.fixture(scope="module")
def nearest(images):
    """A function that returns the index of the nearest caption for each image of a domain."""
    name = f"local-dir:{MODEL_FOLDER}"
    model, _, transform = open_clip.create_model_and_transforms(name, require_pretrained=True)
    model.eval().requires_grad_(False)
    tokenizer = open_clip.get_tokenizer(name)
    embeddings = {
        domain: model.encode_image(torch.stack([transform(image) for image in images[domain]]))
        for domain in PROMPTS
    }

    def nearest(domain, captions):
        text = model.encode_text(tokenizer(captions), normalize=True)
        return (embeddings[domain] @ text.T).argmax(dim=1)

    return nearest


def test_all_images_are_written_with_the_right_size_and_mode(root, images):
    expected = {f"{d}/{c}/{n:03}.png" for d, c, n in product(PROMPTS, range(10), range(20))}
    assert set(files_under(root)) == expected
    assert {(i.mode, i.size) for domain in PROMPTS for i in images[domain]} == {("RGB", (32, 32))}


def test_no_two_images_are_identical(images):
    assert len(pixels(image for domain in PROMPTS for image in images[domain])) == 800


def test_writing_again_gives_the_same_bytes(root, tmp_path):
    write_digits(tmp_path / "new")
    assert files_under(tmp_path / "new") == files_under(root)


@pytest.mark.parametrize("digit", range(10))
def test_pretraining_shares_no_handwritten_original(digit):
    demo, pretraining = pixels(scans("demo", digit)), pixels(scans("pretraining", digit))
    assert len(demo) == 20
    assert pretraining
    assert demo.isdisjoint(pretraining)


@pytest.mark.parametrize("domain", PROMPTS)
def test_pretraining_images_differ_from_demo_images(images, domain):
    # A shared seed would show in the first images, so there is no need to draw them all.
    drawn = (i for digit in range(10) for i in draw_digits("pretraining", domain, digit, 20))
    assert pixels(drawn).isdisjoint(pixels(images[domain]))


def test_the_model_is_two_files_under_5_mb():
    files = files_under(MODEL_FOLDER)
    assert set(files) == {"open_clip_config.json", "open_clip_model.safetensors"}
    assert sum(map(len, files.values())) < 5_000_000


@pytest.mark.parametrize("domain", PROMPTS)
def test_the_model_classifies_digits_well_but_not_perfectly(nearest, domain):
    digits = torch.arange(10).repeat_interleave(20)
    for template in ("{}", "a photo of a {}", PROMPTS[domain]):
        predicted = nearest(domain, [template.format(digit) for digit in range(10)])
        assert 0.6 < (predicted == digits).float().mean() < 0.97, template


@pytest.mark.parametrize("domain", PROMPTS)
def test_the_model_matches_each_style_to_its_prompt(nearest, domain):
    captions = [prompt.format(digit) for prompt in PROMPTS.values() for digit in range(10)]
    style = nearest(domain, captions) // 10
    assert (style == list(PROMPTS).index(domain)).float().mean() > 0.9
