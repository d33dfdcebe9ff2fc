"""Plot accuracy against the number of training images for each class."""

from collections.abc import Iterator, Sequence
from math import nan

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.sections.few_shot import shots_curves
from harness.search.progress import CellState


def accuracy_by_shots(states: Sequence[CellState]) -> Iterator[Picture]:
    if not (drawn := list(shots_curves(states))):
        return
    figure, row = panels(len(drawn))
    palette = colours(method.states[0].cell.entry for one in drawn for method, _ in one.rows)
    handles = {}
    for axes, curves in zip(row, drawn, strict=True):
        for method, scores in curves.rows:
            [handles[method.title]] = axes.plot(
                [nan if score.mean is None else score.mean for score in scores],
                "o-" if method.setting == "default" else "o--",
                color=palette[method.states[0].cell.entry],
                markersize=3,
                linewidth=1.2,
            )
        axes.set_xticks(range(len(curves.shots)), curves.shots)
        axes.set(title=curves.place, xlabel="training images for each class and source")
        axes.set_ylabel(f"{curves.measure.lower()} (%)")
    legend(figure, handles, across=4)
    caption = (
        "Accuracy against the number of training images, averaged over scenarios and seeds. The "
        "values on the x-axis are evenly spaced, not to scale."
    )
    yield picture(figure, "shots", caption)
