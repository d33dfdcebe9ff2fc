"""Running a backbone in this process, with the results that a sweep's worker would give."""

import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from harness.capacity import usable_cores
from harness.embeddings.cache import Shard
from harness.embeddings.checkpoints import Checkpoint
from harness.embeddings.embed_missing import Batch
from harness.embeddings.encoder import BATCH_SIZE, BaseEncoder, use_full_float32
from harness.spec.cell import Compute

MAX_THREADS = 8
TEXTS_PER_THREAD = 64
_settings_lock = threading.Lock()


class LocalEncoder:
    """A backbone that is loaded on first use, and leaves torch's global state as it found it."""

    def __init__(self, checkpoint: Checkpoint, compute: Compute, gpu: int | None = None) -> None:
        self._checkpoint, self._compute = checkpoint, compute
        self._choose_gpu = None if gpu is None else partial(torch.cuda.set_device, gpu)
        self._threads = min(usable_cores(), MAX_THREADS)
        self._encoder: BaseEncoder | None = None

    def embed(self, batches: Iterable[Batch]) -> Generator[Shard]:
        yield from map(self._embed_batch, batches)

    def _embed_batch(self, batch: Batch) -> Shard:
        items = list(batch.items())
        is_text = isinstance(items[0][1], str)
        size = TEXTS_PER_THREAD if is_text else BATCH_SIZE[self._compute.device]
        parts = [dict(items[start : start + size]) for start in range(0, len(items), size)]
        # New threads do not inherit the caller's gradient mode, autocast or default device.
        with worker_settings(), self._pool(1) as thread:
            self._encoder = self._encoder or thread.submit(self._load).result()
        with worker_settings(), self._pool(self._threads) as threads:
            shards = list(threads.map(self._encoder, parts))
        vectors = [shard.vectors for shard in shards if shard.keys]
        return Shard(
            [key for shard in shards for key in shard.keys],
            np.concatenate(vectors) if vectors else shards[0].vectors,
            {key: reason for shard in shards for key, reason in shard.unreadable.items()},
        )

    def _pool(self, threads: int) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(threads, initializer=self._choose_gpu)

    def _load(self) -> BaseEncoder:
        # A model is built with random weights, which its checkpoint then replaces.
        with torch.random.fork_rng(devices=[]):
            return self._checkpoint.loader(self._compute)()


@contextmanager
def worker_settings() -> Iterator[None]:
    """Give torch the process-wide settings of a sweep's worker, and restore the caller's after."""
    backends: Any = torch.backends  # Some of these attributes are not in torch's type annotations.
    cuda, cudnn, mkldnn = backends.cuda, backends.cudnn, backends.mkldnn
    operators: list[Any] = [cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv]
    with _settings_lock, ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(torch.set_default_dtype, torch.get_default_dtype())
        for operator in operators:
            restore.callback(setattr, operator, "fp32_precision", operator.fp32_precision)
        # torch refuses to read these two older settings once the caller has used the newer ones.
        with suppress(RuntimeError):
            restore.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        with suppress(RuntimeError):
            precision = torch.get_float32_matmul_precision()
            restore.callback(torch.set_float32_matmul_precision, precision)
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
        use_full_float32()
        for operator in operators:
            operator.fp32_precision = "ieee"
        yield
