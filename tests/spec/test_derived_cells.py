"""Tests of controls, the oracle and the figures' views, with real fits."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sweeping import SHORT, prepared_from, resources_of, run_schedule, write_sweep

from harness.labels import unpack
from harness.pipeline.manifest import build_manifest
from harness.reports.blocks import Table
from harness.reports.results import results_csv
from harness.reports.sections import analyses
from harness.reports.sections.verdict import verdict
from harness.reports.statistics.comparisons import compare_methods
from harness.store.ledger import Ledger


@pytest.fixture
def run(tmp_path, cluster):
    def run(alter=None, **keys):
        resources = resources_of(write_sweep(tmp_path, **{"methods": {"landa": SHORT}} | keys))
        if alter:
            resources.images["digits"] = alter(resources.images["digits"])
        prepared = prepared_from(resources, cluster)
        cells, blocks = prepared.cells, prepared.blocks
        schedule = run_schedule(cells, blocks, Ledger(tmp_path / "ledger.jsonl"))
        manifest = build_manifest(prepared)
        return manifest, list(schedule.states.values()), schedule.jobs_run, blocks

    return run


def test_a_control_changes_one_thing_in_landas_winner_and_has_no_search(run):
    search = {"trials": 3, "selection": "held_out_source"}  # The default rule keeps trial 0 here.
    run(**search)
    _, (landa, unrelated, undirected), jobs, _ = run(**search, controls=True)
    assert landa.winner.number > 0
    assert jobs == 2 * 2 * 2  # controls, settings, seeds
    own, prompted, unaligned = (s.job(s.tuned[0]) for s in (landa, unrelated, undirected))
    assert unaligned == own.model_copy(update={"params": own.params | {"alpha": 0.0}})
    assert prompted.model_copy(update={"text": own.text}) == own
    assert [d for d in own.text if own.text[d] != prompted.text[d]] == ["outlined"]


def test_the_oracle_selects_on_the_targets_training_part_and_changes_no_other_result(run):
    methods = {"zero_shot_generic": {}, "landa": SHORT}
    manifest, regular, _, _ = run(methods=methods, trials=4, selection="held_out_source")
    oracle_manifest, states, _, blocks = run(methods=methods, trials=4, selection="oracle")
    *same, oracle = states
    assert results_csv(same) == results_csv(regular)
    before, after = compare_methods(manifest, regular), compare_methods(oracle_manifest, states)
    sentences = verdict(before.refits, before.gains)
    assert len(sentences) == 3
    assert verdict(after.refits, after.gains) == sentences
    assert {line.split(",")[5] for line in results_csv([oracle]).splitlines()[1:]} == {"oracle"}

    assert all(set(trial.accuracy) == {"outlined"} for trial in oracle.search)
    inputs = oracle.cell.inputs
    seen, scored = (blocks[name]["x"] for name in (inputs.peek, inputs.test["outlined"]))
    assert (len(seen), len(scored)) == (140, 60)
    assert not {row.tobytes() for row in seen} & {row.tobytes() for row in scored}

    table = next(block for block in analyses.oracle(after.refits) if isinstance(block, Table))
    means = [
        round(np.mean([refit.accuracy["outlined"] for refit in refits]), 2)
        for refits in (same[1].default, same[1].tuned, oracle.tuned)
    ]
    [[title, *texts]] = table.rows
    assert title == "LanDA"
    assert [float(text.split()[0].replace("−", "-")) for text in texts] == pytest.approx(
        [*means, *np.diff(means)]
    )


def test_balanced_accuracy_weighs_the_classes_present_equally(run):
    def imbalanced(found):
        kept = [
            image
            for image in found.images
            if image.domain != "outlined" or int(image.path.stem) < 2 * image.label
        ]
        return replace(found, images=tuple(kept))

    _, [state], _, _ = run(imbalanced, methods=["zero_shot_generic"], whole_target=True)
    result, labels = state.default[0].result, unpack(state.cell.inputs.labels["outlined"])
    with pytest.warns(UserWarning, match="classes not in y_true"):
        expected = balanced_accuracy_score(labels, unpack(result.predictions["outlined"]))
    assert result.balanced["outlined"] == pytest.approx(100 * expected)
    assert result.balanced["outlined"] != pytest.approx(result.accuracy["outlined"])


def test_the_raw_view_finds_the_true_nearest_images_and_each_ablation_gives_a_different_view(run):
    _, [landa], _, blocks = run(trials=1, seeds=[0], figures=True)
    views, test = dict(landa.projections), landa.cell.inputs.test
    assert list(views) == ["Raw embeddings", "LanDA: DA", "LanDA: DA+CA", "LanDA: DA+CA+DC"]
    for pair in views["Raw embeddings"].neighbours:
        query = blocks[test[pair.source]]["x"][pair.row]
        distances = np.linalg.norm(blocks[test["outlined"]]["x"] - query, axis=1)
        assert pair.nearest == distances.argmin()
    assert len({tuple(view.points) for view in views.values()}) == 4
    assert len({tuple(pair[:2] for pair in view.neighbours) for view in views.values()}) == 1
