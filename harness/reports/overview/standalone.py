"""An overview of several finished sweeps, as files of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness.errors import InputError, suggest
from harness.reports.blocks import Block, Paragraph, Table
from harness.reports.figures import styled
from harness.reports.figures.overview import accuracy_by_method
from harness.reports.frames import group
from harness.reports.overview.columns import Column, columns_of
from harness.reports.overview.rows import rows_of
from harness.reports.overview.scores import SUMMARY, joined_sweeps, read_summary, scores_frame
from harness.reports.overview.table import Overview
from harness.reports.render.fragments import slug
from harness.reports.render.latex import to_float
from harness.reports.render.markdown import to_markdown
from harness.reports.tables import joined, named_data
from harness.reports.writing import encoded_files
from harness.spec.table_layout import Layout
from harness.store.digests import digest
from harness.store.outputs import write_files


def overview_of_reports(reports: Mapping[str, Path], layout: Layout) -> Overview:
    """Arrange the scores of reports, whose folders are given by their sweeps' names."""
    sweeps = {name: read_summary(folder) for name, folder in reports.items()}
    if empty := [name for name, rows in sweeps.items() if not rows]:
        raise InputError(f"{joined(empty)}: no target has images, so there is no accuracy to show")
    _require_known_labels(scores_frame(sweeps), layout)
    scores = scores_frame(joined_sweeps(sweeps))
    if layout.rows:  # A scenario in which none of these methods ran would leave no row a mean.
        chosen = scores[scores.method.isin(layout.rows)]
        scores = scores[scores.place.isin(set(chosen.place))] if len(chosen) else scores
    columns = columns_of(scores, layout)
    protocol = list(_protocol(scores, columns))
    return Overview(columns, rows_of(scores, columns, layout), layout, protocol)


def _protocol(scores: pd.DataFrame, columns: Sequence[Column]) -> Iterator[str]:
    """Say which groups train on a few images, and which score all of the target's."""
    titles = {place: c.group for c in columns if c.benchmark for place in c.places}
    facts = {
        f"Methods train on up to {shots} image{'s' * (shots > 1)} a class and source": own
        for shots, own in group(scores[scores.shots > 0], "shots").items()
    }
    facts["All of a target's images are scored"] = scores[scores.whole_target]
    for fact, own in facts.items():
        if names := list(dict.fromkeys(own.place.map(titles.get))):
            yield f"{fact}{f' in {joined(names)}' * (len(own) < len(scores))}."


def _require_known_labels(scores: pd.DataFrame, layout: Layout) -> None:
    names = scores[["method", "target", "dataset", "backbone", "sweep"]].to_numpy().T.ravel()
    sources = (name for own in scores.sources for name in own.split("+"))
    known = dict.fromkeys([*names, *sources, *layout.cited])
    if unknown := [name for name in layout.labels if name not in known]:
        raise InputError(*(f"labels.{n}: is in no sweep; {suggest(n, known)}" for n in unknown))
    if taken := [name for name in layout.cited if name in set(scores.method)]:
        raise InputError(*(f"cited.{n}: a method that ran has this name; rename it" for n in taken))


def captioned(overview: Overview) -> Table:
    """Return the table, with a caption that also names what its headers do not."""
    table, labels = overview.table, overview.layout.labels
    benchmarks = [column.benchmark for column in overview.columns if column.benchmark]
    shared = [names[0] for names in list(zip(*benchmarks, strict=True))[1:] if len(set(names)) == 1]
    where = named_data(*(labels.get(name, name) for name in shared))
    opening = overview.layout.caption or f"Accuracy on the target (%){f': {where}' * bool(where)}."
    return replace(table, caption=f"{opening} {table.caption}")


def write_overview(overview: Overview, folder: Path) -> Path | None:
    """Write the table and its figure. If that replaces another table, return its copy's folder."""
    if (folder / SUMMARY).exists():
        raise InputError(f"--output {folder}: holds a sweep's report; choose another folder")
    table = captioned(overview)
    with styled():
        blocks: list[Block] = [table, Paragraph(table.caption), accuracy_by_method(overview)]
    texts = {
        "table.md": to_markdown(blocks),
        "table.tex": to_float(table, table.caption, f"tab:{slug(folder.name)}"),
    }
    benchmarks = dict.fromkeys(column.benchmark for column in overview.columns)
    return write_files(folder, encoded_files(blocks, texts), origin=digest(list(benchmarks)))
