"""From a sweep file to its cells. All that can be refused without the data is refused here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from harness import companions, paper
from harness.errors import InputError, Problems, suggest
from harness.images import catalog
from harness.names import fold
from harness.schema.loading import Sweep
from harness.schema.manifest import CellPlan
from harness.schema.sweep_file import Backbone, Dataset, MethodEntry, Rule, Scenario, SweepFile
from harness.variants import Variant, check_common, resolve_variant
from landa import METHODS

MAX_CELLS = 20_000
MAX_JOBS = 1_000_000


@dataclass(frozen=True)
class Part:
    """The plan of one sweep file."""

    path: Path
    file: SweepFile
    dataset: Dataset
    backbones: dict[str, Backbone]  # by label
    cells: tuple[CellPlan, ...]


def plan_sweep(sweep: Sweep) -> list[Part]:
    problems, parts = Problems(), []
    for path, file in sweep.parts.items():
        with problems.collect(f"{path}: "):
            parts.append(_plan_file(path, file))
    problems.raise_if_any()

    # Parts may overlap, but one name must mean one thing in the report.
    meanings: dict[tuple[str, ...], tuple[Path, Any]] = {}
    for part in parts:
        for name, meaning in _names(part):
            first, before = meanings.setdefault(name, (part.path, meaning))
            if before != meaning:
                problems.add(f"{part.path}: {' '.join(name)} differs from that of {first}")
    labels = dict.fromkeys(c.label for part in parts for c in part.cells if c.is_contender)
    for part in parts:
        if (label := part.file.compare) and label not in labels:
            problems.add(
                f"{part.path}: compare: {label} is not in methods; {suggest(label, labels)}"
            )
    problems.raise_if_any()
    return parts


def all_cells(parts: Sequence[Part]) -> list[CellPlan]:
    """Each cell once, though several files or scenarios name it."""
    cells = {(cell.dataset, cell.name): cell for part in parts for cell in part.cells}
    return companions.with_views(list(cells.values()), compared_method(parts))


def compared_method(parts: Sequence[Part]) -> str | None:
    """The label of the method that the verdict is on: the user's choice, LanDA, or the last."""
    labels = [cell.label for part in parts for cell in part.cells if cell.is_contender]
    preferred = [*(part.file.compare for part in parts), "landa", *labels[-1:]]
    return next((label for label in preferred if label in labels), None)


def idle_searches(cells: Iterable[CellPlan]) -> list[str]:
    """A warning for each search of which the selection rule leaves nothing."""
    warnings = (
        f"With {len(cell.sources)} source{'s' * (len(cell.sources) > 1)}, {cell.title} is not "
        f"tuned: the selection rule's fits have one source, on which all that it searches "
        f"({', '.join(cell.unseen)}) has no effect."
        for cell in cells
        if cell.unseen and not cell.space and not cell.control
    )
    return list(dict.fromkeys(warnings))


def _names(part: Part) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key in ("device", "precision", "trials_per_gpu"):
        yield (key,), getattr(part.file, key)
    if part.file.compare:
        yield ("compare",), part.file.compare
    yield ("the data set", part.dataset.name), part.dataset
    yield ("whole_target on", part.dataset.name), part.file.whole_target
    for label, backbone in part.backbones.items():
        yield ("the backbone", label), (backbone.model, backbone.resize, backbone.copy_of)
    for cell in part.cells:
        yield ("the cell", cell.dataset, cell.name), cell


def _plan_file(path: Path, file: SweepFile) -> Part:
    problems = Problems()
    variants, scenarios = [], []
    builtin, common = catalog.CATALOG.get(file.dataset.name), file.params or {}
    published = builtin.published if builtin else {}
    with problems.collect():
        check_common(common)
    for label, entry in (file.methods or dict.fromkeys(METHODS)).items():
        with problems.collect():
            variants.append(resolve_variant(label, entry or MethodEntry(), common, published))
    with problems.collect():
        dataset = catalog.complete(file.dataset)
        scenarios = _scenarios(file, list(dataset.prompts))
    backbones: dict[str, Backbone] = {}
    lists = {id(own): own for own in (s.backbones or file.backbones for s in scenarios)}
    for backbone in (backbone for own in lists.values() for backbone in own):
        if backbones.setdefault(backbone.label, backbone) != backbone:
            problems.add(f"backbones: two are called {backbone.label}; give each a `name`")
    grid = sum(len(s.backbones or file.backbones) for s in scenarios) * len(variants)
    if grid > MAX_CELLS:
        problems.add(f"has over {MAX_CELLS:,} cells; split it")
    elif grid * (file.trials + 2 * len(file.seeds)) > MAX_JOBS:
        problems.add(f"has over {MAX_JOBS:,} trials and refits; split it, or lower trials")
    problems.raise_if_any()

    cells: list[CellPlan] = []
    for backbone in backbones.values():
        for scenario in scenarios:
            if backbone in (scenario.backbones or file.backbones):
                with problems.collect():
                    cells += _scenario_cells(file, dataset, backbone, scenario, variants)
    problems.raise_if_any()
    if not any(cell.space or cell.rule == "oracle" for cell in cells):
        cells = [cell.model_copy(update={"settings": ("default",)}) for cell in cells]
    return Part(path, file, dataset, backbones, tuple(cells))


def _scenarios(file: SweepFile, domains: list[str]) -> list[Scenario]:
    """The scenarios, with each domain spelt as its prompt's key is."""
    if file.scenarios is None:
        return [Scenario(sources=[d for d in domains if d != t], target=t) for t in domains]
    problems, scenarios = Problems(), []
    spellings = {fold(domain): domain for domain in domains}
    for number, scenario in enumerate(file.scenarios):
        where = f"scenarios.{number}"
        for name in (*scenario.sources, scenario.target):
            if fold(name) not in spellings:
                problems.add(f"{where}: {name} has no prompt; {suggest(name, domains)}")
        *sources, target = (spellings.get(fold(n), n) for n in (*scenario.sources, scenario.target))
        if target in sources:
            problems.add(f"{where}: the target, {target}, is among the sources; take it out")
        if len(set(sources)) < len(sources):
            problems.add(f"{where}: a source is named twice")
        scenarios.append(scenario.model_copy(update={"sources": sources, "target": target}))
    problems.raise_if_any()
    return scenarios


def _scenario_cells(
    file: SweepFile,
    dataset: Dataset,
    backbone: Backbone,
    scenario: Scenario,
    variants: Sequence[Variant],
) -> list[CellPlan]:
    """The oracle's cells come beside the honest ones, and never in their place."""
    held_out = file.selection != "source_validation" and len(scenario.sources) > 1
    honest: Rule = "held_out_source" if held_out else "source_validation"
    cells = [_cell(file, dataset, backbone, scenario, variant, honest) for variant in variants]
    for control in list(companions.controls(cells, file)):
        if any(variant.label == control.label for variant in variants):
            raise InputError(f"methods.{control.label}: a control has this name; choose another")
        cells.append(control)
    if file.selection == "oracle":
        searched = (variant for variant in variants if variant.space and file.trials > 1)
        cells += [_cell(file, dataset, backbone, scenario, v, "oracle") for v in searched]
    return cells


def _cell(
    file: SweepFile,
    dataset: Dataset,
    backbone: Backbone,
    scenario: Scenario,
    variant: Variant,
    rule: Rule,
) -> CellPlan:
    sources, method = scenario.sources, variant.method
    space = variant.space if file.trials > 1 else {}
    sources_in_a_fit = len(sources) - (rule == "held_out_source")
    unseen = [name for name in space if name in method.multi_source and sources_in_a_fit == 1]
    space = {name: values for name, values in space.items() if name not in unseen}

    prompts = {domain: dataset.prompts[domain] for domain in (*sources, scenario.target)}
    if method.follows_prompts:
        pairs = [(source, scenario.target) for source in sources]
        if space and rule == "held_out_source":
            pairs += combinations(sources, 2)
        _require_directions(prompts, pairs)
    return CellPlan(
        dataset=dataset.name,
        backbone=backbone.label,
        paper_backbone=backbone.copy_of or paper.backbone_of(backbone.model),
        sources=tuple(sources),
        target=scenario.target,
        prompts=prompts,
        whole_target=file.whole_target,
        label=variant.label,
        title=method.title if variant.label == variant.name else variant.label,
        method=variant.name,
        version=method.version,
        seeded=method.seeded,
        defaults=variant.defaults,
        fixed=variant.fixed,
        compared=variant.compared,
        figures=file.figures,
        declared=variant.space,
        space=space,
        unseen=tuple(unseen),
        rule=rule,
        trials=file.trials,
        window=file.window,
        seeds=tuple(sorted(file.seeds)),
        settings=("oracle",) if rule == "oracle" else ("default", "tuned"),
    )


def _require_directions(prompts: Mapping[str, str], pairs: list[tuple[str, str]]) -> None:
    same = [sorted(pair) for pair in pairs if fold(prompts[pair[0]]) == fold(prompts[pair[1]])]
    if same:
        raise InputError(
            *(
                f"dataset.prompts: {one} and {other} have the same prompt, which leaves no "
                "direction from one to the other; describe them differently"
                for one, other in same
            )
        )
