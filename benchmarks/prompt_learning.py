"""Check the methods that need a text encoder on a file of embeddings, which a sweep would refuse.

    python -m benchmarks.prompt_learning METHOD BACKBONE EMBEDDINGS.npz [PARAMS ...] > METHOD.csv

BACKBONE must be the one that made the file. Each PARAMS is a JSON object of parameters, and gives
a row. Each domain is the target in turn, and is scored whole, after training on all of the others.
The first row is zero-shot with "a photo of a {}.", which is CoOp before training.
"""

import argparse
import csv
import json
import sys
import time
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from benchmarks.held_out import accuracy
from harness import api
from harness.data import precomputed
from landa import METHODS, Classifier, Source, Target, Task, Words
from landa.classifier import nearest_text

SEED = 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=[name for name, m in METHODS.items() if m.reads_words])
    parser.add_argument("backbone")
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("params", type=json.loads, nargs="*", default=[{}])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    kind, arrays = METHODS[arguments.method], precomputed.read(arguments.embeddings)
    backbone = api.load_backbone(arguments.backbone, device="cpu", cache=False)
    words = Words(arrays.classes, backbone.text_encoder)
    text = words.encoder(words.classes)
    if not torch.allclose(text, torch.tensor(arrays.text("{}")), atol=1e-3):
        sys.exit(f"{arguments.embeddings} was not made by {arguments.backbone}")
    domains = [
        Source(name, torch.tensor(x), torch.tensor(y), text[:, :0])
        for name, (x, y) in sorted(arrays.images.items())
    ]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["params", *(domain.name for domain in domains), "mean", "cpu_seconds"])

    def report(title: str, fits: list[Classifier], seconds: float) -> None:
        scores = [accuracy(f.predict_proba(d.x), d.y) for f, d in zip(fits, domains, strict=True)]
        table.writerow([title, *(f"{s:.2f}" for s in (*scores, fmean(scores))), round(seconds)])
        sys.stdout.flush()

    @cache
    def pretrained(params: str) -> Tensor | None:
        return kind(**json.loads(params)).pretrain(words, SEED) if kind.pretrains() else None

    start = words.encoder([f"a photo of a {name}." for name in words.classes])
    report("zero-shot", [nearest_text(start, backbone.logit_scale)] * len(domains), 0)
    for params in arguments.params:
        method, fits, started = kind(**params), [], time.process_time()
        first = {k: v for k, v in asdict(method).items() if k not in kind.second_stage_parameters}
        for held in domains:
            sources = tuple(domain for domain in domains if domain is not held)
            task = Task(sources, Target(held.name, held.text), text, words=words)
            task = replace(task, logit_scale=backbone.logit_scale)
            fits.append(method.fit(replace(task, pretrained=pretrained(json.dumps(first))), SEED))
        report(json.dumps(params), fits, time.process_time() - started)


if __name__ == "__main__":
    main()
