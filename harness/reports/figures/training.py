"""Plot target accuracy against a parameter's value, and target error against the training step."""

from collections.abc import Iterator, Sequence

import pandas as pd

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.sections.curves import curves
from harness.reports.tables import group, place_names
from harness.search.progress import CellState

MAX_PANELS = 36


def sensitivity(states: Sequence[CellState]) -> Iterator[Picture]:
    drawn = list(curves([s for s in states if s.refits("default")]))[:MAX_PANELS]
    if not drawn:
        return
    figure, row = panels(len(drawn))
    palette, handles = colours(scenario for curve in drawn for scenario in curve.points), {}
    titles = place_names((curve.place, curve.method) for curve in drawn)
    for axes, curve in zip(row, drawn, strict=True):
        values = list(map(str, curve.values))
        for scenario, own in curve.points.items():
            scores = pd.DataFrame(
                [refit.accuracy[s.cell.target] for refit in s.refits("default").values()]
                for s in own.values()
            )
            handles[scenario] = axes.errorbar(
                [values.index(value) for value in own],
                scores.mean(axis=1),
                scores.std(axis=1).fillna(0),
                fmt="o-",
                color=palette[scenario],
                markersize=3,
                linewidth=1.2,
            )
        axes.set_xticks(range(len(values)), values)
        axes.set(title=titles[curve.place, curve.method], xlabel=curve.parameter)
        axes.set_ylabel("accuracy on the target (%)")
    legend(figure, handles, across=2)
    caption = (
        "Sensitivity to one parameter at a time: the mean and standard deviation over seeds. The "
        "values on the x-axis are evenly spaced, not to scale."
    )
    yield picture(figure, "sensitivity", caption)


def convergence(states: Sequence[CellState]) -> Iterator[Picture]:
    own = (s for s in states if s.cell.is_candidate)
    traced = [s for s in own if any(refit.convergence for refit in s.refits("default").values())]
    places = group(traced, lambda s: (s.cell.dataset, s.cell.backbone, s.cell.scenario))
    if not (titles := place_names(list(places)[:MAX_PANELS])):
        return
    figure, row = panels(len(titles), across=2 if len(titles) == 4 else 3)
    palette, handles = colours(s.cell.title for s in traced), {}
    for axes, (place, title) in zip(row, titles.items(), strict=True):
        for state in places[place]:
            errors = 100 - pd.DataFrame(r.convergence for r in state.refits("default").values())
            colour = palette[state.cell.title]
            axes.fill_between(
                errors.columns, errors.min(), errors.max(), color=colour, alpha=0.2, lw=0
            )
            [handles[state.cell.title]] = axes.plot(errors.mean(), color=colour, linewidth=1.2)
        axes.set(title=title, xlabel="step", ylabel="error on the target (%)")
        axes.set_ylim(bottom=0)
    legend(figure, handles)
    caption = (
        "Convergence of the untuned methods: the mean error over seeds, and its range. The tables "
        "report the last step, even if an earlier step was better."
    )
    yield picture(figure, "convergence", caption)
