"""Compare the speed of embedding images and prompts with a plain float32 open_clip loop.

    python -m benchmarks.embedding IMAGES [BACKBONE ...] [--precision bfloat16] [--runtimes]
    python -m benchmarks.embedding IMAGES [BACKBONE ...] --gpu

The backbones are OpenAI's three by default. The timings use every core, include decoding the images
and exclude loading the model. With --gpu, both run on the GPU, and the weights are random.
"""

import argparse
import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cache, partial
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import open_clip
import torch
from PIL import Image
from torch import Tensor

from harness import paper
from harness.data.built_in import CATALOG
from harness.embeddings.checkpoints import ALIASES
from harness.embeddings.clip import untrained
from harness.embeddings.encoder import BATCH_SIZE, BaseEncoder
from harness.embeddings.local_encoder import MAX_THREADS
from harness.embeddings.resolving import resolve
from harness.execution.hardware import resolve_compute
from harness.execution.ray import RayBackend
from harness.spec.cell import Compute
from harness.spec.sweep_file import Backbone

IMAGES_PER_CORE = {"RN50": 24, "ViT-B/16": 8, "ViT-L/14": 4}
IMAGES_ON_A_GPU = 1024
CORES = os.cpu_count() or 1
ROUNDS = 3
CLASSES = CATALOG["mini_domainnet"].classes or ()
PROMPTS = [p.format(name) for p in CATALOG["domainnet"].prompts.values() for name in CLASSES]


@torch.inference_mode()
def plain_loop(
    encode: Callable[..., Tensor], load: Callable[[Any], Tensor], items: Sequence[Any]
) -> Tensor:
    torch.set_num_threads(CORES)
    batches = (items[start : start + 32] for start in range(0, len(items), 32))
    return torch.cat([encode(torch.stack(list(map(load, b))), normalize=True) for b in batches])


def with_harness(encoder: BaseEncoder, items: Sequence[Any], threads: int = CORES) -> Tensor:
    """Embed paths or texts as the harness's embedding actors do, with one shard per thread."""
    torch.set_num_threads(1)
    contents = [item.read_bytes() if isinstance(item, Path) else item for item in items]
    parts = np.array_split(range(len(items)), threads)
    with ThreadPoolExecutor(threads) as pool:
        shards = pool.map(encoder, ({str(n): contents[n] for n in part} for part in parts))
        return torch.tensor(np.concatenate([shard.vectors for shard in shards]))


def race(title: str, count: int, variants: Mapping[str, Callable[[], Tensor]]) -> None:
    """Time the variants in turns, and compare the best time of each with that of the first."""
    seconds, vectors = defaultdict(list), {}
    for name, embed in [*variants.items()] * ROUNDS:
        start = time.perf_counter()
        vectors[name] = embed()
        seconds[name].append(time.perf_counter() - start)
    first, *others = variants
    for name in others:
        cosine = torch.linalg.vecdot(vectors[first].double(), vectors[name].double()).min()
        print(
            f"{title}, {name}: {count / min(seconds[name]):.1f} a second, cosine ≥ {cosine:.6f}, "
            f"{min(seconds[first]) / min(seconds[name]):.2f}× the plain loop",
            flush=True,
        )


def other_runtimes(tower: torch.nn.Module) -> dict[str, Callable[[Tensor], Tensor]]:
    """Export a tower, and return functions that run it on one thread in float32."""
    onnxruntime, openvino = map(import_module, ("onnxruntime", "openvino"))
    onnxruntime.disable_telemetry_events()
    with tempfile.TemporaryDirectory() as folder:
        example, path = torch.zeros(BATCH_SIZE["cpu"], 3, 224, 224), f"{folder}/tower.onnx"
        torch.onnx.export(tower, (example,), path, input_names=["x"], dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": CORES}
        compiled = openvino.Core().compile_model(path, "CPU", settings)
    request = cache(lambda thread: compiled.create_infer_request())

    def with_openvino(x: Tensor) -> Tensor:
        own = request(threading.get_ident())
        own.start_async([x.contiguous().numpy()])
        own.wait()
        return torch.tensor(own.get_output_tensor().data)

    def with_onnx(x: Tensor) -> Tensor:
        return torch.tensor(session.run(None, {"x": x.contiguous().numpy()})[0])

    return {"ONNX Runtime": with_onnx, "OpenVINO": with_openvino}


def compare(name: str, paths: list[Path], precision: str, also_runtimes: bool) -> None:
    architecture = f"{paper.BACKBONES[name][0]}-quickgelu"
    model, _, transform = open_clip.create_model_and_transforms(architecture, "openai")
    tokenizer = open_clip.get_tokenizer(architecture)
    compute = resolve_compute(RayBackend(), "cpu", precision)
    load = resolve(Backbone(model=name)).loader(compute)
    encoder, model = load(), model.eval()
    images: dict[str, Callable[[], Tensor]] = {
        "plain": lambda: plain_loop(model.encode_image, lambda p: transform(Image.open(p)), paths),
        compute.precision: lambda: with_harness(encoder, paths),
    }
    for runtime, run in other_runtimes(model.visual).items() if also_runtimes else ():
        other: Any = copy(encoder)
        other.encode_image = run
        images[runtime] = partial(with_harness, other, paths)
    race(f"{name}, images", len(paths), images)
    if also_runtimes:
        return
    prompts = {
        "plain": lambda: plain_loop(model.encode_text, lambda text: tokenizer(text)[0], PROMPTS),
        "float32": lambda: with_harness(encoder, PROMPTS),
    }
    race(f"{name}, prompts", len(PROMPTS), prompts)


def compare_on_gpu(name: str, paths: list[Path]) -> None:
    def built(precision: Literal["float32", "bfloat16"]) -> Any:
        torch.manual_seed(0)
        return untrained(ALIASES[name], Compute(device="cuda", precision=precision))

    full, reduced = built("float32"), built("bfloat16")

    def encode(batch: Tensor, normalize: bool) -> Tensor:
        return full.model.encode_image(batch.cuda(), normalize=normalize).cpu()

    images: dict[str, Callable[[], Tensor]] = {
        "plain": lambda: plain_loop(encode, lambda p: full.transform(Image.open(p)), paths),
        "float32": partial(with_harness, full, paths, MAX_THREADS),
        "bfloat16": partial(with_harness, reduced, paths, MAX_THREADS),
    }
    race(f"{name}, images", len(paths), images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder with .jpg files, at any depth")
    parser.add_argument("backbones", nargs="*", default=list(IMAGES_PER_CORE))
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument(
        "--runtimes", action="store_true", help="also time onnxruntime and openvino; needs onnx too"
    )
    parser.add_argument("--gpu", action="store_true", help="time a GPU in both precisions")
    arguments = parser.parse_args()
    paths = sorted(arguments.images.rglob("*.jpg"))
    for name in arguments.backbones:
        if arguments.gpu:
            compare_on_gpu(name, list(islice(cycle(paths), IMAGES_ON_A_GPU)))
            continue
        count = CORES * IMAGES_PER_CORE[name]
        compare(
            name,
            paths[:: max(1, len(paths) // count)][:count],
            arguments.precision,
            arguments.runtimes,
        )


if __name__ == "__main__":
    main()
