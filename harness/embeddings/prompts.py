"""Turning a domain's or a method's prompts into one text embedding per class."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from harness.embeddings.cache import Vectors, text_key
from harness.spec.cell import CellPlan
from harness.spec.fields import Prompts
from harness.spec.names import as_tuple, fill_prompt
from harness.store.checksums import read_checked, with_checksum
from harness.store.files import cache_folder, write_atomically
from landa.method import IMAGENET_TEMPLATES

CLASS_NAME = "{}"


def templates(cell: CellPlan) -> list[str]:
    """Return every prompt template that the cell needs embedded for each class."""
    control = [cell.control.prompt] if cell.control and cell.control.prompt else []
    wanted = [CLASS_NAME, *cell.prompts.values(), *cell.templates, *control]
    return [template for prompts in wanted for template in expand(prompts)]


def class_vectors(
    vectors: Vectors, prompts: Prompts, classes: Sequence[str]
) -> NDArray[np.float32]:
    """Return the text embedding of each class, with shape (classes, d).

    The embeddings of several prompts are averaged and rescaled to unit length.
    """
    first, *more = (
        vectors.gather([text_key(fill_prompt(template, name)) for name in classes])
        for template in sorted(expand(prompts))
    )
    total = sum(more, first)
    return total / np.linalg.norm(total, axis=1, keepdims=True) if more else first


def expand(prompts: Prompts) -> tuple[str, ...]:
    """Return the templates that `prompts` stands for."""
    return _imagenet_templates() if prompts == IMAGENET_TEMPLATES else as_tuple(prompts)


@cache
def _imagenet_templates() -> tuple[str, ...]:
    """Return open_clip's templates. They are cached on disk, because its import takes seconds."""
    path = cache_folder() / "templates" / f"open_clip-{version('open_clip_torch')}.json"
    with suppress(OSError, ValueError):
        stored, checked = read_checked(path.read_bytes())
        if checked:
            return tuple(stored[IMAGENET_TEMPLATES])

    from harness.embeddings.clip import imagenet_templates

    found = imagenet_templates()
    with suppress(OSError):  # The cache may be read-only.
        write_atomically(path, with_checksum(json.dumps({IMAGENET_TEMPLATES: found})))
    return tuple(found)
