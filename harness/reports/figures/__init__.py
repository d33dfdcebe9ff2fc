"""The report's pictures. The same results give the same bytes."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import STYLE
from harness.reports.figures.domains import extended_domains
from harness.reports.figures.gains import gains
from harness.reports.figures.search import progress
from harness.reports.figures.size import accuracy_by_size
from harness.reports.figures.training import convergence, sensitivity
from harness.schema.manifest import Manifest
from harness.trials.standing import Standing


def figures(manifest: Manifest, standings: Sequence[Standing], thumbnails: Path) -> list[Picture]:
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        return [
            *gains(standings, manifest.compare),
            *extended_domains(standings, manifest.classes, thumbnails),
            *progress(standings),
            *accuracy_by_size(standings),
            *sensitivity(standings),
            *convergence(standings),
        ]
