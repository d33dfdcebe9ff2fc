"""A forest plot of the chosen method's gains."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from harness.reports.blocks import Picture
from harness.reports.comparisons import against_rivals
from harness.reports.figures.canvas import legend, picture
from harness.reports.tables import HONEST, SETTING_TITLES, place_names
from harness.trials.standing import Standing

MOST_SCENARIOS = 60  # that are drawn one by one
MOST_ACROSS = 4


def gains(standings: Sequence[Standing], label: str | None) -> Iterator[Picture]:
    by_setting = {setting: against_rivals(standings, label, setting).made for setting in HONEST}
    if not (every := [c for comparisons in by_setting.values() for c in comparisons]):
        return
    rivals = list(dict.fromkeys(c.rival.title for c in every))
    names = place_names(place for comparison in every for place in comparison.scenarios)
    places = list(names) if 1 < len(names) <= MOST_SCENARIOS else []
    rows = math.ceil(len(rivals) / MOST_ACROSS)
    columns = math.ceil(len(rivals) / rows)
    figure = Figure((3.2 + 1.8 * columns, 0.4 + rows * (1.2 + 0.3 * len(places))))
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).flatten()
    for spare in grid[len(rivals) :]:
        spare.remove()
    panels = dict(zip(rivals, grid, strict=False))
    handles = {}
    for number, (setting, comparisons) in enumerate(by_setting.items()):
        for comparison in comparisons:
            lines = {places.index(p): i for p, i in comparison.scenarios.items() if places}
            lines[len(places)] = comparison.overall
            handles[SETTING_TITLES[setting]] = panels[comparison.rival.title].errorbar(
                [found.difference for found in lines.values()],
                [line + 0.3 * number - 0.15 for line in lines],
                xerr=[
                    [found.difference - found.low for found in lines.values()],
                    [found.high - found.difference for found in lines.values()],
                ],
                fmt="os"[number],
                color=f"C{number}",
                markersize=3.5,
                linewidth=1.2,
            )
    for rival, axes in panels.items():
        axes.axhspan(len(places) - 0.5, len(places) + 0.5, color="0.93")
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set(title=f"minus {rival}", xlabel="points", ylim=(len(places) + 0.5, -0.5))
    grid[0].set_yticks(range(len(places) + 1), [*(names[place] for place in places), "Overall"])
    legend(figure, handles)
    caption = (
        f"{every[0].method.title}'s gain on the target over each other method, with the corrected "
        "95% intervals of the tables. An interval that crosses zero is inconclusive."
    )
    yield picture(figure, "gains", caption)
