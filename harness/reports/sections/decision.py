"""Recommend a model. For a target without images, the choice uses only the sources."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from harness.reports.blocks import Block, Bold, Command, Heading, Paragraph, Table
from harness.reports.tables import group, joined, mean_on_target, signed
from harness.search.progress import CellState, summarise
from harness.search.selection import RULES
from harness.spec.manifest import Manifest
from harness.spec.sweep_file import PRECOMPUTED
from harness.store.workdir import Workdir


def recommended_models(states: Sequence[CellState]) -> list[CellState]:
    """Return the cells whose models the two recommendations choose, or the only candidates."""
    groups = [
        *(
            (own, [state for _, state in _by_test_accuracy(own)])
            for own in _scored_candidates(states).values()
        ),
        *((own, _by_selection_score(own)) for own in _blind_candidates(states).values()),
    ]
    return [ranked[0] for own, ranked in groups if ranked and all(s.finished for s in own)]


def _blind_candidates(states: Sequence[CellState]) -> dict[tuple[str, str], list[CellState]]:
    blind = (s for s in states if s.cell.blind and s.cell.is_candidate)
    return group(blind, lambda s: (s.cell.dataset, s.cell.scenario))


def _scored_candidates(states: Sequence[CellState]) -> dict[str, list[CellState]]:
    cells = (s for s in states if s.cell.is_candidate and not s.cell.blind)
    return group((s for s in cells if not s.cell.sees_target), lambda s: s.cell.dataset)


def _by_selection_score(states: Sequence[CellState]) -> list[CellState]:
    """Rank the cells that have a score, best first. Zero-shot wins ties."""
    scored = [s for s in states if s.winner and s.model and s.model.succeeded]
    return sorted(scored, key=lambda s: (-_score(s), not _is_zero_shot(s)))


def _by_test_accuracy(states: Sequence[CellState]) -> list[tuple[float, CellState]]:
    """Rank the methods that ran in every scenario, each as its mean and its first cell."""
    scenarios, scored = {s.cell.scenario for s in states}, []
    for one in group(states, lambda s: (s.cell.label, s.cell.backbone)).values():
        score = mean_on_target(one, one[0].cell.settings[-1])
        if score and len(one) == len(scenarios):
            scored.append((score.mean or 0.0, one[0]))
    return sorted(scored, key=lambda pair: (-pair[0], not _is_zero_shot(pair[1])))


def recommend_by_selection_score(
    manifest: Manifest, states: Sequence[CellState], workdir: Workdir, relative: bool = False
) -> Iterator[Block]:
    """For each target without images, rank the methods by selection score and recommend one.

    `relative` shows paths from the work directory.
    """
    for (_, scenario), cells in _blind_candidates(states).items():
        yield Heading(2, f"Which model to use for {scenario}")
        ranked = _by_selection_score(cells)
        if not all(state.finished for state in cells):
            yield Paragraph("There is no recommendation until the sweep has finished.")
            continue
        if unscored := ", ".join(dict.fromkeys(s.cell.title for s in cells if s not in ranked)):
            yield Paragraph(
                f"Not ranked, because they failed or have no selection score: {unscored}."
            )
        if not ranked:
            if any(state.model and state.model.succeeded for state in cells):
                folder = _shown(workdir.models(manifest.name), workdir, relative)
                yield Paragraph(f"The saved models are in {folder}.")
            continue
        yield Paragraph(RULES[ranked[0].cell.rule].explanation)
        yield _ranking(ranked, show_backbone=len({s.cell.backbone for s in ranked}) > 1)
        yield Paragraph(_advice(ranked))
        yield _usage(ranked[0], manifest, workdir, relative)


def recommend_by_test_accuracy(
    manifest: Manifest, states: Sequence[CellState], workdir: Workdir, relative: bool = False
) -> Iterator[Block]:
    """Recommend each data set's best method, for the targets that have test images.

    Methods that train on target images are excluded.
    """
    for dataset, own in (by_dataset := _scored_candidates(states)).items():
        scenarios, scored = {s.cell.scenario for s in own}, _by_test_accuracy(own)
        if len(scored) < 2 or not all(state.finished for state in own):
            continue
        top, best = scored[0]
        tuned = ", tuned," if best.cell.space else ""
        others = " The other scenarios' models are in the same parent folder." * (
            len(scenarios) > 1
        )
        yield Heading(2, "Recommended model" + f" for {dataset}" * (len(by_dataset) > 1))
        yield Paragraph(
            f"Use {best.cell.title}{tuned} on {best.cell.backbone}. It was chosen by its mean test "
            "accuracy, so that accuracy is slightly optimistic. This is its model for "
            f"{best.cell.scenario}.{others}"
        )
        yield _usage(best, manifest, workdir, relative)
        if untuned := [title for title, mean in _untuned_means(own) if mean > top]:
            yield Paragraph(
                f"Untuned, {joined(untuned)} scored higher still. A search saves only its winner: "
                "run the sweep with trials set to 1 to save the untuned models."
            )


def _untuned_means(states: Sequence[CellState]) -> Iterator[tuple[str, float]]:
    """Yield the mean untuned accuracy of each method that ran in every scenario."""
    scenarios = {s.cell.scenario for s in states}
    for one in group(states, lambda s: (s.cell.label, s.cell.backbone)).values():
        if len(one) == len(scenarios) and (score := mean_on_target(one, "default")):
            yield f"{one[0].cell.title} on {one[0].cell.backbone}", score.mean or 0.0


def _advice(ranked: Sequence[CellState]) -> str:
    best, zero_shot = ranked[0], next(filter(_is_zero_shot, ranked), None)
    name = f"{best.cell.title} on {best.cell.backbone}"
    if best is zero_shot:
        return f"Nothing beat zero-shot. Use {name}, which needs no training."
    if not zero_shot:
        return f"Use {name}. This sweep has no zero-shot method, which might do as well."
    lead = signed(_score(best) - _score(zero_shot))
    searched = (
        f"the best of {len(best.search)} trials, so it is optimistic" if best.cell.space else ""
    )
    caveat = f" Its score is {searched}: a small lead may be due to chance." if searched else ""
    return f"Use {name}: it scored {lead} points relative to {zero_shot.cell.title}.{caveat}"


def _ranking(ranked: Sequence[CellState], show_backbone: bool) -> Table:
    rows = []
    for state in ranked:
        cell = state.cell
        refits = state.refits(cell.settings[-1]).values()
        scores = [summarise(cell, refit.accuracy)["ID"] for refit in refits if refit.accuracy]
        in_domain = f"{fmean(scores):.2f}" if scores else "–"
        rows.append(
            [cell.title + f", {cell.backbone}" * show_backbone, f"{_score(state):.2f}", in_domain]
        )
    rows[0] = [Bold(text) for text in rows[0]]
    return Table(
        ["Method", "Score", "Accuracy on the sources"], rows, RULES[ranked[0].cell.rule].explanation
    )


def _shown(path: Path, workdir: Workdir, relative: bool) -> str:
    return str(path.relative_to(workdir.root) if relative else path)


def _usage(best: CellState, manifest: Manifest, workdir: Workdir, relative: bool) -> Block:
    assert best.model
    assert best.model.result
    if reason := best.model.result.unsaved:
        return Paragraph(f"The model was not saved: {reason}.")
    folder = _shown(workdir.model(manifest.name, best.cell), workdir, relative)
    if best.cell.backbone == PRECOMPUTED:
        return Command(f"landa.load({folder!r}).predict(embeddings)")
    own = ["--method", best.cell.reference] if best.cell.reference else []
    return Command(f"python -m harness.predict {shlex.join([*own, folder])} IMAGES")


def _score(state: CellState) -> float:
    return (state.winner and state.winner.score) or 0.0


def _is_zero_shot(state: CellState) -> bool:
    return state.cell.is_zero_shot
