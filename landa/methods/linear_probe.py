"""A linear probe on all source embeddings."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from landa.classifier import Classifier
from landa.space import Choice, Count, Positive, Range, Space
from landa.task import Task
from landa.training.probe import PROBE_SPACE, Probing


@dataclass(frozen=True, kw_only=True)
class LinearProbe(Probing):
    """A linear probe on the source embeddings: the last stage of LADS and LanDA, used alone."""

    title = "CLIP LP"
    textless_title = "Linear probe"
    description = "a linear probe, trained on the sources"
    version = 3
    reads_prompts = False
    textless = {"probe": "converged"}
    space: ClassVar[Space] = {
        **PROBE_SPACE,
        "probe_scale": Range(10.0, 100.0, log=True),
        "probe_decay": Choice((0.1, 0.5, 1.0)),
    }

    probe_epoch_steps: Count = 128
    probe_scale: Positive = 30.0

    def needs_text(self) -> bool:
        return self.probe == "text"

    def fit(self, task: Task, seed: int) -> Classifier:
        x, y = task.pooled()
        probe = self.fit_probe([(1.0, x)], y, task.class_text, torch.Generator().manual_seed(seed))
        return replace(probe, diagnostics=probe.diagnostics | {"parameters": probe.size})
