"""The recommended models: which one to use, or how they did on targets that have images."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from harness.reports.blocks import Block, Command, Heading, Paragraph, Table
from harness.reports.frames import Place, place_of
from harness.reports.statistics.comparisons import Findings
from harness.reports.statistics.ranking import by_selection_score, tied_with_best
from harness.reports.tables import file_words, joined, place_names, signed
from harness.search.progress import CellState, summarise
from harness.search.recommendation import Recommendation, best_fit, by_scenario, to_use
from harness.search.selection import RULES
from harness.spec.sweep_file import PRECOMPUTED
from harness.store.workdir import Workdir

HINDSIGHT = (
    "Accuracy on the target in percent, with the first seed. The recommended model is made from "
    "the sources alone. The best method is known only in hindsight, and its accuracy is optimistic."
)
NOT_MADE = "Run the sweep again to make the recommended model."


def recommendation_sections(
    findings: Findings, workdir: Workdir, relative: bool = False
) -> Iterator[Block]:
    """Yield the sections about the recommended models. `relative` shortens their paths."""

    def usage(one: Recommendation) -> Command:
        folder = workdir.model(findings.manifest.name, one.cell)
        return _usage(one, folder.relative_to(workdir.root) if relative else folder)

    if groups := _scored_groups(findings):
        gaps = [ours - theirs for _, ours, theirs, _ in _hindsight(groups)]
        average = f"Over {len(gaps)} cases it" if len(gaps) > 1 else "It"
        yield Heading(2, "The recommended model")
        yield Paragraph(
            "The recommended model is made from the methods that see no target image, and the "
            f"target plays no part in choosing it. {average} scored {signed(fmean(gaps))} points "
            "relative to the method that turned out best, which is known only in hindsight."
        )
        chosen = {one.cell.identity for one in to_use(findings.recommendations)}
        for own in (own for own in groups if own[0].cell.identity in chosen):
            yield Paragraph(" ".join([f"For {own[0].cell.scenario}:", *_advice(own)]))
            yield usage(own[0])
    for own in by_scenario(one for one in findings.recommendations if one.cell.blind):
        yield Heading(2, f"Which model to use for {own[0].cell.scenario}")
        if not all(one.finished for one in own):
            yield Paragraph("There is no recommendation until the sweep has finished.")
            continue
        yield from _ranking([state for one in own for state in one.candidates], len(own) > 1)
        yield Paragraph(" ".join(_advice(own)))
        yield from [usage(own[0])] if own[0].result else []


def hindsight_section(findings: Findings) -> Iterator[Block]:
    """Compare each recommended model with the candidate that turned out best on its target."""
    if compared := list(_hindsight(_scored_groups(findings))):
        names = place_names(place for place, *_ in compared)
        rows = [
            [names[place], f"{ours:.2f}", f"{theirs:.2f} ({title})", signed(ours - theirs)]
            for place, ours, theirs, title in compared
        ]
        header = ["Scenario", "Recommended", "Best method", "Difference"]
        yield from (Heading(2, "The recommended model in each scenario"), Paragraph(HINDSIGHT))
        yield Table(header, rows, HINDSIGHT, ["recommended"])


def _scored_groups(findings: Findings) -> list[list[Recommendation]]:
    """Group by scenario the recommendations that had a choice, and are scored on a target."""
    groups = by_scenario(one for one in findings.recommendations if not one.cell.blind)
    return [own for own in groups if own[0].result and sum(len(o.candidates) for o in own) > 1]


def _hindsight(groups: Sequence[list[Recommendation]]) -> Iterator[tuple[Place, float, float, str]]:
    """Yield each model's place and accuracy, and the accuracy and title of its best candidate."""
    for one in (one for own in groups for one in own):
        target = one.cell.target
        models = [(s.cell.title, s.model) for s in one.candidates if s.model and s.model.succeeded]
        if one.result:
            title, best = max(models, key=lambda pair: pair[1].accuracy[target])
            yield place_of(one.cell), one.result.accuracy[target], best.accuracy[target], title


def _ranking(candidates: Sequence[CellState], with_backbone: bool) -> Iterator[Block]:
    def title(state: CellState) -> str:
        return state.cell.title + f" on {state.cell.backbone}" * with_backbone

    ranked = by_selection_score(candidates)
    listed = {state.cell.identity for state, _ in ranked}
    if unscored := ", ".join(title(s) for s in candidates if s.cell.identity not in listed):
        yield Paragraph(f"Not ranked, because they failed or have no selection score: {unscored}.")
    if not ranked:
        return
    best = ranked[0][0]
    explanation = RULES[best.cell.rule].explanation
    rows = [[title(s), f"{winner.score:.2f}", _in_domain(s)] for s, winner in ranked]
    yield Paragraph(explanation)
    name = ["ranking", best.cell.dataset, *file_words(best.cell, with_scenario=True)[-2:]]
    yield Table(["Method", "Score", "Accuracy on the sources"], rows, explanation, name)
    if tied := [title(state) for state in tied_with_best(ranked)]:
        yield Paragraph(
            f"These images cannot tell {title(best)} apart from {joined(tied, 'or')}: its lead "
            "may be chance, or does not hold on every source."
        )


def _in_domain(state: CellState) -> str:
    refits = state.refits(state.cell.settings[-1]).values()
    scores = [summarise(state.cell, refit.accuracy) for refit in refits]
    return f"{fmean(one['ID'] for one in scores):.2f}" if scores and scores[0] else "–"


def _advice(by_backbone: Sequence[Recommendation]) -> Iterator[str]:
    best = by_backbone[0]
    if not best.result:
        can_be_made = any(best_fit(state) for one in by_backbone for state in one.candidates)
        yield NOT_MADE if can_be_made else "No model could be saved."
        yield from _left_out(best) if not can_be_made else ()
        return
    titles = [state.cell.title for state in best.members]
    backbone = f" on {best.cell.backbone}" * (best.cell.backbone != PRECOMPUTED)
    yield f"Use {'the average of ' * (len(titles) > 1)}{joined(titles)}{backbone}."
    if (accuracy := best.held_out_accuracy) is not None:
        others = ", and no other backbone does better" * (len(by_backbone) > 1)
        yield f"It gets {accuracy:.1f}% of held-out source images right{others}."
    else:
        yield "No source images were held out, so it is not calibrated."
        yield from ["An overconfident method can then outweigh the others."] * (len(titles) > 1)
        yield from ["The backbones could not be compared."] * (len(by_backbone) > 1)
    if best.refitted:
        failed = [s.cell.title for s in best.members if s.final and s not in best.refitted]
        exceptions = f", except for {joined(failed)}, which failed" * bool(failed)
        yield f"After scoring, it was fitted again on all your labelled images{exceptions}."
    yield from _left_out(best)
    if best.cell.blind and not any(state.cell.is_zero_shot for state in best.candidates):
        yield "No zero-shot method has run, and adding one might improve it."


def _left_out(one: Recommendation) -> Iterator[str]:
    """Explain why candidates that have a model are not members."""
    members = {state.cell.label for state in one.members}
    others = [state for state in one.candidates if state.cell.label not in members]
    for state in others:
        if state.model and state.model.result and (reason := state.model.result.unsaved):
            yield f"{state.cell.title} was not saved: {reason}."
    if titles := [state.cell.title for state in others if best_fit(state)]:
        yield (
            f"It leaves out {joined(titles)}, because methods are averaged only if they were "
            "calibrated on the same images, and if they load without your own code."
        )


def _usage(one: Recommendation, folder: Path) -> Command:
    if one.cell.precomputed:
        return Command(f"landa.load({str(folder)!r}).predict(embeddings)")
    own = ["--method", one.cell.reference] if one.cell.reference else []
    return Command(f"landa predict {shlex.join([*own, str(folder)])} IMAGES")
