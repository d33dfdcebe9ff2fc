"""WiSE-FT (Wortsman et al., 2022), applied to the linear head only."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch

from landa.classifier import Classifier
from landa.space import Choice, Count, Range, Share, Space
from landa.task import Task
from landa.training.probe import Probing


@dataclass(frozen=True, kw_only=True)
class WiseFt(Probing):
    """WiSE-FT: interpolates weights between the zero-shot head and a probe fine-tuned from it."""

    title = "WiSE-FT"
    description = "a blend of the zero-shot and the fine-tuned classifier"
    version = 3
    reads_prompts = False
    space: ClassVar[Space] = {
        "mix": Range(0.05, 1.0),
        "probe_lr": Range(1e-4, 3e-2, log=True),
        "probe_scale": Range(10.0, 100.0, log=True),
        "probe_decay": Choice((0.1, 0.5, 1.0)),
    }

    mix: Share = 0.5  # 0 gives the zero-shot head, and 1 gives the probe
    probe: Literal["text"] = "text"
    probe_epoch_steps: Count = 64

    def fit(self, task: Task, seed: int) -> Classifier:
        x, y = task.pooled()
        probe = self.fit_probe([(1.0, x)], y, task.class_text, torch.Generator().manual_seed(seed))
        return replace(
            probe,
            weight=torch.lerp(self.probe_scale * task.class_text, probe.weight, self.mix),
            bias=self.mix * probe.bias,
            diagnostics=probe.diagnostics | {"parameters": probe.size},
        )
