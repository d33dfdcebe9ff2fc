"""Tests of `shots`, of sources too small to split, and of the warning about zero-shot at chance."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sweeping import (
    both_pages,
    plan,
    prepared_from,
    resources_of,
    run_in_process,
    write_embedded_sweep,
    write_sweep,
)

import landa
from harness import report
from harness.data.splits import Image
from harness.embeddings.shots import draw_shots
from harness.errors import InputError

ONE_SOURCE = [{"sources": ["a"], "target": "target"}]


@pytest.mark.parametrize("seed", range(20))
def test_a_draw_has_k_different_images_a_class_and_lies_within_a_larger_one(seed):
    draw = random.Random(seed)
    names = [draw.randrange(60) for _ in range(80)]  # Some images are copies of others.
    images = [
        Image(Path(str(n)), "a", name % 7, str(name), "train") for n, name in enumerate(names)
    ]
    shots = draw.randint(1, 9)
    few, more = (draw_shots(images, count, str(seed)) for count in (shots, shots + 3))
    assert {i.digest for i in few} <= {i.digest for i in more}
    assert [i.digest for i in draw_shots(images[::-1], shots, str(seed))] == [i.digest for i in few]
    for label in range(7):
        own = [image for image in few if image.label == label]
        available = {image.digest for image in images if image.label == label}
        assert len({image.digest for image in own}) == len(own) == min(shots, len(available))
        assert len({image.part for image in own}) == min(2, len(own))


def test_each_seed_trains_every_method_on_its_own_k_training_images(tmp_path):
    keys = {"methods": ["gda", "linear_probe"], "seeds": [0, 1], "trials": 2}
    full = prepared_from(resources_of(write_embedded_sweep(tmp_path, **keys)), None)
    done = run_in_process(write_embedded_sweep(tmp_path, shots=2, **keys))
    training = {row.tobytes() for row in full.blocks[full.cells[0].inputs.train["a"]]["x"]}
    gda, probe = ([s.job(e).train["a"] for e in s.default + s.search] for s in done.cells.values())
    assert gda == probe
    assert gda[0] != gda[1]
    for block in (done.prepared.blocks[name] for name in gda):
        assert np.bincount(block["y"]).tolist() == [2] * 5
        assert {row.tobytes() for row in block["x"]} <= training
    assert done.cells["gda"].cell.inputs.test == full.cells[0].inputs.test
    assert "synthetic, 2-shot" in done.tables


def test_a_list_of_shots_gives_the_table_of_the_separate_sweeps_and_a_curve(tmp_path, capsys):
    keys = {"methods": ["zero_shot_generic", "gda"], "seeds": [0, 1, 2], "figures": True}
    path = write_embedded_sweep(tmp_path, shots=[4, "all", 1], **keys)
    done = run_in_process(path)
    assert report.main([str(path), f"--workdir={tmp_path}"]) == 0
    assert "changed since" not in capsys.readouterr().out
    assert both_pages(done.report) == done.tables
    assert (done.report / "figures/shots.png").exists()
    assert len(list(tmp_path.glob("runs/small/models/*"))) == 3  # with their average
    lines = done.tables.partition("with few images")[2].splitlines()
    header, row = (
        [t.strip(" *") for t in next(x for x in lines if x.startswith(s)).split("|")[2:-1]]
        for s in ("| Method", "| GDA")
    )
    assert header == ["1", "4", "all"]
    for shots, shown in zip(header, row, strict=True):
        alone = run_in_process(write_embedded_sweep(tmp_path, shots=shots, **keys))
        assert alone.trials.jobs_run == (shots != "all")  # One fit is repeated for its weights.
        scores = pd.Series([refit.accuracy["target"] for refit in alone.cells["gda"].default])
        assert shown == f"{scores.mean():.2f}" + f" ± {scores.std():.2f}" * (shots != "all")


def test_one_shot_of_one_source_is_trained_but_not_tuned(tmp_path):
    path = write_embedded_sweep(tmp_path, shots=[1, 2], scenarios=ONE_SOURCE, trials=3)
    done = run_in_process(path)
    assert [len(state.search) for state in done.cells.values()] == [3, 0]
    assert not any(state.failure for state in done.cells.values())
    assert "too few images to set any aside for validation in a → target with 1" in done.tables


@pytest.mark.parametrize("shots", [0, -1, 1.5, "some", [], True])
def test_a_wrong_number_of_shots_is_refused(tmp_path, shots):
    with pytest.raises(InputError, match="shots"):
        plan(write_embedded_sweep(tmp_path, shots=shots))


def shrink(folder, *domains, without=()):
    arrays = dict(np.load(folder / "embeddings.npz"))
    for name in (f"{domain}_{part}" for domain in domains for part in "xy"):
        arrays[name] = arrays[name][:15]  # three images of each class
    np.savez(folder / "embeddings.npz", **{k: v for k, v in arrays.items() if k not in without})


@pytest.mark.parametrize("selection", ["held_out_source", "source_validation"])
def test_a_tiny_source_is_trained_on_and_its_score_is_empty(tmp_path, selection):
    keys = {"trials": 2, "selection": selection, "figures": True, "params": {"epochs": 2}}
    path = write_embedded_sweep(tmp_path, methods=["gda", "landa"], calibrate=True, **keys)
    shrink(tmp_path, "b")
    done = run_in_process(path)
    gda = done.cells["gda"]
    assert len(done.prepared.blocks[gda.job(gda.model).train["b"]]["y"]) == 15
    assert not any(state.failure for state in done.cells.values())
    assert set(pd.read_csv(done.report / "results.csv")["domain"]) == {"a", "target"}
    row = next(x for x in done.tables.partition("b (ID)")[2].splitlines() if x.startswith("| GDA"))
    assert [text.strip() == "–" for text in row.split("|")[2:-1]] == [False, True, False, False]
    assert "trained on but not scored: b." in done.tables


@pytest.mark.parametrize("sources", [["a"], ["a", "b"]])
def test_tiny_sources_and_no_target_images_still_give_a_model(tmp_path, capsys, sources):
    scenarios = [{"sources": sources, "target": "target"}]
    methods = ["zero_shot_generic", "gda"]
    path = write_embedded_sweep(
        tmp_path, scenarios=scenarios, methods=methods, trials=2, calibrate=True
    )
    shrink(tmp_path, *sources, without=["target_y"])
    done = run_in_process(path)
    assert (landa.load(done.models["gda"]).temperature is None) == (len(sources) == 1)
    assert "models/recommended-" in done.use
    assert report.main([str(path), f"--workdir={tmp_path}"]) == 0
    assert "changed since" not in capsys.readouterr().out


def test_wrong_class_names_are_noticed_before_training(tmp_path, cluster):
    def warnings(**dataset):
        path = write_sweep(tmp_path, dataset={"name": "digits", **dataset}, methods=["gda"])
        [group] = prepared_from(resources_of(path), cluster).embedded.values()
        return group.warnings

    assert warnings() == []
    [names] = warnings(class_names={str(n): str((n + 3) % 10) for n in range(10)})
    assert "is near chance (10%): handwritten" in names
    assert "dataset.class_names" in names
    # The encoder reads a text only up to this token, so every class gets the same embedding.
    [prompt] = warnings(prompts={"printed": "a printed <end_of_text> {}"})
    assert "not with the class names alone: printed 10%" in prompt


def test_a_source_with_one_image_a_class_has_no_tuned_setting_whatever_the_shots(tmp_path):
    path = write_embedded_sweep(tmp_path, scenarios=ONE_SOURCE, shots=4, trials=2, calibrate=True)
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    np.savez(tmp_path / "embeddings.npz", **arrays | {k: arrays[k][:5] for k in ("a_x", "a_y")})
    done = run_in_process(path)
    assert landa.load(done.models["gda"]).about["shots"] == 4
    assert not done.cells["gda"].failure
    assert "Tuned settings" not in done.tables
