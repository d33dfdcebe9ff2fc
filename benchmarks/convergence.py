"""Measure how LanDA's final training losses depend on steps per epoch and on source size.

    python -m benchmarks.convergence OFFICE_CALTECH10_FOLDER > convergence.csv

The sources are amazon, dslr and webcam under RN50. The losses are means over the sources in the
last epoch. The transport term is left out, because its value depends on the batch size.
"""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

import torch

from benchmarks.development import development_folds, with_images
from landa import Landa

SIZES = (50, 100, 670)
SETTINGS = {"batch 256": Landa(batch_size=256)} | {
    f"{steps} steps an epoch": Landa(epoch_steps=steps) for steps in (8, 16, 32, 64)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("office_caltech10", type=Path)
    torch.set_num_threads(1)
    with redirect_stdout(sys.stderr):
        folds = development_folds(parser.parse_args().office_caltech10)["office_caltech10"]
    [full_task] = (fold.task for fold in folds if fold.task.target.name == "caltech")
    print("images,setting,batch,steps,domain_alignment,class_alignment")
    for size in SIZES:
        task, tried = with_images(full_task, size), set()
        for name, method in SETTINGS.items():
            if (batch := min(method.augmenter_batch(task), size)) not in tried:
                tried.add(batch)
                generator = torch.Generator().manual_seed(0)
                _, curves = method.train_augmenters(task, method.objective(task), generator)
                terms = ("domain_alignment", "class_alignment")
                losses = (f"{curves[term][-1] / len(task.sources):.3f}" for term in terms)
                print(size, name, batch, method.augmenter_steps(task), *losses, sep=",", flush=True)


if __name__ == "__main__":
    main()
