"""The columns of an overview: a group for each sweep, data set and backbone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from harness.reports.frames import group
from harness.spec.sweep_file import PRECOMPUTED
from harness.spec.table_layout import Layout

Place = tuple[str, str, str, str, str]  # a sweep, data set, backbone, sources and target
Benchmark = tuple[str, str, str]  # the first three of those
MEAN = "mean"


@dataclass(frozen=True)
class Column:
    """A column of accuracies, each of which is the mean over `places`."""

    benchmark: Benchmark | None  # None for the mean over all of them
    group: str  # the benchmark's title
    key: str  # its target, "sources → target" if that is ambiguous, or MEAN
    title: str  # the key as it is shown, without abbreviations
    header: str
    places: frozenset[Place]


def columns_of(scores: pd.DataFrame, layout: Layout) -> list[Column]:
    benchmarks = group(scores, ["sweep", "dataset", "backbone"])
    titles, several = _titles(list(benchmarks), layout.labels), len(benchmarks) > 1
    columns = []
    for benchmark, own in benchmarks.items():
        name, places = titles[benchmark], list(dict.fromkeys(own.place))
        parts = [] if layout.columns == "means" else list(_parts(places, layout, several))
        columns += [Column(benchmark, name, *part) for part in parts]
        if len(parts) != 1:
            header = "Mean" if not several else "Avg" if parts else name
            columns.append(Column(benchmark, name, MEAN, "Mean", header, frozenset(places)))
    if several and "mean" in layout.extras:
        columns.append(Column(None, "", MEAN, "Mean", "Mean", frozenset(scores.place)))
    return columns


def _titles(benchmarks: Sequence[Benchmark], labels: Mapping[str, str]) -> dict[Benchmark, str]:
    """Name each by what tells it from the others. A sweep's label stands for what it fixes."""

    def title(benchmark: Benchmark, with_sweep: bool) -> str:
        sweep = benchmark[0]
        peers = [b for b in benchmarks if b[0] == sweep or sweep not in labels]
        names = [benchmark[n] for n in (1, 2) if len({peer[n] for peer in peers}) > 1]
        names = [sweep] * (with_sweep or sweep in labels) + names
        shown = [name for name in names if name != PRECOMPUTED] or [benchmark[1]]
        return ", ".join(labels.get(name, name) for name in shown)

    short = [title(benchmark, False) for benchmark in benchmarks]
    return {b: title(b, short.count(own) > 1) for b, own in zip(benchmarks, short, strict=True)}


def _parts(
    places: Sequence[Place], layout: Layout, abbreviate: bool
) -> Iterator[tuple[str, str, str, frozenset[Place]]]:
    """Yield the key, title, header and places of each of a benchmark's targets or scenarios."""
    targets = list(dict.fromkeys(place[4] for place in places))
    by_scenario = layout.columns == "scenarios" and len(targets) < len(places)
    sources = [name for place in places for name in place[3].split("+")] if by_scenario else []
    full = {name: layout.labels.get(name, name) for name in (*targets, *sources)}
    short = {name: layout.labels.get(name, name[:1].upper()) for name in full}
    if not abbreviate or len(set(short.values())) < len(short):
        short = full
    if not by_scenario:
        for target in targets:
            header = short[target] if abbreviate else f"→ {full[target]}"
            yield target, full[target], header, frozenset(p for p in places if p[4] == target)
        return
    for place in places:
        title, header = (
            f"{'+'.join(names[source] for source in place[3].split('+'))} → {names[place[4]]}"
            for names in (full, short)
        )
        yield f"{place[3]} → {place[4]}", title, header, frozenset([place])
