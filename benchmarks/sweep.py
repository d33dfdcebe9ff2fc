"""Time a sweep of Office-Home's size: 2 scenarios, 5 methods, 8 trials, 10 epochs, 1 seed.

    python -m benchmarks.sweep

The baseline uses one Tuner per cell, with Ray's OptunaSearch and MLflow callback, and repeats the
trials that the harness ran. Both start with cached embeddings and with Ray already running.
"""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks import plain
from benchmarks.harnessed import build_cells, run, scratch
from benchmarks.synthetic import OFFICE_HOME, World
from harness.cluster import Cluster
from harness.embeddings.arrays import Block
from harness.planning.variants import build_method
from harness.schema.cell import Cell
from harness.trials.progress import CellState
from harness.trials.worker import Worker
from landa import METHODS, Source, Target, Task

TARGETS = ("art", "product")
PARAMS = {"epochs": 10, "batch_size": 256, "probe_batch_size": 256}


def _trial(config: dict[str, Any], cell: Cell, blocks: dict[str, Block]) -> dict[str, float]:
    """Score `config` by held-out source or, if it sets `refit`, by one fit on all sources."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = dict(config.get("choice", config))
    refit, inputs = config.pop("refit", False), cell.inputs
    method = build_method(METHODS[cell.method], cell.defaults | config)

    def domain(name: str, images: str) -> Source:
        arrays = (blocks[images]["x"], blocks[images]["y"], blocks[inputs.text[name]]["x"])
        return Source(name, *map(torch.tensor, arrays))

    sources = tuple(domain(name, images) for name, images in inputs.train.items())
    tests = [domain(name, images) for name, images in inputs.test.items()]
    target = Target(cell.target, tests[-1].text)
    texts = {prompt: torch.tensor(blocks[name]["x"]) for prompt, name in inputs.prompt_text.items()}
    task = Task(sources, target, torch.tensor(blocks[inputs.class_text]["x"]), texts)
    folds = [(task, tests)]
    if not refit:
        others = [tuple(s for s in sources if s is not held_out) for held_out in sources]
        folds = [
            (replace(task, sources=rest, target=Target(held_out.name, held_out.text)), [held_out])
            for held_out, rest in zip(sources, others, strict=True)
        ]
    scores = []
    for fold, scored in folds:
        predict = plain.fit(method, fold)
        scores += [(predict(d.x).argmax(dim=1) == d.y).float().mean().item() for d in scored]
    return {"score": 100 * fmean(scores)}


def baseline(states: Sequence[CellState], blocks: dict[str, Block], folder: Path) -> list[Any]:
    """Repeat the sweep with plain Ray Tune, and return Tune's result for each search trial."""
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    def tuner(cell: Cell, space: dict[str, Any], **options: Any) -> Any:
        logger = MLflowLoggerCallback(f"sqlite:///{folder}/baseline.db", experiment_name="baseline")
        return tune.Tuner(
            tune.with_parameters(_trial, cell=cell, blocks=blocks),
            param_space=space,
            tune_config=tune.TuneConfig(metric="score", mode="max", reuse_actors=True, **options),
            run_config=tune.RunConfig(storage_path=str(folder), callbacks=[logger], verbose=0),
        ).fit()

    results = []
    for state in states:
        cell = state.cell
        if not cell.space:
            _trial({"refit": True}, cell, blocks)
            continue
        points = [{n: (cell.defaults | t.changed)[n] for n in cell.space} for t in state.search]
        space = {
            name: tune.choice(v) if isinstance(v, list) else tune.uniform(v["low"], v["high"])
            for name, v in cell.space.items()
        }
        search = OptunaSearch(points_to_evaluate=points)
        search_results = tuner(
            cell,
            space,
            search_alg=search,
            num_samples=len(points),
            max_concurrent_trials=os.cpu_count(),
        )
        results += list(search_results)
        refits = {entry.key: entry.changed for entry in state.default + state.tuned}
        choices = [{"refit": True, **changed} for changed in refits.values()]
        if tuner(cell, {"choice": tune.grid_search(choices)}).errors:
            raise RuntimeError("a refit of the baseline failed")
    return results


def main() -> None:
    scenarios = [{"sources": [d for d in OFFICE_HOME if d != t], "target": t} for t in TARGETS]
    keys = {"scenarios": scenarios, "trials": 8, "seeds": [0], "params": PARAMS}
    cells, blocks = build_cells(World(OFFICE_HOME, 65), **keys)
    with scratch() as folder, Cluster() as cluster:
        cluster.nodes()
        start = time.time()
        schedule, harness_end = run(cells, partial(Worker, blocks), cluster, folder)
        states = list(schedule.states.values())
        results = baseline(states, blocks, folder)
        harness_s, baseline_s = harness_end - start, time.time() - harness_end
    print(f"Baseline {baseline_s:.0f} s, harness {harness_s:.0f} s in {cells[0].compute.precision}")
    print(f"{baseline_s / harness_s:.1f}× the baseline")
    harness_score = fmean(trial.score or 0 for state in states for trial in state.search)
    baseline_score = fmean(result.metrics["score"] for result in results if not result.error)
    print(f"Mean selection score: baseline {baseline_score:.1f}, harness {harness_score:.1f}")
    for result in results:
        if result.error:
            print("A trial of the baseline failed:", result.config, str(result.error)[-300:])
    spent: Counter[str] = Counter()
    for state in states:
        for result in {entry.key: entry.result for entry in state.entries}.values():
            spent[state.cell.title] += round(result.seconds) if result else 0
    print("Harness fitting time in seconds, summed over workers:", dict(spent))


if __name__ == "__main__":
    main()
