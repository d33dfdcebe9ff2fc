"""Say what a report lacks: cells that were left out, failed or unfinished, and trials not run."""

import pandas as pd

from harness.reports.frames import per_cell
from harness.spec.manifest import Manifest


def describe_left_out(manifest: Manifest) -> list[str]:
    total = len(manifest.cells) + manifest.left_out
    return [
        f"This report has {len(manifest.cells):,} of the sweep's {total:,} cells. To get the "
        "others, run the sweep without --only."
    ] * bool(manifest.left_out)


def describe_gaps(refits: pd.DataFrame) -> list[str]:
    """Describe each failed or unfinished cell, and each missing panel of a figure, in one line."""
    cells = per_cell(refits)
    incomplete = [
        f"{cell.name}: {failure or 'not finished; run the sweep again'}"
        for cell, failure, finished in zip(cells.cell, cells.failure, cells.finished, strict=True)
        if failure or not finished
    ]
    panels = [
        f"{cell.name}: the figures lack “{view.title}”, whose fit failed: {result.error}"
        for cell, results in zip(cells.cell, cells.view_results, strict=True)
        for view, result in zip(cell.views, results, strict=True)
        if result and result.error
    ]
    return incomplete + panels


def describe_budget(refits: pd.DataFrame) -> list[str]:
    """Say that a time budget ended the search, if it did."""
    if not refits.out_of_time.any():
        return []
    counts = refits.searched_trials[refits.has_space]
    span = " to ".join(dict.fromkeys(map(str, (min(counts), max(counts)))))
    return [
        f"A time budget ended the search after {span} trial{'s' * (span != '1')} per cell, so "
        "another run may find other winners. Running the sweep again continues the search."
    ]
