"""Compare the harness's sampler with Optuna's default one, and the fits that the two would score.

    python -m benchmarks.sampler

This uses the data of `benchmarks.sweep`. One search of 20 trials is too noisy to compare samplers,
and many would take hours. So random trials are scored on one held-out source, a forest is fitted to
their scores, and both samplers search that forest many times. The best of the random trials are
also fitted in bfloat16 and by `benchmarks.plain`, to see whether those change a score.
"""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, stdev

import numpy as np
import optuna
import torch
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks import plain
from benchmarks.harnessed import build_cells
from benchmarks.held_out import accuracy
from benchmarks.sweep import SIZES
from benchmarks.synthetic import World
from harness.embeddings.arrays import Block
from harness.reports.sections.search import position
from harness.search.progress import JobState, history_length
from harness.search.sampling import Sampler, distribution
from harness.spec.cell import Cell
from harness.spec.variants import build_method
from harness.store.ledger import Result
from harness.store.records import Params
from landa import METHODS, Source, Target, Task

RANDOM_TRIALS, SEARCHES, REFITTED = 40, 60, 3
Objective = Callable[[Params], float]


def _fold(cell: Cell, blocks: dict[str, Block]) -> tuple[Task, Source]:
    """Return the task in which the first source is held out, and that source."""

    def read(name: str, array: str = "x") -> torch.Tensor:
        return torch.tensor(blocks[name][array])

    inputs = cell.inputs
    held, *others = (
        Source(name, read(block), read(block, "y"), read(inputs.text[name]))
        for name, block in inputs.train.items()
    )
    texts = {prompt: read(name) for prompt, name in inputs.prompt_text.items()}
    return Task(tuple(others), Target(held.name, held.text), read(inputs.class_text), texts), held


def _ask(cell: Cell, study: optuna.Study) -> tuple[optuna.Trial, Params]:
    trial = study.ask({name: distribution(values) for name, values in cell.space.items()})
    lists = {name: values for name, values in cell.space.items() if isinstance(values, list)}
    return trial, {n: lists[n][value] if n in lists else value for n, value in trial.params.items()}


def _surrogate(cell: Cell, scored: list[tuple[float, Params]]) -> Objective:
    def point(changed: Params) -> list[float]:
        params = cell.defaults | changed
        idle = build_method(METHODS[cell.method], params).idle()
        return [
            -1 if name in idle else position(values, params[name]) or 0
            for name, values in cell.space.items()
        ]

    forest = ExtraTreesRegressor(30, random_state=0)
    forest.fit([point(changed) for _, changed in scored], [score for score, _ in scored])
    trees = [tree.tree_ for tree in forest.estimators_]
    return lambda changed: fmean(
        t.predict(np.array([point(changed)], np.float32)).item() for t in trees
    )


def with_optuna(cell: Cell, objective: Objective, seed: int) -> float:
    """Search as the plain script does: the defaults first, and two trials at a time."""
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    defaults = {name: cell.defaults[name] for name in cell.space}
    lists = {n: v.index(defaults[n]) for n, v in cell.space.items() if isinstance(v, list)}
    study.enqueue_trial(defaults | lists)
    for _ in range(cell.trials // 2):
        for trial, params in [_ask(cell, study), _ask(cell, study)]:
            study.tell(trial, objective(params))
    return study.best_value


def with_harness(cell: Cell, objective: Objective, seed: int) -> float:
    sampler = Sampler(cell.model_copy(update={"target": str(seed)}), METHODS[cell.method])
    trials: list[JobState] = []
    for number in range(cell.trials):
        changed = sampler.sample(number, trials[: history_length(cell, number)]) if number else {}
        result = Result(key="", started=0, seconds=0, accuracy={"": objective(changed)})
        trials.append(JobState("search", number, changed, "", result))
    return max(trial.score or 0 for trial in trials)


def compare(cell: Cell, task: Task, held: Source) -> None:
    def score(changed: Params, precision: torch.dtype = torch.float32) -> float:
        method = build_method(METHODS[cell.method], cell.defaults | changed)
        fit = method.fit(replace(task, precision=precision), 0)
        return accuracy(fit.predict_proba(held.x), held.y)

    def plain_score(changed: Params) -> float:
        method = build_method(METHODS[cell.method], cell.defaults | changed)
        return accuracy(plain.fit(method, task)(held.x), held.y)

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    sampled = [{}, *(_ask(cell, study)[1] for _ in range(RANDOM_TRIALS))]
    scored = sorted(((score(one), one) for one in sampled), key=lambda pair: -pair[0])
    best = [changed for _, changed in scored[:REFITTED]]
    print(
        f"{cell.title}: the best {REFITTED} random trials score "
        f"{fmean(value for value, _ in scored[:REFITTED]):.1f}, or "
        f"{fmean(score(one, torch.bfloat16) for one in best):.1f} in bfloat16, or "
        f"{fmean(map(plain_score, best)):.1f} with the plain script's fit."
    )
    objective = _surrogate(cell, scored)
    for name, search in {"Optuna's default": with_optuna, "The harness's": with_harness}.items():
        found = [search(cell, objective, seed) for seed in range(SEARCHES)]
        print(f"  {name} sampler finds {fmean(found):.1f} ± {stdev(found):.1f}.", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    target, *sources = SIZES
    scenarios = [{"sources": sources, "target": target}]
    cells, blocks = build_cells(World(SIZES, 65, d=512), scenarios=scenarios, trials=20)
    for cell in (cell for cell in cells if cell.space):
        compare(cell, *_fold(cell, blocks))


if __name__ == "__main__":
    main()
