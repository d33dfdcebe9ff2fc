"""Turning a domain's or a method's prompts into one text embedding per class."""

import runpy
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.embeddings.cache import Vectors, text_key
from harness.spec.cell import CellPlan
from harness.spec.names import as_tuple, fill_prompt
from harness.spec.sweep_file import Prompts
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
    """Read open_clip's ImageNet templates without importing the package, which takes seconds."""
    spec = find_spec("open_clip")
    assert spec
    names = runpy.run_path(str(Path(str(spec.origin)).with_name("zero_shot_metadata.py")))
    return tuple(template("{}") for template in names["OPENAI_IMAGENET_TEMPLATES"])
