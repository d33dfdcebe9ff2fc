"""What adapting gains or loses with few or uneven unlabelled images, by held-out source, as CSV.

    python -m benchmarks.adaptation EMBEDDINGS.npz [EMBEDDINGS.npz ...]

The unlabelled images are drawn from one half of the held-out domain. The other half, with all of
its classes, is scored.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from benchmarks.development import with_images
from benchmarks.held_out import accuracy, held_out_folds
from landa import TextKernel, ZeroShotEnsemble, mixture

PER_CLASS = (1, 2, 5, 10, 20, 50)
# In an uneven draw, each class has this many times the images of the one before it.
RATIOS = (0.8, 0.65, 0.5, 0.3, 0.0)
EVENNESS_BINS = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1)


def _draws(y: Tensor, classes: int, seed: int) -> Iterator[tuple[str, Tensor]]:
    """Yield the rows of each set of unlabelled images that the labels `y` are enough for."""
    for count in PER_CLASS:
        if count * classes <= len(y):
            yield f"{count} images a class", torch.arange(count * classes)
    order = torch.randperm(classes, generator=torch.Generator().manual_seed(seed))
    members = sorted(((y == label).nonzero()[:, 0] for label in order), key=len, reverse=True)
    for start in range(3):
        ranked = members[start:] + members[:start]
        for ratio in RATIOS:
            kept = [rows[: round(len(ranked[0]) * ratio**k)] for k, rows in enumerate(ranked)]
            if sum(map(len, kept)) >= 10 * classes:  # so that unevenness is the only problem
                yield "uneven", torch.cat(kept)


def main(paths: list[Path]) -> None:
    torch.set_num_threads(1)
    found = []
    for seed, fold in enumerate(fold for path in paths for fold in held_out_folds(path)):
        task, half = with_images(fold.task, 600), len(fold.y) // 2
        for method in (TextKernel(), ZeroShotEnsemble()):
            model = method.fit(task, 0)
            x, y = fold.x[half:], fold.y[half:]
            before = accuracy(model.predict_proba(x), y)
            for name, rows in _draws(fold.y[:half], task.classes, seed):
                adapted = mixture.adapt(model, fold.x[rows], task.classes)
                gain = accuracy(adapted.predict_proba(x), y) - before
                found.append((name, adapted.diagnostics["evenness"], gain))
    frame = pd.DataFrame(found, columns=["images", "evenness", "gain"])
    bins = "evenness " + pd.cut(frame.evenness, list(EVENNESS_BINS)).astype(str)
    groups = frame.gain.groupby(frame.images.mask(frame.images == "uneven", bins))
    summary = groups.agg(
        draws="size",
        mean_gain="mean",
        worst="min",
        percent_better=lambda gains: 100 * (gains > 0).mean(),
        percent_worse=lambda gains: 100 * (gains < 0).mean(),
    )
    summary.round(2).to_csv(sys.stdout)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
