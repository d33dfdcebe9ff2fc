"""Draw a confusion matrix."""

import numpy as np
from matplotlib.figure import Figure

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import picture
from harness.reports.statistics.confusions import Confusions

MAX_ROWS = 15
MAX_COLUMNS = 22
NAME_WIDTH = 24  # characters


def confusion_matrix(found: Confusions, name: str) -> Picture:
    """Show the worst classes in rows, and the classes that they are taken for in columns."""
    rows = sorted(found.recall.index[:MAX_ROWS])
    table = found.counts[found.counts["true"].isin(rows)].pivot_table(
        "count", "true", "predicted", "sum", fill_value=0
    )
    others = (
        table.drop(columns=rows, errors="ignore").sum().sort_values(ascending=False, kind="stable")
    )
    columns = [*rows, *others.index[: MAX_COLUMNS - len(rows)]]
    counts = table.reindex(columns=columns, fill_value=0)
    names = [_short(found.classes[label]) for label in columns]
    if (rest := table.sum(axis=1) - counts.sum(axis=1)).any():
        counts, names = counts.assign(rest=rest), [*names, "any other"]
    shares = 100 * counts.to_numpy() / found.totals[rows].to_numpy()[:, None]

    figure = Figure((max(4.5, 2.2 + 0.3 * len(names)), max(3, 1.6 + 0.3 * len(rows))))
    axes = figure.add_subplot()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for row, column in zip(*np.nonzero(shares), strict=True):
        share = shares[row, column]
        text, colour = f"{share:.0f}" if share >= 1 else "<1", "white" if share > 55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), names[: len(rows)])
    axes.set(xlabel="predicted class", ylabel="true class")
    which = f"the {MAX_ROWS} worst classes" if len(found.recall) > MAX_ROWS else "each class"
    caption = f"The confusion matrix: the percentage of the images of {which} with each prediction."
    return picture(figure, name, caption)


def _short(name: str) -> str:
    return name if len(name) <= NAME_WIDTH else f"{name[: NAME_WIDTH - 1]}…"
