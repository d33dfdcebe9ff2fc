"""The cautious rule: its folds, its test of a trial against the defaults, and its winner."""

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sweeping import embed, resources_of, run_in_process, run_schedule, write_embedded_sweep
from synthetic import World

import landa
from harness.execution.ray import RayBackend
from harness.labels import pack
from harness.search.jobs import Job
from harness.search.selection import cautious
from harness.search.winner import is_clearly_better, sign_test
from harness.store.ledger import Ledger, Result

QUICK = {"epochs": 2, "probe_epochs": 1}


def right(count, of=100):
    return (np.arange(of) < count).astype(int)


@pytest.mark.parametrize("seed", range(20))
def test_the_sign_test_is_the_binomial_test_of_the_images_on_which_two_trials_differ(seed):
    ours, theirs = np.random.default_rng(seed).integers(0, 2, (2, 3, 5 + 7 * seed))
    wins, losses = int((ours > theirs).sum()), int((ours < theirs).sum())
    expected = binomtest(wins, wins + losses, alternative="greater").pvalue
    assert sign_test(ours, theirs) == pytest.approx(expected)
    assert sign_test(ours, ours) == 1


def test_a_trial_is_clearly_better_only_with_many_wins_and_no_worse_fold():
    defaults = [right(50), right(50)]
    assert is_clearly_better([right(60), right(50)], defaults)
    assert not is_clearly_better([right(59), right(50)], defaults)
    assert not is_clearly_better([right(100), right(49)], defaults)


@pytest.mark.parametrize(
    ("sizes", "validates", "expected"),
    [
        ((20, 30), True, [(1, False), (1, False), (2, True)]),
        ((20, 30), False, [(1, False), (1, False)]),
        ((20,), True, [(1, False)]),
    ],
)
def test_the_folds_are_each_held_out_source_and_then_validation(sizes, validates, expected):
    task = World().task(sizes)
    masks = [(torch.arange(len(source.y)) % 5 == 0) & validates for source in task.sources]
    folds = list(cautious(task.sources, masks, task.target))
    assert [(len(fold.sources), fold.is_extra) for fold in folds] == expected
    for fold in folds:
        fitted, scored = (torch.cat([s.x for s in part]) for part in (fold.sources, fold.scored))
        assert torch.cdist(fitted, scored).min() > 0.1


@pytest.mark.parametrize(
    ("selection", "defaults", "counts", "alpha"),
    [
        ("cautious", 50, {2: [52, 52, 52], 3: [50, 50, 55]}, 1),
        ("cautious", 50, {2: [100, 45, 100], 3: [60, 60, 60]}, 3),
        ("cautious", 50, {2: [100, 100, 56], 3: [53, 50, 57]}, 3),
        ("cautious", 50, {2: [100, 100, 50], 3: [100, 100, 56]}, 1),
        ("cautious", 50, {2: [100, 100], 3: [60, 60]}, 1),
        ("cautious", None, {2: [10, 10, 10], 3: [11, 10, 10]}, 3),
        ("held_out_source", 50, {2: [52, 52], 3: [55, 50]}, 3),
    ],
)
def test_the_winner_is_the_best_trial_of_those_that_clearly_beat_the_defaults(
    tmp_path, selection, defaults, counts, alpha
):
    """The counts are of right answers on two held-out sources, and then in any validation."""

    def work(text):
        job = Job.model_validate_json(text)
        own = counts.get(job.params["alpha"], [defaults] * len(counts[2]))
        found = {"error": "the defaults fail"}
        if None not in own:
            accuracy = dict(zip("ab", own[:2], strict=True))
            found = {"accuracy": accuracy, "correct": [pack(right(count)) for count in own]}
        return Result(key=job.key, started=0, seconds=0, **found).model_dump_json()

    methods = {"gda": {"search": {"alpha": [2, 3]}}}
    path = write_embedded_sweep(tmp_path, methods=methods, trials=12, selection=selection)
    cells, blocks = embed(resources_of(path), RayBackend())
    [state] = run_schedule(cells, blocks, Ledger(tmp_path / "ledger"), work=work).states.values()
    assert {trial.changed.get("alpha") for trial in state.search} == {None, 2, 3}
    assert state.job(state.tuned[0]).params["alpha"] == alpha


def test_with_two_sources_the_transport_parameters_are_searched_and_reach_a_fit(
    tmp_path, monkeypatch
):
    seen, loss = set(), landa.Landa.distribution_consistency
    monkeypatch.setattr(
        landa.Landa,
        "distribution_consistency",
        lambda method, *given: seen.add(method.zeta) or loss(method, *given),
    )
    path = write_embedded_sweep(tmp_path, methods=["landa"], params=QUICK, trials=4)
    state = run_in_process(path).cells["landa"]
    assert {"gamma", "lam", "sigma", "zeta"} <= state.cell.space.keys()
    assert seen == {state.job(trial).params["zeta"] for trial in state.search}
    assert len(seen) == 4


def test_a_held_out_fold_adapts_to_that_source_and_not_to_the_real_target(tmp_path, monkeypatch):
    given, fit = {}, landa.TextKernelEm.fit

    def watched(method, task, seed):
        given[task.target.name] = task.unlabelled
        return fit(method, task, seed)

    monkeypatch.setattr(landa.TextKernelEm, "fit", watched)
    path = write_embedded_sweep(tmp_path, methods=["text_kernel_em"], trials=2)
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    np.savez(tmp_path / "embeddings.npz", **arrays, imagenet=arrays["class_text"])
    run_in_process(path)
    assert given.keys() == {"a", "b", "target"}
    for name, x in given.items():
        assert torch.cdist(x, torch.tensor(arrays[f"{name}_x"])).min(dim=1).values.max() < 0.01


def test_a_cautious_winner_calibrates_as_a_trial_by_held_out_source_does(tmp_path):
    cells = [
        run_in_process(write_embedded_sweep(tmp_path, calibrate=True, trials=trials)).cells["gda"]
        for trials in (1, 2)
    ]
    assert cells[1].winner.number == 0
    assert cells[1].calibration.key == cells[1].winner.key != cells[0].calibration.key
    assert cells[1].calibrated == cells[0].calibrated
