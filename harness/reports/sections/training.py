"""Report how long each method trained, and warn if it seems undertrained or could not adapt."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.sections.summary import Row, rows_of
from harness.search.progress import CellState
from harness.store.ledger import Result
from landa.training.convergence import (
    FALLING_FAST,
    PHASES,
    Phase,
    late_share,
    still_falling,
    too_few_steps,
)

LEGEND = (
    "Steps are the optimiser steps of one fit, as a range over the scenarios. The late decrease is "
    "how far the mean loss fell from the fourth fifth of training to the last fifth, as a share "
    "of its total decrease, in the scenario where that share is largest. Above "
    f"{FALLING_FAST:.0%}, the loss was still falling fast."
)


def training_warnings(states: Sequence[CellState]) -> Iterator[str]:
    for row in _rows(states):
        fits = _fits(row)
        for phase in PHASES:
            start, advice = f"{row.title} may be undertrained: {phase.title}", phase.remedy
            short = [seeds[0].diagnostics for seeds in fits]
            if steps := [own[phase.steps] for own in short if too_few_steps(phase, own)]:
                yield f"{start} took only {_span(steps)} steps{_share(steps, fits)}. {advice}"
            curves = [{phase.loss: _mean_curve(seeds, phase)} for seeds in fits]
            if falling := [own for own in curves if still_falling(phase, own)]:
                yield f"{start} ended with the loss still falling fast{_share(falling, fits)}."
        supports = [min(refit.diagnostics.get("support", 1) for refit in seeds) for seeds in fits]
        if weak := [support for support in supports if support < 1]:
            yield (
                f"{row.title} fell back towards its unadapted classifier{_share(weak, fits)}, "
                "because the target's unlabelled images could not support a full adaptation. The "
                f"lowest support is {min(weak):.2f}, where 0 means no adaptation."
            )


def training_table(states: Sequence[CellState]) -> Iterator[Block]:
    lines = []
    for row in _rows(states):
        line = []
        for phase in PHASES:
            fits = [seeds for seeds in _fits(row) if phase.steps in seeds[0].diagnostics]
            if fits:
                late = max(late_share(_mean_curve(seeds, phase)) for seeds in fits)
                line += [_span([s[0].diagnostics[phase.steps] for s in fits]), f"{late:z.1%}"]
            else:
                line += ["–", "–"]
        if set(line) != {"–"}:
            lines.append([row.title, *line])
    if lines:
        header = ["Method", "Steps", "Late decrease", "The probe's steps", "Its late decrease"]
        yield from (Heading(2, "Training"), Paragraph(LEGEND), Table(header, lines, LEGEND))


def _rows(states: Sequence[CellState]) -> list[Row]:
    return rows_of([state for state in states if state.cell.keeps_model])


def _fits(row: Row) -> list[list[Result]]:
    """The refits of each of the row's finished cells."""
    return [list(own.values()) for s in row.states if (own := s.refits(row.setting))]


def _mean_curve(seeds: Sequence[Result], phase: Phase) -> list[float]:
    """The mean loss curve over seeds, cut to the shortest, since a user's method may stop early."""
    curves = (refit.curves.get(phase.loss, ()) for refit in seeds)
    return [float(np.mean(losses)) for losses in zip(*curves, strict=False)]


def _span(steps: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{count:,.0f}" for count in (min(steps), max(steps))))


def _share(some: Sequence[object], every: Sequence[object]) -> str:
    return f" in {len(some)} of {len(every)} cases" if len(some) < len(every) else ""
