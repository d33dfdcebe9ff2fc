"""Report how long each method trained, and warn if it seems undertrained or could not adapt."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.frames import fits_of
from harness.reports.statistics.scores import distinct_rows, row_title
from harness.store.ledger import Result
from landa.training.convergence import (
    FALLING_FAST,
    PHASES,
    fits_sources_poorly,
    late_share,
    mean_curves,
    still_falling,
    too_few_steps,
)

LEGEND = (
    "Steps are the optimiser steps of one fit, as a range over the scenarios. The late decrease is "
    "how far the mean loss fell from the fourth fifth of training to the last fifth, as a share "
    "of its total decrease, in the scenario where that share is largest. Above "
    f"{FALLING_FAST:.0%}, the loss was still falling fast."
)


def training_warnings(refits: pd.DataFrame) -> Iterator[str]:
    for title, fits in _fits_by_title(refits):
        curves = [_curves(seeds) for seeds in fits]
        for phase in PHASES:
            start, advice = f"{title} may be undertrained: {phase.title}", phase.remedy
            short = [seeds[0].diagnostics for seeds in fits]
            if steps := [own[phase.steps] for own in short if too_few_steps(phase, own)]:
                yield f"{start} took only {_span(steps)} steps{_share(steps, fits)}. {advice}"
            if falling := [own for own in curves if still_falling(phase, own)]:
                yield f"{start} ended with the loss still falling fast{_share(falling, fits)}."
        if poor := list(filter(fits_sources_poorly, (seeds[0].diagnostics for seeds in fits))):
            found, probe = (
                np.mean([one[name] for one in poor])
                for name in ("source_accuracy", "converged_accuracy")
            )
            yield (
                f"{title} may be undertrained or too strongly regularised{_share(poor, fits)}: it "
                f"gets {found:.0f}% of its sources' test images right, where a converged probe "
                f"gets {probe:.0f}%."
            )
        supports = [min(refit.diagnostics.get("support", 1) for refit in seeds) for seeds in fits]
        if weak := [support for support in supports if support < 1]:
            yield (
                f"{title} fell back towards its unadapted classifier{_share(weak, fits)}, "
                "because the target's unlabelled images could not support a full adaptation. The "
                f"lowest support is {min(weak):.2f}, where 0 means no adaptation."
            )


def training_table(refits: pd.DataFrame) -> Iterator[Block]:
    lines = []
    for title, every in _fits_by_title(refits):
        line = []
        for phase in PHASES:
            fits = [seeds for seeds in every if phase.steps in seeds[0].diagnostics]
            if fits:
                late = max(late_share(_curves(seeds).get(phase.loss, ())) for seeds in fits)
                line += [_span([s[0].diagnostics[phase.steps] for s in fits]), f"{late:z.1%}"]
            else:
                line += ["–", "–"]
        if set(line) != {"–"}:
            lines.append([title, *line])
    if lines:
        header = ["Method", "Steps", "Late decrease", "The probe's steps", "Its late decrease"]
        yield from (Heading(2, "Training"), Paragraph(LEGEND))
        yield Table(header, lines, LEGEND, ["training"])


def _fits_by_title(refits: pd.DataFrame) -> Iterator[tuple[str, list[list[Result]]]]:
    """Yield the title of each method and setting, with the results of each finished cell."""
    for row in distinct_rows(refits[refits.keeps_model]):
        yield row_title(row), [list(one.results.values()) for one in fits_of(row) if one.results]


def _curves(seeds: Sequence[Result]) -> dict[str, list[float]]:
    return mean_curves([refit.curves for refit in seeds])


def _span(steps: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{count:,.0f}" for count in (min(steps), max(steps))))


def _share(some: Sequence[object], every: Sequence[object]) -> str:
    return f" in {len(some)} of {len(every)} cases" if len(some) < len(every) else ""
