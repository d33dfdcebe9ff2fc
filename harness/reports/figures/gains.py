"""Forest plots of the chosen method's gains: overall, and by scenario."""

import math
from collections.abc import Iterator, Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import legend, picture
from harness.reports.statistics.comparisons import Gains
from harness.reports.statistics.intervals import Interval
from harness.reports.tables import place_names
from harness.spec.cell import Setting

MAX_SCENARIOS = 60  # with more scenarios, the per-scenario figure is omitted
MAX_COLUMNS = 4
SERIES: dict[Setting, str] = {"default": "Untuned", "tuned": "Tuned"}
NO_BAR = " A marker has no bar if its interval is too wide or is based on one seed."


def overall(gains: Mapping[Setting, Gains]) -> Iterator[Picture]:
    if not (comparisons := [c for own in gains.values() for c in own.rivals]):
        return
    method, rivals = (
        comparisons[0].method.title,
        list(dict.fromkeys(c.rival.title for c in comparisons)),
    )
    figure = Figure((6.5, 1.0 + 0.28 * len(rivals)))
    axes, handles = figure.add_subplot(), {}
    for number, (setting, own) in enumerate(gains.items()):
        lines = {rivals.index(c.rival.title): c.overall for c in own.rivals}
        handles[SERIES[setting]] = _draw(axes, lines, number, len(gains))
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.set_yticks(range(len(rivals)), rivals)
    axes.set(ylim=(len(rivals) - 0.5, -0.5))
    axes.set_xlabel(f"{method} minus the other method, in points of accuracy on the target")
    if len(handles) > 1:
        legend(figure, handles)
    caption = (
        f"{method}'s gain over each other method, with 95% intervals. Right of zero, {method} is "
        "ahead. An interval that crosses zero is inconclusive."
    )
    yield picture(
        figure, "gains", caption + NO_BAR * any(not c.overall.informative for c in comparisons)
    )


def by_scenario(gains: Mapping[Setting, Gains]) -> Iterator[Picture]:
    comparisons = [c for own in gains.values() for c in own.rivals]
    names = place_names(place for c in comparisons for place in c.scenarios) if comparisons else {}
    if not 1 < len(names) <= MAX_SCENARIOS:
        return
    places, rivals = list(names), list(dict.fromkeys(c.rival.title for c in comparisons))
    rows = math.ceil(len(rivals) / MAX_COLUMNS)
    columns = math.ceil(len(rivals) / rows)
    figure = Figure((3.2 + 1.8 * columns, 0.4 + rows * (0.9 + 0.3 * len(places))))
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).flatten()
    for spare in grid[len(rivals) :]:
        spare.remove()
    panels, handles = dict(zip(rivals, grid, strict=False)), {}
    for number, (setting, own) in enumerate(gains.items()):
        for c in own.rivals:
            lines = {places.index(place): found for place, found in c.scenarios.items()}
            handles[SERIES[setting]] = _draw(panels[c.rival.title], lines, number, len(gains))
    for rival, axes in panels.items():
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set(title=f"minus {rival}", xlabel="points", ylim=(len(places) - 0.5, -0.5))
    grid[0].set_yticks(range(len(places)), list(names.values()))
    if len(handles) > 1:
        legend(figure, handles)
    any_without_bar = any(
        not found.informative for c in comparisons for found in c.scenarios.values()
    )
    caption = (
        f"{comparisons[0].method.title}'s gain in each scenario, with uncorrected 95% intervals."
    )
    yield picture(figure, "gains-by-scenario", caption + NO_BAR * any_without_bar)


def _draw(axes: Axes, lines: Mapping[int, Interval], series: int, count: int) -> Line2D:
    """Draw one of `count` series of markers, with a bar for each informative interval."""
    shift, colour = 0.3 * (series - (count - 1) / 2), f"C{series}"
    for line, found in lines.items():
        if found.informative:
            axes.hlines(line + shift, found.low, found.high, color=colour, linewidth=1.2)
    differences, heights = [found.difference for found in lines.values()], list(lines)
    return axes.plot(
        differences, [line + shift for line in heights], "os"[series], color=colour, markersize=4
    )[0]
