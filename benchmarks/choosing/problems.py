"""The problems on which a choice is judged: a set, its sources and target, and its size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from harness.data import precomputed
from landa import Source, Target, Task

Size = Literal["all", "few"]
SIZES: tuple[Size, ...] = ("all", "few")
TRAINED, SCORED = 300, 1000  # the most images of a domain, as a source and as the target
FEW_PER_CLASS, FEWEST = 4, 60  # a source's images when there are few
VALIDATION = 0.15


@dataclass(frozen=True)
class Problem:
    path: Path
    size: Size
    sources: tuple[str, ...]
    target: str

    @property
    def names(self) -> list[str]:
        """All of the set's domains."""
        return list(_read(self.path)[0])

    def domain(self, name: str) -> Source:
        """A domain's scored images. Its training images are the first of them."""
        return _read(self.path)[0][name]

    def source(self, name: str) -> Source:
        whole = self.domain(name)
        count = TRAINED if self.size == "all" else max(FEWEST, FEW_PER_CLASS * len(whole.text))
        return replace(whole, x=whole.x[:count], y=whole.y[:count])

    def validation(self, name: str) -> Tensor:
        """The mask of a source's validation images."""
        count = len(self.source(name).y)
        order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
        return order < round(VALIDATION * count)

    def task(self, validating: bool = False) -> Task:
        """The task, without the sources' validation images if `validating`."""
        sources, texts = [self.source(name) for name in self.sources], _read(self.path)[1]
        if validating:
            pairs = [(source, ~self.validation(source.name)) for source in sources]
            sources = [replace(s, x=s.x[kept], y=s.y[kept]) for s, kept in pairs]
        target = Target(self.target, self.domain(self.target).text)
        return Task(tuple(sources), target, texts["class_text"], texts)

    def held_out(self) -> list["Problem"]:
        """The problems in which each source in turn is the target. A single source has none."""
        return [
            replace(self, sources=others, target=held)
            for held in self.sources
            if (others := tuple(name for name in self.sources if name != held))
        ]


def problems(path: Path) -> Iterator[Problem]:
    """Make each domain the target of all the others together, and of each one alone."""
    names = list(_read(path)[0])
    for size in SIZES:
        for target in names:
            others = tuple(name for name in names if name != target)
            for sources in dict.fromkeys([others, *((name,) for name in others)]):
                yield Problem(path, size, sources, target)


@cache
def _read(path: Path) -> tuple[dict[str, Source], dict[str, Tensor]]:
    """Read a set. Each domain is shuffled, and then dealt out so that classes take turns."""
    arrays, generator = precomputed.read(path), torch.Generator().manual_seed(0)
    texts = {name: torch.tensor(array) for name, array in arrays.texts.items()}
    domains = {}
    for name, images in sorted(arrays.images.items()):
        order = torch.randperm(len(images[1]), generator=generator)
        x, y = (torch.tensor(array)[order] for array in images)
        turn = (
            (y[:, None] == y.unique())
            .cumsum(dim=0)
            .gather(1, y.unique(return_inverse=True)[1][:, None])
        )
        rows = turn[:, 0].argsort(stable=True)[:SCORED]
        domains[name] = Source(name, x[rows], y[rows], texts[f"{name}_text"])
    return domains, texts
