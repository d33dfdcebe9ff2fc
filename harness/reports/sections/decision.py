"""Recommend a model. For a target without images, the choice uses only the sources."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import pandas as pd

from harness.reports.blocks import Block, Bold, Command, Heading, Paragraph, Table
from harness.reports.frames import first_cell
from harness.reports.statistics.ranking import (
    blind_candidates,
    by_selection_score,
    by_test_accuracy,
    mean_accuracies,
    scored_candidates,
)
from harness.reports.tables import joined, signed
from harness.search.selection import RULES
from harness.spec.manifest import Manifest
from harness.spec.sweep_file import PRECOMPUTED
from harness.store.workdir import Workdir


def recommend_by_selection_score(
    manifest: Manifest, refits: pd.DataFrame, workdir: Workdir, relative: bool = False
) -> Iterator[Block]:
    """For each target without images, rank the methods by selection score and recommend one.

    `relative` shows paths from the work directory.
    """
    for (_, scenario), own in blind_candidates(refits).items():
        yield Heading(2, f"Which model to use for {scenario}")
        ranked = by_selection_score(own)
        if not own.finished.all():
            yield Paragraph("There is no recommendation until the sweep has finished.")
            continue
        if unscored := ", ".join(own.title[~own.cell_id.isin(ranked.cell_id)].unique()):
            yield Paragraph(
                f"Not ranked, because they failed or have no selection score: {unscored}."
            )
        if ranked.empty:
            if own.is_model.any():
                folder = _shown(workdir.models(manifest.name), workdir, relative)
                yield Paragraph(f"The saved models are in {folder}.")
            continue
        explanation = RULES[first_cell(ranked).rule].explanation
        yield from (Paragraph(explanation), _ranking(ranked, own, explanation))
        yield from (Paragraph(_advice(ranked)), _usage(ranked, manifest, workdir, relative))


def recommend_by_test_accuracy(
    manifest: Manifest, refits: pd.DataFrame, workdir: Workdir, relative: bool = False
) -> Iterator[Block]:
    """Recommend each data set's best method, for the targets that have test images.

    Methods that train on target images are excluded.
    """
    for dataset, own in (by_dataset := scored_candidates(refits)).items():
        ranked = by_test_accuracy(own)
        if len(ranked) < 2 or not own.finished.all():
            continue
        best = first_cell(ranked)
        tuned = ", tuned," if best.space else ""
        others = " The other scenarios' models are in the same parent folder."
        others *= own.scenario.nunique() > 1
        yield Heading(2, "Recommended model" + f" for {dataset}" * (len(by_dataset) > 1))
        yield Paragraph(
            f"Use {best.title}{tuned} on {best.backbone}. It was chosen by its mean test "
            "accuracy, so that accuracy is slightly optimistic. This is its model for "
            f"{best.scenario}.{others}"
        )
        yield _usage(ranked, manifest, workdir, relative)
        means = mean_accuracies(own, untuned=True)
        better = own.cell.loc[means.index[means > ranked.mean_accuracy.max()]]
        if untuned := [f"{cell.title} on {cell.backbone}" for cell in better]:
            yield Paragraph(
                f"Untuned, {joined(untuned)} scored higher still. A search saves only its winner: "
                "run the sweep with trials set to 1 to save the untuned models."
            )


def _advice(ranked: pd.DataFrame) -> str:
    model, zero_shots = ranked.iloc[0], ranked[ranked.is_zero_shot]
    name = f"{model.title} on {model.backbone}"
    if model.is_zero_shot:
        return f"Nothing beat zero-shot. Use {name}, which needs no training."
    if zero_shots.empty:
        return f"Use {name}. This sweep has no zero-shot method, which might do as well."
    zero_shot = zero_shots.iloc[0]
    lead = signed(model.selection_score - zero_shot.selection_score)
    advice = f"Use {name}: it scored {lead} points relative to {zero_shot.title}."
    caveat = (
        f" Its score is the best of {model.searched_trials} trials, so it is optimistic: a small "
        "lead may be due to chance."
    )
    return advice + caveat if model.has_space else advice


def _ranking(ranked: pd.DataFrame, refits: pd.DataFrame, caption: str) -> Table:
    rows = []
    for _, model in ranked.iterrows():
        own = refits[(refits.cell_id == model.cell_id) & (refits.setting == model.setting)]
        in_domain = f"{fmean(own.in_domain):.2f}" if own.in_domain.notna().all() else "–"
        title = model.title + f", {model.backbone}" * (ranked.backbone.nunique() > 1)
        rows.append([title, f"{model.selection_score:.2f}", in_domain])
    rows[0] = [Bold(text) for text in rows[0]]
    return Table(["Method", "Score", "Accuracy on the sources"], rows, caption)


def _shown(path: Path, workdir: Workdir, relative: bool) -> str:
    return str(path.relative_to(workdir.root) if relative else path)


def _usage(ranked: pd.DataFrame, manifest: Manifest, workdir: Workdir, relative: bool) -> Block:
    """Show how to classify with the first of the ranked models."""
    best = first_cell(ranked)
    if reason := ranked.result.iloc[0].unsaved:
        return Paragraph(f"The model was not saved: {reason}.")
    folder = _shown(workdir.model(manifest.name, best), workdir, relative)
    if best.backbone == PRECOMPUTED:
        return Command(f"landa.load({folder!r}).predict(embeddings)")
    own = ["--method", best.reference] if best.reference else []
    return Command(f"landa predict {shlex.join([*own, folder])} IMAGES")
