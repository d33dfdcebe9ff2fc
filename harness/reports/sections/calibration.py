"""How well the saved models' probabilities match their accuracy, before and after calibration."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import pandas as pd

from harness.errors import abridge
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.frames import first_cell, group
from harness.reports.tables import file_words, place_names
from harness.search.progress import JobState
from harness.search.recommendation import Recommendation
from harness.store.ledger import Calibration, Result
from harness.store.migrate import predates_calibration
from landa.calibration import TEMPERATURES

LEGEND = (
    "The expected calibration error is the average gap, in percentage points, between a model's "
    "probability for its prediction and how often such predictions are right. Lower is better. "
    "Each saved model's probabilities are rescaled by one number, its temperature, which changes "
    "no prediction. The temperature is chosen on source images that were held out of other fits "
    "with the same parameters, so the error there is optimistic. No label of the target is used "
    "for it. Entries are means over the scenarios."
)


def calibration_section(
    refits: pd.DataFrame, recommendations: Sequence[Recommendation]
) -> Iterator[Block]:
    models = refits[refits.is_model & refits.is_calibrated]
    if models.empty:
        return
    yield Heading(2, "Calibration of the saved models")
    if places := group(models[models.calibration.notna()], ["dataset", "backbone"]):
        yield Paragraph(LEGEND)
    for place, title in place_names(places).items():
        if len(places) > 1:
            yield Heading(3, title)
        averages = [
            one.result
            for one in recommendations
            if one.result
            and len(one.members) > 1
            and (one.cell.dataset, one.cell.backbone) == place
        ]
        yield _table(places[place], averages)
    others = models[models.calibration.isna()]
    for reason, own in group(others, others.calibration_job.map(_why_not)).items():
        yield Paragraph(f"Not calibrated, because {reason}: {abridge(c.name for c in own.cell)}.")


def _table(models: pd.DataFrame, averages: Sequence[Result]) -> Table:
    header = ["Held out, before", "Held out, after"]
    header += [] if models.blind.all() else ["Target, before", "Target, after"]
    methods = [
        (first_cell(own).title, list(zip(own.calibration, own.result, strict=True)))
        for own in group(models, "method").values()
    ]
    if calibrated := [(one.calibration, one) for one in averages if one.calibration]:
        methods.append(("The recommended model", calibrated))
    rows = []
    for title, pairs in methods:
        errors = [_errors(*pair) for pair in pairs]
        columns = ([e[n] for e in errors if len(e) > n] for n in range(len(header)))
        means = [f"{fmean(column):.1f}" if column else "–" for column in columns]
        images = fmean(calibration.images for calibration, _ in pairs)
        rows.append([title, f"{images:,.0f}", *means])
    name = ["calibration", *file_words(first_cell(models))]
    return Table(["Method", "Held-out images", *header], rows, LEGEND, name)


def _errors(found: Calibration, refit: Result) -> list[float]:
    """The errors before and after: on the held-out sources, and on the target if it has images."""
    on_target = dict(zip(TEMPERATURES, refit.calibration_errors, strict=False))
    target = [on_target[1], on_target[found.temperature]] if on_target else []
    return [found.error_before, found.error_after, *target]


def _why_not(job: JobState | None) -> str:
    if job and not job.result:
        return "the sweep has not finished"
    result = job and job.result
    if result and result.error:
        return f"a fit on held-out images failed ({result.error})"
    if result and not predates_calibration(result.format):
        return "their classifiers give no probabilities"
    return "an earlier release fitted them (--rerun fits them again)"
