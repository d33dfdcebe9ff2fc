"""Compare the results of two sweeps, paired by test image and seed."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

import pandas as pd

from harness.data.parts import Part
from harness.data.splits import Image
from harness.embeddings.scenarios import target_images
from harness.errors import InputError, abridge
from harness.reports.blocks import Block, Bold, Heading, Paragraph, Table
from harness.reports.frames import Fits, fits_of, refits_frame
from harness.reports.render.spreadsheet import escape_formula
from harness.reports.sections.evidence import OVERALL, format_interval
from harness.reports.sections.gaps import describe_budget
from harness.reports.statistics.comparisons import pair_refits
from harness.reports.statistics.intervals import Paired, interval
from harness.reports.tables import joined, signed
from harness.search.progress import read_states
from harness.spec.cell import Cell, Setting
from harness.spec.manifest import load_manifest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir

Key = tuple[object, ...]


@dataclass(frozen=True)
class Recorded:
    """A sweep that has run, and the name by which the user referred to it."""

    title: str
    name: str
    workdir: Workdir

    def refits(self) -> pd.DataFrame:
        """The refits of the cells that have a score on their target."""
        manifest = load_manifest(self.workdir.manifest(self.name))
        ledger = Ledger(self.workdir.ledger)
        refits = refits_frame(read_states(manifest, ledger))
        return refits[~refits.blind & ~refits.is_oracle]


def compare_sweeps(first: Recorded, second: Recorded) -> Iterator[Block]:
    """Yield a table of each method's accuracy in `first` minus that in `second`, and a verdict."""
    if len({sweep.workdir.run(sweep.name).resolve() for sweep in (first, second)}) == 1:
        raise InputError(
            f"both sweeps are {first.name} in {first.workdir.root}, where the later run replaced "
            "the earlier; give one another `name`, and run both again, which reuses their results"
        )
    rows: dict[str, list[Paired]] = defaultdict(list)
    refits, gaps = (first.refits(), second.refits()), []
    ours, theirs = _by_shared_key(*refits, "default")
    tuned = _by_shared_key(*refits, "tuned")
    test_images = cache(_recorded_split)
    for key in (key for key in ours if key in theirs):
        cell, other = ours[key].cell, theirs[key].cell
        for seed in ours[key].repetitions.keys() & theirs[key].repetitions.keys():
            sides = ((first, ours[key].repetitions[seed]), (second, theirs[key].repetitions[seed]))
            a, b = (_scored(test_images(s, c.dataset, c.repetition), c) for s, c in sides)
            if a != b or len({c.inputs.labels[c.target] for _, c in sides}) > 1:
                raise InputError(
                    f"the sweeps score {cell.target} on different images or labels, so their "
                    "results cannot be paired; give both the same data, split_seed, whole_target "
                    "and independent_seeds"
                )
        settings = {cell.title: (ours, theirs)}
        if cell.space or other.space:
            settings[f"{cell.title}, tuned"] = tuned
        for title, (mine, others) in settings.items():
            if key in mine and key in others and (paired := pair_refits(mine[key], others[key])):
                rows[title].append(paired)
            else:
                gaps.append(cell.name)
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
    for sweep, own in zip((first, second), refits, strict=True):
        backbones = joined(list(own.backbone.unique()))
        yield Paragraph(" ".join([f"{sweep.title} uses {backbones}.", *describe_budget(own)]))
    if gaps:
        cells = abridge(list(dict.fromkeys(gaps)), 3)
        yield Paragraph(f"These cells are failed, unfinished or without a common seed: {cells}.")
    only_one = ours.keys() ^ theirs.keys()
    if unmatched := [fits.cell.name for key, fits in (ours | theirs).items() if key in only_one]:
        yield Paragraph(f"Only one of the sweeps has these cells: {abridge(unmatched, 3)}.")


def _by_shared_key(
    first: pd.DataFrame, second: pd.DataFrame, setting: Setting
) -> tuple[dict[Key, Fits], dict[Key, Fits]]:
    """Key each sweep's cells for pairing. Sweeps with one backbone or data set may differ in it."""
    fields = [
        f for f in ("dataset", "backbone") if first[f].nunique() > 1 or second[f].nunique() > 1
    ]

    def key(cell: Cell) -> Key:
        return frozenset(cell.sources), cell.target, cell.label, *(getattr(cell, f) for f in fields)

    ours, theirs = (fits_of(refits[refits.setting == setting]) for refits in (first, second))
    return {key(fits.cell): fits for fits in ours}, {key(fits.cell): fits for fits in theirs}


def _recorded_split(sweep: Recorded, dataset: str, repetition: int) -> list[dict[str, str]]:
    path = sweep.workdir.splits(sweep.name, dataset, repetition)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _scored(split: list[dict[str, str]], cell: Cell) -> list[str]:
    """Return the hashes of the target's scored images, in the order of the predictions."""
    images = [
        Image(Path(row["path"]), cell.target, int(label), row["sha256"], cast(Part, row["part"]))
        for row in split
        if row["domain"] == escape_formula(cell.target) and (label := row["label"])
    ]
    return [image.digest for image in target_images(images, cell.whole_target)[1]]
