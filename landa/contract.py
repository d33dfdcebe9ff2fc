"""What every method must do, a user's too: `check(MyMethod())` raises if it does not."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa import weights
from landa.method import Method
from landa.task import Source, Target, Task

CLASSES, D = 5, 64
PASS_MARK = 0.5  # chance is 0.2
# The sources' sizes. One of three images is smaller than any batch, and lacks two classes.
SHAPES = {
    "one source": (80,),
    "two sources": (80, 60),
    "five sources": (40,) * 5,
    "a tiny source that lacks classes": (80, 3),
}


def check(method: Method) -> None:
    for shape in SHAPES:
        learns(method, shape)
    is_repeatable(method)
    survives_saving(method)


def learns(method: Method, shape: str) -> None:
    task, x, y = separable(method, SHAPES[shape])
    fit = method.fit(task, 0)
    found = fit.predict_proba(x)
    whole = found.shape == (len(x), CLASSES) and (found.sum(dim=1) - 1).abs().max() < 1e-4
    _require(whole, f"with {shape}, predict_proba is not a distribution over all classes")
    share = (fit.predict(x) == y).float().mean()
    _require(share > PASS_MARK, f"with {shape}, it gets {share:.0%} of separable images right")


def is_repeatable(method: Method) -> None:
    task, x, _ = separable(method, (60, 60, 60), noise=3)

    def surroundings() -> list[Tensor]:
        images = (tensor.clone() for source in task.sources for tensor in (source.x, source.y))
        return [*images, task.class_text.clone(), task.target.text.clone(), torch.get_rng_state()]

    before = surroundings()
    first, again, other = (method.fit(task, seed).predict_proba(x) for seed in (1, 1, 2))
    _require(torch.equal(first, again), "one seed gives two results")
    _require(
        torch.equal(first, other) != method.seeded,
        f"it says seeded = {method.seeded}, but two seeds show the opposite",
    )
    untouched = all(map(torch.equal, before, surroundings()))
    _require(untouched, "it changes its task, or draws from torch's global generator")


def survives_saving(method: Method) -> None:
    task, x, _ = separable(method, (60, 60), noise=3)
    fit = method.fit(task, 0)
    loaded = weights.loads(weights.dumps(fit))
    for domain in (*(source.name for source in task.sources), task.target.name):
        before, after = (one.for_domain(domain).predict_proba(x) for one in (fit, loaded))
        _require(torch.allclose(before, after, atol=1e-6), "once saved, it predicts otherwise")


def separable(
    method: Method, sizes: Sequence[int], noise: float = 0.5
) -> tuple[Task, Tensor, Tensor]:
    """A task with what `method` says that it reads, and labelled images of its target."""
    generator = torch.Generator().manual_seed(0)
    axes, _ = torch.linalg.qr(torch.randn(D, D, generator=generator))
    classes, (image_side, text_side, *styles) = axes[:CLASSES], axes[CLASSES:]

    def images(domain: int, count: int) -> tuple[Tensor, Tensor]:
        y = torch.arange(count) % CLASSES
        blur = noise * torch.randn(count, D, generator=generator) / D**0.5
        return normalize(classes[y] + styles[domain] / 2 + image_side + blur, dim=1), y

    def text(domain: int | None = None, read: bool = True) -> Tensor:
        style = 0 if domain is None else styles[domain] / 2
        found = normalize(classes + style + text_side, dim=1)
        return found if read and method.needs_text() else found[:, :0]

    sources = tuple(
        Source(f"source {k}", *images(k, size * method.reads_images), text(k, method.reads_prompts))
        for k, size in enumerate(sizes)
    )
    task = Task(
        sources,
        Target("target", text(-1, method.reads_prompts)),
        text(),
        dict.fromkeys(method.prompts, text()),
        unlabelled=images(-1, 80)[0] if method.sees_target else None,
        generated=images(-1, 20) if method.reads_generated else None,
    )
    return task, *images(-1, 200)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(f"the method breaks the contract: {otherwise}")
