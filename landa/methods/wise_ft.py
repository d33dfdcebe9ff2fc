"""WiSE-FT on the head (Wortsman et al., 2022)."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch

from landa.classifier import Classifier
from landa.space import Choice, Range, Share, Space
from landa.task import Task
from landa.training.probe import Probing


@dataclass(frozen=True, kw_only=True)
class WiseFt(Probing):
    """The weights part of the way from the zero-shot head to a probe trained from it."""

    title = "WiSE-FT"
    description = "a blend of the zero-shot and the fine-tuned classifier"
    version = 2
    reads_prompts = False
    space: ClassVar[Space] = {
        "mix": Range(0.05, 1.0),
        "probe_lr": Range(1e-4, 3e-2, log=True),
        "probe_scale": Range(10.0, 100.0, log=True),
        "probe_decay": Choice((0.1, 0.5, 1.0)),
    }

    mix: Share = 0.5  # 0 is zero-shot, and 1 the probe
    probe: Literal["text"] = "text"

    def fit(self, task: Task, seed: int) -> Classifier:
        x, y = task.pooled()
        probe = self.fit_probe([(1.0, x)], y, task.class_text, torch.Generator().manual_seed(seed))
        return replace(
            probe,
            weight=torch.lerp(self.probe_scale * task.class_text, probe.weight, self.mix),
            bias=self.mix * probe.bias,
            diagnostics=probe.diagnostics | {"parameters": probe.size},
        )
