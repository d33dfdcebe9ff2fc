"""Plot each method's accuracy, with a panel for each column of an overview."""

import math
from collections.abc import Sequence
from itertools import groupby

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import legend, picture
from harness.reports.overview.columns import MEAN
from harness.reports.overview.rows import Row
from harness.reports.overview.table import HEADINGS, Overview, row_title
from harness.reports.statistics.scores import NO_SCORE

ACROSS = 7  # the most panels side by side
COLOURS = dict(zip(HEADINGS, ("0.45", "C0", "C1"), strict=True))


def accuracy_by_method(overview: Overview) -> Picture:
    rows, columns = overview.rows, overview.columns
    lines = _lines_of_panels(overview)
    across = max(map(len, lines))
    names = 0.065 * max(len(row_title(row)) for row in rows)
    height = len(lines) * (0.75 + 0.17 * len(rows)) + 0.5
    figure = Figure((max(6.5, 0.4 + names + 1.45 * across), height))
    grid = figure.subplots(len(lines), across, sharey=True, squeeze=False)
    several = len({column.benchmark for column in columns}) > 1
    for line, panels in zip(lines, grid, strict=True):
        for number, axes in zip(line, panels, strict=False):
            column = columns[number]
            title = column.title if column.key == MEAN else f"→ {column.title}"
            title = column.title if "→" in column.title else title
            titles = [column.group] * (several and bool(column.group))
            titles += [title] * (not titles or column.header != column.group)
            axes.set_title("\n".join(titles), fontsize=8)
            _draw(axes, rows, number)
        for spare in panels[len(line) :]:
            spare.remove()
    grid[0, 0].set_yticks(range(len(rows)), list(map(row_title, rows)))
    grid[0, 0].set_ylim(len(rows) - 0.5, -0.5)
    kinds = dict.fromkeys(row.sees for row in rows)
    marker = {"marker": "o", "linestyle": "", "markersize": 4}
    legend(figure, {HEADINGS[k]: Line2D([], [], color=COLOURS[k], **marker) for k in kinds})  # type: ignore[arg-type]
    figure.suptitle("Accuracy on the target (%), with a scale for each panel", fontsize=9)
    has_bars = any(score.deviation for row in rows for score in row.scores)
    bars = " A bar is the standard deviation over seeds." * has_bars
    return picture(figure, "accuracy", f"Each method's accuracy on the target.{bars}")


def _lines_of_panels(overview: Overview) -> list[list[int]]:
    """Arrange the columns' numbers in lines. If they need several, a benchmark starts one."""
    columns = overview.columns
    numbers = range(len(columns))
    groups = [list(own) for _, own in groupby(numbers, lambda n: columns[n].benchmark)]
    if len(columns) <= ACROSS or len(groups) == len(columns):
        groups = [list(numbers)]
    elif not columns[-1].benchmark:  # The overall mean needs no line of its own.
        groups[-2:] = [groups[-2] + groups[-1]]
    lines = []
    for own in groups:
        length = math.ceil(len(own) / math.ceil(len(own) / ACROSS))
        lines += [own[start : start + length] for start in range(0, len(own), length)]
    return lines


def _draw(axes: Axes, rows: Sequence[Row], column: int) -> None:
    for height, row in enumerate(rows):
        score, colour = row.scores[column], COLOURS[row.sees]
        if score.mean is not None:
            fill = "white" if row.source else colour
            axes.plot(score.mean, height, "o", color=colour, markerfacecolor=fill, markersize=4)
        elif score != NO_SCORE:  # Its text says why it has no mean.
            label = axes.text(0.5, height, score.text, transform=axes.get_yaxis_transform())
            label.set(color="0.45", fontsize=6, ha="center", va="center")
        if score.mean is not None and score.deviation:
            ends = (score.mean - score.deviation, score.mean + score.deviation)
            axes.hlines(height, *ends, color=colour, linewidth=1)
    axes.grid(axis="y", color="0.92")
    axes.tick_params(axis="y", length=0)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.margins(x=0.12)
    axes.set_axisbelow(True)
