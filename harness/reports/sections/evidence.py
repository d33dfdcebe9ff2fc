"""Tables of the confidence intervals on which the verdict is based."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from harness.reports.blocks import Block, Bold, Heading, Paragraph, Table
from harness.reports.statistics.comparisons import Comparison, Gains, gains_from_searching
from harness.reports.statistics.intervals import MAX_SEEDS, POWER, Interval
from harness.reports.tables import place_names, setting_title, signed
from harness.spec.cell import Setting

OVERALL = (
    "Differences are in points of accuracy on the target, paired by image and seed. Each interval "
    "accounts for the sampling of both images and seeds, and the intervals in one table hold "
    "simultaneously at 95% (Bonferroni correction). An interval in bold excludes zero. The "
    "smallest detectable gain is the true gain that this experiment would detect about "
    f"{POWER:.0%} of the time. These results apply only to these scenarios and these training "
    "images."
)
BY_SCENARIO = (
    "These are individual 95% intervals, with no correction for multiple comparisons. They show "
    "which scenarios a gain comes from. The verdict does not use them."
)
CAPTION = "Differences in points of accuracy on the target, with 95% intervals."
# Comparisons that share a table: what they are against, and the words for the table's file.
Family = tuple[str, list[str], list[Comparison]]


def overall_gains(gains: Mapping[Setting, Gains]) -> Iterator[Block]:
    blocks: list[Block] = []
    for setting, own in gains.items():
        others = "the other methods" if own.main else "each other method"
        families = [("its main rivals", ["main"], own.main), (others, [], own.others)]
        for against, words, family in (*families, *_control_families(own)):
            if family:
                table = _overall_table(family).named("gains", setting, *words)
                blocks += [_heading(setting, family, against), table]
            if family and family[0].rival.control:
                blocks.append(Paragraph(" ".join(map(_describe_control, family))))
    if blocks:
        yield from (Heading(2, "Gains"), Paragraph(OVERALL), *blocks)


def search_gains(refits: pd.DataFrame) -> Iterator[Block]:
    """Tabulate what each method's search gained on the targets."""
    rows = [
        [g.title, marked(g.overall) if g.changed else "Unchanged", f"{g.changed} of {g.searches}"]
        for g in gains_from_searching(refits)
    ]
    if rows:
        header = ["Method", "Difference (95% interval)", "Searches that left the defaults"]
        yield Heading(3, "Each method tuned, minus its defaults")
        yield Table(header, rows, CAPTION, ["gains", "search"])


def gains_by_scenario(gains: Mapping[Setting, Gains]) -> Iterator[Block]:
    blocks: list[Block] = []
    for setting, own in gains.items():
        rivals: Family = ("each other method", [], own.rivals)
        for against, words, family in (rivals, *_control_families(own)):
            if any(comparison.planned > 1 for comparison in family):
                table = _scenario_table(family).named("scenario_gains", setting, *words)
                blocks += [_heading(setting, family, against), table]
    if blocks:
        yield from (Heading(2, "Gains by scenario"), Paragraph(BY_SCENARIO), *blocks)


def _control_families(gains: Gains) -> Iterator[Family]:
    for label in dict.fromkeys(comparison.method.label for comparison in gains.controls):
        own = [comparison for comparison in gains.controls if comparison.method.label == label]
        yield "its controls", [label, "controls"], own


def _heading(setting: Setting, family: Sequence[Comparison], against: str) -> Heading:
    title = setting_title(setting, (cell for c in family for cell in (c.method, c.rival)))
    return Heading(3, f"{title}: {family[0].method.title} minus {against}")


def _describe_control(comparison: Comparison) -> str:
    control, found = comparison.rival.control, comparison.overall
    assert control
    outcome = "inconclusive"
    if found.conclusive:
        outcome = "a significant gain" if found.low > 0 else "a significant loss"
    effect = f"changes {comparison.method.title}'s accuracy by {signed(found.difference)} points"
    return f"{control.ingredient} {effect}: {outcome}."


def _overall_table(comparisons: Sequence[Comparison]) -> Table:
    header = ["Against", "Difference (95% interval)", "Smallest detectable gain", "Scenarios"]
    rows = []
    for comparison in comparisons:
        found, done = comparison.overall, len(comparison.scenarios)
        rows.append(
            [
                comparison.rival.title,
                marked(found),
                f"{found.detectable:.2f}" if found.informative else "–",
                str(done) if done == comparison.planned else f"{done} of {comparison.planned}",
            ]
        )
    return Table(header, rows, CAPTION)


def _scenario_table(comparisons: Sequence[Comparison]) -> Table:
    names = place_names(place for comparison in comparisons for place in comparison.scenarios)
    rows = [
        [
            name,
            *(
                format_interval(c.scenarios[place]) if place in c.scenarios else "–"
                for c in comparisons
            ),
        ]
        for place, name in names.items()
    ]
    table = Table(["Scenario", *(c.rival.title for c in comparisons)], rows, CAPTION)
    return table.transposed("Against") if len(rows) < len(comparisons) else table


def marked(found: Interval) -> str:
    """Format an interval, in bold if it excludes zero."""
    return Bold(format_interval(found)) if found.conclusive else format_interval(found)


def format_interval(found: Interval) -> str:
    """Format a difference with its interval or, if that is uninformative, with the data needed."""
    if found.informative:
        detail = f"{signed(found.low)} to {signed(found.high)}"
    elif found.seeds_needed:
        detail = f"needs {found.seeds_needed} seeds"
    else:
        detail = f"needs more test images, or over {MAX_SEEDS} seeds"
    return f"{signed(found.difference)} ({detail})"
