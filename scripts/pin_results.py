"""Pin the numbers that the built-in code computes, and record the fingerprints of that code.

    python -m scripts.pin_results

Run this after editing a method, a loss, the scoring or the encoders. It refuses if a number has
changed while its version has not. Until it has run, the edited code gets its own ledger keys.
"""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from harness.embeddings import cache
from harness.embeddings.checkpoints import DEMO
from harness.embeddings.resolving import resolve
from harness.execution.projections import project
from harness.execution.worker import Worker
from harness.search.jobs import Job
from harness.search.selection import RULES
from harness.spec.cell import Compute
from harness.spec.sweep_file import PIXELS, Backbone
from harness.store import source_code
from landa import METHODS, Method, Source, Target, Task
from landa.contract import as_textures, toy_words

PATH = Path(__file__).parents[1] / "tests" / "stored" / "pinned-results.json"
CPU = Compute(device="cpu", precision="float32")
CLASSES, D = 3, 16
# Short fits do not amplify the differences in rounding between processors.
SHORT = {
    "epochs": 2,
    "probe_epochs": 2,
    "steps": 8,
    "styles": 3,
    "hidden": 16,
    "averaging": 0.5,
    "probe_l2": 0.05,
}
SHORT_SCHEDULES = {"lr_milestones": (1,), "probe_milestones": (1,)}
SHORT_ON_PIXELS = {"steps": 2, "hidden": 4, "batch_size": 8}
UNSTEADY = {"probe_iterations"}  # diagnostics that depend on rounding
TOLERANCE = 5e-4
Numbers = dict[str, list[float]]  # by the name of what was computed
NAMES = (*METHODS, "scoring", "figures", "embedding", "text_encoder")


def compute(name: str) -> Numbers:
    """Compute the pinned numbers of a built-in method, or of another part in NAMES."""
    if name in METHODS:
        return dict(_method_numbers(METHODS[name]))
    others = {
        "scoring": _scoring_numbers,
        "figures": _figure_numbers,
        "embedding": _embedding_numbers,
        "text_encoder": _text_encoder_numbers,
    }
    return dict(others[name]())


def version(name: str) -> int:
    """Return the version that must rise when the numbers change. For scoring, every method's."""
    if name == "scoring":
        return min(kind.version for kind in METHODS.values())
    if name == "text_encoder":
        return min(kind.version for kind in METHODS.values() if kind.reads_words)
    if name == "figures":
        return source_code.FIGURES_VERSION
    return METHODS[name].version if name in METHODS else cache.FORMAT


def differences(pinned: Numbers, found: Numbers) -> list[str]:
    """List what was computed both times, with results that differ by more than rounding."""
    return [
        case
        for case, numbers in found.items()
        if len(before := pinned.get(case, numbers)) != len(numbers)
        or not np.allclose(numbers, before, rtol=TOLERANCE, atol=TOLERANCE)
    ]


def fingerprints() -> dict[str, str]:
    modules = sorted({kind.__module__ for kind in METHODS.values()})
    parts = (*source_code.FILES, source_code.LIBRARY, *modules)
    return {part: source_code.fingerprint(part) for part in parts}


def _task(sizes: tuple[int, ...], as_pixels: bool = False) -> tuple[Task, Tensor]:
    """Build a task with overlapping, unbalanced classes, and some images of its target."""
    uniform = np.random.RandomState(0).uniform  # NumPy never changes this generator's output.

    def draw(rows: int) -> Tensor:
        return torch.tensor(uniform(-1, 1, (rows, D)), dtype=torch.float32)

    centres, styles = draw(CLASSES), draw(len(sizes) + 1)
    styles[0] = 0.9 * styles[-1]  # One source is near the target and one is far from it.
    styles[1] *= 2

    def images(domain: int, count: int) -> tuple[Tensor, Tensor]:
        y = torch.arange(count) % (CLASSES + 1) % CLASSES
        x = normalize(centres[y] / 4 + styles[domain] / 2 + draw(count))
        return as_textures(x) if as_pixels else x, y

    def text(domain: int) -> Tensor:
        return normalize(centres / 20 + styles[domain] / 2 + 1)

    sources = tuple(Source(f"s{k}", *images(k, size), text(k)) for k, size in enumerate(sizes))
    prompts = sorted({prompt for kind in METHODS.values() for prompt in kind.prompts})
    task = Task(
        sources,
        Target("target", text(-1)),
        normalize(centres / 20 + 1),
        {prompt: normalize(centres / 25 + 1) for prompt in prompts},
        unlabelled=images(-1, 30)[0],
        generated=images(-1, 12),
        words=toy_words(normalize(centres / 20 + 1), ()),
    )
    return task, images(-1, 3)[0]


def _cases(kind: type[Method]) -> Iterator[tuple[str, dict[str, Any], tuple[int, ...]]]:
    """Yield the defaults on three sizes of data, and then each other value of each switch."""
    usual = (40, 30, 20)
    yield from (("defaults", {}, usual), ("one source", {}, (30,)), ("large", {}, (9000, 300)))
    for name, hint in kind.parameter_types().items():
        values = get_args(hint) if get_origin(hint) is Literal else (True, False) * (hint is bool)
        for value in values:
            if value != getattr(kind, name):
                yield f"{name}={value}", {name: value}, usual


def _method_numbers(kind: type[Method]) -> Iterator[tuple[str, list[float]]]:
    short = {k: v for k, v in (SHORT | SHORT_SCHEDULES).items() if k in kind.parameter_types()}
    short |= SHORT_ON_PIXELS if kind.reads_pixels else {}
    for case, changed, sizes in _cases(kind):
        task, x = _task(sizes, kind.reads_pixels)
        faster = {"lr": 0.003} if "steps" in short else {}  # so that a few steps have an effect
        fit = kind(**short | faster | changed).fit(task, 0)
        numbers = fit.for_domain("target").predict_proba(x).flatten().tolist()
        numbers += [fit.curves[name][0] for name in sorted(fit.curves)]
        numbers += [
            value for name, value in sorted(fit.diagnostics.items()) if name not in UNSTEADY
        ]
        for step, early in list(fit.snapshots.items())[:2]:
            numbers += [step, *early.predict_proba(x)[0].tolist()]
        yield case, numbers


def _scoring_numbers() -> Iterator[tuple[str, list[float]]]:
    task, _ = _task((40, 30, 20))
    blocks = {
        s.name: {"x": s.x.numpy(), "y": s.y.numpy(), "validation": np.arange(len(s.y)) % 3 == 0}
        for s in task.sources
    }
    worker = Worker(blocks | {"text": {"x": task.class_text.numpy()}})
    job = Job(
        method="gda",
        version=METHODS["gda"].version,
        params={},
        seed=0,
        compute=CPU,
        sources=("s0", "s1"),
        target="s2",
        train={"s0": "s0", "s1": "s1"},
        text={},
        class_text="text",
        prompt_text={},
    )
    refit = worker.run(job.model_copy(update={"test": {"s2": "s2"}}))
    yield "refit", [refit["accuracy"]["s2"], refit["balanced"]["s2"]]
    for rule in RULES:
        peek = "s2" if rule == "oracle" else None
        trial = worker.run(job.model_copy(update={"rule": rule, "peek": peek}))
        yield rule, list(trial["accuracy"].values())
        yield f"{rule} calibration", [trial["calibration"].temperature]


def _figure_numbers() -> Iterator[tuple[str, list[float]]]:
    """Leave out t-SNE's coordinates, which amplify the differences between processors."""
    task, _ = _task((40, 30, 20))
    test = {source.name: {"x": source.x, "y": source.y} for source in task.sources}
    found = project(None, replace(task, sources=task.sources[:2]), test | {"target": test["s2"]}, 0)
    yield "points", [point.label for point in found.points]
    yield "neighbours", [found.same_class, *(row for _, *rows in found.neighbours for row in rows)]


def _embedding_numbers() -> Iterator[tuple[str, list[float]]]:
    encoder = resolve(Backbone(model=DEMO)).loader(CPU)()
    pixels = np.random.RandomState(0).randint(0, 256, 40 * 50 * 3, np.uint8).tobytes()
    file = io.BytesIO()
    Image.frombytes("RGB", (40, 50), pixels).save(file, "PNG")
    yield "image", encoder({"": file.getvalue()}).vectors[0, :8].tolist()
    yield "text", encoder({"": "an outlined 7"}).vectors[0, :8].tolist()
    passed = resolve(Backbone(model=PIXELS)).loader(CPU)()({"": file.getvalue()})
    yield "pixels", (100 * passed.vectors[0, ::384]).tolist()


def _text_encoder_numbers() -> Iterator[tuple[str, list[float]]]:
    encoder = resolve(Backbone(model=DEMO)).text_loader()()
    vectors = encoder.token_vectors("an outlined").flip(0)
    yield "texts", encoder([(vectors, "7"), ("a", vectors, "1.")])[:, :8].flatten().tolist()


def main() -> int:
    torch.set_num_threads(1)
    pins = json.loads(PATH.read_bytes()) if PATH.exists() else {}
    revision, refused = source_code.pinned()["revision"], False
    for name in NAMES:
        found = compute(name)
        before = pins.get(name, {"version": version(name), "numbers": {}})
        if version(name) > before["version"]:
            revision, before["numbers"] = source_code.pinned()["revision"] + 1, {}
        elif changed := differences(before["numbers"], found):
            print(f"{name}: the results of {', '.join(changed)} have changed; raise its version")
            refused = True
        # Keep the earlier numbers, so that many small changes cannot add up unnoticed.
        numbers = {c: before["numbers"].get(c, [round(x, 6) for x in found[c]]) for c in found}
        pins[name] = {"version": version(name), "numbers": numbers}
    if refused:
        return 1
    PATH.write_text("{\n" + ",\n".join(f'"{n}": {json.dumps(pins[n])}' for n in NAMES) + "\n}\n")
    record = {"revision": revision, "parts": fingerprints()}
    source_code.RECORD.write_text(json.dumps(record, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
