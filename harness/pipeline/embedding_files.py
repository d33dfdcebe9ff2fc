"""Write a sweep's embeddings to the .npz files that `harness.data.precomputed` reads."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data import precomputed
from harness.data.collection import ImageSet
from harness.embeddings.prompts import CLASS_NAME, class_vectors, expand
from harness.embeddings.text_length import require_whole_texts
from harness.errors import InputError
from harness.execution.backend import Backend
from harness.execution.hardware import describe, resolve_compute
from harness.pipeline import data_summary
from harness.pipeline.display import Display
from harness.pipeline.embedding import Group, embed_group, groups
from harness.pipeline.resources import find_resources
from harness.spec.fields import Prompts
from harness.spec.names import fill_prompt
from harness.spec.plan import Plan
from harness.store.outputs import replace_file
from harness.store.workdir import Workdir
from landa import METHODS
from landa.method import IMAGENET_TEMPLATES


def write_embedding_files(
    plan: Plan, workdir: Workdir, backend: Backend, display: Display
) -> tuple[dict[Path, str], list[str]]:
    """Embed what the cache lacks, and return each file with its data set's name, and warnings."""
    if any(part.dataset.embeddings for part in plan.parts):
        raise InputError(f"{plan.name}: its dataset is embedded already; give it images instead")
    resources, written, warnings = find_resources(plan, display), {}, list[str]()
    with display.computing(workdir.log(plan.name), backend):
        device = plan.options.embedding_device or plan.options.device
        compute = resolve_compute(backend, device, plan.options.precision)
        display.say(describe(backend, compute, compute))
        for group in groups(resources, compute):
            found, prompts = resources.images[group.dataset], dict(_prompts(plan, group))
            templates = (template for own in prompts.values() for template in expand(own))
            texts = [
                fill_prompt(template, name) for template in templates for name in found.classes
            ]
            require_whole_texts(weights := resources.weights[group.backbone], group.backbone, texts)
            domains = {domain for cell in group.plans for domain in cell.prompts}
            images = [image for image in found.images if image.domain in domains]
            embed_group(
                replace(group, images=images, texts=texts), resources, compute, backend, display
            )
            found = replace(found, images=tuple(images)).without(group.cache.unreadable)
            arrays = {
                key: class_vectors(group.cache, own, found.classes) for key, own in prompts.items()
            }
            arrays[precomputed.LOGIT_SCALE] = np.array(weights.logit_scale())
            np.savez(content := io.BytesIO(), **arrays | _image_arrays(found, group))  # type: ignore[arg-type]
            path = workdir.embeddings(plan.name, group.dataset, group.backbone)
            if earlier := replace_file(path, content.getvalue()):
                warnings.append(f"The earlier file of embeddings is kept as {earlier}.")
            written[path] = group.dataset
            warnings += data_summary.warnings(found)
    return written, list(dict.fromkeys(warnings))


def _prompts(plan: Plan, group: Group) -> Iterator[tuple[str, Prompts]]:
    """Yield the name of each text array with its prompts.

    The built-in methods' templates are included, so that methods can be added later. ImageNet's 80
    templates take longer, and are included only if a method of the sweep reads them.
    """
    if not plan.has_text(group.dataset, group.backbone):
        return
    yield precomputed.CLASS_TEXT, CLASS_NAME
    templates = {t for kind in METHODS.values() for t in kind.prompts} - {IMAGENET_TEMPLATES}
    templates |= {part.file.unrelated_prompt for part in plan.parts}
    templates |= {template for cell in group.plans for template in cell.templates}
    yield from ((template, template) for template in sorted(templates))
    for domain, prompts in (item for cell in group.plans for item in cell.prompts.items()):
        if f"{domain}_text" == precomputed.CLASS_TEXT:
            raise InputError("a file of embeddings cannot have a domain named class; rename it")
        yield f"{domain}_text", prompts


def _image_arrays(found: ImageSet, group: Group) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {
        "classes": np.array(found.classes),
        precomputed.LABELS: np.array(found.labels),
        precomputed.ORIGIN: np.array(found.spec.name),
        precomputed.BACKBONE: np.array(group.backbone),
        precomputed.DRAWN: np.array(sorted(found.spec.prompts.keys() - found.official), str),
        precomputed.DOMAIN_ORDER: np.array(list(found.spec.prompts)),
    }
    for domain in dict.fromkeys(image.domain for image in found.images):
        own = [image for image in found.images if image.domain == domain]
        arrays |= {
            f"{domain}_x": group.cache.gather([image.digest for image in own]),
            f"{domain}_y": np.array([image.label for image in own]),
            f"{domain}_split": np.array([image.part for image in own]),
            f"{domain}_id": np.array([image.digest for image in own]),
        }
    return arrays
