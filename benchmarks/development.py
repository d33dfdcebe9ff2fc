"""The development data, on which defaults are chosen: Office-Caltech10 and the digits.

Each domain is held out in turn. A method is fitted on the training splits of the other three
domains, and scored on the training split of the held-out one. No test split is read.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from harness.execution.ray import RayBackend
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.plan import make_plan
from harness.pipeline.resources import find_resources
from harness.spec.cell import Compute
from harness.spec.loading import Sweep
from harness.spec.sweep_file import SweepFile
from landa import Source, Target, Task


@dataclass(frozen=True)
class Fold:
    task: Task
    x: Tensor  # the held-out domain's training images
    y: Tensor


def development_folds(office_caltech10: Path) -> dict[str, list[Fold]]:
    """Return the folds of each development data set, keyed by its name."""
    office = {"name": "office_caltech10", "root": str(office_caltech10)}
    return {
        "office_caltech10": _folds(office, "RN50"),
        "digits": _folds({"name": "digits"}, "tiny-digits"),
    }


def with_images(task: Task, count: int) -> Task:
    """Return `task` with each source randomly subsampled to at most `count` images."""
    generator, sources = torch.Generator().manual_seed(0), []
    for source in task.sources:
        rows = torch.randperm(len(source.y), generator=generator)[:count]
        sources.append(replace(source, x=source.x[rows], y=source.y[rows]))
    return replace(task, sources=tuple(sources))


def _folds(dataset: dict[str, str], backbone: str) -> list[Fold]:
    # Plan for LADS, because it needs the most text embeddings of the built-in methods.
    keys = {"name": "development", "dataset": dataset, "backbones": backbone, "methods": "lads"}
    plan = make_plan(Sweep("development", {Path(): SweepFile.model_validate(keys)}))
    with RayBackend() as cluster:
        compute = Compute(device="cpu", precision="float32")
        prepared = prepare(find_resources(plan, Display()), compute, cluster, Display())
    cells = prepared.cells

    def read(block: str, array: str = "x") -> Tensor:
        return torch.tensor(prepared.blocks[block][array])

    train = {domain: block for cell in cells for domain, block in cell.inputs.train.items()}
    folds = []
    for cell in cells:
        text = {domain: read(block) for domain, block in cell.inputs.text.items()}
        held_out = read(train[cell.target])
        task = Task(
            tuple(Source(s, read(train[s]), read(train[s], "y"), text[s]) for s in cell.sources),
            Target(cell.target, text[cell.target]),
            read(cell.inputs.class_text),
            {prompt: read(block) for prompt, block in cell.inputs.prompt_text.items()},
            logit_scale=cell.inputs.logit_scale,
            unlabelled=held_out[held_out[:, 0].argsort()],  # reordered so it is not sorted by class
        )
        folds.append(Fold(task, held_out, read(train[cell.target], "y")))
    return folds
