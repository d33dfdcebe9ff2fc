"""The paper's VQGAN+CLIP and Diffusion+CLIP baselines, which differ only in the image generator."""

from dataclasses import dataclass, replace
from typing import ClassVar

from landa.classifier import Classifier
from landa.methods.linear_probe import LinearProbe
from landa.space import Count, Range, Space
from landa.task import Source, Task


@dataclass(frozen=True, kw_only=True)
class GeneratedProbe(LinearProbe):
    """A linear probe trained on source images and on some of them restyled as the target."""

    title = "Generated+CLIP"
    textless_title = "Generated probe"
    description = "a linear classifier trained on the sources and on generated images"
    version = 3
    reads_generated = True
    space: ClassVar[Space] = {**LinearProbe.space, "repeats": Range(1, 16, log=True)}

    repeats: Count = 1  # copies of each generated image, since source images far outnumber them

    def fit(self, task: Task, seed: int) -> Classifier:
        if task.generated is None:
            raise ValueError(f"{self.title} needs generated images in the target's style")
        x, y = task.generated
        generated = Source("generated", x.repeat(self.repeats, 1), y.repeat(self.repeats), x[:0])
        return super().fit(replace(task, sources=(*task.sources, generated)), seed)
