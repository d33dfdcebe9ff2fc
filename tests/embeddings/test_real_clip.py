"""Zero-shot accuracy of OpenAI's real RN50 weights. `make test-clip` downloads them and runs these.

The pinned accuracies come from a plain open_clip loop in float32. LANDA_TEST_PACS names a
copy of PACS that has at most 150 images of each class in each domain, as reports/README.md says.
"""

import json
import os
from pathlib import Path

import numpy as np
import open_clip
import pytest
from sweeping import CPU, embed, resources_of, run_schedule, write_sweep

import landa
from harness import api
from harness.embeddings.resolving import resolve
from harness.errors import InputError
from harness.spec.sweep_file import Backbone
from harness.store.ledger import Ledger

pytestmark = pytest.mark.clip
PACS = os.environ.get("LANDA_TEST_PACS")


@pytest.fixture(scope="module", autouse=True)
def weights():
    try:
        resolve(Backbone(model="RN50"))
    except InputError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture
def zero_shot(tmp_path, cluster):
    def zero_shot(root, source, target, count, dataset):
        """Return zero-shot accuracies with bare class names and with the target's prompt.

        The target is cut down to `count` images per class.
        """
        # Zero-shot does not train, so the source gets the fewest images that can be split.
        for domain, kept in ((source, 4), (target, count)):
            for folder in (root / domain).iterdir():
                (copy := tmp_path / "images" / domain / folder.name).mkdir(parents=True)
                for image in sorted(folder.iterdir())[:kept]:
                    (copy / image.name).symlink_to(image.resolve())
        path = write_sweep(
            tmp_path,
            dataset=dataset | {"root": "images"},
            scenarios=[{"sources": [source], "target": target}],
            backbones=["RN50"],
            methods=["zero_shot_generic", "zero_shot_adapted"],
            whole_target=True,
        )
        schedule = run_schedule(
            *embed(resources_of(path), cluster), Ledger(tmp_path / "ledger.jsonl")
        )
        return [cell.default[0].accuracy[target] for cell in schedule.states.values()]

    return zero_shot


def test_zero_shot_on_the_quickstarts_printed_digits(zero_shot, digits):
    dataset = {"name": "digits", "prompts": {"printed": 'a photo of the number: "{}".'}}
    found = zero_shot(digits, "handwritten", "printed", 10, dataset)
    assert found == pytest.approx([52.0, 67.0], abs=1.01)  # a tolerance of one image


@pytest.mark.skipif(not PACS, reason="needs LANDA_TEST_PACS")
def test_zero_shot_on_sketches_of_pacs(zero_shot):
    found = zero_shot(Path(PACS), "photo", "sketch", 20, {"name": "pacs"})
    assert found == pytest.approx([72.14, 78.57], abs=0.72)  # a tolerance of one image


@pytest.mark.parametrize("has_config", [True, False])
def test_a_declared_copy_gives_the_originals_embeddings(tmp_path, has_config):
    original = resolve(Backbone(model="RN50"))
    (tmp_path / "open_clip_model.safetensors").symlink_to(*original.files.values())
    if has_config:
        config = {"model_cfg": open_clip.get_model_config("RN50")}  # it lacks QuickGELU
        (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    copy = resolve(Backbone(model=f"local-dir:{tmp_path}", copy_of="RN50"))
    ours, theirs = (c.loader(CPU)().embed_texts(["a sketch of a dog"]) for c in (copy, original))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("name", ["RN50", "ViT-B-16-SigLIP2/webli"])
def test_the_text_encoder_gives_open_clips_embeddings_and_coop_learns_through_it(name, digits):
    if "SigLIP" in name:
        pytest.importorskip("transformers")
    try:
        backbone = api.load_backbone(name, device="cpu", cache=False)
    except InputError as error:
        pytest.skip(str(error))
    assert backbone.logit_scale == {"RN50": 100}.get(name, 112.67)
    encoder, classes = backbone.text_encoder, ["1", "7"]
    start = encoder.token_vectors("a photo of a")
    found = encoder([(start, "dog."), (start, "alarm clock."), "dog"])
    expected = backbone.embed_texts(["a photo of a dog.", "a photo of a alarm clock.", "dog"])
    np.testing.assert_allclose(found, expected, atol=1e-5)

    paths = [path for digit in classes for path in sorted(digits.glob(f"printed/{digit}/*"))[:4]]
    sources = {"printed": (backbone.embed_images(paths), np.repeat([0, 1], 4))}
    given = {"text_encoder": encoder, "logit_scale": backbone.logit_scale, "classes": classes}
    x, y = sources["printed"]
    before, after = (
        -np.log(landa.fit(method, sources, **given).predict_proba(x)[np.arange(8), y]).mean()
        for method in (landa.Coop(steps=1, lr=1e-12), landa.Coop(steps=8))
    )
    assert after < 0.9 * before
