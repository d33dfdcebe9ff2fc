"""Which gains are real: in a few sentences, and then in tables."""

from collections.abc import Iterable, Iterator, Sequence

from harness.reports.blocks import Block, Bold, Heading, Table
from harness.reports.comparisons import Comparison, against_controls, against_rivals
from harness.reports.intervals import POWER, Interval
from harness.reports.tables import APART, HONEST, SETTING_TITLES, place_names, signed
from harness.schema.manifest import Manifest
from harness.trials.standing import Standing

METHOD = (
    "Differences are in points of accuracy on the target, paired by image and seed. An interval "
    "covers the draw of both, and the intervals of one table hold together at 95% (Bonferroni). "
    "One in bold leaves out zero. The smallest detectable gain is one that this experiment would "
    f"find about {POWER:.0%} of the time. All of this is about these scenarios and these training "
    "images, not about others."
)


def verdict(manifest: Manifest, standings: Sequence[Standing]) -> list[str]:
    """A paragraph for each setting in which there is something to compare."""
    paragraphs = []
    for setting in HONEST:
        rivals, lacking = against_rivals(standings, manifest.compare, setting)
        controls = against_controls(standings, setting).made
        sentences = [*_on_rivals(rivals), *map(_on_control, controls), *_caveats(rivals + controls)]
        if lacking:
            why = "refits have failed or are missing, or share no seed"
            sentences.append(f"There is no comparison with {_joined(lacking)}: {why}.")
        if sentences:
            paragraphs.append(" ".join([f"{SETTING_TITLES[setting]}.", *sentences]))
    return paragraphs


def evidence(manifest: Manifest, standings: Sequence[Standing]) -> Iterator[Block]:
    """The intervals behind the verdict."""
    for setting in HONEST:
        rivals = against_rivals(standings, manifest.compare, setting).made
        for group in (rivals, against_controls(standings, setting).made):
            if not group:
                continue
            others = "each other method" if group is rivals else "its controls"
            yield Heading(3, f"{SETTING_TITLES[setting]}: {group[0].method.title} minus {others}")
            yield _overall_table(group)
            if any(comparison.planned > 1 for comparison in group):
                yield _scenario_table(group)


def _on_rivals(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if not comparisons:
        return

    places = len({place for comparison in comparisons for place in comparison.scenarios})

    def named(c: Comparison) -> str:
        fewer = f", on {len(c.scenarios)} of those" if len(c.scenarios) < places else ""
        return f"{c.rival.title} ({signed(c.overall.difference)}{fewer})"

    def listed(chosen: Iterable[Comparison]) -> str:
        return _joined(list(map(named, chosen)))

    decided = [c for c in comparisons if c.overall.conclusive]
    findings = {
        "is better than": listed(c for c in decided if c.overall.difference > 0),
        "is worse than": listed(c for c in decided if c.overall.difference < 0),
    }
    said = ", and ".join(f"{verb} {rivals}" for verb, rivals in findings.items() if rivals)
    scope = f", averaged over {places} scenario-backbone pairs" if places > 1 else ""
    said = said or "is not shown to differ from another method"
    yield f"In points of accuracy on the target{scope}, {comparisons[0].method.title} {said}."
    if undecided := listed(c for c in comparisons if not c.overall.conclusive):
        yield f"Against {undecided} the result is inconclusive."
    sizes = [f"{_detectable(c)} against {c.rival.title}" for c in comparisons]
    yield f"The smallest gain that could have been detected is {_joined(sizes)}."


def _on_control(comparison: Comparison) -> str:
    control, found = comparison.rival.control, comparison.overall
    assert control
    what = "The true prompt, over an unrelated one," if control.prompt else "Domain alignment (α)"
    outcome = ("a real gain" if found.low > 0 else "a real loss") if found.conclusive else None
    worth = f"{signed(found.difference)} to {comparison.method.title}"
    return f"{what} is worth {worth}: {outcome or 'inconclusive'}."


def _caveats(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if any(c.method.sees_target or c.rival.sees_target for c in comparisons):
        yield APART
    if any(len(c.scenarios) < c.planned for c in comparisons):
        yield "This is provisional: some cells are missing, and their scenarios are left out."
    if any(c.seeds == 1 and (c.method.seeded or c.rival.seeded) for c in comparisons):
        yield "With one seed the intervals cover the test images only, and are too narrow."
    if any(c.overall.wants_seeds and not c.overall.conclusive for c in comparisons):
        yield "Seeds, more than test images, limit what can be said here: run more of them."


def _overall_table(comparisons: Sequence[Comparison]) -> Table:
    header = ["Against", "Difference (95% interval)", "Smallest detectable", "Scenarios"]
    rows = [[c.rival.title, _shown(c.overall), _detectable(c), _coverage(c)] for c in comparisons]
    return Table(header, rows)


def _detectable(comparison: Comparison) -> str:
    gain = comparison.overall.detectable
    return f"{gain:.2f}" if gain < 100 else "none at all"


def _coverage(comparison: Comparison) -> str:
    done, planned = len(comparison.scenarios), comparison.planned
    return str(done) if done == planned else f"{done} of {planned}"


def _scenario_table(comparisons: Sequence[Comparison]) -> Table:
    names = place_names(place for comparison in comparisons for place in comparison.scenarios)
    rows = [
        [name, *(_shown(c.scenarios[place]) if place in c.scenarios else "–" for c in comparisons)]
        for place, name in names.items()
    ]
    return Table(["Scenario", *(c.rival.title for c in comparisons)], rows)


def _shown(found: Interval) -> str:
    text = f"{signed(found.difference)} ({signed(found.low)} to {signed(found.high)})"
    return Bold(text) if found.conclusive else text


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
