"""The cells of one scenario under one backbone."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from harness import companions, own_methods, paper
from harness.errors import InputError
from harness.images import generated
from harness.names import Prompts, each, fold
from harness.schema.manifest import SEES_TARGET, CellPlan
from harness.schema.sweep_file import Backbone, Dataset, Rule, Scenario, SweepFile
from harness.variants import Variant


def scenario_cells(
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
    added = list(companions.controls(cells, file))
    for cell, variant in zip(cells, variants, strict=True):
        added += companions.grid_points(cell, variant.curves)
    if taken := {cell.label for cell in added} & {variant.label for variant in variants}:
        raise InputError(
            f"methods.{min(taken)}: a control or a curve has this name; choose another"
        )
    if file.selection == "oracle":
        searched = (variant for variant in variants if variant.space and file.trials > 1)
        added += [_cell(file, dataset, backbone, scenario, v, "oracle") for v in searched]
    return sorted(cells + added, key=lambda cell: cell.sees_target)


def _cell(
    file: SweepFile,
    dataset: Dataset,
    backbone: Backbone,
    scenario: Scenario,
    variant: Variant,
    rule: Rule,
) -> CellPlan:
    sources, method, images = scenario.sources, variant.method, variant.generated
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
        title=f"{variant.title} {SEES_TARGET}" if method.sees_target else variant.title,
        method=variant.name,
        reference=own_methods.reference(variant.name),
        version=method.version,
        seeded=method.seeded,
        sees_target=method.sees_target,
        generated=generated.folder_of(images, dataset) if images else None,
        per_pair=images.per_pair if images and images.generator else None,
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


def _require_directions(prompts: Mapping[str, Prompts], pairs: list[tuple[str, str]]) -> None:
    said = {domain: set(map(fold, each(own))) for domain, own in prompts.items()}
    same = [sorted(pair) for pair in pairs if said[pair[0]] == said[pair[1]]]
    if same:
        raise InputError(
            *(
                f"dataset.prompts: {one} and {other} have the same prompt, which leaves no "
                "direction from one to the other; describe them differently"
                for one, other in same
            )
        )
