"""The real generators, run on tiny models with random weights."""

import io
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from sweeping import CPU, plan, resources_of, run_in_process, write_sweep

from harness import generate
from harness.embeddings.resolving import resolve
from harness.errors import InputError
from harness.generation import generators
from harness.generation.images import originals
from harness.generation.restyler import RestyleRequest
from harness.spec.sweep_file import Backbone, Generated

diffusers = pytest.importorskip("diffusers")
transformers = pytest.importorskip("transformers")

SCENARIO = {"sources": ["printed", "coloured"], "target": "outlined"}


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("generators")
    small = {"block_out_channels": (8,), "norm_num_groups": 2}
    diffusers.VQModel(**small, num_vq_embeddings=512).save_pretrained(folder / "vq" / "vqvae")
    letters = [
        f"{sign}{end}" for sign in "abcdefghijklmnopqrstuvwxyz0123456789" for end in ("", "</w>")
    ]
    words = {word: n for n, word in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    text = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    diffusers.StableDiffusionImg2ImgPipeline(
        vae=diffusers.AutoencoderKL(**small),
        text_encoder=transformers.CLIPTextModel(
            transformers.CLIPTextConfig(
                vocab_size=len(words), bos_token_id=0, eos_token_id=1, **text
            )
        ),
        tokenizer=transformers.CLIPTokenizer(vocab=words, merges=[], model_max_length=24),
        unet=diffusers.UNet2DConditionModel(
            **small,
            down_block_types=("CrossAttnDownBlock2D",),
            up_block_types=("CrossAttnUpBlock2D",),
            sample_size=16,
            layers_per_block=1,
            cross_attention_dim=8,
            attention_head_dim=2,
        ),
        scheduler=diffusers.PNDMScheduler(skip_prk_steps=True, steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder / "diffusion")
    both = {"size": 16, "steps": 4, "per_pair": 3}
    return {
        "diffusion": both | {"generator": "diffusion", "model": f"local-dir:{folder}/diffusion"},
        "vqgan": both
        | {"generator": "vqgan", "model": f"local-dir:{folder}/vq", "clip": "tiny-digits"},
    }


@pytest.mark.parametrize("name", ["diffusion", "vqgan"])
def test_an_image_is_determined_by_its_original_prompt_and_seed(specs, digits, name):
    restyle = generators.loader(Generated(**specs[name]), CPU)()
    one, other = (next(digits.glob(f"printed/{digit}/*")).read_bytes() for digit in (7, 0))
    request = RestyleRequest("key", one, "an outlined 7", 0)
    changes = [{}, {"original": other}, {"prompt": "a coloured 3"}, {"seed": 1}]
    made = [restyle(request._replace(**change))[1] for change in changes]
    assert len(set(made)) == 4
    assert restyle(request) == ("key", made[0])
    assert Image.open(io.BytesIO(made[0])).size == (16, 16)
    assert restyle(request._replace(original=b"")) == ("key", None)


def test_optimising_the_latent_brings_the_image_closer_to_the_prompt(specs, digits):
    request = RestyleRequest(
        "key", next(digits.glob("printed/7/*")).read_bytes(), "an outlined 7", 0
    )
    guide, cosines = resolve(Backbone(model="tiny-digits")).loader(CPU)(), []
    for steps in (1, 30):
        spec = Generated(**specs["vqgan"] | {"steps": steps, "size": 32})
        shard = guide({"image": generators.loader(spec, CPU)()(request)[1]})
        cosines.append(float(shard.vectors[0] @ guide.embed_texts([request.prompt])[0]))
    assert cosines[1] > cosines[0] + 0.05


def test_originals_are_training_images_of_every_class_in_turn(tmp_path):
    data = resources_of(write_sweep(tmp_path)).images["digits"]
    few, more = (originals(data, "printed", count) for count in (10, 1000))
    assert sorted(image.label for image in few) == list(range(10))
    assert more[:10] == few
    assert {(image.domain, image.part) for image in more} == {("printed", "train")}


@pytest.mark.faults
def test_generated_methods_run_only_after_the_generate_command(
    specs, tmp_path, command, capsys, digits
):
    titles = {"Diffusion+CLIP": "diffusion", "VQGAN+CLIP": "vqgan"}
    methods = {"linear_probe": {}} | {
        title: {"method": "generated_probe", "generated": specs[name] | {"folder": name}}
        for title, name in titles.items()
    }
    path = write_sweep(tmp_path, methods=methods, scenarios=[SCENARIO], trials=2, seeds=[0])
    before = run_in_process(path)
    assert list(before.cells) == ["linear_probe"]
    assert "yet to be generated: Diffusion+CLIP, VQGAN+CLIP" in before.tables

    def made():
        return {p: (p.read_bytes(), p.stat().st_ino) for p in tmp_path.glob("*/*/*/*/*.png")}

    def run():
        done = command("generate", path, "--workdir", tmp_path, "--workers=2")
        assert (done.returncode, done.stderr) == (0, "")

    run()
    # Each source is restyled as the target and, for the held-out source search, as the other
    # source.
    assert len(whole := made()) == 2 * 4 * 3
    after = run_in_process(path)
    assert all(after.cells[title].tuned[0].accuracy for title in titles)
    blocks, inputs = after.prepared.blocks, after.cells["VQGAN+CLIP"].cell.inputs
    sizes = {style: len(blocks[name]["y"]) for style, name in inputs.generated.items()}
    assert sizes == {"outlined": 6, "printed": 3, "coloured": 3}
    assert np.isfinite(blocks[inputs.generated["outlined"]]["x"]).all()

    fewer = run_in_process(path, "methods.VQGAN+CLIP.generated.per_pair=1", "trials=1")
    name = fewer.cells["VQGAN+CLIP"].cell.inputs.generated["outlined"]
    assert len(fewer.prepared.blocks[name]["y"]) == 2
    # Use another data set with the same name, whose class labels are permuted.
    other = shutil.copytree(digits, tmp_path / "elsewhere/deep")
    for old, new in zip(range(10), "abcdefghij", strict=True):
        (other / f"printed/{old}").rename(other / "printed" / new)
    for old, new in zip("abcdefghij", [*range(1, 10), 0], strict=True):
        (other / "printed" / old).rename(other / f"printed/{new}")
    with pytest.raises(InputError, match="made from other images than digits has now"):
        run_in_process(path, f"dataset.root={other}")
    shutil.rmtree(other)

    # Simulate an interrupted run. The missing image is regenerated identically, and the others are
    # not rewritten.
    lost = next(tmp_path.glob("diffusion/outlined/*/printed/*.png"))
    for gone in (lost, tmp_path / "diffusion/outlined/.from-printed.json"):
        gone.unlink()
    assert "Diffusion+CLIP" not in {cell.label for cell in plan(path)}
    run()
    again = made()
    assert again.pop(lost)[0] == whole.pop(lost)[0]
    assert again == whole

    assert generate.main([str(path), "--set=methods.VQGAN+CLIP.generated.steps=5"]) == 2
    assert "made with other settings" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "vqgan")
    assert generate.main([str(path), "--dry-run"]) == 0
    assert "vqgan: 4 source-target pairs, with up to 3 images" in capsys.readouterr().out
    assert not (tmp_path / "vqgan").exists()
