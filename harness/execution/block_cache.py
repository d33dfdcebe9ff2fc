"""Keep a worker's arrays on its device between jobs, within a limit of bytes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from harness.embeddings.arrays import Block

CACHE_BYTES = 1_000_000_000


class BlockCache:
    """A job's own blocks always stay. Others are dropped, the least recently used first."""

    def __init__(self, blocks: Mapping[str, Block], limit: int = CACHE_BYTES) -> None:
        self._blocks, self._limit = blocks, limit
        self._kept: dict[tuple[str, str], dict[str, Tensor]] = {}
        self._in_use: set[tuple[str, str]] = set()

    def start_job(self) -> None:
        self._in_use.clear()

    def __call__(self, name: str, device: str) -> dict[str, Tensor]:
        self._in_use.add(key := (name, device))
        if (tensors := self._kept.pop(key, None)) is None:
            for unused in [own for own in self._kept if own not in self._in_use]:
                if sum(self._size(own) for own, _ in (key, *self._kept)) > self._limit:
                    del self._kept[unused]
            arrays = self._blocks[name].items()
            tensors = {part: torch.tensor(array, device=device) for part, array in arrays}
        self._kept[key] = tensors
        return tensors

    def _size(self, name: str) -> int:
        return sum(array.nbytes for array in self._blocks[name].values())
