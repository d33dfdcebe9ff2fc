"""Plot target accuracy against a parameter's value, and target error against the training step."""

from collections.abc import Iterator

import pandas as pd

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.frames import fits_of, group
from harness.reports.statistics.curves import sensitivity_curves
from harness.reports.tables import place_names

MAX_PANELS = 36


def sensitivity(refits: pd.DataFrame) -> Iterator[Picture]:
    drawn = list(sensitivity_curves(refits[refits.complete]))[:MAX_PANELS]
    if not drawn:
        return
    figure, row = panels(len(drawn))
    palette, handles = colours(scenario for curve in drawn for scenario in curve.points), {}
    titles = place_names((curve.place, curve.method) for curve in drawn)
    for axes, curve in zip(row, drawn, strict=True):
        for scenario, own in curve.points.items():
            scores = pd.DataFrame(list(point.accuracy) for point in own.values())
            handles[scenario] = axes.errorbar(
                [curve.values.index(value) for value in own],
                scores.mean(axis=1),
                scores.std(axis=1).fillna(0),
                fmt="o-",
                color=palette[scenario],
                markersize=3,
                linewidth=1.2,
            )
        axes.set_xticks(range(len(curve.values)), curve.values)
        axes.set(title=titles[curve.place, curve.method], xlabel=curve.parameter)
        axes.set_ylabel("accuracy on the target (%)")
    legend(figure, handles, across=2)
    caption = (
        "Sensitivity to one parameter at a time: the mean and standard deviation over seeds. The "
        "values on the x-axis are evenly spaced, not to scale."
    )
    yield picture(figure, "sensitivity", caption)


def convergence(refits: pd.DataFrame) -> Iterator[Picture]:
    untuned = refits[refits.is_candidate & refits.complete & (refits.setting == "default")]
    has_steps = untuned.result.map(lambda result: result.convergence).astype(bool)
    traced = untuned[untuned.cell_id.isin(untuned.cell_id[has_steps])]
    places = group(traced, "place")
    if not (titles := place_names(list(places)[:MAX_PANELS])):
        return
    figure, row = panels(len(titles), across=2 if len(titles) == 4 else 3)
    palette, handles = colours(traced.title), {}
    for axes, (place, title) in zip(row, titles.items(), strict=True):
        for cell, results, _ in fits_of(places[place]):
            errors = 100 - pd.DataFrame(result.convergence for result in results.values())
            colour = palette[cell.title]
            axes.fill_between(
                errors.columns, errors.min(), errors.max(), color=colour, alpha=0.2, lw=0
            )
            [handles[cell.title]] = axes.plot(errors.mean(), color=colour, linewidth=1.2)
        axes.set(title=title, xlabel="step", ylabel="error on the target (%)")
        axes.set_ylim(bottom=0)
    legend(figure, handles)
    caption = (
        "Convergence of the untuned methods: the mean error over seeds, and its range. The tables "
        "report the last step, even if an earlier step was better."
    )
    yield picture(figure, "convergence", caption)
