"""Sweeps of methods that read words: what they are given, what is shared, and what is refused."""

import json
import os
import shutil
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from safetensors.torch import load_file, save_file
from sweeping import (
    CPU,
    InProcess,
    forks_this_process,
    plan,
    prepared_from,
    resources_of,
    run_in_process,
    write_embedded_sweep,
    write_sweep,
)

import landa
from harness import api, demo
from harness.errors import InputError
from harness.execution.isolation import IsolatedWorker
from harness.execution.worker import Worker
from harness.pipeline.display import Display
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.search.jobs import Job, refit_job
from harness.search.schedule import Schedule
from harness.spec.loading import load_sweep
from harness.store.fits import Outcome
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from landa import PromptStyler

STYLER = {"params": {"styles": 3, "steps": 2}}
BOTH = {"coop": {"params": {"steps": 3}, "search": {}}, "prompt_styler": STYLER}
RECORDING = """
import json
from dataclasses import dataclass
import landa

@dataclass(frozen=True, kw_only=True)
class Mine(landa.ZeroShotAdapted):
    reads_words = True
    controls = (landa.experiments.UNRELATED_PROMPT,)

    def fit(self, task, seed):
        with open({path!r}, "a") as file:
            print(json.dumps([task.words.classes, task.words.prompts]), file=file)
        return super().fit(task, seed)
"""


@pytest.fixture
def pretrainings(monkeypatch):
    """The seed of each call of PromptStyler's `pretrain`."""
    seeds, pretrain = [], PromptStyler.pretrain

    def counted(self, words, seed):
        seeds.append(seed)
        return pretrain(self, words, seed)

    monkeypatch.setattr(PromptStyler, "pretrain", counted)
    return seeds


def own_method(folder):
    (folder / "my_words.py").write_text(RECORDING.format(path=str(folder / "seen")))
    return {"mine": {"method": "my_words.py:Mine"}}


@pytest.mark.parametrize("sampler", ["tpe", "grouped"])
def test_styles_are_learned_once_a_seed_for_all_scenarios_trials_and_runs(
    tmp_path, pretrainings, sampler
):
    keys = {"scenarios": None, "trials": 3, "calibrate": True, "sampler": sampler}
    path = write_sweep(tmp_path, methods={"prompt_styler": STYLER}, **keys)
    run = run_in_process(path)
    assert len(run.trials.states) == 4
    assert not any(state.failure for state in run.trials.states)
    assert run_in_process(path, "trials=5").trials.jobs_run >= 8
    assert sorted(pretrainings) == [0, 1]
    run_in_process(path, "methods.prompt_styler.params.styles=2", "seeds=[0]")
    assert sorted(pretrainings) == [0, 0, 1]


def test_other_workers_wait_for_the_styles_and_one_takes_over_if_they_are_lost(
    tmp_path, pretrainings
):
    keys = {"scenarios": None, "trials": 1, "seeds": [0]}
    resources = resources_of(write_sweep(tmp_path, methods={"prompt_styler": STYLER}, **keys))
    prepared = prepared_from(resources, InProcess())
    build = partial(Worker, prepared.blocks, (), resources.text_loaders(prepared.cells))
    schedule = Schedule(prepared.cells, Ledger(tmp_path / "ledger.jsonl"), [])
    lost = schedule.take()
    assert schedule.take() is None
    schedule.deliver(lost, None)
    first = schedule.take()
    assert schedule.take() is None
    schedule.deliver(first, build()(first))
    for job in list(iter(schedule.take, None)):
        schedule.deliver(job, given := build()(job))
    assert (schedule.finished, schedule.jobs_run, pretrainings) == (True, 3, [0])
    alone = Job.model_validate_json(job).model_copy(update={"pretrained": None})
    assert build().run(alone)["predictions"] == Outcome.model_validate_json(given).predictions


def test_a_failed_pretraining_is_not_repeated_by_the_other_jobs(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(PromptStyler, "pretrain", lambda *given: calls.append(1) or 1 / 0)
    path = write_sweep(tmp_path, methods={"prompt_styler": STYLER}, scenarios=None, seeds=[0])
    assert all("ZeroDivisionError" in state.failure for state in run_in_process(path).trials.states)
    assert len(calls) == 1


def test_under_a_time_budget_other_searches_do_not_wait_for_the_styles(tmp_path):
    keys = {"methods": {"prompt_styler": STYLER, "gda": {}}, "trials": 12, "seeds": [0]}
    prepared = prepared_from(resources_of(write_sweep(tmp_path, **keys)), InProcess())
    schedule = Schedule(prepared.cells, Ledger(tmp_path / "ledger.jsonl"), [], budget=1e9)
    assert Job.model_validate_json(schedule.take()).pretraining
    work = Worker(prepared.blocks)
    while job := schedule.take():
        schedule.deliver(job, work(job))
    assert schedule.states[1].finished


def test_a_method_gets_the_names_and_only_the_prompts_of_its_own_task(tmp_path):
    keys = {"trials": 1, "seeds": [0], "calibrate": True, "controls": True}
    run_in_process(write_sweep(tmp_path, methods=own_method(tmp_path), **keys))
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    assert {tuple(classes) for classes, _ in seen} == {tuple("0123456789")}
    targets = [prompts.get("outlined") for _, prompts in seen]
    assert targets == [["an outlined {}"], ["the tax code on a {}"], None, None, None]


@forks_this_process
def test_a_worker_loads_the_encoder_once_and_only_for_a_method_that_needs_it(tmp_path):
    methods = {"gda": {}, **own_method(tmp_path), **BOTH}
    resources = resources_of(write_sweep(tmp_path, methods=methods))
    prepared, log = prepared_from(resources, InProcess()), tmp_path / "loads"
    gda, *others = prepared.cells
    assert resources.text_loaders([gda]) == {}
    [(name, loader)] = resources.text_loaders(others).items()

    def load():
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return loader()

    build = partial(Worker, prepared.blocks, resources.plan.user_methods, {name: load})
    with closing(IsolatedWorker(build)) as worker:
        for cell in (gda, *others, *others):
            outcome = worker(refit_job(cell, cell.defaults, 0).model_dump_json())
            assert Outcome.model_validate_json(outcome).accuracy
            assert log.exists() == (cell is not gda)
    assert log.read_text().split() == [str(os.getpid())]


def test_the_encoder_and_the_logit_scale_are_part_of_the_keys(tmp_path):
    def keys(changed):
        folder = shutil.copytree(demo.MODEL_FOLDER, tmp_path / str(changed) / "model")
        weights = load_file(path := folder / "open_clip_model.safetensors")
        if changed == "logit_scale":
            weights[changed] = weights[changed] + 1
        elif changed:  # This is a token of no prompt, so every embedding stays as it was.
            weights[changed] = weights[changed].clone()
            weights[changed][5000] += 1
        save_file(weights, path)
        backbones = [{"model": "local-dir:model", "name": "tiny"}]
        sweep = write_sweep(folder.parent, methods={"gda": {}, **BOTH}, backbones=backbones)
        cells = prepared_from(resources_of(sweep), InProcess()).cells
        return [refit_job(cell, cell.defaults, 0).key for cell in cells]

    original, token, scale = map(keys, (None, "token_embedding.weight", "logit_scale"))
    assert [a == b for a, b in zip(original, token, strict=True)] == [True, False, False]
    assert not set(original) & set(scale)


def test_zero_shot_uses_the_backbones_logit_scale_also_from_a_file_of_embeddings(tmp_path):
    run = run_in_process(write_sweep(tmp_path, methods=["zero_shot_generic"], trials=1))
    lengths = landa.load(run.models["zero_shot_generic"]).classifier.weight.norm(dim=1)
    assert lengths.tolist() == pytest.approx([api.load_backbone("tiny-digits").logit_scale] * 10)

    path = write_embedded_sweep(tmp_path / "file", methods=["zero_shot_generic"])
    arrays = dict(np.load(file := path.with_name("embeddings.npz")))
    np.savez(file, **arrays, logit_scale=30)
    weight = landa.load(run_in_process(path).models["zero_shot_generic"]).classifier.weight
    assert weight.norm(dim=1).tolist() == pytest.approx([30] * 5)
    for wrong in (np.log(100), "100", [100, 100], np.nan):
        np.savez(file, **arrays, logit_scale=wrong)
        with pytest.raises(InputError, match="logit_scale should be one number"):
            plan(path)


@pytest.mark.parametrize(
    ("method", "problem"), [("coop", "needs a text encoder"), ("stem_digits", "trains on pixels")]
)
def test_a_sweep_on_embeddings_refuses_what_needs_more_before_it_runs(tmp_path, method, problem):
    with pytest.raises(InputError, match=f"methods.{method}: {problem}"):
        plan(write_embedded_sweep(tmp_path, methods=["gda", method]))


def test_on_ray_the_workers_need_no_model_file_and_the_saved_models_no_text_encoder(
    tmp_path, cluster, digits, monkeypatch
):
    folder = shutil.copytree(demo.MODEL_FOLDER, tmp_path / "model")
    methods = BOTH | {name: {} for name in ("tip_adapter", "proker", "clap", "transclip", "stata")}
    keys = {"methods": methods | {"inmap": {}}, "trials": 1, "seeds": [0], "device": CPU.device}
    path, run = write_sweep(tmp_path, backbones=["local-dir:model"], **keys), cluster.run

    def without_the_files(*arguments):
        folder.rename(hidden := tmp_path / "hidden")
        run(*arguments)
        hidden.rename(folder)

    monkeypatch.setattr(cluster, "run", without_the_files)
    workdir, image = Workdir(tmp_path), next(digits.glob("outlined/7/*"))
    done = run_sweep(make_plan(load_sweep(str(path))), workdir, cluster, Display(), False)
    assert [state.failure for state in done.trials.states] == [None] * 8
    for state in done.trials.states:
        model = workdir.model("small", state.cell)
        assert api.load_model(model).predict_proba(image).shape == (1, 10)
        assert (model / "weights.safetensors").stat().st_size < 200_000
