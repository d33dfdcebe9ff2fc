"""Checks that every method must pass, including a user's own: call `check(MyMethod())`."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa import pixels, weights
from landa.bag_of_words import BagOfWords
from landa.method import Method
from landa.task import Source, Target, Task
from landa.words import Words

CLASSES, D = 5, 64
PASS_MARK = 0.5  # chance is 0.2
# The source sizes of each test task. The source with three images is smaller than any batch and
# lacks two classes.
SHAPES = {
    "one source": (80,),
    "two sources": (80, 60),
    "five sources": (40,) * 5,
    "a tiny source that lacks classes": (80, 3),
}


def check(method: Method) -> None:
    """Run all checks on `method`, and raise AssertionError at the first failure."""
    can_be_searched(method)
    for shape in SHAPES:
        learns(method, shape)
    is_repeatable(method)
    survives_saving(method)


def can_be_searched(method: Method) -> None:
    """Check the method's declarations, and that it accepts the values of its search space."""
    try:
        method.check_declarations()
    except ValueError as error:
        _require(False, f"its {error}")
    try:
        method.checked_space(method.space)
    except ValueError as error:
        _require(False, f"its space cannot be searched: {error}")


def learns(method: Method, shape: str) -> None:
    """Check that `method` learns a separable task with the source sizes `SHAPES[shape]`."""
    task, x, y = separable(method, SHAPES[shape])
    fit = method.fit(task, 0)
    probabilities = fit.predict_proba(x)
    valid = (
        probabilities.shape == (len(x), CLASSES)
        and (probabilities.sum(dim=1) - 1).abs().max() < 1e-4
    )
    _require(valid, f"with {shape}, predict_proba is not a distribution over all classes")
    accuracy = (fit.predict(x) == y).float().mean()
    _require(
        accuracy > PASS_MARK, f"with {shape}, it gets {accuracy:.0%} of separable images right"
    )


def is_repeatable(method: Method) -> None:
    """Check that the seed determines the fit, and that fitting has no side effects."""
    task, x, _ = separable(method, (60, 60, 60), noise=3)

    def copy_state() -> list[Tensor]:
        images = (tensor.clone() for source in task.sources for tensor in (source.x, source.y))
        return [*images, task.class_text.clone(), task.target.text.clone(), torch.get_rng_state()]

    before = copy_state()
    first, again, other = (method.fit(task, seed).predict_proba(x) for seed in (1, 1, 2))
    _require(torch.equal(first, again), "two fits with the same seed give different results")
    _require(
        torch.equal(first, other) != method.seeded,
        f"it declares seeded = {method.seeded}, but fits with different seeds contradict that",
    )
    untouched = all(map(torch.equal, before, copy_state()))
    _require(untouched, "it changes its task, or draws from torch's global generator")


def survives_saving(method: Method) -> None:
    """Check that the classifier predicts the same after it is saved and loaded."""
    task, x, _ = separable(method, (60, 60), noise=3)
    fit = method.fit(task, 0)
    loaded = weights.loads(weights.dumps(fit))
    for domain in (*(source.name for source in task.sources), task.target.name):
        before, after = (one.for_domain(domain).predict_proba(x) for one in (fit, loaded))
        _require(
            torch.allclose(before, after, atol=1e-6),
            "its predictions change after saving and loading",
        )


def agrees_with_the_cpu(method: Method, device: str = "cuda") -> tuple[float, float]:
    """Check that a fit on `device` repeats exactly, can be saved, and predicts as one on the CPU.

    Return the share of equal predictions, and the largest difference between probabilities.
    """
    task, x, y = separable(method, (100, 100, 100))
    fit, again = (method.fit(moved(task, device), 0) for _ in range(2))
    found, repeated = (one.predict_proba(x.to(device)).cpu() for one in (fit, again))
    _require(torch.equal(found, repeated), f"two fits with the same seed differ on {device}")
    loaded = weights.loads(weights.dumps(fit)).predict_proba(x)
    _require(torch.allclose(found, loaded, atol=1e-3), "its saved weights differ on the CPU")
    expected = method.fit(task, 0).predict_proba(x)
    # A method that draws on the device has another random stream there, so compare accuracies.
    own, usual = ((p.argmax(dim=1) == y).float().mean() for p in (found, expected))
    _require(own > usual - 0.1, f"it gets {own:.0%} right on {device}, and {usual:.0%} on the CPU")
    same = (found.argmax(dim=1) == expected.argmax(dim=1)).float().mean()
    return same.item(), (found - expected).abs().max().item()


def moved(task: Task, device: str) -> Task:
    """Copy a task from `separable` to a device."""
    sources = (Source(s.name, *(t.to(device) for t in (s.x, s.y, s.text))) for s in task.sources)
    class_text = task.class_text.to(device)
    return replace(
        task,
        sources=tuple(sources),
        target=Target(task.target.name, task.target.text.to(device)),
        class_text=class_text,
        prompt_text={prompt: text.to(device) for prompt, text in task.prompt_text.items()},
        unlabelled=None if task.unlabelled is None else task.unlabelled.to(device),
        generated=task.generated and (task.generated[0].to(device), task.generated[1].to(device)),
        words=task.words and toy_words(class_text, list(task.words.prompts)),
    )


def separable(
    method: Method, sizes: Sequence[int], noise: float = 0.5
) -> tuple[Task, Tensor, Tensor]:
    """Build a separable task with the inputs that `method` declares, and a target test set."""
    generator = torch.Generator().manual_seed(0)
    axes, _ = torch.linalg.qr(torch.randn(D, D, generator=generator))
    classes, (image_offset, text_offset, *styles) = axes[:CLASSES], axes[CLASSES:]

    def images(domain: int, count: int) -> tuple[Tensor, Tensor]:
        y = torch.arange(count) % CLASSES
        jitter = noise * torch.randn(count, D, generator=generator) / D**0.5
        x = normalize(classes[y] + styles[domain] / 2 + image_offset + jitter, dim=1)
        return as_textures(x) if method.reads_pixels else x, y

    def text(domain: int | None = None, read: bool = True) -> Tensor:
        style = 0 if domain is None else styles[domain] / 2
        embeddings = normalize(classes + style + text_offset, dim=1)
        return embeddings if read and method.needs_text() else embeddings[:, :0]

    sources = tuple(
        Source(f"source {k}", *images(k, size * method.reads_images), text(k, method.reads_prompts))
        for k, size in enumerate(sizes)
    )
    domains = [*(source.name for source in sources), "target"] if method.reads_prompts else []
    task = Task(
        sources,
        Target("target", text(-1, method.reads_prompts)),
        text(),
        dict.fromkeys(method.prompts, text()),
        unlabelled=images(-1, 80)[0] if method.sees_target else None,
        generated=images(-1, 20) if method.reads_generated else None,
        words=toy_words(text(), domains) if method.reads_words else None,
    )
    return task, *images(-1, 200)


def toy_words(class_text: Tensor, domains: Sequence[str]) -> Words:
    """Invent class names and prompts, with an encoder that gives the names `class_text`."""
    names = tuple(f"class{label}" for label in range(len(class_text)))
    prompts = {domain: (f"a {domain} picture of a {{}}",) for domain in domains}
    return Words(names, BagOfWords(names, class_text), prompts)


def as_textures(x: Tensor) -> Tensor:
    """Turn embeddings into images for the backbone `pixels`, by tiling their first coordinates."""
    tiles = (3 * x[:, :12]).tanh().unflatten(1, (3, 2, 2))
    return pixels.to_vectors(tiles.repeat_interleave(2, 2).repeat_interleave(2, 3).tile(8, 8))


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(f"the method breaks the contract: {problem}")
