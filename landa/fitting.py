"""Fitting a method to a user's own embeddings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import torch
from torch import Tensor

from landa.arrays import Array, as_embeddings, as_labels
from landa.method import Method
from landa.model import Model
from landa.task import CLIP_SCALE, Source, Target, Task
from landa.words import TextEncoder, Words


@torch.inference_mode(False)  # the caller may still be in inference mode after embedding images
def fit(
    method: Method,
    sources: Mapping[str, tuple[Array, Array]],
    target: str = "target",
    *,
    class_text: Array | None = None,
    domain_text: Mapping[str, Array] | None = None,
    prompt_text: Mapping[str, Array] | None = None,
    unlabelled: Array | None = None,
    generated: tuple[Array, Array] | None = None,
    classes: Sequence[str] | None = None,
    text_encoder: TextEncoder | None = None,
    prompts: Mapping[str, str | Sequence[str]] | None = None,
    logit_scale: float = CLIP_SCALE,
    seed: int = 0,
) -> Model:
    """Train `method` on `sources`, each a pair of embeddings (images, d) and zero-based labels.

    All text embeddings are (classes, d). `class_text` embeds the bare class names, `domain_text`
    the prompt of each source and of `target`, and `prompt_text` each of the method's own `prompts`.
    A method that `reads_words` needs `classes` and the `text_encoder`, and is given the domains'
    `prompts`. Only the inputs that the method uses are required, so `sources` may be empty.
    Training runs on the encoder's device or else the first source's, but not on Apple's GPU.
    """
    if isinstance(method, type):
        raise ValueError(f"give an instance of the method: {method.__name__}(), not the class")
    if (method.reads_images and not sources) or target in sources:
        raise ValueError(f"give at least one source, and a target ({target}) that is not a source")
    if not 0 < logit_scale < math.inf:
        raise ValueError(f"logit_scale should be a finite number above 0, not {logit_scale}")
    name, words = method.title or type(method).__name__, None
    if method.reads_words:
        if text_encoder is None or classes is None:
            raise ValueError(f"{name} needs classes and a text_encoder")
        templates = {
            k: (p,) if isinstance(p, str) else tuple(p) for k, p in (prompts or {}).items()
        }
        words = Words(tuple(map(str, classes)), text_encoder, templates)
        if class_text is None:
            class_text = text_encoder(words.classes)
    if sources:
        first = as_embeddings(next(iter(sources.values()))[0], "the first source's embeddings")
    elif class_text is None:
        raise ValueError(f"{name} needs class_text")
    else:
        first = as_embeddings(class_text, "class_text")
    d, device = first.shape[1], training_device(first.device)
    if words:
        device = words.encoder.token_vectors("a").device
    count = len(classes) if classes is not None else None if class_text is None else len(class_text)

    def embedded(given: Array | None, what: str) -> Tensor:
        if given is None:
            raise ValueError(f"{name} needs {what}")
        return as_embeddings(given, what, d).to(device)

    def labelled(pair: tuple[Array, Array] | None, what: str) -> tuple[Tensor, Tensor]:
        x, y = pair or (None, None)
        x = embedded(x, f"the embeddings of {what}")
        return x, as_labels(y, f"the labels of {what}", len(x), count).to(device)

    images = {source: labelled(pair, source) for source, pair in sources.items()}
    count = count or 1 + int(torch.cat([y for _, y in images.values()]).max())

    def text(given: Array | None, what: str, read: bool = True) -> Tensor:
        if not (read and method.needs_text()):
            return torch.empty(count, 0, device=device)
        if len(embeddings := embedded(given, what)) != count:
            raise ValueError(f"{what} has {len(embeddings)} rows, but there are {count} classes")
        return embeddings

    def text_for_domain(domain: str) -> Tensor:
        given = (domain_text or {}).get(domain)
        return text(given, f"domain_text[{domain!r}]", method.reads_prompts)

    class_embeddings = text(class_text, "class_text")
    task = Task(
        tuple(Source(source, x, y, text_for_domain(source)) for source, (x, y) in images.items()),
        Target(target, text_for_domain(target)),
        class_embeddings,
        {p: text((prompt_text or {}).get(p), f"prompt_text[{p!r}]") for p in method.prompts},
        unlabelled=embedded(unlabelled, "unlabelled") if method.sees_target else None,
        generated=labelled(generated, "generated") if method.reads_generated else None,
        logit_scale=float(logit_scale),
        words=words,
    )
    about = {"method": name, "params": asdict(method), "sources": list(sources), "target": target}
    class_names = tuple(map(str, range(count) if classes is None else classes))
    return Model(method.fit(task, int(seed)), class_names, d, about | {"seed": seed}, device)


def training_device(device: torch.device) -> torch.device:
    """Return the device to train on. Apple's MPS lacks float64, which several methods need."""
    return torch.device("cpu") if device.type == "mps" else device
