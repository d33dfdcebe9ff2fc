"""Tables that explain the results: the gains from tuning and the oracle, and the source weights."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.frames import Fits, cells_of, first_cell, fits_of, group
from harness.reports.statistics.scores import REGULAR_SETTINGS, Score, mean_score
from harness.reports.tables import (
    SETTING_TITLES,
    by_data_and_backbone,
    by_scenario_table,
    file_words,
    place_names,
    setting_title,
    signed,
)


def oracle(refits: pd.DataFrame) -> Iterator[Block]:
    """The section that compares default, tuned and oracle accuracy on the target."""
    if not (found := by_data_and_backbone(refits[refits.is_oracle])):
        return
    yield Heading(2, SETTING_TITLES["oracle"])
    yield Paragraph(
        "The oracle selects parameters on the target's labelled training images, which are not "
        "available in practice, so its accuracy is not a valid result. It shows how much "
        "selecting on the target would add to tuning without target labels. The numbers are "
        "accuracy on the target, averaged over the scenarios."
    )
    if any(cell.whole_target for cell in refits.cell[refits.is_oracle]):
        yield Paragraph(
            "Where the whole target is scored, the test images include those that the oracle "
            "selected on."
        )
    if any(cell.unseen and cell.rule == "held_out_source" for cell in cells_of(refits)):
        yield Paragraph(
            "With two sources, the oracle also searches parameters that held-out source selection "
            "cannot evaluate. Any gain from those parameters is included in “Oracle adds”."
        )
    for title, oracles in found.items():
        rows = []
        for method, own in group(oracles, "method").items():
            same = refits[(refits.method == method) & refits.place.isin(set(own.place))]
            scores = [mean_score(same[same.setting == s]) for s in (*REGULAR_SETTINGS, "oracle")]
            texts = ["missing" if score.mean is None else score.text for score in scores]
            rows.append([first_cell(same).title, *texts, _gain(*scores[:2]), _gain(*scores[1:])])
        header = ["Method", "Defaults", "Tuned", "Oracle", "Tuning adds", "Oracle adds"]
        name = ["oracle", *file_words(first_cell(oracles))]
        yield from (Heading(3, title), Table(header, rows, name=name))
        if overview := by_scenario_table(oracles):
            yield from (Heading(4, "The oracle on each target"), overview)


def _gain(before: Score, after: Score) -> str:
    return "–" if before.mean is None or after.mean is None else signed(after.mean - before.mean)


def _has_weights(fits: Fits) -> bool:
    """Whether every refit recorded a weight for each source, and the transport term."""
    names = {"bound_term", *(f"weight/{source}" for source in fits.cell.sources)}
    return bool(fits.results) and all(names <= r.diagnostics.keys() for r in fits.results.values())


def weights_and_bound(refits: pd.DataFrame) -> Iterator[Block]:
    """The section with the source weights and the transport term, for methods that record them."""
    tables: list[Block] = []
    for setting in REGULAR_SETTINGS:
        own = refits[refits.keeps_model & (refits.setting == setting)]
        fitted = {
            (fits.cell.dataset, fits.cell.backbone, fits.cell.title, fits.cell.scenario): fits
            for fits in filter(_has_weights, fits_of(own))
        }
        rows = []
        for place, name in place_names(fitted).items():
            cell, results, _ = fitted[place]
            seeds = [result.diagnostics for result in results.values()]
            weights = (f"{seeds[0][f'weight/{source}']:.3f}" for source in cell.sources)
            rows.append([name, ", ".join(weights), f"{fmean(s['bound_term'] for s in seeds):.4f}"])
        if rows:
            header = ["Scenario", "Weights, in the sources' order", "Transport term"]
            tables += [
                Heading(3, setting_title(setting, (fits.cell for fits in fitted.values()))),
                Table(header, rows, name=["weights", setting]),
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
