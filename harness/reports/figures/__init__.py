"""The report's figures. The same results always produce byte-identical files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import matplotlib.style

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import STYLE
from harness.reports.figures.domains import extended_domains
from harness.reports.figures.gains import by_scenario, overall
from harness.reports.figures.overview import accuracy_by_method
from harness.reports.figures.search import progress, scores_by_parameter
from harness.reports.figures.shots import accuracy_by_shots
from harness.reports.figures.size import accuracy_by_size
from harness.reports.figures.training import convergence, sensitivity
from harness.reports.sections.summary import BY_BENCHMARK, BY_TARGET, overview_of, shown_refits
from harness.reports.statistics.comparisons import Findings

MOST_PANELS = 24  # with more targets, the figure of accuracy has only their means


class Figures(NamedTuple):
    """The figures, grouped by their position in the report."""

    opening: list[Picture]
    analyses: list[Picture]
    closing: list[Picture]


@contextmanager
def styled() -> Iterator[None]:
    """Draw in the report's style, whatever the user's matplotlib settings are."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        yield


def opening_figures(findings: Findings) -> list[Picture]:
    """Draw the figures of the first page: accuracy by method, and by number of training images."""
    refits, pictures = findings.main_refits, []
    with styled():
        if shown_refits(refits).complete.any():
            overview = overview_of(refits, BY_TARGET, findings.recommendations)
            if len(overview.columns) > MOST_PANELS:
                overview = overview_of(refits, BY_BENCHMARK, findings.recommendations)
            pictures.append(accuracy_by_method(overview))
        return [*pictures, *accuracy_by_shots(findings.refits[findings.refits.figures])]


def figures(findings: Findings, thumbnails: Path) -> Figures:
    refits, trials = (rows[rows.figures] for rows in (findings.main_refits, findings.main_trials))
    with styled():
        analyses = [
            *extended_domains(refits, findings.manifest.classes, thumbnails),
            *progress(trials),
            *scores_by_parameter(trials),
            *accuracy_by_size(refits),
            *sensitivity(refits),
            *convergence(refits),
        ]
        return Figures(list(overall(findings.gains)), analyses, list(by_scenario(findings.gains)))
