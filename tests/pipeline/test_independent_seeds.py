"""With `independent_seeds`, each seed has its own split and search, and the report says so."""

import numpy as np
import pandas as pd
import pytest
from sweeping import run_in_process, write_embedded_sweep
from tracked import Tracked, run

from harness import compare
from harness.errors import InputError
from harness.labels import unpack
from harness.reports.statistics.comparisons import compare_methods
from harness.search.progress import read_states
from harness.store.ledger import Ledger

KEYS = {"methods": ["zero_shot_generic", "gda"], "seeds": [0, 1, 2], "trials": 3, "compare": "gda"}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    path = write_embedded_sweep(tmp_path_factory.mktemp("seeds"), **KEYS, independent_seeds=True)
    return run_in_process(path)


def splits(done):
    folder = done.report.parents[1] / "runs/small/splits"
    paths = [folder / "synthetic.csv", *sorted(folder.glob("repetition-*/synthetic.csv"))]
    return [pd.read_csv(path) for path in paths]


def test_each_seed_is_searched_and_scored_on_its_own_recorded_split(done):
    states = [state for state in done.trials.states if state.cell.label == "gda"]
    assert [state.cell.seeds for state in states] == [(0,), (1,), (2,)]
    assert len({str(state.search[1].changed) for state in states}) == 3
    assert len({tuple(split.part) for split in splits(done)}) == 3
    arrays, blocks = np.load(done.report.parents[1] / "embeddings.npz"), done.prepared.blocks
    for state, split in zip(states, splits(done), strict=True):
        inputs = state.cell.inputs
        for domain, name in (*inputs.test.items(), *inputs.train.items()):
            own = split[
                (split.domain == domain)
                & ((split.part == "test") == (name in inputs.test.values()))
            ]
            rows = arrays[f"{domain}_x"][[int(path.rpartition("/")[2]) for path in own.path]]
            assert np.allclose(blocks[name]["x"], rows, atol=1e-6)


def test_the_report_treats_them_as_one_cells_seeds(done):
    results = pd.read_csv(done.report / "results.csv")
    gda = results.query("method == 'gda' and setting == 'tuned' and domain == 'target'")
    assert list(gda.seed) == [0, 1, 2]
    assert gda.accuracy.std() > 0
    assert f"{gda.accuracy.mean():.2f} ± {gda.accuracy.std():.2f}" in done.tables
    trials = pd.read_csv(done.report / "trials.csv")
    assert trials.groupby("seed").winner.sum().to_dict() == {0: 1, 1: 1, 2: 1}
    assert len(list(done.report.parents[1].glob("runs/small/models/gda*"))) == 1

    [gain] = done.findings.gains["tuned"].rivals
    means = results.query("setting == 'tuned' and domain == 'target'").groupby("method").accuracy
    assert gain.overall.difference == pytest.approx(-np.diff(means.mean())[0], abs=1e-3)


def test_a_seed_that_has_not_run_leaves_the_cell_without_a_score(done):
    ledger = Ledger(done.report.parents[1] / "runs/ledger.jsonl")
    del ledger.results[done.trials.states[-1].default[0].key]
    manifest = done.findings.manifest
    refits = compare_methods(manifest, read_states(manifest, ledger)).refits
    assert refits.query("method == 'gda' and setting == 'default'").accuracy.isna().all()


def test_the_first_seed_reuses_the_ordinary_sweeps_results(tmp_path):
    run_in_process(write_embedded_sweep(tmp_path, **KEYS | {"seeds": [0]}))
    path = write_embedded_sweep(tmp_path, **KEYS | {"seeds": [0]}, independent_seeds=True)
    assert run_in_process(path).trials.jobs_run == 0


def test_an_official_test_part_is_kept(tmp_path):
    path = write_embedded_sweep(tmp_path, **KEYS | {"trials": 1}, independent_seeds=True)
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    parts = np.where(np.arange(len(arrays["target_y"])) % 2, "test", "train")
    np.savez(tmp_path / "embeddings.npz", **arrays, target_split=parts)
    done = run_in_process(path)
    tests = [state.cell.inputs.test for state in done.trials.states]
    assert [len({test[domain] for test in tests}) for domain in ("target", "a")] == [1, 3]
    assert len(unpack(done.trials.states[0].cell.inputs.labels["target"])) == len(parts) // 2


@pytest.mark.parametrize(("whole_target", "status"), [(True, 0), (False, 2)])
def test_it_is_compared_with_an_ordinary_sweep_only_on_the_same_images(
    tmp_path, whole_target, status
):
    for name, independent in {"one": True, "other": False}.items():
        keys = KEYS | {"name": name, "trials": 1, "whole_target": whole_target}
        run_in_process(write_embedded_sweep(tmp_path, **keys, independent_seeds=independent))
    assert compare.main(["one", "other", f"--workdir={tmp_path}"]) == status


def test_mlflow_shows_the_mean_of_all_seeds_once(tmp_path):
    for is_independent in (False, True):
        write_embedded_sweep(tmp_path, seeds=[0, 1], independent_seeds=is_independent)
        findings = run(tmp_path).findings
    runs = Tracked(tmp_path, findings.manifest).runs()
    assert sorted(one.data.tags["seed"] for one in runs if "seed" in one.data.tags) == ["0", "1"]
    [shown] = [one for one in runs if "main_table" in one.data.tags]
    assert shown.data.metrics["target_accuracy"] == round(findings.refits.accuracy.mean(), 2)


def test_generated_images_are_refused(tmp_path):
    (path := tmp_path / "sweep.yaml").write_text(
        "name: x\ndataset: digits\nindependent_seeds: true\n"
        "methods: {generated_probe: {generated: {generator: diffusion}}}"
    )
    with pytest.raises(InputError, match="independent_seeds"):
        run_in_process(path)
