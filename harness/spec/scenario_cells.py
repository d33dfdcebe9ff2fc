"""Planning of the cells for one scenario and one backbone."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

from harness import paper
from harness.data import generated
from harness.errors import InputError
from harness.spec import derived_cells
from harness.spec.cell import SEES_TARGET, CellPlan, Oracle, Regular
from harness.spec.names import as_tuple, normalise_name
from harness.spec.sweep_file import Backbone, Dataset, Prompts, Rule, Scenario, SweepFile
from harness.spec.user_methods import built_in_edits
from harness.spec.variants import Variant
from harness.store import source_code


def scenario_cells(
    file: SweepFile,
    dataset: Dataset,
    backbone: Backbone,
    scenario: Scenario,
    variants: Sequence[Variant],
) -> list[CellPlan]:
    """Return one cell per variant, plus any controls, curve points and oracle cells."""
    rule: Rule = "held_out_source" if file.selection == "oracle" else file.selection
    if rule == "held_out_source" and len(scenario.sources) == 1:
        rule = "source_validation"
    cells = [_cell(file, dataset, backbone, scenario, variant, rule) for variant in variants]
    methods = {variant.name: type(variant.method) for variant in variants}
    added = list(derived_cells.controls(cells, methods, file))
    for cell, variant in zip(cells, variants, strict=True):
        added += derived_cells.grid_points(cell, variant.curves)
        added += derived_cells.fewer_shots(cell, file.shot_counts[:-1])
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
    sources_per_fit = len(sources) - (rule == "held_out_source")
    unseen = [name for name in space if name in method.multi_source and sources_per_fit == 1]
    space = {name: values for name, values in space.items() if name not in unseen}

    if images and file.shots:
        raise InputError(
            f"methods.{variant.label}: cannot be used with shots, because its generated images are "
            "made from all of the training images"
        )
    prompts = {domain: dataset.prompts[domain] for domain in (*sources, scenario.target)}
    if method.follows_prompts:
        pairs = [(source, scenario.target) for source in sources]
        if space and rule == "held_out_source":
            pairs += combinations(sources, 2)
        _require_distinct_prompts(prompts, pairs)
    return CellPlan(
        dataset=dataset.name,
        backbone=backbone.label,
        paper_backbone=backbone.copy_of or paper.backbone_of(backbone.model),
        sources=tuple(sources),
        target=scenario.target,
        prompts=prompts,
        whole_target=file.whole_target,
        shots=file.shot_counts[-1],
        entry=variant.label,
        label=variant.label,
        description=variant.description,
        title=f"{variant.title} {SEES_TARGET}" if method.sees_target else variant.title,
        method=variant.name,
        reference=variant.user_method.reference if variant.user_method else None,
        version=method.version,
        edits=built_in_edits(variant.name),
        figure_edits=source_code.figure_edits(),
        seeded=method.seeded or bool(file.shot_counts[-1] and method.reads_images),
        reads_images=method.reads_images,
        reads_prompts=method.reads_prompts,
        templates=tuple(method.prompts),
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
        search_fault=variant.search_fault if file.trials > 1 else None,
        rule=rule,
        trials=file.trials,
        window=file.window,
        pruned=file.pruner == "halving" and bool(space) and rule == "held_out_source",
        varied_in_group=_varied_in_group(variant, space) if file.sampler == "grouped" else (),
        seeds=tuple(sorted(file.seeds)),
        settings=("oracle",) if rule == "oracle" else ("default", "tuned"),
        calibration_rule=_calibration_rule(variant, sources, prompts, rule if space else None)
        if file.calibrate
        else None,
        role=Oracle() if rule == "oracle" else Regular(),
    )


def _varied_in_group(variant: Variant, space: Collection[str]) -> tuple[str, ...]:
    """Return the searched parameters that trials can change without repeating the first stage."""
    # The declaration is not inherited, because a subclass may use any parameter in any stage.
    second_stage = vars(type(variant.method)).get("second_stage_parameters", ())
    return tuple(name for name in space if name in second_stage)


def _calibration_rule(
    variant: Variant,
    sources: Sequence[str],
    prompts: Mapping[str, Prompts],
    searched_by: Rule | None,
) -> Rule | None:
    """Choose held-out sources if the method can be fitted for them, and else source validation."""
    lacks_images = variant.generated and searched_by != "held_out_source"
    same = variant.method.follows_prompts and _same_prompts(prompts, combinations(sources, 2))
    return "source_validation" if len(sources) == 1 or lacks_images or same else "held_out_source"


def _same_prompts(
    prompts: Mapping[str, Prompts], pairs: Iterable[tuple[str, str]]
) -> list[list[str]]:
    normalised = {
        domain: set(map(normalise_name, as_tuple(texts))) for domain, texts in prompts.items()
    }
    return [sorted(pair) for pair in pairs if normalised[pair[0]] == normalised[pair[1]]]


def _require_distinct_prompts(prompts: Mapping[str, Prompts], pairs: list[tuple[str, str]]) -> None:
    """Raise an InputError if the two domains of any pair have the same prompts."""
    if same := _same_prompts(prompts, pairs):
        raise InputError(
            *(
                f"dataset.prompts: {one} and {other} have the same prompt, so there is no "
                "text direction from one to the other; describe them differently"
                for one, other in same
            )
        )
