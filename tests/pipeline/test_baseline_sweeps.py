"""Tests of sweeps with the additional baselines: their inputs, and how the report shows them."""

import shutil

import numpy as np
import open_clip
import pandas as pd
import pytest
import timm
from PIL import Image
from sweeping import SHORT, embed, plan, resources_of, run_in_process, write_sweep

from harness.embeddings.cache import text_key
from harness.errors import InputError
from harness.execution.worker import Worker
from harness.pipeline.embedding import groups
from harness.search.jobs import refit_job, search_job
from landa import M3sda, Stem

STEPS = {"params": {"steps": 20, "lr": 0.003}}


@pytest.fixture(scope="module")
def baseline_run(tmp_path_factory):
    methods = {
        "stem": STEPS | {"curves": {"beta": [0, 0.1, 1]}},
        "m3sda": STEPS,
        **{name: {} for name in ("zero_shot_ensemble", "wise_ft", "gda")},
        "landa": SHORT | {"curves": {"lam": [0.5, 2]}},
    }
    path = write_sweep(
        tmp_path_factory.mktemp("baseline_run"), methods=methods, trials=2, figures=True
    )
    return run_in_process(path)


def test_methods_that_see_the_target_are_listed_separately_and_gains_include_the_baselines(
    baseline_run,
):
    table = baseline_run.tables.partition("#### Class-balanced accuracy on each target\n\n")[
        2
    ].partition("\n\n")[0]
    rows = [line.split("|")[1].strip() for line in table.splitlines()[2:]]
    divider = "**With unlabelled target images**"
    assert rows == ["CLIP ZS(E)", "WiSE-FT", "GDA", "LanDA", divider, "STEM ‡", "M3SDA ‡"]
    assert all("**" in side for side in table.split(divider))  # Each group has its own best.
    opening, _, rest = baseline_run.tables.partition("## Verdict")
    assert opening.index("| LanDA, tuned") < opening.index(divider) < opening.index("‡ marks")
    assert rest.startswith("\n\nOf the methods that see no target image, ")
    gains = rest.partition("## Gains\n")[2].partition("\n## ")[0]
    assert all(f"| {name} " in gains for name in ("CLIP ZS(E)", "WiSE-FT", "GDA", "STEM ‡"))


def test_curve_points_refit_the_defaults_with_one_parameter_changed(baseline_run):
    points = [baseline_run.cells[f"stem, beta = {value}"] for value in (0.0, 0.1, 1.0)]
    own = baseline_run.cells["stem"]
    assert [entry.key for entry in points[1].default] == [entry.key for entry in own.default]
    assert points[2].job(points[2].default[0]).params == own.cell.defaults | {"beta": 1}
    mean = np.mean([entry.accuracy["outlined"] for entry in points[2].default])
    curves = baseline_run.tables.partition("STEM ‡ by beta")[2].partition("#")[0]
    assert f"{mean:.2f}" in curves.splitlines()[4].split("|")[4]
    assert "LanDA by lam" in baseline_run.tables
    assert "beta = " not in baseline_run.tables
    assert "stem, beta = 1.0" in set(pd.read_csv(baseline_run.report / "results.csv").method)
    assert {"sensitivity.png", "convergence.png"} < {
        p.name for p in baseline_run.report.glob("figures/*")
    }
    assert not baseline_run.models["stem, beta = 1.0"].exists()


def test_convergence_ends_at_the_reported_accuracy_and_is_not_recorded_for_trials(baseline_run):
    refit = baseline_run.cells["m3sda"].default[0].result
    assert refit.convergence[20] == refit.accuracy["outlined"] != refit.convergence[1]
    assert not any(trial.result.convergence for trial in baseline_run.cells["m3sda"].search)


def test_unlabelled_target_images_go_only_to_methods_that_ask_and_their_order_hides_labels(
    baseline_run, monkeypatch
):
    blocks, given = baseline_run.prepared.blocks, {}
    for label, state in baseline_run.cells.items():
        assert bool(state.cell.inputs.unlabelled) == label.startswith(("stem", "m3sda"))
    cell = baseline_run.cells["stem"].cell
    holding_out = cell.model_copy(update={"rule": "held_out_source"})
    assert search_job(holding_out, cell.defaults).unlabelled is None
    assert list(blocks[cell.inputs.unlabelled]) == ["x"]

    def spy(self, task, seed):
        given[task.target.name] = task.unlabelled.numpy()
        return M3sda(steps=1).fit(task, seed)

    monkeypatch.setattr(Stem, "fit", spy)
    for job in (search_job(cell, cell.defaults), refit_job(cell, cell.defaults, 0)):
        Worker(blocks).run(job)
    tested = {row.tobytes() for name in cell.inputs.test.values() for row in blocks[name]["x"]}
    assert given.keys() == {*cell.sources, cell.target}
    for x in given.values():
        assert len(x) == 140
        assert (np.diff(x[:, 0]) >= 0).all()
        assert not tested & {row.tobytes() for row in x}


def test_the_ensemble_is_the_mean_over_open_clips_80_templates(baseline_run):
    [group] = groups(baseline_run.prepared.resources, baseline_run.cells["gda"].cell.compute)
    texts = [template("7") for template in open_clip.OPENAI_IMAGENET_TEMPLATES]
    mean = group.cache.gather(list(map(text_key, texts))).mean(axis=0)
    name = baseline_run.cells["zero_shot_ensemble"].cell.inputs.prompt_text["imagenet"]
    assert len(texts) == 80
    np.testing.assert_allclose(
        baseline_run.prepared.blocks[name]["x"][7], mean / np.linalg.norm(mean), atol=1e-6
    )


def test_an_image_only_backbone_runs_the_methods_that_need_no_text(tmp_path):
    timm.models._hub.save_for_hf(
        timm.create_model("test_resnet"), tmp_path / "net", safe_serialization=True
    )
    keys = {"backbones": ["timm:local-dir:net"], "methods": {"linear_probe": {}, "stem": STEPS}}
    dataset = {"name": "digits", "classes": ["1", "8"]}
    done = run_in_process(write_sweep(tmp_path, **keys, dataset=dataset, trials=2, seeds=[0]))
    probe = done.cells["linear_probe"]
    assert (probe.cell.backbone, probe.cell.defaults["probe"]) == (
        "timm:local-dir:net",
        "converged",
    )
    assert list(probe.cell.space) == ["probe_l2"]
    assert "| Linear probe " in done.tables
    assert "CLIP" not in done.tables
    assert all(state.tuned[0].accuracy for state in done.cells.values())


@pytest.mark.parametrize(
    "entry",
    [
        {"method": "landa"},
        {"method": "zero_shot_generic"},
        {"method": "linear_probe", "params": {"probe": "text"}},
        {"method": "linear_probe", "search": {"probe": ["random", "text"]}},
    ],
)
def test_a_method_that_needs_text_is_refused_at_planning(tmp_path, entry):
    path = write_sweep(tmp_path, backbones=["tiny-digits", "timm:resnet18"], methods={"m": entry})
    with pytest.raises(InputError, match=r"methods\.m: needs text, and timm:resnet18 has none"):
        plan(path)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"curves": {"gama": [0, 1]}}, "curves.gama: no such parameter; did you mean gamma"),
        ({"curves": {"gamma": [0, -1]}}, "curves.gamma: must be"),
        ({"curves": {"probe_l2": [1, 2]}}, "has no effect"),
        ({"generated": "somewhere"}, "generated: has no use"),
        ({"method": "generated_probe"}, "generated: is missing"),
        ({"method": "generated_probe", "generated": {"per_par": 2}}, "did you mean per_pair"),
    ],
)
def test_bad_entries_are_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        plan(write_sweep(tmp_path, methods={"landa": entry}))


def test_a_users_own_generated_images_are_used_unless_made_from_another_domain(
    tmp_path, cluster, digits
):
    for origin, digit in (("", "1"), ("printed", "2"), ("handwritten", "3")):
        (folder := tmp_path / "made/Outlined" / digit / origin).mkdir(parents=True)
        for path in digits.glob(f"outlined/{digit}/*"):
            Image.open(path).rotate(4).save(folder / path.name)
            shutil.copy(path, folder / f"real-{path.name}")  # A copy of the target is left out.
    entry = {"method": "generated_probe", "generated": "made"}
    keys = {
        "methods": {"mine": entry},
        "scenarios": [{"sources": ["printed", "coloured"], "target": "outlined"}],
    }
    [cell], blocks = embed(resources_of(write_sweep(tmp_path, **keys, trials=1)), cluster)
    assert blocks[cell.inputs.generated["outlined"]]["y"].tolist() == [1] * 20 + [2] * 20
    assert Worker(blocks).run(refit_job(cell, cell.defaults, 0))["accuracy"]["outlined"] > 50

    with pytest.raises(InputError, match=r"no images in coloured.*search: \{\}"):
        resources_of(write_sweep(tmp_path, **keys))
    (tmp_path / "made/Outlined/1").rename(tmp_path / "made/Outlined/one")
    with pytest.raises(InputError, match="outlined has one, which digits lacks"):
        resources_of(write_sweep(tmp_path, **keys, trials=1))
