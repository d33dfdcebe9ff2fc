"""Compare embedding throughput with a plain float32 open_clip loop on the same cores.

    python -m benchmarks.embedding IMAGES [local-dir:FOLDER]

If no model is given, it times the paper's three architectures with random weights, which are as
fast as trained ones. Both timings include decoding the images and exclude loading the model.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image
from safetensors.torch import save_file

from harness.cluster import Cluster
from harness.cluster.hardware import resolve_compute
from harness.embeddings.checkpoints import Checkpoint, resolve
from harness.embeddings.encoder import BaseEncoder
from harness.schema.sweep_file import Backbone

IMAGES_PER_CORE = {"RN50-quickgelu": 64, "ViT-B-16-quickgelu": 32, "ViT-L-14-quickgelu": 12}
CORES = os.cpu_count() or 1


@torch.inference_mode()
def baseline(model: Any, transform: Any, paths: list[Path]) -> torch.Tensor:
    batches = (paths[start : start + 32] for start in range(0, len(paths), 32))
    pixels = (torch.stack([transform(Image.open(path)) for path in batch]) for batch in batches)
    return torch.cat([model.encode_image(batch, normalize=True) for batch in pixels])


def embed_with_harness(encoder: BaseEncoder, paths: list[Path]) -> torch.Tensor:
    """Embed `paths` as the harness's embedding actors do, with one shard per core."""
    shards = [
        {str(p): p.read_bytes() for p in shard} for shard in np.array_split(np.array(paths), CORES)
    ]
    with ThreadPoolExecutor(CORES) as pool:
        return torch.tensor(np.concatenate([s.vectors for s in pool.map(encoder, shards)]))


def compare(name: str, paths: list[Path], folder: Path) -> None:
    model, _, transform = open_clip.create_model_and_transforms(name)
    if name in IMAGES_PER_CORE:
        save_file(model.state_dict(), weights := folder / "weights.safetensors")
        checkpoint = Checkpoint(files={weights.name: weights}, architecture=name)
    else:
        checkpoint = resolve(Backbone(model=name))
    compute = resolve_compute(Cluster(), "cpu", "auto")
    encoder = checkpoint.loader(compute)()

    rates, vectors = [], []
    variants = [
        (CORES, lambda p: baseline(model.eval(), transform, p)),
        (1, lambda p: embed_with_harness(encoder, p)),
    ]
    for threads, embed in variants:
        torch.set_num_threads(threads)
        embed(paths[:CORES])
        start = time.perf_counter()
        vectors.append(embed(paths))
        rates.append(len(paths) / (time.perf_counter() - start))
    cosines = torch.linalg.vecdot(*vectors)
    print(
        f"{name}: {rates[0]:.1f} against {rates[1]:.1f} images/s in {compute.precision}, "
        f"{rates[1] / rates[0]:.2f}×; cosine {cosines.mean():.5f}, minimum {cosines.min():.5f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder with .jpg files, at any depth")
    parser.add_argument("models", nargs="*", default=list(IMAGES_PER_CORE))
    arguments = parser.parse_args()
    paths = sorted(arguments.images.rglob("*.jpg"))
    for name in arguments.models:
        count = CORES * IMAGES_PER_CORE.get(name, 128)
        with tempfile.TemporaryDirectory() as folder:
            compare(name, paths[:: max(1, len(paths) // count)][:count], Path(folder))


if __name__ == "__main__":
    main()
