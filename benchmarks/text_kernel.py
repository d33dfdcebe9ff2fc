"""TextKernel's ablation, by held-out source, as CSV.

    python -m benchmarks.text_kernel EMBEDDINGS.npz [EMBEDDINGS.npz ...]

Each source has at most 600 images, so that the whole study takes minutes.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.development import Fold, with_images
from benchmarks.held_out import accuracy, held_out_folds
from landa import Classifier, Source, Target, Task, TextKernel
from landa.calibration import calibration_error
from landa.classifier import nearest_text
from landa.method import IMAGENET_TEMPLATES

IMAGES = 600


def _keep(task: Task, rows: Callable[[Source], Tensor]) -> Task:
    kept = (replace(s, x=s.x[rows(s)], y=s.y[rows(s)]) for s in task.sources)
    return replace(task, sources=tuple(kept))


def two_per_class(task: Task, seed: int) -> Task:
    return _keep(task, lambda s: torch.cat([(s.y == c).nonzero()[:2, 0] for c in s.y.unique()]))


def missing_classes(task: Task, seed: int) -> Task:
    """Remove a third of the classes from every source."""
    order = torch.randperm(task.classes, generator=torch.Generator().manual_seed(seed))
    return _keep(task, lambda source: ~torch.isin(source.y, order[: task.classes // 3]))


def poor_names(task: Task, seed: int) -> Task:
    """Blend each class's text with that of the others, as ambiguous class names would."""
    ensemble, generator = task.prompt_text[IMAGENET_TEMPLATES], torch.Generator().manual_seed(seed)
    blend = 0.3 * torch.randn(task.classes, task.classes, generator=generator)
    shift = blend @ (ensemble - ensemble.mean(dim=0))
    return replace(
        task,
        sources=tuple(replace(s, text=normalize(s.text + shift)) for s in task.sources),
        target=Target(task.target.name, normalize(task.target.text + shift)),
        prompt_text={IMAGENET_TEMPLATES: normalize(ensemble + shift)},
    )


def _text_alone(task: Task) -> Classifier:
    text = normalize(task.prompt_text[IMAGENET_TEMPLATES] + task.target.text)
    return nearest_text(text, task.logit_scale)


def _with_a_source_prompt(task: Task) -> Classifier:
    return TextKernel().fit(replace(task, target=Target("wrong", task.sources[0].text)), 0)


VARIANTS: dict[str, Callable[[Task], Classifier]] = {
    "TextKernel": lambda task: TextKernel().fit(task, 0),
    "the text alone": _text_alone,
    "fixed s and β": lambda task: TextKernel(fit_scales=False).fit(task, 0),
    "no whitening": lambda task: TextKernel(shrinkage=1e6).fit(task, 0),
    "no domain prompts": lambda task: TextKernel(prompt_weight=0).fit(task, 0),
    "a source's prompt for the target": _with_a_source_prompt,
}
MAIN = tuple(VARIANTS)[:3]


def _cases(path: Path) -> Iterator[tuple[str, Fold, tuple[str, ...]]]:
    """Yield each condition's name, with one of its folds and the variants to try on it."""
    for seed, fold in enumerate(held_out_folds(path)):
        task = with_images(fold.task, IMAGES)
        yield "two sources", replace(fold, task=task), tuple(VARIANTS)
        for change in (two_per_class, missing_classes, poor_names):
            yield change.__name__.replace("_", " "), replace(fold, task=change(task, seed)), MAIN
    for fold in held_out_folds(path, sources=1):
        yield "one source", replace(fold, task=with_images(fold.task, IMAGES)), MAIN


def main(paths: list[Path]) -> None:
    torch.set_num_threads(1)
    rows = []
    for path in paths:
        for condition, fold, variants in _cases(path):
            for variant in variants:
                found = VARIANTS[variant](fold.task).predict_proba(fold.x)
                scores = accuracy(found, fold.y), calibration_error(found, fold.y)
                rows.append((path.stem, condition, variant, *scores))
    keys = ["data", "condition", "variant"]
    frame = pd.DataFrame(rows, columns=[*keys, "accuracy", "calibration_error"])
    frame.groupby(keys, sort=False).mean().round(2).to_csv(sys.stdout)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
