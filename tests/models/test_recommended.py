"""The recommended model: what it averages, what it is fitted on, and what the report says."""

import shutil

import numpy as np
import pytest
import torch
from sweeping import both_pages, run_in_process, write_embedded_sweep, write_method, write_sweep
from synthetic import World

import landa
from harness import api, report
from harness.labels import unpack
from harness.reports.statistics.ranking import by_selection_score, tied_with_best
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from landa.calibration import with_temperature

METHODS = {"zero_shot_adapted": {}, "gda": {}, "linear_probe": {"params": {"probe_epochs": 1}}}
OWN_CLASSIFIER = """
@dataclass(frozen=True)
class Own(landa.Linear):
    pass
"""


def write(folder, blind=True, change=lambda arrays: {}, **keys):
    path = write_embedded_sweep(folder, **{"methods": METHODS, "calibrate": True} | keys)
    arrays = dict(np.load(folder / "embeddings.npz"))
    target = [] if not blind else ["target_x", "target_y"]
    kept = {name: array for name, array in (arrays | change(arrays)).items() if name not in target}
    np.savez(folder / "embeddings.npz", **kept)
    return path, arrays


def recommended(done, path):
    [one] = done.findings.recommendations
    folder = Workdir(path.parent).model("small", one.cell)
    return one, landa.load(folder), folder


@pytest.mark.parametrize("seed", range(5))
def test_an_average_calibrates_each_member_and_survives_saving(seed, tmp_path):
    task = World().task()
    members = [landa.ZeroShotAdapted().fit(task, 0), landa.Gda().fit(task, 0)]
    temperatures = np.random.default_rng(seed).uniform(0.5, 20, 2).tolist()
    x, names = task.sources[0].x, tuple("abcde")
    landa.Model(landa.CalibratedAverage(members, temperatures), names, x.shape[1]).save(tmp_path)
    for domain in ("target", "a"):
        own = [member.for_domain(domain).predict_proba(x) for member in members]
        expected = sum(map(with_temperature, own, temperatures)) / 2
        torch.testing.assert_close(
            landa.load(tmp_path).for_domain(domain).predict_proba(x), expected
        )


def test_it_averages_the_saved_models_and_the_report_gives_its_accuracy(tmp_path):
    path, arrays = write(tmp_path, blind=False, whole_target=True)
    done = run_in_process(path)
    one, model, _ = recommended(done, path)
    x, y = arrays["target_x"], arrays["target_y"]
    mean = np.mean([landa.load(done.models[label]).predict_proba(x) for label in METHODS], axis=0)
    expected = with_temperature(torch.tensor(mean), model.temperature)
    np.testing.assert_allclose(model.predict_proba(x), expected, atol=1e-5)
    accuracy = 100 * np.mean(model.predict(x) == y)
    assert one.result.accuracy == {"target": pytest.approx(accuracy)}
    assert f" {accuracy:.2f} " in done.tables.partition("## The recommended model")[2]
    assert not any(state.final for state in done.cells.values())


def test_the_targets_labels_play_no_part_in_it(tmp_path):
    weights = []
    for name, shift in {"right": 0, "wrong": 1}.items():
        path, _ = write(
            tmp_path / name,
            blind=False,
            change=lambda arrays, shift=shift: {"target_y": (arrays["target_y"] + shift) % 5},
            trials=3,
        )
        one, _, folder = recommended(run_in_process(path), path)
        weights.append((folder / "weights.safetensors").read_bytes())
        assert (one.result.accuracy["target"] > 50) == (name == "right")
    assert weights[0] == weights[1]


@pytest.mark.parametrize("methods", [["gda"], ["gda", "zero_shot_adapted"]])
@pytest.mark.parametrize("calibrate", [True, False])
def test_without_target_images_it_is_fitted_on_all_images_and_the_tables_are_not(
    tmp_path, methods, calibrate
):
    path, arrays = write(tmp_path, methods=methods, calibrate=calibrate)
    done = run_in_process(path)
    _, model, folder = recommended(done, path)
    sources = {name: (arrays[f"{name}_x"], arrays[f"{name}_y"]) for name in "ab"}
    expected = landa.fit(landa.Gda(), sources, class_text=arrays["class_text"]).classifier
    gda = model.classifier.members[0] if len(methods) > 1 else model.classifier
    torch.testing.assert_close(gda.weight, expected.weight, rtol=1e-3, atol=1e-2)
    assert not torch.allclose(landa.load(done.models["gda"]).classifier.weight, gda.weight, 0.01)
    assert model.temperature
    assert (model.about["setting"], model.about["accuracy"]) == ("final", {})
    assert done.cells["gda"].final.result.predictions == {}
    assert len(unpack(done.cells["gda"].model.result.predictions["a"])) < 30
    assert folder.name in done.use


def test_it_can_be_adapted(tmp_path):
    path, _ = write(tmp_path)
    _, model, _ = recommended(run_in_process(path), path)
    model.adapt(World(noise=3).images("target", 400)[0]).save(tmp_path / "adapted")
    assert isinstance(landa.load(tmp_path / "adapted").classifier.prior, landa.CalibratedAverage)


def test_it_is_made_again_from_whatever_was_deleted(tmp_path):
    path, _ = write(tmp_path, trials=3)
    first = run_in_process(path)
    _, _, folder = recommended(first, path)
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    ledger = (tmp_path / "runs/ledger.jsonl").read_bytes()
    assert run_in_process(path).trials.jobs_run == 0
    for deleted in (folder, tmp_path / "runs/.fits"):
        shutil.rmtree(deleted)
    again = run_in_process(path)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == files
    assert (tmp_path / "runs/ledger.jsonl").read_bytes() == ledger
    assert (again.tables, again.exported.old_models) == (first.tables, [])
    assert report.main([str(path), "--workdir", str(tmp_path)]) == 0
    assert both_pages(first.report) == first.tables


def test_a_failed_method_and_one_that_is_not_compared_are_no_members(tmp_path):
    methods = METHODS | {
        "fails": write_method(tmp_path / "fails.py", "1 / 0"),
        "aside": {"method": "gda", "compared": False},
        "mine": write_method(tmp_path / "mine.py"),
    }
    path, _ = write(tmp_path, methods=methods)
    one, _, _ = recommended(run_in_process(path), path)
    assert one.result.members == [*METHODS, "mine"]


@pytest.mark.parametrize(("sign", "members"), [(1, ["mine"]), (-1, ["wrong", "same"])])
def test_a_classifier_of_the_users_is_recommended_alone_or_left_out(tmp_path, sign, members):
    body = f"fit = super().fit(task, seed); return Own({sign} * fit.weight, {sign} * fit.bias)"
    wrong = "return landa.Linear(torch.zeros_like(task.class_text), torch.arange(5.0))"
    methods = {
        "mine": write_method(tmp_path / "mine.py", body, OWN_CLASSIFIER),
        "wrong": (entry := write_method(tmp_path / "wrong.py", wrong)),
        "same": entry,
    }
    path, _ = write(tmp_path, methods=methods)
    done = run_in_process(path)
    assert done.findings.recommendations[0].result.members == members
    assert "It leaves out" in done.tables


def test_only_the_candidates_that_the_best_clearly_beats_are_told_apart(tmp_path):
    body = "return landa.Linear(-task.class_text, torch.zeros(5))"
    same = {"method": "gda", "params": {"alpha": 1.01}}
    path, _ = write(
        tmp_path, methods={"gda": {}, "same": same, "bad": write_method(tmp_path / "bad.py", body)}
    )
    done = run_in_process(path)
    ranked = by_selection_score(done.cells.values())
    assert [state.cell.label for state in tied_with_best(ranked)] == [ranked[1][0].cell.label]
    assert ranked[2][0].cell.label == "bad"
    assert "cannot tell" in done.tables


def test_with_too_few_images_to_score_there_is_still_a_model(tmp_path):
    def two_a_class(arrays):
        rows = np.concatenate([np.flatnonzero(arrays["a_y"] == y)[:2] for y in range(5)])
        return {"a_x": arrays["a_x"][rows], "a_y": arrays["a_y"][rows]}

    scenarios = [{"sources": ["a"], "target": "target"}]
    path, arrays = write(tmp_path, change=two_a_class, scenarios=scenarios)
    _, model, _ = recommended(run_in_process(path), path)
    assert model.temperature is None
    assert np.mean(model.predict(arrays["target_x"]) == arrays["target_y"]) > 0.5


def test_a_classifier_of_the_users_with_a_slight_lead_does_not_replace_the_average(tmp_path):
    body = "fit = super().fit(task, seed); return Own(fit.weight, fit.bias)"
    methods = {"mine": write_method(tmp_path / "mine.py", body, OWN_CLASSIFIER), "gda": {}}
    path, _ = write(tmp_path, methods=methods)
    assert run_in_process(path).findings.recommendations[0].result.members == ["gda"]


def test_a_member_whose_final_fit_fails_is_taken_as_it_was_scored(tmp_path):
    body = "assert len(task.sources[0].y) < 60"
    path, _ = write(tmp_path, methods={"mine": write_method(tmp_path / "mine.py", body)})
    done = run_in_process(path)
    assert done.cells["mine"].final.result.error
    assert recommended(done, path)[2] == done.models["mine"]


def test_a_method_that_could_not_be_calibrated_is_left_out_of_a_calibrated_average(tmp_path):
    body = "assert len(task.sources) == 2"
    path, _ = write(tmp_path, methods=METHODS | {"mine": write_method(tmp_path / "mine.py", body)})
    one, model, _ = recommended(run_in_process(path), path)
    assert one.result.members == list(METHODS)
    assert model.temperature


@pytest.mark.parametrize("calibrate", [True, False])
def test_the_backbone_is_chosen_on_held_out_sources_and_the_report_names_it(tmp_path, calibrate):
    keys = {"backbones": ["pixels", "tiny-digits"], "trials": 1, "seeds": [0]}
    done = run_in_process(
        write_sweep(tmp_path, methods=["linear_probe"], calibrate=calibrate, **keys)
    )
    assert ("tiny-digits" in done.use) == calibrate
    assert ("could not be compared" in done.tables) != calibrate


def test_the_callers_torch_settings_do_not_change_it(tmp_path):
    def made(name):
        path, _ = write(tmp_path / name, blind=False, methods=["zero_shot_adapted", "gda"])
        api.run_sweep(path, workdir=path.parent, mlflow=False, progress=False)
        results = Ledger(Workdir(path.parent).ledger).results.values()
        [result] = (result for result in results if result.members)
        return result.predictions, result.calibration, result.calibration_errors

    expected = made("plain")
    with torch.autocast("cpu"):
        assert made("autocast") == expected
