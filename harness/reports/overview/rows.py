"""The rows of an overview: the methods that ran, and the figures cited from elsewhere."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import get_args

import pandas as pd

from harness.errors import InputError, suggest
from harness.reports.frames import group
from harness.reports.overview.columns import MEAN, Column, Place
from harness.reports.statistics.scores import NO_SCORE, Score, mean_score
from harness.spec.table_layout import Cited, Layout, Sees


@dataclass(frozen=True)
class Row:
    method: str
    title: str
    sees: Sees
    scores: Sequence[Score]  # one for each column
    is_ranked: bool = False
    source: str = ""  # where it was published, if it did not run here
    # Under `setting: tuned`, whether each column's score includes tuned results.
    tuned: Sequence[bool] = ()
    by_place: dict[object, float] = field(default_factory=dict)  # the accuracy, where complete
    seconds: float | None = None
    rank: float | None = None

    def competes_with(self, other: "Row") -> bool:
        """Whether the two are ranked together. Having images of the target is an easier task."""
        same_task = (self.sees == "target") == (other.sees == "target")
        return self.is_ranked and other.is_ranked and same_task


def rows_of(
    scores: pd.DataFrame, columns: Sequence[Column], layout: Layout, quoted: Sequence[Row] = ()
) -> list[Row]:
    """Return the rows that the layout chooses, and the `quoted` ones, grouped by what they see."""
    compared = scores[scores.role.isin(["compared", "recommended"])]
    listed = scores if layout.rows else compared if len(compared) else scores
    rows = [
        row
        for own in group(listed, ["method", "sees"]).values()
        for row in _method_rows(own, columns, layout)
    ]
    rows += [_cited_row(name, cited, columns, layout) for name, cited in layout.cited.items()]
    rows += quoted
    if layout.rows:
        known = dict.fromkeys(row.method for row in rows)
        if unknown := [name for name in layout.rows if name not in known]:
            raise InputError(*(f"rows: {n} is in no sweep; {suggest(n, known)}" for n in unknown))
        names = dict.fromkeys([*layout.rows, *layout.cited])
        rows = [row for name in names for row in rows if row.method == name]
    order = [row.sees for row in rows] if layout.rows else get_args(Sees)
    return _with_ranks(sorted(rows, key=lambda row: order.index(row.sees)), scores.place.nunique())


def _method_rows(scores: pd.DataFrame, columns: Sequence[Column], layout: Layout) -> Iterator[Row]:
    method = scores.method.iloc[0]
    title = layout.labels.get(method, scores.title.iloc[0])
    default, tuned = (scores[scores.setting == setting] for setting in ("default", "tuned"))
    # The recommended model has one result in each place, which is tuned if its members are.
    is_recommended = scores.role.iloc[0] == "recommended"
    if layout.setting == "tuned" or (is_recommended and layout.setting == "both"):
        latest = pd.concat([tuned, default[~default.cell_id.isin(tuned.cell_id)]])
        searched = set(tuned.place[tuned.searched])
        marks = [not searched.isdisjoint(column.places) for column in columns]
        yield replace(_row(title, latest, columns, layout), tuned=marks)
        return
    if len(default):
        yield _row(title, default, columns, layout)
    if layout.setting == "both" and tuned.searched.any():
        has_search = tuned.groupby(["sweep", "dataset", "backbone"]).searched.transform("any")
        yield _row(f"{title}, tuned", tuned[has_search], columns, layout, set(default.place))


def _row(
    title: str,
    scores: pd.DataFrame,
    columns: Sequence[Column],
    layout: Layout,
    with_defaults: Set[Place] = frozenset(),
) -> Row:
    """Make a row. For tuned results, `with_defaults` is where the method's defaults ran."""

    def entry(column: Column) -> Score:
        if len(own := scores[scores.place.isin(column.places)]):
            return mean_score(own, "accuracy", len(column.places), layout.decimals)
        return Score("not tuned" if column.places & with_defaults else "not run")

    by_place = scores[scores.complete].groupby("place", sort=False)
    seconds, first = by_place.seconds.mean(), scores.iloc[0]
    is_timed = (
        len(seconds) == len(set().union(*(c.places for c in columns))) and seconds.notna().all()
    )
    return Row(
        first.method,
        title,
        first.sees,
        list(map(entry, columns)),
        is_ranked=first.role in ("compared", "uncompared"),
        by_place=dict(by_place.accuracy.mean().round(6).items()),
        seconds=float(seconds.mean()) if is_timed else None,
    )


def _cited_row(name: str, cited: Cited, columns: Sequence[Column], layout: Layout) -> Row:
    benchmarks = {column.benchmark: column.group for column in columns if column.benchmark}
    known = dict.fromkeys(n for b, title in benchmarks.items() for n in (title, *b))
    figures: dict[object, float] = {}  # by place, and a benchmark's published mean by benchmark
    for key, given in cited.accuracy.items():
        where = f"cited.{name}.accuracy.{key}"
        matches = [b for b, title in benchmarks.items() if key == title]
        matches = matches or [b for b in benchmarks if key in b]
        if len(matches) != 1:
            titles = "; ".join(benchmarks[b] for b in matches)
            hint = f"is ambiguous; write one of: {titles}" if matches else suggest(key, known)
            raise InputError(f"{where}: {'' if matches else 'is not in the table; '}{hint}")
        places = {p for c in columns if c.benchmark == matches[0] for p in c.places}
        targets = [place[4] for place in places]
        keys: dict[str, object] = {MEAN: matches[0]}
        keys |= {p[4]: p for p in sorted(places) if targets.count(p[4]) == 1}
        keys |= {f"{p[3]} → {p[4]}": p for p in sorted(places)}
        if unknown := [target for target in given if target not in keys]:
            raise InputError(*(f"{where}.{t}: is no column; {suggest(t, keys)}" for t in unknown))
        figures |= {keys[target]: figure for target, figure in given.items()}

    def figure_in(column: Column) -> float | None:
        is_alone = sum(other.benchmark == column.benchmark for other in columns) == 1
        if (column.key == MEAN or is_alone) and column.benchmark in figures:
            return figures[column.benchmark]
        return fmean(figures[p] for p in column.places) if column.places <= figures.keys() else None

    title = layout.labels.get(name, name)
    entries = [quoted_score(figure_in(column), layout.decimals) for column in columns]
    return Row(name, title, cited.sees, entries, source=cited.source)


def quoted_score(figure: float | None, decimals: int) -> Score:
    """Format a published figure, without adding zeros that it was not published with."""
    if figure is None:
        return NO_SCORE
    places = min(decimals, max(1, len(f"{figure:g}".partition(".")[2])))
    return Score(f"{figure:.{places}f}", round(figure, decimals))


def _with_ranks(rows: Sequence[Row], places: int) -> list[Row]:
    """Give each row that has every place its mean rank among the others that do. Ties share it."""
    ranked = list(rows)
    for number, row in enumerate(rows):
        rivals = [
            other for other in rows if row.competes_with(other) and len(other.by_place) == places
        ]
        if len(row.by_place) == places and len(rivals) > 1:
            ranks = pd.DataFrame(other.by_place for other in rivals).rank(ascending=False)
            position = next(n for n, other in enumerate(rivals) if other is row)
            ranked[number] = replace(row, rank=float(ranks.iloc[position].mean()))
    return ranked
