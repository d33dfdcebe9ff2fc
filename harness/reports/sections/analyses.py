"""Tables that explain the results: the gains from tuning and the oracle, and the source weights."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.statistics.comparisons import place_of
from harness.reports.tables import (
    REGULAR_SETTINGS,
    SETTING_TITLES,
    Score,
    group,
    mean_on_target,
    overview_table,
    place_names,
    sections,
    setting_title,
    signed,
)
from harness.search.progress import CellState
from harness.spec.cell import Setting


def oracle(states: Sequence[CellState]) -> Iterator[Block]:
    """The section that compares default, tuned and oracle accuracy on the target."""
    if not (found := sections(states, "oracle")):
        return
    yield Heading(2, SETTING_TITLES["oracle"])
    yield Paragraph(
        "The oracle selects parameters on the target's labelled training images, which are not "
        "available in practice, so its accuracy is not a valid result. It shows how much "
        "selecting on the target would add to tuning without target labels. The numbers are "
        "accuracy on the target, averaged over the scenarios."
    )
    if any(s.cell.whole_target for cells in found.values() for s in cells):
        yield Paragraph(
            "Where the whole target is scored, the test images include those that the oracle "
            "selected on."
        )
    if any(s.cell.unseen and s.cell.rule == "held_out_source" for s in states):
        yield Paragraph(
            "With two sources, the oracle also searches parameters that held-out source selection "
            "cannot evaluate. Any gain from those parameters is included in “Oracle adds”."
        )
    regular = {(place_of(s.cell), s.cell.label): s for s in states if not s.cell.is_oracle}
    for title, cells in found.items():
        rows = []
        for oracle_states in group(cells, lambda s: s.cell.label).values():
            regular_states = [regular[place_of(s.cell), s.cell.label] for s in oracle_states]
            default, tuned = (
                mean_on_target(regular_states, setting) for setting in REGULAR_SETTINGS
            )
            with_oracle = mean_on_target(oracle_states, "oracle")
            scores = [score.text if score else "missing" for score in (default, tuned, with_oracle)]
            rows.append(
                [
                    regular_states[0].cell.title,
                    *scores,
                    _gain(default, tuned),
                    _gain(tuned, with_oracle),
                ]
            )
        header = ["Method", "Defaults", "Tuned", "Oracle", "Tuning adds", "Oracle adds"]
        yield from (Heading(3, title), Table(header, rows))
        if overview := overview_table(cells, "oracle"):
            yield from (Heading(4, "The oracle on each target"), overview)


def _gain(before: Score | None, after: Score | None) -> str:
    means = [score.mean for score in (before, after) if score and score.mean is not None]
    return signed(means[1] - means[0]) if len(means) == 2 else "–"


def _has_weights(state: CellState, setting: Setting) -> bool:
    """Whether every refit recorded a weight for each source, and the transport term."""
    names = {"bound_term", *(f"weight/{source}" for source in state.cell.sources)}
    refits = state.refits(setting).values()
    return bool(refits) and all(names <= refit.diagnostics.keys() for refit in refits)


def weights_and_bound(states: Sequence[CellState]) -> Iterator[Block]:
    """The section with the source weights and the transport term, for methods that record them."""
    own = [s for s in states if s.cell.keeps_model]
    tables: list[Block] = []
    for setting in REGULAR_SETTINGS:
        fitted = {(*place_of(s.cell), s.cell.title): s for s in own if _has_weights(s, setting)}
        names = place_names((d, b, title, scenario) for d, b, scenario, title in fitted)
        rows = []
        for name, state in zip(names.values(), fitted.values(), strict=True):
            seeds = [refit.diagnostics for refit in state.refits(setting).values()]
            weights = (f"{seeds[0][f'weight/{source}']:.3f}" for source in state.cell.sources)
            rows.append([name, ", ".join(weights), f"{fmean(s['bound_term'] for s in seeds):.4f}"])
        if rows:
            header = ["Scenario", "Weights, in the sources' order", "Transport term"]
            tables += [
                Heading(3, setting_title(setting, (s.cell for s in fitted.values()))),
                Table(header, rows),
            ]
    if tables:
        yield Heading(2, "Source weights and transport term")
        yield Paragraph(
            "The source weights are defined in LanDA's Eq. 9. The transport term is the part of "
            "the bound in its Theorem 1 that training can change: the weighted sum of the "
            "pairwise distances between the extended domains, here averaged over seeds. Its scale "
            "depends on λ and σ, which tuning changes."
        )
        yield from tables
