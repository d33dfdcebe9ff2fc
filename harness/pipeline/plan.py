"""Turn sweep files into a plan.

`harness.spec` reads no data, so this module looks up what a plan needs to know of it: the data
set's defaults, the contents of a file of embeddings, and which images have been generated.
"""

from dataclasses import replace

from harness.data import catalog, precomputed
from harness.data.built_in import CATALOG
from harness.errors import InputError
from harness.generation.images import pairs
from harness.spec.grid import DatasetFacts, plan_sweep
from harness.spec.loading import Sweep
from harness.spec.plan import FilePlan, Plan
from harness.spec.sweep_file import SweepFile
from landa import pixels


def make_plan(sweep: Sweep) -> Plan:
    """Plan `sweep`, setting aside the cells whose images have not been generated yet."""
    plan = plan_sweep(sweep, _look_up)
    return replace(plan, parts=tuple(map(_set_aside_ungenerated, plan.parts)))


def _look_up(file: SweepFile) -> DatasetFacts:
    dataset, origin, has_text = file.dataset, file.dataset.name, True
    has_pixels = False
    if dataset.embeddings:
        contents = precomputed.read(dataset.embeddings).contents
        _refuse_keys_for_images(file)
        prompts = contents.prompts(scenario.target for scenario in file.scenarios or ())
        backbone = dataset.backbone or contents.backbone
        dataset = dataset.model_copy(update={"prompts": prompts, "backbone": backbone})
        origin, has_text = contents.origin, contents.has_text
        has_pixels = contents.d == pixels.D
    published = CATALOG[origin].published if origin in CATALOG else {}
    return DatasetFacts(catalog.complete(dataset), published, has_text, has_pixels)


def _refuse_keys_for_images(file: SweepFile) -> None:
    """Raise if a sweep on precomputed embeddings describes images, prompts or backbones."""
    useful = {"name", "embeddings", "backbone", "split_seed", "official_split"}
    given = file.dataset.model_fields_set - useful
    unused = [f"dataset.{key}" for key in sorted(given)]
    if "backbones" in file.model_fields_set or any(s.backbones for s in file.scenarios or ()):
        unused.append("backbones")
    unused += [
        f"methods.{n}.generated" for n, e in (file.methods or {}).items() if e and e.generated
    ]
    if unused:
        raise InputError(*(f"{key}: has no use when dataset.embeddings is set" for key in unused))
    if catalog.built_in(file.dataset):
        raise InputError("dataset.name: belongs to a built-in data set; choose another name")


def _set_aside_ungenerated(part: FilePlan) -> FilePlan:
    """Move the cells whose images are not generated yet, and their derived cells, to `waiting`."""
    ungenerated = {
        (cell.scenario, cell.generated)
        for cell in part.cells
        if not all(pair.is_finished for pair in pairs(part, cell))
    }
    cells = tuple(cell for cell in part.cells if (cell.scenario, cell.generated) not in ungenerated)
    waiting = tuple(cell for cell in part.cells if (cell.scenario, cell.generated) in ungenerated)
    return replace(part, cells=cells, waiting=waiting)
