"""Loading open_clip and timm models. An offline cache of random weights replaces the hub."""

import json
import shutil

import huggingface_hub.constants
import numpy as np
import open_clip
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from sweeping import CPU, write_sweep

from harness import demo, sweep
from harness.embeddings import clip
from harness.embeddings.resolving import candidates, resolve
from harness.errors import InputError
from harness.spec.cell import Compute
from harness.spec.sweep_file import Backbone

PICTURE = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 30).convert("RGB")


@pytest.fixture
def hub(tmp_path, monkeypatch, own_cache):
    """A function that creates a cached hub repository and returns the folder for its files."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def repository(name):
        root, commit = tmp_path / "hub" / f"models--{name.replace('/', '--')}", "0" * 40
        (root / "refs").mkdir(parents=True)
        (root / "refs" / "main").write_text(commit)
        (root / "snapshots" / commit).mkdir(parents=True)
        return root / "snapshots" / commit

    yield repository
    shutil.rmtree(tmp_path / "hub", ignore_errors=True)


def load(model, compute=CPU, **keys):
    return resolve(Backbone(model=model, **keys)).loader(compute)()


def embed(encoder):
    return encoder.embed_pixels([encoder.transform(PICTURE)])[0]


@pytest.mark.parametrize(
    ("name", "config", "repository", "d"),
    [
        ("ViT-L/14", "ViT-L-14-quickgelu", "timm/vit_large_patch14_clip_224.openai", 768),
        ("ViT-B/16", "ViT-B-16-quickgelu", "timm/vit_base_patch16_clip_224.openai", 512),
        ("RN50", "RN50-quickgelu", "timm/resnet50_clip.openai", 1024),
    ],
)
def test_the_papers_backbones_match_open_clips_quickgelu_models(hub, name, config, repository, d):
    torch.manual_seed(0)
    model, _, transform = open_clip.create_model_and_transforms(config)
    save_file(model.state_dict(), hub(repository) / "open_clip_model.safetensors")
    with torch.inference_mode():
        image = model.eval().encode_image(transform(PICTURE)[None], normalize=True)[0]
        text = model.encode_text(open_clip.get_tokenizer(config)(["a dog"]), normalize=True)[0]
    del model

    encoder = load(name)
    assert image.shape == (d,)
    np.testing.assert_allclose(embed(encoder), image, atol=1e-5)
    np.testing.assert_allclose(encoder.embed_texts(["a dog"])[0], text, atol=1e-5)
    assert not any(isinstance(module, torch.nn.GELU) for module in encoder.model.modules())


def test_every_tag_gets_the_activation_that_it_was_trained_with():
    tags = open_clip.list_pretrained()
    assert len(tags) > 100
    for model, tag in tags:
        assert clip.parse_name(f"{model}/{tag}", []) == (model, tag)
    forced = {pair for pair in tags if clip.options(*pair)["force_quick_gelu"]}
    assert forced == {
        pair for pair in tags if open_clip.get_pretrained_cfg(*pair).get("quick_gelu")
    }
    assert {pair for pair in tags if pair[1] == "openai"} < forced
    assert ("ViT-B-32", "laion2b_s34b_b79k") not in forced


def test_a_hub_repository_and_a_local_folder_give_the_same_embedding(hub):
    shutil.copytree(demo.MODEL_FOLDER, hub("someone/tiny"), dirs_exist_ok=True)
    assert np.array_equal(embed(load("hf-hub:someone/tiny")), embed(load("tiny-digits")))


@pytest.mark.parametrize("model", ["RN50", "ViT-B-32/laion2b_s34b_b79k", "hf-hub:someone/absent"])
def test_a_failed_download_gives_a_one_line_error(hub, model):
    with pytest.raises(
        InputError, match=r"could not be downloaded .* local-dir:FOLDER in"
    ) as caught:
        load(model)
    assert "\n" not in str(caught.value)


def test_a_folder_never_falls_back_on_random_weights(hub, tmp_path):
    folder = hub("someone/bare")
    with pytest.raises(InputError, match="is not an open_clip folder"):
        load(f"local-dir:{folder}")
    shutil.copy(demo.MODEL_FOLDER / "open_clip_config.json", folder)
    for model in (f"local-dir:{folder}", "hf-hub:someone/bare"):
        with pytest.raises(InputError, match="has no weights"):
            load(model)
    save_file({"logit_scale": torch.ones(())}, folder / "open_clip_model.safetensors")
    with pytest.raises(InputError, match=r"(?s)cannot load it.*Missing key"):
        load(f"local-dir:{folder}")


def test_a_misspelt_backbone_gets_a_suggestion(hub):
    with pytest.raises(InputError, match=r"did you mean ViT-L/14\?"):
        load("ViT-L14")


def test_the_fingerprint_covers_weights_and_preprocessing_but_not_location(tmp_path):
    def fingerprint(**keys):
        return resolve(Backbone(model=f"local-dir:{copy}", **keys)).fingerprint()

    copy = shutil.copytree(demo.MODEL_FOLDER, tmp_path / "copy")
    seen = [fingerprint(), fingerprint(resize="squash")]
    assert seen[0] == resolve(Backbone(model="tiny-digits")).fingerprint()
    config = json.loads((copy / "open_clip_config.json").read_text())
    (copy / "open_clip_config.json").write_text(
        json.dumps(config | {"preprocess_cfg": {"mean": [0, 0, 0]}})
    )
    seen.append(fingerprint())
    save_file({"other": torch.ones(1)}, copy / "open_clip_model.safetensors")
    assert len({*seen, fingerprint()}) == 4


def test_a_tags_weights_are_recognised_in_a_folder(hub, tmp_path):
    original = Backbone(model="ViT-B/16", resize="squash")
    for folder in (hub("timm/vit_base_patch16_clip_224.openai"), tmp_path):
        (folder / "open_clip_model.safetensors").write_bytes(b"the weights")
    (tmp_path / "another.bin").write_bytes(b"other weights")
    found = candidates(original, Backbone(model=f"local-dir:{tmp_path}"))
    assert [c.fingerprint() == resolve(original).fingerprint() for c in found] == [False, True]


def test_squash_keeps_the_edges_that_cropping_removes():
    edged = PICTURE.copy()
    edged.paste("red", (0, 0, 20, 200))
    crop, squash = load("tiny-digits").transform, load("tiny-digits", resize="squash").transform
    assert torch.equal(crop(edged), crop(PICTURE))
    assert not torch.equal(squash(edged), squash(PICTURE))


def test_bfloat16_embeddings_are_close_to_float32():
    plain = embed(load("tiny-digits"))
    fast = embed(load("tiny-digits", Compute(device="cpu", precision="bfloat16")))
    assert not np.array_equal(fast, plain)
    assert fast @ plain > 0.999


def test_an_embedding_does_not_depend_on_the_rest_of_its_batch():
    encoder = load("tiny-digits")
    pixels = list(torch.rand(7, *encoder.transform(PICTURE).shape))
    texts = [f"a printed {number}" for number in range(21)]
    for encode, items in [(encoder.embed_pixels, pixels), (encoder.embed_texts, texts)]:
        assert np.array_equal(encode(items), [encode([item])[0] for item in items])


def test_a_timm_model_gives_its_pooled_features_and_cannot_embed_text(hub):
    torch.manual_seed(0)
    model, folder = timm.create_model("resnet18.a1_in1k").eval(), hub("timm/resnet18.a1_in1k")
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(PICTURE)
    with torch.inference_mode():
        [features] = model.forward_head(model.forward_features(pixels[None]), pre_logits=True)
    for name in (
        "resnet18",
        "resnet18.a1_in1k",
        "hf-hub:timm/resnet18.a1_in1k",
        f"local-dir:{folder}",
    ):
        np.testing.assert_allclose(
            embed(load(f"timm:{name}")), features / features.norm(), atol=1e-5
        )
    squashed = load("timm:resnet18", resize="squash")
    assert not np.allclose(embed(squashed), features / features.norm(), atol=1e-4)
    with pytest.raises(InputError, match="images only"):
        squashed.embed_texts(["a dog"])
    with pytest.raises(InputError, match=r"did you mean resnet18\.a1_in1k"):
        load("timm:resnet18.a1_in1")
    with pytest.raises(InputError, match=r"could not be downloaded.*timm:local-dir:FOLDER"):
        load("timm:resnet34")


def test_a_declared_copy_gets_quick_gelu_and_earlier_models_still_find_their_backbone(tmp_path):
    model = f"local-dir:{shutil.copytree(demo.MODEL_FOLDER, tmp_path / 'copy')}"
    config = json.loads((path := tmp_path / "copy/open_clip_config.json").read_text())
    config["model_cfg"].pop("quick_gelu", None)
    path.write_text(json.dumps(config))
    plain, copy = Backbone(model=model), Backbone(model=model, copy_of="RN50")
    forced = load(model, copy_of="RN50").embed_texts(["a 7"])
    assert not np.allclose(forced, load(model).embed_texts(["a 7"]), atol=1e-5)
    assert list(candidates(copy, copy)) == [resolve(copy), resolve(plain)]

    config["model_cfg"]["quick_gelu"] = True
    path.write_text(json.dumps(config))
    assert np.array_equal(forced, load(model).embed_texts(["a 7"]))
    assert resolve(copy).fingerprint() == resolve(plain).fingerprint()


def test_a_declared_copy_needs_only_its_weights(hub, tmp_path):
    for folder in (hub("timm/resnet50_clip.openai"), tmp_path):
        (folder / "open_clip_model.safetensors").write_bytes(b"the weights")
    copy = resolve(Backbone(model=f"local-dir:{tmp_path}", copy_of="RN50"))
    assert copy.fingerprint() == resolve(Backbone(model="RN50")).fingerprint()
    with pytest.raises(InputError, match="need none if `copy_of` names the model"):
        resolve(Backbone(model=f"local-dir:{tmp_path}"))


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        ("clip/RN50.pt", ".pt files are not read"),
        ("local-dir:clip/RN50.pt", ".pt files are not read"),
        ("local-dir:clip", ".pt files are not read"),
        ({"model": "local-dir:clip", "copy_of": "RN50"}, ".pt files are not read"),
        ("empty/model.safetensors", "name its folder, as in local-dir:empty"),
        ("local-dir:empty", 'architecture under "model_cfg"'),
        ("ViT-B/32", "write ViT-B-32/openai"),
        ("ViT-L/14@336px", "write ViT-L-14-336/openai"),
        ("timm:resnet18.a1_in1", "did you mean resnet18.a1_in1k"),
        ("hf-hub:https://huggingface.co/a/b", "write hf-hub:OWNER/NAME"),
    ],
)
def test_a_dry_run_refuses_a_backbone_that_cannot_load(
    hub, digits, tmp_path, capsys, backbone, message
):
    for name in ("clip/RN50.pt", "empty/model.safetensors", "empty/open_clip_config.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    path = write_sweep(tmp_path, backbones=[backbone], methods=["linear_probe"])
    assert sweep.main([str(path), "--dry-run", f"--workdir={tmp_path}"]) == 2
    assert message in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    "tower", [{}, {"no_causal_mask": True}, {"pool_type": "last"}, {"proj_bias": True}]
)
def test_texts_of_any_length_match_open_clip_and_do_not_depend_on_their_batch(tmp_path, tower):
    config = json.loads((demo.MODEL_FOLDER / "open_clip_config.json").read_text())
    config["model_cfg"]["text_cfg"] |= tower
    (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    model = open_clip.CLIP(**config["model_cfg"]).eval()
    save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
    encoder = load(f"local-dir:{tmp_path}")
    texts = ["a dog " * words + str(n) for n, words in enumerate([0, 60, 3, 1, 9, 2] * 7)]
    with torch.inference_mode():
        expected = model.encode_text(encoder.tokenizer(texts), normalize=True)
    np.testing.assert_allclose(together := encoder.embed_texts(texts), expected, atol=1e-5)
    assert np.array_equal(together[:6], [encoder.embed_texts([text])[0] for text in texts[:6]])
    assert clip.ignores_padding(encoder.model) == (not tower)
