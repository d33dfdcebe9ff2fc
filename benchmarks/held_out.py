"""Development folds from files of embeddings.

Each pair of domains is the sources, and each other domain is held out in turn. Only training parts
are read. `python -m harness.embed` writes such a file, if its sweep has `zero_shot_ensemble`.
"""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.development import Fold
from harness.data import precomputed
from harness.spec.dataset import Dataset
from landa import Source, Target, Task


def held_out_folds(path: Path, sources: int | None = 2) -> Iterator[Fold]:
    """Yield a fold for each choice of sources and held-out domain. Its images are shuffled.

    With `sources=None`, all the other domains are the sources.
    """
    arrays = precomputed.read(path)
    split = precomputed.load_rows(Dataset(name="held_out", embeddings=path), arrays.images, ())
    texts = {name: torch.tensor(array) for name, array in arrays.texts.items()}
    domains, generator = [], torch.Generator().manual_seed(0)
    for name, (x, y) in sorted(arrays.images.items()):
        own = [int(i.path.name) for i in split.images if i.domain == name and i.part != "test"]
        rows = torch.tensor(own)[torch.randperm(len(own), generator=generator)]
        text = texts[f"{name}_text"]
        domains.append(Source(name, torch.tensor(x)[rows], torch.tensor(y)[rows], text))
    for chosen in combinations(domains, sources or len(domains) - 1):
        for held in domains:
            if all(held is not source for source in chosen):
                target = Target(held.name, held.text)
                task = Task(chosen, target, texts["class_text"], texts, unlabelled=held.x)
                yield Fold(task, held.x, held.y)


def accuracy(probabilities: Tensor, y: Tensor) -> float:
    return 100 * (probabilities.argmax(dim=1) == y).double().mean().item()
