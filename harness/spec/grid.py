"""Expansion of sweep files into cells, with all validation that does not need the data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.errors import Problems, suggest
from harness.spec import user_methods
from harness.spec.cell import CellPlan, Setting
from harness.spec.dataset import Dataset
from harness.spec.loading import Sweep
from harness.spec.names import normalise_name
from harness.spec.plan import FilePlan, Plan
from harness.spec.scenario_cells import ScenarioPlanner
from harness.spec.sweep_file import PIXELS, PRECOMPUTED, Backbone, MethodEntry, Scenario, SweepFile
from harness.spec.variants import Variant, check_common, resolve_variant
from harness.store.records import Params
from landa import METHODS, PAPER_METHODS

MAX_CELLS = 20_000
MAX_JOBS = 1_000_000


@dataclass(frozen=True)
class DatasetFacts:
    """What planning needs to know of a sweep file's data set, beyond what the file says."""

    dataset: Dataset  # with the defaults of a built-in data set, or the domains of its embeddings
    published: Mapping[str, Params]  # the parameters published for it, by method
    has_text: bool  # False for a file of embeddings that has no text arrays
    has_pixels: bool = False  # True for a file of embeddings from the backbone `pixels`


def plan_sweep(sweep: Sweep, look_up: Callable[[SweepFile], DatasetFacts]) -> Plan:
    """Validate `sweep` and expand it into a plan."""
    problems, parts = Problems(), []
    for path, file in sweep.parts.items():
        with problems.collect(f"{path}: "):
            parts.append(_plan_file(path, file, look_up))
    problems.raise_if_any()

    # Included files may overlap, but a name in the report must have the same definition in all.
    definitions: dict[tuple[str, ...], tuple[Path, Any]] = {}
    for part in parts:
        for name, definition in _definitions(part):
            first_path, first_definition = definitions.setdefault(name, (part.path, definition))
            if first_definition != definition:
                problems.add(f"{part.path}: {' '.join(name)} differs from that of {first_path}")
    labels = dict.fromkeys(c.label for part in parts for c in part.cells if c.is_candidate)
    for part in parts:
        if (label := part.file.compare) and label not in labels:
            problems.add(
                f"{part.path}: compare: {label} is not in methods; {suggest(label, labels)}"
            )
        # A built-in method may be absent, so that --set can narrow a sweep's methods.
        for label in part.file.main_comparisons:
            if label not in labels and label not in METHODS:
                problems.add(
                    f"{part.path}: main_comparisons: {label} is not in methods; "
                    + suggest(label, labels)
                )
    problems.raise_if_any()
    return Plan(sweep.name, tuple(parts))


def _definitions(part: FilePlan) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each name, with its definition, on which all files of a sweep must agree."""
    for key in ("device", "embedding_device", "precision", "trials_per_gpu", "trial_timeout"):
        yield (key,), getattr(part.file, key)
    if part.file.compare:
        yield ("compare",), part.file.compare
    yield ("the data set", part.dataset.name), part.dataset
    for key in ("whole_target", "independent_seeds"):
        yield (f"{key} on", part.dataset.name), getattr(part.file, key)
    for label, backbone in () if part.dataset.embeddings else part.backbones.items():
        yield ("the backbone", label), (backbone.model, backbone.resize, backbone.copy_of)
    for cell in part.cells:
        yield ("the cell", cell.dataset, cell.name), cell


def _plan_file(
    path: Path, file: SweepFile, look_up: Callable[[SweepFile], DatasetFacts]
) -> FilePlan:
    # If the data set cannot be looked up, the methods are still checked.
    problems, scenarios, facts = Problems(), [], DatasetFacts(file.dataset, {}, has_text=True)
    with problems.collect():
        facts = look_up(file)
        scenarios = _scenarios(file, list(facts.dataset.prompts))
    of_file = Backbone(model=PRECOMPUTED, name=facts.dataset.backbone)
    defaults = [of_file] if file.dataset.embeddings else file.backbones
    load = cache(lambda reference: user_methods.load(reference, path.parent))
    common, published = file.params or {}, facts.published
    entries = file.methods or dict.fromkeys(PAPER_METHODS)

    @cache
    def variants(without_text: str | None) -> list[Variant]:
        found = []
        for label, entry in entries.items():
            with problems.collect():
                given = (entry or MethodEntry(), common, published, load, without_text)
                found.append(resolve_variant(label, *given))
        return found

    def has_text(backbone: Backbone) -> bool:
        return facts.has_text and backbone.has_text

    def variants_for(backbone: Backbone) -> list[Variant]:
        return variants(None if has_text(backbone) else backbone.label)

    with problems.collect():
        check_common(common, variants(None))
    backbones: dict[str, Backbone] = {}
    backbone_lists = {id(own): own for own in (s.backbones or defaults for s in scenarios)}
    for backbone in (backbone for own in backbone_lists.values() for backbone in own):
        if backbones.setdefault(backbone.label, backbone) != backbone:
            problems.add(f"backbones: two are called {backbone.label}; give each a `name`")
        for variant in variants_for(backbone):
            is_file = backbone.model == PRECOMPUTED
            given = "dataset.embeddings" if is_file else backbone.label
            if variant.method.reads_pixels and not (backbone.model == PIXELS or facts.has_pixels):
                problems.add(
                    f"methods.{variant.label}: trains on pixels, and {given} gives "
                    f"embeddings; move it to a sweep on images with `backbones: [{PIXELS}]`"
                )
            if variant.method.reads_words and is_file:
                problems.add(
                    f"methods.{variant.label}: needs a text encoder, and {given} has none; "
                    "move it to a sweep on images"
                )
    rows = sum(1 + sum(map(len, variant.curves.values())) for variant in variants(None))
    n_cells = sum(len(s.backbones or defaults) for s in scenarios) * rows
    repetitions = len(file.seeds) if file.independent_seeds else 1
    if n_cells * repetitions > MAX_CELLS:
        problems.add(f"has over {MAX_CELLS:,} cells; split it")
    elif n_cells * (file.trials * repetitions + 2 * len(file.seeds)) > MAX_JOBS:
        problems.add(f"has over {MAX_JOBS:,} trials and refits; split it, or lower trials")
    problems.raise_if_any()

    planners = [
        ScenarioPlanner(file, facts.dataset, backbone, scenario, variants_for(backbone))
        for backbone in backbones.values()
        for scenario in scenarios
        if backbone in (scenario.backbones or defaults)
    ]
    is_tuned = any(planner.has_search for planner in planners)
    settings: tuple[Setting, ...] = ("default", "tuned") if is_tuned else ("default",)
    cells: list[CellPlan] = []
    for planner in planners:
        with problems.collect():
            cells += planner.cells(settings)
    problems.raise_if_any()
    textless = frozenset(label for label, backbone in backbones.items() if not has_text(backbone))
    imported = tuple(variant.user_method for variant in variants(None) if variant.user_method)
    return FilePlan(path, file, facts.dataset, backbones, textless, imported, tuple(cells))


def _scenarios(file: SweepFile, domains: list[str]) -> list[Scenario]:
    """Validate and return the scenarios, with each domain spelt as in `dataset.prompts`."""
    if file.scenarios is None:
        return [Scenario(sources=[d for d in domains if d != t], target=t) for t in domains]
    problems, scenarios = Problems(), []
    spellings = {normalise_name(domain): domain for domain in domains}
    for number, scenario in enumerate(file.scenarios):
        where = f"scenarios.{number}"
        for name in (*scenario.sources, scenario.target):
            if normalise_name(name) not in spellings:
                problems.add(f"{where}: {name} has no prompt; {suggest(name, domains)}")
        *sources, target = (
            spellings.get(normalise_name(n), n) for n in (*scenario.sources, scenario.target)
        )
        if target in sources:
            problems.add(f"{where}: the target, {target}, is among the sources; remove it")
        if len(set(sources)) < len(sources):
            problems.add(f"{where}: a source is named twice")
        scenarios.append(scenario.model_copy(update={"sources": sources, "target": target}))
    problems.raise_if_any()
    return scenarios
