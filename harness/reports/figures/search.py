"""Plot the trials' selection scores, against the trial's number and against each parameter."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.frames import cells_of, first_cell, group


def progress(trials: pd.DataFrame) -> Iterator[Picture]:
    has_baseline = trials.cell_id[(trials.trial == 0) & (trials.state != "failed")]
    searched = trials[trials.cell_id.isin(has_baseline) & trials.cell_id.duplicated(keep=False)]
    searched = searched[~searched.is_oracle]
    if not (methods := group(searched, "title")):
        return
    figure, row = panels(len(methods))
    palette, handles = colours(searched.target), {}
    for axes, (title, own) in zip(row, methods.items(), strict=True):
        for study in group(own, "cell_id").values():
            # A line ends at the first trial that has not finished.
            scores = study.score[study.trial == list(range(len(study)))].fillna(0)
            best, target = list(scores.cummax() - scores.iloc[0]), first_cell(study).target
            [handles[f"→ {target}"]] = axes.plot(
                best, drawstyle="steps-post", color=palette[target], linewidth=1.2
            )
        axes.set(title=title, xlabel="trial", ylabel="points above the defaults")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, handles)
    caption = (
        "Search progress: the best selection score so far, with one line per study. The score is "
        "measured on the sources, and a gain there may not carry over to the target."
    )
    yield picture(figure, "search", caption)


def scores_by_parameter(trials: pd.DataFrame) -> Iterator[Picture]:
    """Draw a figure for each method, with a panel for each parameter that it searched."""
    searched = trials[trials.has_space & trials.keeps_model & (trials.state != "failed")]
    for number, (title, own) in enumerate(group(searched, "title").items(), 1):
        studies = [study for study in group(own, "cell_id").values() if study.trial.iloc[0] == 0]
        if not studies:
            continue
        with_gains = pd.concat(study.assign(gain=_gains(study)) for study in studies)
        yield _by_parameter(with_gains, title, f"search-parameters-{number}")


def _gains(study: pd.DataFrame) -> list[float]:
    """Each trial's score minus the defaults'. One that was stopped is compared on its folds."""
    defaults = study.iloc[0]
    return [
        fmean(value - defaults.result.accuracy[fold] for fold, value in result.accuracy.items())
        if result.pruned
        else score - defaults.score
        for result, score in zip(study.result, study.score, strict=True)
    ]


def _by_parameter(trials: pd.DataFrame, title: str, file: str) -> Picture:
    space = {name: values for cell in cells_of(trials) for name, values in cell.space.items()}
    figure, row = panels(len(space))
    kinds: dict[str, tuple[Any, dict[str, Any]]] = {
        "stopped early": (trials.state == "pruned", {"c": "none", "edgecolors": "0.6", "s": 12}),
        "complete": (trials.state == "complete", {"c": "tab:blue", "s": 12}),
        "winner": (trials.winner, {"c": "tab:red", "marker": "*", "s": 70}),
    }
    handles = {}
    for axes, (name, values) in zip(row, space.items(), strict=True):
        given = {trial: own[name] for trial, own in trials.params.items() if name in own}
        x = _positions(axes, pd.Series(given, dtype=object), values)
        axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        for kind, (chosen, style) in kinds.items():
            if len(shown := x[chosen[x.index]]):
                handles[kind] = axes.scatter(shown, trials.gain[shown.index], **style)
        axes.set_xlabel(name)
    for axes in row[::3]:
        axes.set_ylabel("points above the defaults")
    figure.suptitle(title)
    legend(figure, handles)
    caption = (
        f"{title}: each trial's selection score against each searched parameter, over all of its "
        "searches. A trial that was stopped early is compared with the defaults on the folds that "
        "it ran. The other parameters vary too, so only a clear trend means much."
    )
    return picture(figure, file, caption)


def _positions(axes: Axes, given: "pd.Series[Any]", values: Any) -> "pd.Series[Any]":
    """Place a parameter's values on the horizontal axis, and set its scale or its labels."""
    if isinstance(values, dict):
        numbers = pd.to_numeric(given, errors="coerce").dropna()  # A default may be "auto".
        axes.set_xscale("log" if values["log"] else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()  # They would take most of the time to draw.
        if values["log"] and values["high"] < 100 * values["low"]:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        return numbers
    labels = list(dict.fromkeys(map(str, [*values, *given])))
    axes.set_xticks(range(len(labels)), labels)
    axes.set_xlim(-0.5, len(labels) - 0.5)
    return given.map(lambda value: labels.index(str(value)))
