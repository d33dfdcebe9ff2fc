"""Fit every candidate in every problem, and store the predictions. A stopped run resumes."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from rich.progress import track

from benchmarks.choosing.candidates import FAST, methods, searches, trials
from benchmarks.choosing.problems import Problem, problems
from benchmarks.choosing.store import Store
from landa import METHODS, Method


def _fit(store: Store, method: Method, own: list[Problem]) -> None:
    torch.set_num_threads(1)
    for problem in own:
        store.predictions(method, problem)


def main(folder: Path, *paths: Path) -> None:
    # A candidate's problems in one set share fits, so one process takes them all.
    work: dict[tuple[Method, Path], list[Problem]] = {}
    everything = [problem for path in paths for problem in problems(path)]
    defaults = [(name, problem) for problem in everything for name in methods(problem)]
    for name, problem in sorted(defaults, key=lambda pair: pair[0] not in FAST):
        work.setdefault((METHODS[name](), problem.path), []).append(problem)
    for name, problem in searches(paths):
        for trial in trials(name, problem.path)[1:]:
            work.setdefault((trial, problem.path), []).append(problem)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [pool.submit(_fit, Store(folder), one, own) for (one, _), own in work.items()]
        for job in track(jobs, "Fitting"):
            job.result()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
