"""Plot accuracy against the number of training images for each class."""

from collections.abc import Iterator
from math import nan

import pandas as pd

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.statistics.curves import shots_curves


def accuracy_by_shots(refits: pd.DataFrame) -> Iterator[Picture]:
    if not (drawn := list(shots_curves(refits))):
        return
    figure, row = panels(len(drawn))
    palette = colours(curve.cell.entry for one in drawn for curve in one.curves)
    handles = {}
    for axes, found in zip(row, drawn, strict=True):
        for curve in found.curves:
            [handles[curve.title]] = axes.plot(
                [nan if score.mean is None else score.mean for score in curve.scores],
                "o-" if curve.setting == "default" else "o--",
                color=palette[curve.cell.entry],
                markersize=3,
                linewidth=1.2,
            )
        axes.set_xticks(range(len(found.shots)), found.shots)
        axes.set(title=found.place, xlabel="training images for each class and source")
        axes.set_ylabel(f"{found.measure.lower()} (%)")
    legend(figure, handles, across=4)
    caption = (
        "Accuracy against the number of training images, averaged over scenarios and seeds. The "
        "values on the x-axis are evenly spaced, not to scale."
    )
    yield picture(figure, "shots", caption)
