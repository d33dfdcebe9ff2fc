"""From a domain's prompts, or a method's, to a vector for each class."""

import runpy
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.data.names import each, fill
from harness.embeddings.cache import Vectors, text_key
from harness.schema.cell import CellPlan
from harness.schema.sweep_file import Prompts
from landa.method import IMAGENET_TEMPLATES

CLASS_NAME = "{}"


def templates(cell: CellPlan) -> list[str]:
    """Every template that the cell needs filled with each class."""
    control = [cell.control.prompt] if cell.control and cell.control.prompt else []
    wanted = [CLASS_NAME, *cell.prompts.values(), *cell.templates, *control]
    return [template for prompts in wanted for template in _spelt_out(prompts)]


def class_vectors(
    vectors: Vectors, prompts: Prompts, classes: Sequence[str]
) -> NDArray[np.float32]:
    """(classes, d). Of several prompts, the mean of their unit vectors, scaled to unit length."""
    first, *more = (
        vectors.gather([text_key(fill(template, name)) for name in classes])
        for template in sorted(_spelt_out(prompts))
    )
    total = sum(more, first)
    return total / np.linalg.norm(total, axis=1, keepdims=True) if more else first


def _spelt_out(prompts: Prompts) -> tuple[str, ...]:
    return _imagenet_templates() if prompts == IMAGENET_TEMPLATES else each(prompts)


@cache
def _imagenet_templates() -> tuple[str, ...]:
    """open_clip's, read without the seconds that it takes to import the package."""
    spec = find_spec("open_clip")
    assert spec
    names = runpy.run_path(str(Path(str(spec.origin)).with_name("zero_shot_metadata.py")))
    return tuple(template("{}") for template in names["OPENAI_IMAGENET_TEMPLATES"])
