"""Tests of search, selection and refits, with real Optuna and real fits on the demo embeddings."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import optuna
import pytest
import torch
from sweeping import (
    SHORT,
    embed,
    resources_of,
    run_in_process,
    run_schedule,
    write_method,
    write_sweep,
)
from synthetic import World

from harness.execution.worker import Worker
from harness.labels import pack, unpack
from harness.reports.frames import trials_frame
from harness.reports.results import results_csv, winners_yaml
from harness.search import progress
from harness.search.jobs import Job
from harness.search.sampling import STARTUP_TRIALS
from harness.search.selection import held_out_source, source_validation
from harness.store.ledger import Ledger, Result


@pytest.fixture
def run(tmp_path, cluster):
    """A function that plans, embeds and runs the small sweep, using the named ledger."""

    def run(ledger="a", sweep=None, alter=None, **options):
        resources = resources_of(write_sweep(tmp_path, **(sweep or {})))
        if alter:
            resources.images["digits"] = alter(resources.images["digits"])
        cells, blocks = embed(resources, cluster)
        return run_schedule(cells, blocks, Ledger(tmp_path / f"{ledger}.jsonl"), **options)

    return run


def searches(schedule):
    return [[(t.changed, t.score) for t in s.search] for s in schedule.states.values()]


def scoring(score, images=1000):
    """Make a fake worker that scores parameters with `score`, to test a search without fits."""

    def work(job_json):
        job = Job.model_validate_json(job_json)
        accuracy = dict.fromkeys(job.test or job.sources, score(job.params))
        scores = {"accuracy": accuracy, "balanced": accuracy}
        fold = pack(np.arange(images) < images * score(job.params) / 100)
        scores["correct"] = [fold] * (len(job.sources) + 1)  # each source, and then validation
        return Result(key=job.key, started=0, seconds=0, **scores).model_dump_json()

    return work


@pytest.mark.parametrize("selection", ["cautious", "held_out_source", "source_validation"])
def test_shuffling_the_target_labels_changes_no_suggestion_or_winner(run, selection):
    def shuffled(found):
        labels = [image.label for image in found.images if image.domain == "outlined"]
        random.Random(0).shuffle(labels)
        images = [
            replace(i, label=labels.pop()) if i.domain == "outlined" else i for i in found.images
        ]
        return replace(found, images=tuple(images))

    sweep = {
        "selection": selection,
        "methods": {"linear_probe": {}, "lads": SHORT, "landa": SHORT},
        "seeds": [0],
        "trials": 12,
    }
    original, scrambled = run("a", sweep), run("b", sweep, shuffled)
    assert searches(original) == searches(scrambled)
    assert all(len(trials) == 12 > STARTUP_TRIALS + 2 for trials in searches(original))
    first, second = (trials_frame(run.states.values()) for run in (original, scrambled))
    assert winners_yaml(first) == winners_yaml(second)
    # Check that the shuffled labels were used for the test scores.
    assert original.states[0].tuned[0].accuracy["outlined"] > 60
    assert scrambled.states[0].tuned[0].accuracy["outlined"] < 30


def test_suggestions_depend_on_earlier_scores(run):
    sweep = {"methods": {"landa": {"search": {"epsilon": {"low": 0, "high": 1}}}}, "trials": 30}
    tried = {}
    for name, score in [
        ("up", lambda p: 100 * p["epsilon"]),
        ("down", lambda p: 100 - 100 * p["epsilon"]),
    ]:
        [trials] = searches(run(name, sweep, work=scoring(score)))
        tried[name] = [changed["epsilon"] for changed, _ in trials[1:]]
    assert tried["up"][:STARTUP_TRIALS] == tried["down"][:STARTUP_TRIALS]
    assert np.median(tried["up"][10:]) > 0.7
    assert np.median(tried["down"][10:]) < 0.3


def test_parameters_that_some_trials_do_not_use_are_modelled_together(run, monkeypatch):
    spaces, infer = [], optuna.samplers.TPESampler.infer_relative_search_space

    def watched(*given):
        spaces.append(found := infer(*given))
        return found

    monkeypatch.setattr(optuna.samplers.TPESampler, "infer_relative_search_space", watched)
    sweep = {"methods": ["linear_probe"], "trials": 14}
    [state] = run(sweep=sweep, work=scoring(lambda params: 50)).states.values()
    assert {trial.changed["probe"] for trial in state.search[1:10]} == {"text", "converged"}
    assert spaces[-1].keys() == state.cell.space.keys()


def test_a_search_does_not_depend_on_job_order_worker_count_or_interruptions(run):
    sweep = {"trials": 14}
    work = scoring(lambda p: 50 + 100 * p.get("probe_lr", 0) + p.get("beta", 0))
    serial = run("serial", sweep, work=work)
    parallel = run("parallel", sweep, work=work, workers=7, seed=1)
    run("stopped", {"trials": 7}, work=work, workers=3)
    assert not run("stopped", sweep, work=work, workers=3, limit=5).finished
    resumed = run("stopped", sweep, work=work, workers=2)
    assert searches(serial) == searches(parallel) == searches(resumed)
    assert results_csv(serial.states.values()) == results_csv(resumed.states.values())
    assert 0 < resumed.jobs_run < serial.jobs_run - 14
    assert run("stopped", sweep, work=work).jobs_run == 0


def test_the_published_settings_run_first_and_win_ties(run):
    jobs, work = [], scoring(lambda params: 50)
    schedule = run(work=lambda job: jobs.append(Job.model_validate_json(job)) or work(job))
    # Zero-shot shares one fit across seeds, and a winning trial 0 reuses the default refits.
    assert [job.rule is None for job in jobs] == [True] * 5 + [False] * 16
    for state in list(schedule.states.values())[1:]:
        assert (state.winner.number, state.winner.changed) == (0, {})
        assert [refit.key for refit in state.tuned] == [refit.key for refit in state.default]


def test_the_winner_is_the_best_trial_and_is_what_gets_refitted(run):
    search = {
        "lr_milestones": [[], [1, 2]],
        "epochs": {"low": 60, "high": 90},
        "probe": ["converged"],
        "probe_l2": [0.1, 0.2],
    }
    work = scoring(lambda p: p["epochs"] + len(p["lr_milestones"]) / 10)
    [state] = run(sweep={"methods": {"lads": {"search": search}}}, work=work).states.values()
    assert state.winner.score == max(trial.score for trial in state.search) > 60
    assert {refit.accuracy["outlined"] for refit in state.tuned} == {state.winner.score}
    assert all(isinstance(trial.changed["epochs"], int) for trial in state.search[1:])


def test_a_range_of_batch_sizes_is_searched_though_the_default_is_automatic(run):
    search = {name: {"low": 16, "high": 256} for name in ("batch_size", "probe_batch_size")}
    sweep = {"methods": {"landa": {"search": search}}, "trials": 7}
    [state] = run(sweep=sweep, work=scoring(lambda _: 50)).states.values()
    assert state.finished
    assert all(16 <= trial.changed["batch_size"] <= 256 for trial in state.search[1:])


def test_a_parameter_that_is_switched_off_is_not_sampled(run):
    [trials] = searches(
        run(sweep={"methods": ["linear_probe"], "trials": 20}, work=scoring(lambda p: 50))
    )
    kinds = {
        (changed["probe"], "probe_l2" in changed, "probe_lr" in changed)
        for changed, _ in trials[1:]
    }
    assert kinds == {("converged", True, False), ("text", False, True)}


def test_a_failing_trial_is_recorded_and_never_wins(run):
    unstable = SHORT["params"] | {"normalise": False}
    methods = {
        "some": {"method": "landa", "params": unstable, "search": {"lr": [0.01, 1e30]}},
        "all": {"method": "landa", "params": unstable | {"lr": 1e30}, "search": {"beta": [1, 2]}},
    }
    some, all_failed = run(sweep={"methods": methods}).states.values()
    assert {t.changed.get("lr", 0.01): bool(t.result.error) for t in some.search} == {
        0.01: False,
        1e30: True,
    }
    assert (some.winner.number, some.failure) == (0, None)
    assert (all_failed.finished, all_failed.winner, all_failed.tuned) == (True, None, ())
    assert "FloatingPointError: the augmenters diverged" in all_failed.failure
    failed = {e.key for state in (some, all_failed) for e in state.entries if e.result.error}
    assert run(sweep={"methods": methods}).jobs_run == len(failed)


def test_a_lost_job_is_not_recorded_and_runs_next_time(run):
    work = scoring(lambda params: 50)
    first = run(work=lambda job: None if '"landa"' in job else work(job))
    assert [state.finished for state in first.states.values()] == [True, True, False]
    assert all(state.finished for state in run(work=work).states.values())


def test_changing_the_target_prompt_reuses_the_held_out_search(run):
    work = scoring(lambda params: 50)
    sweep = {"methods": ["landa"], "selection": "held_out_source"}
    run(sweep=sweep, work=work)
    dataset = {"name": "digits", "prompts": {"outlined": "{}"}}
    assert run(sweep=sweep | {"dataset": dataset}, work=work).jobs_run == 2


@pytest.mark.parametrize(("whole", "count"), [(False, 60), (True, 200)])
def test_a_refits_accuracy_and_predictions_are_those_of_the_test_images(
    tmp_path, cluster, whole, count
):
    cells, blocks = embed(
        resources_of(write_sweep(tmp_path, methods=["zero_shot_adapted"], whole_target=whole)),
        cluster,
    )
    [state] = run_schedule(cells, blocks, Ledger(tmp_path / "ledger.jsonl")).states.values()
    result, inputs = state.default[0].result, cells[0].inputs
    for domain, name in inputs.test.items():
        x, y = blocks[name]["x"], blocks[name]["y"]
        expected = (x @ blocks[inputs.text[domain]]["x"].T).argmax(axis=1)
        assert len(y) == (count if domain == "outlined" else 60)
        assert np.array_equal(unpack(result.predictions[domain]), expected)
        assert result.accuracy[domain] == pytest.approx(100 * np.mean(expected == y))


@pytest.mark.parametrize("selection", ["cautious", "held_out_source"])
def test_a_search_reads_no_test_images_and_no_target_images(tmp_path, cluster, selection):
    path = write_sweep(tmp_path, methods={"landa": SHORT}, trials=2, selection=selection)
    cells, blocks = embed(resources_of(path), cluster)
    prompt = [cells[0].inputs.text["outlined"]] if selection == "held_out_source" else []
    hidden = {*cells[0].inputs.test.values(), *prompt}
    blind = Worker({name: block for name, block in blocks.items() if name not in hidden})
    [state] = run_schedule(
        cells, blocks, Ledger(tmp_path / "ledger.jsonl"), work=blind
    ).states.values()
    assert all(
        set(trial.accuracy) == {"handwritten", "printed", "coloured"} for trial in state.search
    )
    assert "KeyError" in state.default[0].result.error


def test_no_fold_is_scored_on_its_training_images():
    task = World().task((20, 30, 40))
    masks = [torch.arange(len(source.y)) % 5 == 0 for source in task.sources]
    folds = list(held_out_source(task.sources, masks, None))
    assert [([s.name for s in f.sources], f.target.name, len(f.scored[0].y)) for f in folds] == [
        (["b", "c"], "a", 20),
        (["a", "c"], "b", 30),
        (["a", "b"], "c", 40),
    ]
    assert all(fold.target.text is fold.scored[0].text for fold in folds)
    [fold] = source_validation(task.sources, masks, task.target)
    assert fold.target is task.target
    for fitted, scored, whole in zip(fold.sources, fold.scored, task.sources, strict=True):
        assert (len(fitted.y), len(scored.y)) == (len(whole.y) * 4 // 5, len(whole.y) // 5)
        assert torch.cdist(fitted.x, scored.x).min() > 0.1


def test_running_out_of_memory_is_not_recorded_as_a_method_failure(run):
    methods = {"lads": {"params": {"hidden_ratio": 1e12}}}
    with pytest.raises(RuntimeError, match="memory"):
        run(sweep={"methods": methods})


def test_a_long_search_handles_each_finished_trial_once(run, monkeypatch):
    calls = Counter()

    def counted(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.update([name]) or original(*given))

    counted(optuna.Study, "add_trial")
    counted(progress, "suggestion_key")
    run(sweep={"methods": ["gda"], "trials": 100}, work=scoring(lambda params: 50))
    assert 90 < calls["add_trial"] <= 100
    assert calls["suggestion_key"] < 100 * 10


def test_folds_may_record_different_curves_for_different_numbers_of_steps(tmp_path):
    body = (
        "names = [source.name for source in task.sources]; steps = 2 + ('printed' in names); "
        "curves = {'loss': [steps] * steps, '+'.join(names): [1.0]}; "
        "return replace(super().fit(task, seed), curves=curves)"
    )
    uneven = write_method(tmp_path / "uneven.py", body, "from dataclasses import replace")
    done = run_in_process(write_sweep(tmp_path, methods={"uneven": uneven}, trials=2, seeds=[0]))
    results = [trial.result for trial in done.cells["uneven"].search]
    assert [result.error for result in results] == [None, None]
    assert results[0].curves == {"loss": pytest.approx([8 / 3] * 2)}  # Two of three folds take 3.
