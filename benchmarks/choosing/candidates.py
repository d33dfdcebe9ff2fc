"""What is chosen among: each method's defaults, and the trials of five searches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import optuna

from benchmarks.choosing.problems import Problem, problems
from harness.store.digests import digest
from landa import METHODS, Choice, Method

FAST = (
    *("zero_shot_generic", "zero_shot_adapted", "zero_shot_ensemble"),
    *("linear_probe", "wise_ft", "gda", "tip_adapter", "proker", "clap", "text_kernel"),
)
SLOW = ("lads", "landa")
SLOW_SETS = ("office31", "aerial6", "digits")  # Each has two sources for every target.
SEARCHED = ("text_kernel", "proker", "linear_probe", "wise_ft", "landa")
TRIALS, SLOW_TRIALS = 12, 8


def methods(problem: Problem) -> tuple[str, ...]:
    """The methods that are fitted on their defaults."""
    return FAST + SLOW * (problem.path.stem in SLOW_SETS)


def searches(paths: Sequence[Path]) -> Iterator[tuple[str, Problem]]:
    """Yield the searches. A slow method is searched only with all sources and images."""
    for name in SEARCHED:
        for problem in (problem for path in paths for problem in problems(path)):
            is_whole = problem.size == "all" and len(problem.sources) > 1
            if name in FAST or (is_whole and name in methods(problem)):
                yield name, problem


def trials(name: str, path: Path) -> list[Method]:
    """Return a method's defaults, and random trials from its space that differ from set to set."""
    defaults = METHODS[name]()
    sampler = optuna.samplers.RandomSampler(seed=int(digest(name, path.stem)[:8], 16))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study, found = optuna.create_study(sampler=sampler), [defaults]
    while len(found) < (TRIALS if name in FAST else SLOW_TRIALS):
        trial = study.ask()
        changed = {
            key: trial.suggest_categorical(key, values.options)
            if isinstance(values, Choice)
            else trial.suggest_float(key, values.low, values.high, log=values.log)
            for key, values in defaults.space.items()
        }
        found.append(replace(defaults, **changed))
    return found
