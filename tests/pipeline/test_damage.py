"""Seeded random damage to each stored format ends in the clean results, or in one clear message."""

import random
import shutil

import numpy as np
import pytest
from sweeping import run_in_process, write_embedded_sweep, write_sweep

import landa
from harness import report
from harness.embeddings.cache import EmbeddingCache, Shard
from harness.errors import InputError
from harness.spec.manifest import load_manifest
from harness.store.digests import file_digests
from harness.store.ledger import Ledger


def damaged(content, seed):
    """Flip a bit, replace a byte, zero or remove a stretch, or cut the end off."""
    draw, changed = random.Random(seed), content
    while changed == content:
        start = draw.randrange(len(content))
        end = min(len(content), start + draw.choice([2, 16, 512]))
        changed = [
            content[:start]
            + bytes([content[start] ^ 1 << draw.randrange(8)])
            + content[start + 1 :],
            content[:start] + draw.choice(b"0123456789").to_bytes() + content[start + 1 :],
            content[:start] + bytes(end - start) + content[end:],
            content[:start] + content[end:],
            content[:start],
        ][seed % 5]
    return changed


def damage(path, seed):
    path.write_bytes(damaged(path.read_bytes(), seed))  # in place, so hard links are damaged too


def outputs(folder):
    files = [*folder.glob("reports/small/[rw]*.*"), *folder.glob("runs/small/models/*/*")]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    run_in_process(write_embedded_sweep(folder, methods=["gda", "zero_shot_adapted"], trials=8))
    return folder


@pytest.fixture
def copy(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "copy")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "files",
    ["ledger.jsonl", "small/manifest.json", ".fits/*", "small/models/*/[mw]*", "**/*.safetensors"],
)
def test_a_sweep_repairs_its_work_directory(clean, copy, files, seed):
    paths = sorted(copy.glob(f"runs/{files}"))
    assert paths
    for path in paths:
        damage(path, seed)
    run_in_process(copy / "sweep.yaml")
    assert outputs(copy) == outputs(clean)
    assert run_in_process(copy / "sweep.yaml").trials.jobs_run == 0


def test_a_sweep_restores_a_models_missing_files_and_an_unusable_mlmodel(clean, copy):
    for folder in copy.glob("runs/small/models/*"):
        (folder / "MLmodel").write_text("flavors: [")
        (folder / "requirements.txt").unlink()
    run_in_process(copy / "sweep.yaml")
    assert outputs(copy) == outputs(clean)


def test_a_damaged_ledger_loses_records_but_changes_none(clean, copy):
    whole, path = Ledger(clean / "runs/ledger.jsonl"), copy / "runs/ledger.jsonl"
    for seed in range(500):
        path.write_bytes(damaged(whole.path.read_bytes(), seed))
        found = Ledger(path)
        assert found.results.items() <= whole.results.items()
        assert found.suggestions.items() <= whole.suggestions.items()


def test_a_flipped_bit_in_a_format_number_is_damage_and_not_a_newer_format(copy, capsys):
    path = copy / "runs/ledger.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"format":3', b'"format":7', 1))
    assert report.main([str(copy / "sweep.yaml"), f"--workdir={copy}"]) == 1
    assert "has damaged lines (1), which were skipped. Run the sweep" in capsys.readouterr().out


def test_a_damaged_manifest_is_refused(clean, copy):
    path, content = copy / "manifest.json", (clean / "runs/small/manifest.json").read_bytes()
    for seed in range(300):
        path.write_bytes(damaged(content, seed))
        with pytest.raises(InputError, match="is damaged; run the sweep again"):
            load_manifest(path)
    path.write_bytes(content.replace(b"\n", b"\r\n") + b"\r\n")
    assert load_manifest(path) == load_manifest(clean / "runs/small/manifest.json")


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_damaged_model_is_refused_unless_only_its_layout_changed(copy, name):
    [folder] = copy.glob("runs/small/models/gda-*")
    model, content, messages = landa.load(folder), (folder / name).read_bytes(), []
    for seed in range(300):
        (folder / name).write_bytes(damaged(content, seed))
        try:
            found = landa.load(folder)
        except ValueError as error:
            messages.append(str(error))
        else:
            assert (found.classes, found.d, found.about) == (model.classes, model.d, model.about)
            assert found.classifier.weight.equal(model.classifier.weight)
    assert len(messages) > 270
    assert all(f"{name} is damaged" in message for message in messages)


def test_a_damaged_shard_is_never_used(own_cache):
    shard = Shard(list("abcd"), np.eye(4, 64, dtype=np.float32), {"e": "empty"})
    for seed in range(200):
        (cache := EmbeddingCache("model", "float32")).add(shard)
        damage(*cache.folder.iterdir(), seed)
        assert not any(key in EmbeddingCache("model", "float32") for key in "abcde")


def test_a_damaged_record_of_file_hashes_gives_no_wrong_hash(own_cache, tmp_path):
    (path := tmp_path / "image").write_text("content")
    expected = file_digests([path], tmp_path)
    for seed in range(100):
        damage(*own_cache.glob("digests/*"), seed)
        assert file_digests([path], tmp_path) == expected


def test_a_sweep_embeds_damaged_shards_again(tmp_path, own_cache):
    scenarios = [{"sources": ["printed"], "target": "outlined"}]
    path = write_sweep(tmp_path, methods=["gda"], scenarios=scenarios, trials=1)
    run_in_process(path)
    expected = outputs(tmp_path)
    for seed, shard in enumerate(sorted(own_cache.glob("embeddings-*/*/*"))[:5]):
        damage(shard, seed)
    assert run_in_process(path).trials.jobs_run == 0
    assert outputs(tmp_path) == expected
