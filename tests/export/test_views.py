"""The runs' names, the views, the summary run, and what becomes of runs when a sweep changes."""

import json
from pathlib import Path

import mlflow
import numpy as np
import yaml
from mlflow.entities import ViewType
from sweeping import write_embedded_sweep, write_method
from tracked import Tracked, run

from harness.export.tracking import database
from harness.export.tracking.index import NAME, NOTE, STATE
from harness.export.tracking.views import TAG


def sweep(folder, **keys):
    write_embedded_sweep(folder, **keys)
    done = run(folder)
    assert done.exported.mlflow_failure is None
    return Tracked(folder, done.findings.manifest), done


def in_view(work, key="results"):
    """The runs that a saved view selects, in its order."""
    experiment = work.client.get_experiment_by_name("small")
    view = json.loads(experiment.tags[TAG + key])
    state = json.loads(view["state"]) if "state" in view else view
    order = [f"{state['orderByKey']} DESC"]
    return work.client.search_runs(
        [experiment.experiment_id], state["searchFilter"], order_by=order
    )


def of_stage(work, stage):
    return [one for one in work.runs() if one.data.tags["stage"] == stage]


def test_the_results_are_the_main_tables_runs_and_none_chosen_on_the_target(tmp_path):
    methods = {"zero_shot_generic": {}, "gda": {"curves": {"alpha": [0.5, 2]}}}
    work, done = sweep(tmp_path, methods=methods, selection="oracle", trials=2, shots=[2, "all"])
    shown = {one.info.run_name: one for one in in_view(work)}
    assert set(shown) == {"CLIP ZS(G) → target", "GDA → target", "Recommended → target"}
    [tuned] = done.findings.main_refits.query("method == 'gda' and setting == 'tuned'").accuracy
    assert shown["GDA → target"].data.metrics["target_accuracy"] == round(tuned, 2)
    runs = [one for one in work.runs() if one.info.run_name != "Summary"]
    assert len({one.info.run_name for one in runs}) == len(runs)
    assert {one.inputs.dataset_inputs[0].dataset.name for one in runs} == {"synthetic"}

    mlflow.set_tracking_uri(done.exported.mlflow_uri)
    try:
        model = mlflow.pyfunc.load_model(shown["Recommended → target"].data.tags["model_uri"])
    finally:
        mlflow.set_tracking_uri(None)
    assert len(model.predict(np.load(tmp_path / "embeddings.npz")["target_x"][:3])) == 3


def test_editing_a_method_replaces_its_runs_and_keeps_the_note(tmp_path):
    def edited(body):
        mine = write_method(tmp_path / "mine.py", body)
        return sweep(tmp_path, methods={"mine": mine, "zero_shot_generic": {}}, trials=2)[0]

    work = edited("pass")
    before = {one.info.run_id: one for one in work.runs()}
    [first] = [one for one in of_stage(work, "cell") if one.data.tags["method"] == "mine"]
    work.client.set_tag(first.info.run_id, NOTE, f"{first.data.tags[NOTE]} Worth a look.")
    for body in ("seed += 1", "pass"):
        work = edited(body)
        names = [one.info.run_name for one in work.runs()]
        assert sorted(names) == sorted(one.info.run_name for one in before.values())
        [mine] = [one for one in in_view(work) if one.data.tags["method"] == "mine"]
        assert mine.data.tags[NOTE].count("Worth a look.") == 1
        assert first.info.run_id not in mine.data.tags[NOTE]
        assert len(in_view(work, f"trials-{mine.info.run_id}")) == 2
    assert before.keys() < {one.info.run_id for one in work.runs(ViewType.ALL)}
    assert "Worth a look." in work.client.get_run(first.info.run_id).data.tags[NOTE]


def test_replaced_runs_that_the_user_has_used_stay_active_but_leave_the_results(tmp_path):
    methods = ["gda", "zero_shot_generic"]
    work, _ = sweep(tmp_path, methods=methods, trials=2)
    runs, client = {one.info.run_name: one.info.run_id for one in work.runs()}, work.client
    registered, noted, restored = (
        runs[name] for name in ("GDA → target", "trial 01 | GDA → target", "CLIP ZS(G) → target")
    )
    client.create_registered_model("mine")
    client.create_model_version("mine", f"runs:/{registered}/model", registered)
    client.set_tag(noted, NOTE, "Odd.")
    client.set_tag(restored, "owner", "lab 3")
    sweep(tmp_path, methods=methods, trials=2, whole_target=True)
    client.restore_run(restored)
    work, _ = sweep(tmp_path, methods=methods, trials=2, whole_target=True)
    replaced = {one.info.run_id for one in work.runs() if "landa.replaced" in one.data.tags}
    assert replaced == {registered, noted, restored}
    shown = {one.info.run_name: one.data.tags.get("owner") for one in in_view(work)}
    assert (len(in_view(work)), shown["GDA → target"], shown["CLIP ZS(G) → target"]) == (
        3,
        None,
        "lab 3",
    )


def test_a_method_that_leaves_the_sweep_keeps_its_runs_but_is_not_among_the_results(tmp_path):
    both = ["gda", "zero_shot_generic"]
    for methods, shown in ((both, 3), (both[:1], 1), (both, 3)):
        work, _ = sweep(tmp_path, methods=methods)
        assert (len(in_view(work)), len(of_stage(work, "cell"))) == (shown, 2)


def test_the_released_versions_runs_get_new_names_and_keep_the_users_words(work):
    client, runs = work.client, work.named()
    for job, one in runs.items():
        name = f"{job} | " * (job != "cell") + one.data.tags["cell"]
        client.update_run(one.info.run_id, name="My best" if job == "trial 01" else name)
        client.delete_tag(one.info.run_id, NAME)
    old = "Good. [Compare this cell's trials](#/compare-runs?runs=%5B%5D) See page 3."
    for tag in {NOTE: old, STATE: "0" * 32}.items():
        client.set_tag(runs["cell"].info.run_id, *tag)
    client.set_experiment_tag("1", NOTE, "For the rebuttal.")
    assert work.track().failure is None
    names = {one.info.run_id: one.info.run_name for one in work.runs()}
    for job, one in runs.items():
        assert names[one.info.run_id] == ("My best" if job == "trial 01" else one.info.run_name)
    note = client.get_run(runs["cell"].info.run_id).data.tags[NOTE]
    assert (note[:5], note[-11:], "compare-runs" in note) == ("Good.", "See page 3.", False)
    description = client.get_experiment("1").tags[NOTE]
    assert description.endswith("For the rebuttal.")
    work.track()
    assert client.get_experiment("1").tags[NOTE] == description


def test_one_summary_run_has_the_current_report_and_keeps_the_users_note(tmp_path):
    work, _ = sweep(tmp_path, figures=True)
    [first] = of_stage(work, "summary")
    work.client.set_tag(first.info.run_id, NOTE, f"Submitted.\n\n{first.data.tags[NOTE]}")
    (tmp_path / "reports/small/private.txt").write_text("Mine.")
    work, done = sweep(tmp_path, figures=True, methods=["gda", "zero_shot_generic"])
    [summary] = of_stage(work, "summary")
    assert summary.info.run_id == first.info.run_id
    note = summary.data.tags[NOTE]
    assert (note[:10], note.count("<td>GDA"), note.count("<td>CLIP ZS(G)")) == ("Submitted.", 1, 1)
    copy = Path(work.client.download_artifacts(summary.info.run_id, "report"))
    for name in ("tables.md", "details.md", "results.csv", "trials.csv", "figures/accuracy.png"):
        assert (copy / name).read_bytes() == (tmp_path / "reports/small" / name).read_bytes()
    assert not {"private.txt", "earlier"} & {path.name for path in copy.iterdir()}
    assert "data:image/png" in (copy / "report.html").read_text()

    again = run(tmp_path).exported
    assert (again.up_to_date, again.mlflow_link) == (True, done.exported.mlflow_link)


def test_names_stay_text_in_the_views_and_pages(tmp_path):
    odd = """o'b "x" <img src=y> [z](u)"""
    path = write_embedded_sweep(tmp_path, methods={"<script>a</script>": {"method": "gda"}})
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    np.savez(
        tmp_path / "embeddings.npz", **{k.replace("target", odd): v for k, v in arrays.items()}
    )
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"scenarios": None}))
    work = Tracked(tmp_path, run(tmp_path).findings.manifest)
    tags = work.client.get_experiment("1").tags
    keys = [key.removeprefix(TAG) for key in tags if key.startswith(f"{TAG}target")]
    targets = [one.data.tags["target"] for key in keys for one in in_view(work, key)]
    assert sorted(targets) == ["a", "b", odd]
    [page] = (tmp_path / "runs/.artifacts").rglob("report.html")
    for text in (tags[NOTE], page.read_text()):
        assert not any(markup in text for markup in ("<img", "<script", 'href="u"'))


def test_the_links_still_work_in_a_moved_work_directory(copied):
    assert database.relocate(copied.workdir)
    parent, [summary] = copied.named()["cell"], of_stage(copied, "summary")
    assert summary.info.run_id in copied.client.get_experiment("1").tags[NOTE]
    assert f"trials-{parent.info.run_id}" in parent.data.tags[NOTE]
    assert len(in_view(copied, f"trials-{parent.info.run_id}")) == 3
