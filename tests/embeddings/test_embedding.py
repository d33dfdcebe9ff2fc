"""The embedding cache, filled by real Ray actors."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from sweeping import embed, resources_of, write_sweep

from harness import demo
from harness.embeddings.cache import EmbeddingCache, Shard
from harness.embeddings.resolving import resolve
from harness.errors import InputError
from harness.execution.ray import RayBackend
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.manifest import build_manifest
from harness.spec.cell import Compute
from harness.spec.sweep_file import Backbone


class NoCluster(RayBackend):
    def nodes(self, gpu=False):
        raise AssertionError("a run with everything cached must not start Ray")


def test_only_new_content_is_embedded_and_a_broken_file_is_skipped(tmp_path, cluster):
    first = resources_of(write_sweep(tmp_path))
    cells, blocks = embed(first, cluster)
    root = shutil.copytree(first.images["digits"].root, tmp_path / "copy")
    path = write_sweep(tmp_path, dataset={"name": "digits", "root": "copy"})
    assert embed(resources_of(path), NoCluster())[0] == cells
    assert all(np.allclose(np.linalg.norm(b["x"], axis=1), 1, atol=1e-5) for b in blocks.values())

    changed, broken = sorted((root / "printed" / "3").iterdir())[:2]
    Image.new("RGB", (32, 32), "teal").save(changed)
    broken.write_bytes(broken.read_bytes()[:80])
    totals = set()
    display = Display()
    display.counter = lambda title: lambda done, total: totals.add(total)
    prepared = prepare(resources_of(path), cells[0].compute, cluster, display)
    new_cells = prepared.cells
    assert totals == {2}
    before, after = cells[-1].inputs, new_cells[-1].inputs
    assert (after.train["printed"], after.test["printed"]) != (
        before.train["printed"],
        before.test["printed"],
    )
    assert (after.train["coloured"], after.text) == (before.train["coloured"], before.text)
    [note] = build_manifest(prepared).notes
    assert note.startswith(f"digits: skipped 1 of its images: printed/3/{broken.name} (")
    assert embed(resources_of(path), NoCluster())[0] == new_cells


def test_progress_counts_the_images_and_not_the_prompts(tmp_path, cluster, monkeypatch):
    monkeypatch.setenv("LANDA_CACHE", str(tmp_path / "empty cache"))
    resources, counts, display = resources_of(write_sweep(tmp_path)), [], Display()
    display.counter = lambda title: lambda *count: counts.append(count)
    prepare(resources, Compute(device="cpu", precision="float32"), cluster, display)
    images = len(list(resources.images["digits"].root.glob("*/*/*")))
    assert (counts[0], counts[-1]) == ((0, images), (images, images))


def test_weights_that_do_not_load_are_bad_input(tmp_path, cluster):
    folder = shutil.copytree(demo.MODEL_FOLDER, tmp_path / "model")
    (folder / "open_clip_model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"^backbone local-dir:model: open_clip cannot load it"):
        embed(resources_of(write_sweep(tmp_path, backbones=["local-dir:model"])), cluster)


def test_shards_are_separated_by_precision_and_device_and_a_damaged_one_is_dropped(own_cache):
    cache, vectors = EmbeddingCache("model", "float32"), np.eye(3, dtype=np.float32)
    cache.add(Shard(["a", "b"], vectors[:2], {"bad": "empty"}))
    [first] = cache.folder.iterdir()
    cache.add(Shard(["c"], vectors[2:]))
    cache.add(Shard([], np.empty((0, 0), np.float32), {"worse": "empty"}))
    again = EmbeddingCache("model", "float32")
    assert np.array_equal(again.gather(["c", "a"]), vectors[[2, 0]])
    assert again.unreadable == {"bad": "empty", "worse": "empty"}
    assert "a" not in EmbeddingCache("model", "bfloat16")
    first.write_bytes(first.read_bytes()[:-4])
    assert ["a" in (cut := EmbeddingCache("model", "float32")), "c" in cut] == [False, True]


def test_float32_on_a_gpu_does_not_use_tf32(monkeypatch):
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    monkeypatch.setattr(torch.nn.Module, "to", lambda self, *given, **named: self)  # no GPU needed
    resolve(Backbone(model="tiny-digits")).loader(Compute(device="cuda", precision="float32"))()
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_a_file_that_changes_after_it_was_hashed_does_not_enter_the_cache(tmp_path, cluster):
    root = shutil.copytree(
        resources_of(write_sweep(tmp_path)).images["digits"].root, tmp_path / "copy"
    )
    Image.new("RGB", (32, 32), "olive").save(image := root / "printed/3/000.png")
    resources = resources_of(write_sweep(tmp_path, dataset={"name": "digits", "root": "copy"}))
    image.write_bytes(b"")
    with pytest.raises(InputError, match=r"000\.png: changed while the sweep ran"):
        embed(resources, cluster)


def test_a_target_without_a_training_part_is_refused_to_stem_before_embedding(tmp_path):
    for name in ("printed/1", "printed/2", "outlined/1", "outlined/2"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.png").write_text(name)
    keys = {"scenarios": [{"sources": "printed", "target": "outlined"}], "methods": ["stem"]}
    with pytest.raises(InputError, match="outlined has too few images to have a train part"):
        resources_of(write_sweep(tmp_path, dataset={"name": "digits", "root": "."}, **keys))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_devices_share_the_cache_in_float32_and_each_prefers_its_own(precision):
    cpu, gpu = (EmbeddingCache("shared", precision, device) for device in ("cpu", "cuda"))
    gpu.add(Shard(["both", "one"], np.full((2, 1), 2, np.float32)))
    cpu.add(Shard(["both"], np.ones((1, 1), np.float32)))
    with cpu.writing(lambda: None):
        assert ("one" in cpu) == (precision == "float32")
    again = [EmbeddingCache("shared", precision, device) for device in ("cpu", "cuda")]
    assert [cache.gather(["both"]).item() for cache in (cpu, *again)] == [1, 1, 2]
