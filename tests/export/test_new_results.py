"""MLflow shows each job's current result and each cell's current model, and logs them once."""

import math
import shutil
from dataclasses import replace

import pytest
from mlflow.entities import ViewType

from harness.export.tracking import store
from harness.export.tracking.index import NOTE, REPLACED, STATE
from harness.export.tracking.runs import job_run

WEIGHTS = "weights.safetensors"


def everything(work):
    """Every run by id, as text, because NaN is not equal to itself."""
    return {run.info.run_id: str(run.to_dictionary()) for run in work.runs(ViewType.ALL)}


def test_a_job_that_keeps_failing_has_one_run_until_it_succeeds(work):
    refit = work.state.model
    work.repeat(refit, error="attempt 0")
    work.track()
    ids = set(everything(work))
    for attempt in (1, 2):
        work.repeat(refit, error=f"attempt {attempt}")
        assert work.track().failure is None
        assert work.named()["tuned seed 0"].data.tags["error"] == f"attempt {attempt}"
    assert set(before := everything(work)) == ids
    work.track()
    assert everything(work) == before
    parent = work.named()["cell"]
    assert parent.info.status == "FAILED"
    assert math.isnan(parent.data.metrics["tuned/OD"])
    assert "model_uri" not in parent.data.tags
    assert work.copy.exists()

    work.repeat(refit)
    assert work.track().failure is None
    runs = work.named()
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert "error" not in runs["tuned seed 0"].data.tags
    assert runs["cell"].info.run_id == parent.info.run_id
    assert runs["cell"].data.metrics["tuned/OD"] == refit.accuracy["target"]
    assert runs["cell"].data.tags["model_uri"] == f"runs:/{parent.info.run_id}/model"
    assert (work.copy / WEIGHTS).samefile(work.model / WEIGHTS)


def test_a_repeated_job_shows_only_its_new_metrics(work):
    refit, before = work.state.default[0], work.named()
    work.repeat(refit, accuracy=refit.accuracy | {"target": 12.5}, curves={"other": [1.0]})
    assert work.track().failure is None
    runs = work.named()
    metrics = runs["default seed 0"].data.metrics
    assert metrics["OD"] == runs["cell"].data.metrics["default/OD"] == 12.5
    assert [name for name in metrics if name.startswith("train/")] == ["train/other"]
    assert runs["trial 01"].to_dictionary() == before["trial 01"].to_dictionary()
    assert all(REPLACED in run.data.tags for run in work.runs(ViewType.DELETED_ONLY))


def test_a_resampled_trial_replaces_the_failed_one_and_can_be_replaced_in_turn(work):
    work.repeat(work.state.search[2], error="no such file")
    work.track()
    state = work.state
    result = state.search[0].result.model_copy(update={"key": "another"})
    trial = replace(state.search[2], changed={"probe_lr": 0.125}, key="another", result=result)
    assert work.track(replace(state, search=(*state.search[:2], trial))).failure is None
    runs = work.named()
    shown = runs["trial 02"]
    assert (shown.info.status, shown.data.params["probe_lr"]) == ("FINISHED", "0.125")
    work.track(state)
    assert work.named()["trial 02"].data.tags["error"] == "no such file"


def test_a_cell_whose_trials_now_all_fail_has_no_winner_or_tuned_refit(work):
    for trial in work.state.search:
        work.repeat(trial, error="diverged")
    assert work.track().failure is None
    runs = work.named()
    assert "tuned seed 0" not in runs
    assert not {"winner", "model_uri"} & runs["cell"].data.tags.keys()
    assert math.isnan(runs["cell"].data.metrics["best_selection_score"])


def test_a_cell_that_is_stopped_during_a_retry_is_no_longer_failed(work):
    work.repeat(refit := work.state.default[0], error="no such file")
    work.track()
    del work.results[refit.key]
    work.track()
    assert work.named()["cell"].info.status == "KILLED"


def test_a_run_that_the_user_deleted_returns_only_with_a_new_result(work):
    work.client.delete_run(work.named()["trial 01"].info.run_id)
    assert work.track().failure is None
    assert "trial 01" not in work.named()
    work.repeat(work.state.search[1])
    work.track()
    assert "trial 01" in work.named()


def test_the_users_note_on_a_cell_survives_a_new_result(work):
    parent = work.named()["cell"]
    link = parent.data.tags[NOTE]
    work.client.set_tag(parent.info.run_id, NOTE, f"Promising. {link} Ask Ada.")
    work.repeat(work.state.search[1])
    assert work.track().failure is None
    note = work.named()["cell"].data.tags[NOTE]
    assert (note[:10], note[-8:]) == ("Promising.", "Ask Ada.")
    assert note.count(link) == 1


def test_the_runs_of_the_released_version_are_recognised(work):
    # Its child runs are the same as today's. Its parent runs have another hash.
    work.client.set_tag(parent := work.named()["cell"].info.run_id, STATE, "0" * 32)
    before = everything(work)
    assert work.track().failure is None
    after = everything(work)
    del after[parent], before[parent]
    assert after == before
    assert len(work.client.get_metric_history(parent, "tuned/OD")) == 1


@pytest.mark.parametrize("fault", ["missing", "no MLmodel", "cut off", "zeroed", "model replaced"])
def test_a_damaged_copy_of_the_model_is_attached_again(work, fault):
    weights = (work.model / WEIGHTS).read_bytes()
    if fault == "missing":
        shutil.rmtree(work.workdir.artifacts)
    elif fault == "no MLmodel":
        (work.copy / "MLmodel").unlink()
    elif fault == "model replaced":
        (work.model / WEIGHTS).write_bytes(weights := weights[::-1])
    else:
        (work.copy / WEIGHTS).write_bytes(
            weights[:99] if fault == "cut off" else bytes(len(weights))
        )
    assert work.track().failure is None
    assert (work.copy / WEIGHTS).samefile(work.model / WEIGHTS)
    assert (work.copy / WEIGHTS).read_bytes() == weights
    assert (work.copy / "MLmodel").read_bytes() == (work.model / "MLmodel").read_bytes()


def test_a_copy_of_the_model_that_cannot_be_written_is_reported(work):
    shutil.rmtree(work.workdir.artifacts)
    work.workdir.artifacts.touch()
    assert ".artifacts" in work.track().failure


def test_only_new_results_are_described(work, monkeypatch):
    described = []

    def counting(state, entry, names):
        described.append((entry.stage, entry.number))
        return job_run(state, entry, names)

    monkeypatch.setattr(store, "job_run", counting)
    work.repeat(work.state.search[1])
    for _ in range(2):
        assert work.track().failure is None
    assert described == [("search", 1)]
