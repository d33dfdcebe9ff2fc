"""Plot each study's best score so far, relative to the defaults, against the trial number."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.ticker import MaxNLocator

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.frames import first_cell, group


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
            scores = study.score[study.trial == range(len(study))].fillna(0)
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
