"""Planning of the cells for one scenario and one backbone."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic_core import to_jsonable_python

from harness import paper
from harness.errors import InputError
from harness.spec.cell import (
    SEES_TARGET,
    Caption,
    CellPlan,
    Control,
    FewerShots,
    GridPoint,
    MethodSpec,
    Oracle,
    Problem,
    Regular,
    Role,
    SearchSpec,
    Setting,
    holds_out,
)
from harness.spec.dataset import Dataset
from harness.spec.fields import Prompts
from harness.spec.names import as_tuple, normalise_name
from harness.spec.sweep_file import Backbone, Rule, Scenario, SweepFile
from harness.spec.user_methods import built_in_edits
from harness.spec.variants import Variant
from harness.spec.views import one_for_each_method
from harness.store import source_code


@dataclass(frozen=True)
class ScenarioPlanner:
    """Builds the cells of one scenario and one backbone."""

    file: SweepFile
    dataset: Dataset
    backbone: Backbone
    scenario: Scenario
    variants: Sequence[Variant]

    @property
    def has_search(self) -> bool:
        return bool(self._oracles) or any(self._space(v, self._rule)[0] for v in self.variants)

    def cells(self, settings: tuple[Setting, ...]) -> list[CellPlan]:
        """Return one cell per variant, plus any controls, curve points and oracle cells."""
        variants = {variant.label: variant for variant in self.variants}
        cells = [self._cell(variant, Regular(), settings) for variant in self.variants]
        added: list[CellPlan] = []
        # If several entries use the same method, only one of them gets controls.
        for cell in one_for_each_method(cells, self.file.compare) if self.file.controls else ():
            added += self._controls(variants[cell.label], cell)
        for cell, variant in zip(cells, self.variants, strict=True):
            added += self._grid_points(variant, cell)
            added += self._fewer_shots(variant, cell)
        if taken := {cell.label for cell in added} & variants.keys():
            raise InputError(
                f"methods.{min(taken)}: a control or a curve has this name; choose another"
            )
        added += [self._cell(variant, Oracle(), ("oracle",)) for variant in self._oracles]
        ordered = sorted(cells + added, key=lambda cell: cell.sees_target)
        return [repeated for cell in ordered for repeated in self._repetitions(cell)]

    def _repetitions(self, cell: CellPlan) -> list[CellPlan]:
        if not self.file.independent_seeds:
            return [cell]
        changes = ({"repetition": n, "seeds": (seed,)} for n, seed in enumerate(cell.seeds))
        return [cell.model_copy(update=own | {"repetitions": len(cell.seeds)}) for own in changes]

    def _controls(self, variant: Variant, cell: CellPlan) -> Iterator[CellPlan]:
        """A control reuses its method's best trial, so that the two differ in only one respect."""
        for declared in variant.method.controls:
            role = Control(
                of=cell.label,
                prompt=self.file.unrelated_prompt if declared.unrelated_prompt else None,
                changed=to_jsonable_python(dict(declared.changed)),
                ingredient=declared.ingredient,
            )
            title = cell.title_with(declared.title)
            yield self._cell(variant, role, cell.settings, f"_{declared.key}", title)

    def _grid_points(self, variant: Variant, cell: CellPlan) -> Iterator[CellPlan]:
        for parameter, values in variant.curves.items():
            for value in values:
                role = GridPoint(of=cell.title, parameter=parameter, value=value)
                yield self._cell(variant, role, ("default",), f", {parameter} = {value}")

    def _fewer_shots(self, variant: Variant, cell: CellPlan) -> Iterator[CellPlan]:
        for shots in self.file.shot_counts[:-1]:
            role = FewerShots(of=cell.label)
            yield self._cell(variant, role, cell.settings, f", shots = {shots}", shots=shots)

    def _cell(
        self,
        variant: Variant,
        role: Role,
        settings: tuple[Setting, ...],
        label_suffix: str = "",
        title: str = "",
        shots: int | None = None,
    ) -> CellPlan:
        problem = self._problem(shots or self.file.shot_counts[-1])
        caption = Caption(
            entry=variant.label,
            label=variant.label + label_suffix,
            title=title or variant.title + f" {SEES_TARGET}" * variant.method.sees_target,
            description=variant.description,
            compared=variant.compared and not isinstance(role, GridPoint),
            figures=self.file.figures,
        )
        method = self._method(variant, role, problem)
        search = self._search(variant, role, problem, settings)
        return CellPlan(**dict(problem), **dict(method), **dict(search), **dict(caption), role=role)

    def _problem(self, shots: int | None) -> Problem:
        sources, target = tuple(self.scenario.sources), self.scenario.target
        return Problem(
            dataset=self.dataset.name,
            backbone=self.backbone.label,
            paper_backbone=self.backbone.copy_of or paper.backbone_of(self.backbone.model),
            sources=sources,
            target=target,
            prompts={domain: self.dataset.prompts[domain] for domain in (*sources, target)},
            whole_target=self.file.whole_target,
            shots=shots,
            precomputed=bool(self.dataset.embeddings),
        )

    def _method(self, variant: Variant, role: Role, problem: Problem) -> MethodSpec:
        method, images = variant.method, variant.generated
        for key in ("shots", "independent_seeds") if images else ():
            if getattr(self.file, key):
                raise InputError(
                    f"methods.{variant.label}: cannot be used with {key}, because its generated "
                    "images are made from all the training images of one split"
                )
        changed = {role.parameter: role.value} if isinstance(role, GridPoint) else {}
        return MethodSpec(
            method=variant.name,
            reference=variant.user_method.reference if variant.user_method else None,
            version=method.version,
            edits=built_in_edits(variant.name),
            figure_edits=source_code.figure_edits(),
            seeded=method.seeded or bool(problem.shots and method.reads_images),
            reads_images=method.reads_images,
            reads_prompts=method.reads_prompts,
            templates=tuple(method.prompts),
            reads_words=method.reads_words,
            after_pretraining=_second_stage(variant) if method.pretrains() else None,
            sees_target=method.sees_target,
            generated=images.folder_for(self.dataset.name) if images else None,
            per_pair=images.per_pair if images and images.generator else None,
            defaults=variant.defaults | changed,
            fixed=variant.fixed,
        )

    def _search(
        self, variant: Variant, role: Role, problem: Problem, settings: tuple[Setting, ...]
    ) -> SearchSpec:
        file, sources = self.file, problem.sources
        rule: Rule = "oracle" if isinstance(role, Oracle) else self._rule
        space, unseen = self._space(variant, rule)
        search_holds_out = bool(space) and holds_out(rule, sources)
        if variant.method.follows_prompts:
            pairs = [(source, problem.target) for source in sources]
            pairs += combinations(sources, 2) if search_holds_out else ()
            _require_distinct_prompts(problem.prompts, pairs)
        calibration_rule = _calibration_rule(variant, problem, search_holds_out)
        searches = not isinstance(role, GridPoint)
        grouped = searches and file.sampler == "grouped"
        return SearchSpec(
            declared=variant.space if searches else {},
            space=space if searches else {},
            unseen=unseen if searches else (),
            search_fault=variant.search_fault if searches and file.trials > 1 else None,
            rule=rule,
            trials=file.trials,
            window=file.window,
            pruned=searches and search_holds_out and file.pruner == "halving",
            varied_in_group=_varied_in_group(variant, space) if grouped else (),
            seeds=tuple(sorted(file.seeds)),
            settings=settings,
            calibration_rule=calibration_rule if file.calibrate else None,
        )

    @property
    def _rule(self) -> Rule:
        """The selection rule of every cell but the oracle's. One source cannot be held out."""
        rule: Rule = "held_out_source" if self.file.selection == "oracle" else self.file.selection
        is_impossible = rule == "held_out_source" and len(self.scenario.sources) == 1
        return "source_validation" if is_impossible else rule

    @property
    def _oracles(self) -> list[Variant]:
        has_oracle = self.file.selection == "oracle" and self.file.trials > 1
        return [variant for variant in self.variants if has_oracle and variant.space]

    def _space(self, variant: Variant, rule: Rule) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Return the space to search, and the parameters that have no effect in `rule`'s fits."""
        space = variant.space if self.file.trials > 1 else {}
        fits_one_source = len(self.scenario.sources) - (rule == "held_out_source") == 1
        unseen = tuple(n for n in space if fits_one_source and n in variant.method.multi_source)
        return {name: values for name, values in space.items() if name not in unseen}, unseen


def _varied_in_group(variant: Variant, space: Collection[str]) -> tuple[str, ...]:
    """Return the searched parameters that trials can change without repeating the first stage."""
    return tuple(name for name in space if name in _second_stage(variant))


def _second_stage(variant: Variant) -> tuple[str, ...]:
    # The declaration is not inherited, because a subclass may use any parameter in any stage.
    return tuple(sorted(variant.method.own_declaration("second_stage_parameters")))


def _calibration_rule(variant: Variant, problem: Problem, search_holds_out: bool) -> Rule:
    """Choose held-out sources if the method can be fitted for them, and else source validation."""
    sources, prompts = problem.sources, problem.prompts
    lacks_images = variant.generated and not search_holds_out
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
