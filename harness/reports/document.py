"""tables.md: what a reader must know, the tables, and how they were made."""

from collections.abc import Iterator, Sequence

from harness.reports.markdown import escape, render
from harness.reports.tables import (
    SETTING_TITLES,
    Setting,
    group,
    overview_table,
    scenario_table,
    sections,
)
from harness.schema.manifest import Manifest
from harness.trials.standing import Standing

RULES = {
    "held_out_source": "held-out source (each source in turn plays the target)",
    "source_validation": "source validation (15% of each source's training images)",
}
LEGEND = (
    "Accuracy in percent. ID columns are the sources, OD is the target, and EXT is the mean of the "
    "average ID and OD. Figures are the mean ± sample standard deviation over seeds, which says "
    "nothing of the error that comes from a finite test set. Each column's best mean is in bold."
)


def tables_markdown(manifest: Manifest, standings: Sequence[Standing]) -> str:
    blocks = [f"# {escape(manifest.name)}", *(f"> {escape(n)}" for n in manifest.notes), LEGEND]
    if gaps := [f"- {escape(gap)}" for gap in describe_gaps(standings)]:
        blocks += ["## Incomplete cells", "\n".join(gaps)]
    blocks += [*_setting(standings, "default"), *_setting(standings, "tuned")]
    facts = [*manifest.data, *_protocol(manifest)]
    blocks += ["## Data and protocol", "\n".join(f"- {escape(fact)}" for fact in facts)]
    return "\n\n".join(blocks) + "\n"


def describe_gaps(standings: Sequence[Standing]) -> list[str]:
    return [
        f"{s.cell.name}: {s.failure or 'not finished; run the sweep again'}"
        for s in standings
        if s.failure or not s.finished
    ]


def _setting(standings: Sequence[Standing], setting: Setting) -> Iterator[str]:
    if not (found := sections(standings, setting)):
        return
    yield f"## {SETTING_TITLES[setting]}"
    remarks = _on_defaults(standings) if setting == "default" else _on_search(standings)
    yield "\n".join(f"- {escape(remark)}" for remark in dict.fromkeys(remarks))
    for title, cells in found.items():
        yield f"### {escape(title)}"
        scenarios = group(cells, lambda s: s.cell.scenario)
        if len(scenarios) > 1:
            yield from ("#### Accuracy on each target", render(overview_table(cells, setting)))
        for scenario, rows in scenarios.items():
            yield from (f"#### {escape(scenario)}", render(scenario_table(rows, setting)))


def _on_defaults(standings: Sequence[Standing]) -> Iterator[str]:
    yield "No search: the papers' values, and this project's where a paper gives none."
    for cell in (standing.cell for standing in standings if standing.cell.fixed):
        values = ", ".join(f"{name} = {value}" for name, value in cell.fixed.items())
        yield f"On {cell.dataset} the sweep file changes {cell.title}: {values}."


def _on_search(standings: Sequence[Standing]) -> Iterator[str]:
    for cell in (standing.cell for standing in standings if standing.cell.space):
        yield f"The best of {cell.trials} trials by {RULES[cell.rule]}, refitted with every seed."
    yield "No image of the target takes part in selection. The winners are in winners.yaml."
    for standing in standings:
        cell = standing.cell
        if cell.unseen:
            yield (
                f"Where the selection rule's fits have one source ({len(cell.sources)} in the "
                f"scenario), {cell.title} keeps the defaults of what has no effect on such a fit: "
                f"{', '.join(cell.unseen)}."
            )
        if errors := [t.result.error for t in standing.search if t.result and t.result.error]:
            yield f"{cell.name}: {len(errors)} of its trials failed, the first with {errors[0]}"


def _protocol(manifest: Manifest) -> Iterator[str]:
    for dataset, whole, seeds in dict.fromkeys(
        (c.dataset, c.whole_target, c.seeds) for c in manifest.cells
    ):
        scored = "all of the target's images" if whole else "the target's test part"
        yield f"On {dataset}, OD is scored on {scored}. Seeds: {', '.join(map(str, seeds))}."
    compute = manifest.cells[0].compute
    libraries = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    yield f"Run on {compute.device.upper()} in {compute.precision}, with {libraries}."
