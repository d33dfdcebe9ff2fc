"""Compare the results of two sweeps, paired by test image and seed."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from harness.data.parts import Part
from harness.data.splits import Image
from harness.embeddings.scenarios import target_images
from harness.errors import InputError, abridge
from harness.reports.blocks import Block, Bold, Heading, Paragraph, Table
from harness.reports.render.spreadsheet import escape_formula
from harness.reports.sections.evidence import OVERALL, format_interval
from harness.reports.sections.search import describe_budget
from harness.reports.statistics.comparisons import pair_refits
from harness.reports.statistics.intervals import Paired, interval
from harness.reports.tables import REGULAR_SETTINGS, joined, signed
from harness.search.progress import CellState, read_state
from harness.spec.cell import Cell
from harness.spec.manifest import load_manifest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


@dataclass(frozen=True)
class Recorded:
    """A sweep that has run, and the name by which the user referred to it."""

    title: str
    name: str
    workdir: Workdir

    def states(self) -> list[CellState]:
        """The states of the cells that have a score on their target."""
        manifest, ledger = (
            load_manifest(self.workdir.manifest(self.name)),
            Ledger(self.workdir.ledger),
        )
        return [read_state(c, ledger) for c in manifest.cells if not (c.blind or c.is_oracle)]


def compare_sweeps(first: Recorded, second: Recorded) -> Iterator[Block]:
    """Yield a table of each method's accuracy in `first` minus that in `second`, and a verdict."""
    if len({sweep.workdir.run(sweep.name).resolve() for sweep in (first, second)}) == 1:
        raise InputError(
            f"both sweeps are {first.name} in {first.workdir.root}, where the later run replaced "
            "the earlier; give one another `name`, and run both again, which reuses their results"
        )
    rows: dict[str, list[Paired]] = defaultdict(list)
    states, gaps = (first.states(), second.states()), []
    matches, unmatched = _match(*states)
    test_images = cache(_recorded_split)
    for ours, theirs in matches:
        a, b = (
            _scored(test_images(sweep, state.cell.dataset), state.cell)
            for sweep, state in ((first, ours), (second, theirs))
        )
        if a != b or len({s.cell.inputs.labels[s.cell.target] for s in (ours, theirs)}) > 1:
            raise InputError(
                f"the sweeps score {ours.cell.target} on different images or labels, so their "
                "results cannot be paired; give both the same data, split_seed and whole_target"
            )
        for setting in REGULAR_SETTINGS[: 2 if ours.cell.space or theirs.cell.space else 1]:
            if paired := pair_refits(ours, theirs, setting):
                rows[ours.cell.title + ", tuned" * (setting == "tuned")].append(paired)
            else:
                gaps.append(ours.cell.name)
    if not rows:
        raise InputError(
            f"{first.title} and {second.title} have no finished result in common; they need the "
            "same method, scenario and seed, and a target with images"
        )
    found = {title: interval(scenarios, len(rows)) for title, scenarios in rows.items()}
    table = [
        [
            title,
            (Bold if own.conclusive else str)(format_interval(own)),
            f"{own.detectable:.2f}" if own.informative else "–",
            str(len(rows[title])),
        ]
        for title, own in found.items()
    ]
    yield Heading(1, f"{first.title} minus {second.title}")
    yield Table(
        ["Method", "Difference (95% interval)", "Smallest detectable gain", "Scenarios"], table
    )
    clauses = []
    for word, sign in (("ahead", 1), ("behind", -1)):
        differing = (t for t, own in found.items() if own.conclusive and sign * own.difference > 0)
        if names := [f"{title} ({signed(found[title].difference)})" for title in differing]:
            clauses.append(f"{word} with {joined(names)}")
    verdict = (
        f"{first.title} is {', and '.join(clauses)}." if clauses else "No difference is shown."
    )
    yield from (Paragraph(verdict), Paragraph(OVERALL))
    for sweep, own in zip((first, second), states, strict=True):
        backbones = joined(list(dict.fromkeys(state.cell.backbone for state in own)))
        yield Paragraph(" ".join([f"{sweep.title} uses {backbones}.", *describe_budget(own)]))
    if gaps:
        cells = abridge(list(dict.fromkeys(gaps)), 3)
        yield Paragraph(f"These cells are failed, unfinished or without a common seed: {cells}.")
    if unmatched:
        yield Paragraph(f"Only one of the sweeps has these cells: {abridge(unmatched, 3)}.")


def _match(
    first: list[CellState], second: list[CellState]
) -> tuple[list[tuple[CellState, CellState]], list[str]]:
    """Pair the cells, and name the rest. Sweeps with one backbone or data set may differ in it."""
    fields = [
        field
        for field in ("dataset", "backbone")
        if any(len({getattr(s.cell, field) for s in sweep}) > 1 for sweep in (first, second))
    ]

    def key(cell: Cell) -> tuple[object, ...]:
        return frozenset(cell.sources), cell.target, cell.label, *(getattr(cell, f) for f in fields)

    ours, theirs = ({key(state.cell): state for state in sweep} for sweep in (first, second))
    rest = [s.cell.name for own, s in (ours | theirs).items() if (own in ours) != (own in theirs)]
    return [(state, theirs[own]) for own, state in ours.items() if own in theirs], rest


def _recorded_split(sweep: Recorded, dataset: str) -> list[dict[str, str]]:
    with sweep.workdir.splits(sweep.name, dataset).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _scored(split: list[dict[str, str]], cell: Cell) -> list[str]:
    """Return the hashes of the target's scored images, in the order of the predictions."""
    images = [
        Image(Path(row["path"]), cell.target, int(label), row["sha256"], cast(Part, row["part"]))
        for row in split
        if row["domain"] == escape_formula(cell.target) and (label := row["label"])
    ]
    return [image.digest for image in target_images(images, cell.whole_target)[1]]
