import random
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import torch
import yaml
from sweeping import embed, forks_this_process, resources_of, run_schedule, write_embedded_sweep
from synthetic import World

import landa
from harness.execution.isolation import IsolatedWorker
from harness.execution.ray import RayBackend
from harness.execution.worker import Worker
from harness.search import schedule as scheduling
from harness.search.jobs import search_job
from harness.search.progress import GROUP_SIZE
from harness.search.pruning import running_scores, should_stop, thresholds
from harness.search.schedule import Schedule
from harness.store.ledger import Ledger

SHORT = {"sampler": "grouped", "pruner": "halving"}
QUICK = {"epochs": 2, "batch_size": 16, "probe_epochs": 2, "probe_batch_size": 32}


def write(folder, **keys):
    """Write a sweep with three sources, on embeddings so noisy that trials score differently."""
    path = write_embedded_sweep(folder)
    world = World(noise=8)
    arrays = {"class_text": world.text(), "a photo of a {}": world.text()}
    for domain in ("a", "b", "c", "target"):
        x, y = world.images(domain, 90)
        arrays |= {f"{domain}_x": x, f"{domain}_y": y, f"{domain}_text": world.text(domain)}
    np.savez(folder / "embeddings.npz", **arrays)
    sweep = yaml.safe_load(path.read_text()) | {
        "scenarios": [{"sources": ["a", "b", "c"], "target": "target"}],
        "methods": ["linear_probe", "lads", "landa"],
        "params": QUICK,
        "trials": 12,
    }
    path.write_text(yaml.safe_dump(sweep | SHORT | keys))
    return path


def cells_of(folder, **keys):
    return embed(resources_of(write(folder, **keys)), RayBackend())


def outcome(schedule):
    return [
        [(entry.key, entry.accuracy, entry.pruned) for entry in state.entries]
        for state in schedule.states.values()
    ]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short")
    cells, blocks = cells_of(folder)
    return cells, blocks, run_schedule(cells, blocks, Ledger(folder / "ledger.jsonl"))


@pytest.mark.parametrize("seed", range(20))
def test_the_best_third_of_earlier_trials_would_pass_each_threshold(seed):
    rng, folds = random.Random(seed), 2 + seed % 3
    lengths = [folds, *(rng.randint(0, folds) for _ in range(rng.randint(0, 30)))]
    earlier = [{str(fold): rng.uniform(0, 100) for fold in range(n)} for n in lengths]
    needed = thresholds(earlier, folds)
    assert len(needed) == folds - 1
    for done in range(1, folds + 1):
        rung = [dict(list(trial.items())[:done]) for trial in earlier if len(trial) >= done]
        passed = sum(not should_stop(trial, needed) for trial in rung)
        assert passed == (len(rung) if done == folds else -(-len(rung) // 3))


def test_a_trial_that_validates_can_stop_after_its_last_held_out_fold():
    earlier = [{"a": 50.0, "b": 70.0}]
    assert (thresholds(earlier, 2), thresholds(earlier, 2, validates=True)) == ((50,), (50, 60))


def test_nothing_is_pruned_until_a_trial_has_run_every_fold():
    assert thresholds([], 3) == thresholds([{}, {"a": 50.0}], 3) == ()
    assert running_scores({"a": 10.0, "b": 20.0, "c": 60.0}) == [10, 15, 30]


def test_weak_trials_stop_early_and_cannot_win(searched):
    states = searched[2].states.values()
    assert sum(any(trial.pruned for trial in state.search) for state in states) >= 2
    for state in states:
        pruned = [trial for trial in state.search if trial.pruned]
        assert state.finished
        assert not state.failure
        assert all(not trial.correct and trial.score is None for trial in pruned)
        assert len(state.winner.accuracy) == 3
        assert state.winner.score >= state.search[0].score


def test_a_trial_in_a_group_scores_as_it_does_alone_and_unpruned(searched):
    _, blocks, schedule = searched
    work = Worker(blocks)
    for state in schedule.states.values():
        for trial in state.search:
            alone = work.run(search_job(state.cell, state.cell.defaults | trial.changed))
            assert list(alone["accuracy"].items())[: len(trial.accuracy)] == list(
                trial.accuracy.items()
            )


def test_a_group_trains_each_first_stage_once(searched, tmp_path, monkeypatch):
    cells, blocks, _ = searched
    trained, train = [], landa.Landa.train_augmenters
    monkeypatch.setattr(
        landa.Landa, "train_augmenters", lambda *args: trained.append(1) or train(*args)
    )
    cell = cells[2].model_copy(update={"seeds": ()})
    [state] = run_schedule([cell], blocks, Ledger(tmp_path / "ledger.jsonl")).states.values()
    groups = [list(g) for _, g in groupby(state.search, lambda t: t.number // GROUP_SIZE)]
    folds = [max(len(t.accuracy) + (not t.pruned) for t in group) for group in groups]
    assert len(trained) == sum(folds)
    assert len({state.job(group[0]).params["beta"] for group in groups}) == len(groups)
    assert len({trial.key for trial in state.search}) == 12


@pytest.mark.parametrize(("workers", "stop_after"), [(3, 4), (8, 11)])
def test_the_search_is_the_same_on_any_number_of_workers_and_after_a_kill(
    searched, tmp_path, workers, stop_after
):
    cells, blocks, whole = searched
    run_schedule(cells, blocks, Ledger(path := tmp_path / "ledger.jsonl"), workers, seed=workers)
    # Cut the ledger after a result in the middle of a group.
    lines = path.read_bytes().splitlines(keepends=True)
    cut = [n for n, line in enumerate(lines) if b'"kind":"result"' in line][stop_after]
    assert outcome(Schedule(cells, Ledger(path), [])) == outcome(whole)
    path.write_bytes(b"".join(lines[: cut + 1]))
    assert outcome(run_schedule(cells, blocks, Ledger(path), workers)) == outcome(whole)


def test_more_trials_extend_a_search_that_ended_within_a_group(searched, tmp_path):
    cells, blocks, whole = searched
    ledger = Ledger(tmp_path / "ledger.jsonl")
    run_schedule([cell.model_copy(update={"trials": 6}) for cell in cells], blocks, ledger)
    assert outcome(run_schedule(cells, blocks, ledger)) == outcome(whole)


def test_a_pruned_search_needs_no_further_trial_to_calibrate_its_winner(searched, tmp_path):
    cells, blocks = cells_of(tmp_path, calibrate=True, selection="held_out_source")
    states = run_schedule(cells, blocks, Ledger(tmp_path / "ledger.jsonl")).states.values()
    assert any(state.winner.thresholds for state in states)
    assert all(state.calibrated and state.calibration.key == state.winner.key for state in states)


def test_source_validation_has_no_folds_to_prune(tmp_path):
    cells, blocks = cells_of(tmp_path, selection="source_validation", methods=["landa"], trials=8)
    [state] = run_schedule(cells, blocks, Ledger(tmp_path / "ledger.jsonl")).states.values()
    assert all(trial.score is not None for trial in state.search)


@pytest.mark.parametrize("kind", [landa.Landa, landa.Lads])
def test_no_second_stage_parameter_changes_the_first_stage(kind):
    task, method = World().task(), kind(**QUICK)
    second_stage, x = method.first_stage(task, 3), task.sources[0].x
    other = {"head": "text", "prediction": "raw", "probe": "random", "probe_milestones": (1,)}
    for name in sorted(kind.second_stage_parameters):
        value = getattr(method, name)
        value = (
            other.get(name)
            or (not value if isinstance(value, bool) else None)
            or (value + 1 if isinstance(value, int) else value / 2 + 0.01)
        )
        changed = replace(method, **{name: value})
        expected = changed.fit(task, 3).predict_proba(x)
        assert torch.equal(second_stage(changed).predict_proba(x), expected), name


def test_a_subclass_is_not_grouped_unless_it_says_so(tmp_path):
    decorator = "@dataclass(frozen=True, kw_only=True)\n"
    source = (
        "from dataclasses import dataclass\nimport landa\n"
        f"{decorator}class Mine(landa.Landa): pass\n"
        f"{decorator}class Declared(landa.Landa):\n"
        "    second_stage_parameters = frozenset({'epsilon'})\n"
    )
    (tmp_path / "mine.py").write_text(source)
    methods = {name: {"method": f"mine.py:{name}"} for name in ("Mine", "Declared")}
    cells, _ = cells_of(tmp_path, methods=methods)
    assert {c.label: c.varied_in_group for c in cells} == {"Mine": (), "Declared": ("epsilon",)}


@forks_this_process
def test_a_timeout_fails_every_trial_of_the_group(searched, tmp_path):
    cells, blocks, _ = searched
    slow = {"seeds": (), "trials": 4, "defaults": cells[2].defaults | {"epochs": 100_000}}
    ledger = Ledger(tmp_path / "ledger.jsonl")
    schedule = Schedule([cells[2].model_copy(update=slow)], ledger, [], timeout=0.05)
    job = schedule.take()
    schedule.deliver(job, IsolatedWorker(lambda: Worker(blocks))(job))
    assert ["TimeoutError" in trial.result.error for trial in schedule.states[0].search] == [
        True
    ] * 4


def test_a_time_budget_is_shared_and_the_winners_are_refitted(searched, tmp_path, monkeypatch):
    cells, blocks, whole = searched
    now, work, ledger = [1.0], Worker(blocks), Ledger(tmp_path / "ledger.jsonl")
    monkeypatch.setattr(scheduling, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    schedule = Schedule(cells, ledger, [], budget=9)
    while job := schedule.take():
        schedule.deliver(job, work(job))
        now[0] += 1
    assert [len(state.search) for state in schedule.states.values()] == [5, 8, 8]
    assert schedule.finished
    assert all(state.finished and state.refits("tuned") for state in schedule.states.values())
    assert outcome(run_schedule(cells, blocks, ledger)) == outcome(whole)


def test_trials_that_run_when_the_budget_ends_still_count(searched, tmp_path):
    cells, blocks, _ = searched
    cells = [cell.model_copy(update={"seeds": ()}) for cell in reversed(cells)]
    schedule = Schedule(cells, Ledger(tmp_path / "ledger.jsonl"), [], budget=1e-9)
    work = Worker(blocks)
    for job in list(iter(schedule.take, None)):
        schedule.deliver(job, work(job))
    assert schedule.finished
    assert [len(state.search) for state in schedule.states.values()] == [GROUP_SIZE, 1, 1]


def test_spare_workers_do_not_give_fast_methods_more_of_a_budget(searched, tmp_path):
    cells, blocks, _ = searched
    cells = [cell.model_copy(update={"seeds": (), "trials": 40}) for cell in cells]
    schedule = Schedule(cells, Ledger(tmp_path / "ledger.jsonl"), [], budget=1e9)
    work, slow = Worker(blocks), []
    while job := schedule.take():  # LanDA's first group never finishes.
        if '"method":"landa"' in job:
            slow.append(job)
        else:
            schedule.deliver(job, work(job))
    assert [state.done("search") for state in schedule.states.values()] == [8, 8, 0]
    schedule.deliver(slow[0], None)  # A search that has lost a trial holds no other back.
    jobs = list(iter(schedule.take, None))
    assert len(jobs) > 1
