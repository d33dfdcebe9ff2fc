"""Time a whole sweep of 20 trials with the default parameters, against a plain Ray Tune script.

    python -m benchmarks.sweep

The sweep has 2 scenarios, the paper's 5 methods and 1 seed, on an eighth of Office-Home's images
with d = 512. The baseline uses one Tuner per cell, with Ray's OptunaSearch and MLflow callback.
Both start with cached embeddings and with Ray already running.
"""

import argparse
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
from harness.embeddings.arrays import Block
from harness.execution.ray import RayBackend
from harness.execution.worker import Worker
from harness.spec.cell import Cell
from harness.spec.variants import build_method
from landa import METHODS, Source, Target, Task

TARGETS = ("art", "product")
SIZES = {domain: size // 8 for domain, size in OFFICE_HOME.items()}
SEARCHES = {
    "grouped, with early stopping": {"sampler": "grouped", "pruner": "halving"},
    "grouped": {"sampler": "grouped"},
    "the full search": {},
}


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


def baseline(cells: Sequence[Cell], blocks: dict[str, Block], folder: Path) -> list[float]:
    """Run the sweep with plain Ray Tune, and return the best score of each search."""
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

    def distribution(values: Any) -> Any:
        if isinstance(values, list):
            return tune.choice(values)
        return (tune.loguniform if values["log"] else tune.uniform)(values["low"], values["high"])

    scores = []
    for cell in cells:
        if not cell.space:
            _trial({"refit": True}, cell, blocks)
            continue
        defaults = {name: cell.defaults[name] for name in cell.space}
        best = tuner(
            cell,
            {name: distribution(values) for name, values in cell.space.items()},
            search_alg=OptunaSearch(points_to_evaluate=[defaults], seed=0),
            num_samples=cell.trials,
            max_concurrent_trials=os.cpu_count(),
        ).get_best_result()
        scores.append(best.metrics["score"])
        settings = [defaults] if best.config == defaults else [defaults, best.config]
        choices = [{"refit": True, **params} for params in settings]
        if tuner(cell, {"choice": tune.grid_search(choices)}).errors:
            raise RuntimeError("a refit of the baseline failed")
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    scenarios = [{"sources": [d for d in SIZES if d != t], "target": t} for t in TARGETS]
    keys, rows = {"scenarios": scenarios, "trials": 20, "seeds": [0]}, []
    keys["selection"] = "held_out_source"  # as in the baseline
    keys["precision"] = parser.parse_args().precision
    with scratch() as folder, RayBackend() as cluster:
        cluster.nodes()
        for name, search in SEARCHES.items():
            cells, blocks = build_cells(World(SIZES, 65, d=512), **keys | search)
            start = time.time()
            schedule, end = run(cells, partial(Worker, blocks), cluster, folder / name)
            states, spent = schedule.states.values(), Counter[str]()
            for state in states:
                results = {entry.key: entry.result for entry in state.entries}.values()
                spent[state.cell.title] += round(sum(one.seconds for one in results if one))
            score = fmean(state.winner.score or 0 for state in states if state.winner)
            rows.append((name, end - start, score, dict(+spent)))
        start = time.time()
        score = fmean(baseline(cells, blocks, folder))
        baseline_s = time.time() - start
    print(f"The baseline: {baseline_s:.0f} s. Its winners' mean selection score is {score:.1f}.")
    for name, seconds, score, fits in rows:
        print(
            f"{name}, in {cells[0].compute.precision}: {seconds:.0f} s, "
            f"{baseline_s / seconds:.1f}× as fast, score {score:.1f}. Seconds in fits: {fits}"
        )


if __name__ == "__main__":
    main()
