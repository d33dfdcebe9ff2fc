"""How well the saved models' probabilities match their accuracy, before and after calibration."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from harness.errors import abridge
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.tables import group, place_names
from harness.search.progress import CellState
from landa.calibration import TEMPERATURES

LEGEND = (
    "The expected calibration error is the average gap, in percentage points, between a model's "
    "probability for its prediction and how often such predictions are right. Lower is better. "
    "Each saved model's probabilities are rescaled by one number, its temperature, which changes "
    "no prediction. The temperature is chosen on source images that were held out of other fits "
    "with the same parameters, so the error there is optimistic. No label of the target is used "
    "for it. Entries are means over the scenarios."
)


def calibration_section(states: Sequence[CellState]) -> Iterator[Block]:
    wanted = [s for s in states if s.cell.is_calibrated and s.model and s.model.succeeded]
    if not wanted:
        return
    yield Heading(2, "Calibration of the saved models")
    if any(state.calibrated for state in wanted):
        yield Paragraph(LEGEND)
    places = group((s for s in wanted if s.calibrated), lambda s: (s.cell.dataset, s.cell.backbone))
    for place, title in place_names(places).items():
        if len(places) > 1:
            yield Heading(3, title)
        yield _table(places[place])
    for reason, own in group((s for s in wanted if not s.calibrated), _why_not).items():
        yield Paragraph(f"Not calibrated, because {reason}: {abridge(s.cell.name for s in own)}.")


def _table(states: Sequence[CellState]) -> Table:
    header = ["Held out, before", "Held out, after"]
    header += ["Target, before", "Target, after"] * any(not state.cell.blind for state in states)
    rows = []
    for own in group(states, lambda s: s.cell.label).values():
        errors = [_errors(state) for state in own]
        columns = ([e[n] for e in errors if len(e) > n] for n in range(len(header)))
        means = [f"{fmean(column):.1f}" if column else "–" for column in columns]
        images = fmean(state.calibrated.images for state in own if state.calibrated)
        rows.append([own[0].cell.title, f"{images:,.0f}", *means])
    return Table(["Method", "Held-out images", *header], rows, LEGEND)


def _errors(state: CellState) -> list[float]:
    """The errors before and after: on the held-out sources, and on the target if it has images."""
    found, refit = state.calibrated, state.model and state.model.result
    assert found
    assert refit
    on_target = dict(zip(TEMPERATURES, refit.calibration_errors, strict=False))
    target = [on_target[1], on_target[found.temperature]] if on_target else []
    return [found.error_before, found.error_after, *target]


def _why_not(state: CellState) -> str:
    if state.calibration and not state.calibration.result:
        return "the sweep has not finished"
    result = state.calibration and state.calibration.result
    if result and result.error:
        return f"a fit on held-out images failed ({result.error})"
    if result and result.format > 1:
        return "their classifiers give no probabilities"
    return "an earlier release fitted them (--rerun fits them again)"
