"""A sweep calibrates its models without the target, and its report shows their mistakes."""

import numpy as np
import pandas as pd
import pytest
import torch
from sweeping import run_in_process, write_embedded_sweep, write_method
from synthetic import World

import landa
from harness.labels import unpack
from harness.reports.figures import styled
from harness.reports.figures.confusion import confusion_matrix
from harness.reports.statistics.confusions import Confusions
from landa.calibration import calibration_error

METHODS = ["zero_shot_generic", "gda"]


def run(folder, change=None, **keys):
    path = write_embedded_sweep(folder, **{"methods": METHODS, "calibrate": True} | keys)
    if change:
        arrays = dict(np.load(folder / "embeddings.npz"))
        change(arrays)
        np.savez(folder / "embeddings.npz", **arrays)
    return run_in_process(path)


def temperatures(done):
    return {label: landa.load(folder).temperature for label, folder in done.models.items()}


def test_calibration_lowers_the_error_on_new_images_and_changes_no_result(tmp_path):
    done, plain = run(tmp_path / "a"), run(tmp_path / "b", calibrate=False)
    assert set(temperatures(plain).values()) == {None}
    assert (done.report / "results.csv").read_text() == (plain.report / "results.csv").read_text()
    x, y = World(noise=3).images("c", 3000)
    after, before = (landa.load(one.models["zero_shot_generic"]) for one in (done, plain))
    assert after.predict(x).equal(before.predict(x))
    errors = [calibration_error(model.predict_proba(x), y) for model in (before, after)]
    assert errors[1] < errors[0] - 1
    assert "Calibration" not in plain.tables


def test_the_report_gives_the_saved_models_error_on_the_target(tmp_path):
    done = run(tmp_path, whole_target=True)
    arrays = np.load(tmp_path / "embeddings.npz")
    probabilities = landa.load(done.models["gda"]).predict_proba(torch.tensor(arrays["target_x"]))
    error = calibration_error(probabilities, torch.tensor(arrays["target_y"]))
    section = done.tables.partition("## Calibration")[2]
    row = next(line for line in section.splitlines() if line.startswith("| GDA"))
    assert float(row.split("|")[-2]) == pytest.approx(error, abs=0.06)


@pytest.mark.parametrize("sources", [["a", "b"], ["a"]])
def test_the_temperature_does_not_depend_on_the_targets_images(tmp_path, sources):
    def scramble(arrays):
        arrays["target_x"] = -arrays["target_x"]

    keys = {"scenarios": [{"sources": sources, "target": "target"}]}
    done, scrambled = run(tmp_path / "a", **keys), run(tmp_path / "b", scramble, **keys)
    assert temperatures(done) == temperatures(scrambled)
    assert None not in temperatures(done).values()
    rule = done.cells["gda"].job(done.cells["gda"].calibration).rule
    assert rule == ("held_out_source" if len(sources) > 1 else "source_validation")


def test_a_search_by_held_out_source_calibrates_its_winner_without_another_fit(tmp_path):
    keys = {"methods": ["gda"], "trials": 4}
    done, plain = run(tmp_path / "a", **keys), run(tmp_path / "b", calibrate=False, **keys)
    assert done.trials.jobs_run == plain.trials.jobs_run
    assert temperatures(done)["gda"] == done.cells["gda"].winner.result.calibration.temperature
    other = run(tmp_path / "c", selection="source_validation", **keys).cells["gda"]
    assert other.job(other.calibration).rule == "held_out_source"


def test_a_failed_calibration_leaves_an_uncalibrated_model_and_says_why(tmp_path):
    mine = write_method(tmp_path / "my_pair.py", "first, second = task.sources")
    done = run(tmp_path, methods={"mine": mine})
    assert (done.cells["mine"].failure, temperatures(done)) == (None, {"mine": None})
    assert "Not calibrated, because a fit on held-out images failed (ValueError" in done.tables


def test_the_worst_classes_are_those_of_the_recommended_models_predictions(tmp_path):
    done = run(tmp_path, figures=True, whole_target=True)
    [best] = done.findings.recommendations
    y, predicted = np.arange(60) // 12, unpack(best.result.predictions["target"])
    table = pd.crosstab(y, predicted).reindex(columns=range(5), fill_value=0).to_numpy()
    worst = table.diagonal().argmin()
    wrong = np.where(np.arange(5) == worst, 0, table[worst])
    section = done.tables.partition("## Where the recommended model goes wrong")[2]
    assert f"### {best.cell.title}," in section
    row = next(line for line in section.splitlines()[1:] if line.startswith(f"| {worst} "))
    assert [text.strip() for text in row.split("|")[2:-1]] == [
        "12",
        f"{100 * table[worst, worst] / 12:.1f}",
        f"{wrong.argmax()} ({wrong.max()})",
    ]
    assert (done.report / "figures/confusion-1.png").exists()


def test_without_target_images_the_mistakes_are_those_on_held_out_sources(tmp_path):
    done = run(tmp_path, lambda arrays: arrays.pop("target_y"))
    assert "so 80 source images are used, each classified by a fit" in done.tables
    assert "Target, before" not in done.tables.partition("## Calibration")[2]


def test_the_matrix_of_hundreds_of_classes_shows_the_worst():
    pairs = np.random.default_rng(0).integers(0, 345, (20_000, 2))
    counts = pd.DataFrame(pairs, columns=["true", "predicted"]).value_counts().reset_index()
    found = Confusions(None, "", [f"$class {n}" * 4 for n in range(345)], counts)
    with styled():
        assert "the 15 worst classes" in confusion_matrix(found, "matrix").caption
