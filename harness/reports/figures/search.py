"""Plot each study's best score so far, relative to the defaults, against the trial number."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from matplotlib.ticker import MaxNLocator

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.tables import group
from harness.search.progress import CellState


def progress(states: Sequence[CellState]) -> Iterator[Picture]:
    regular = (s for s in states if not s.cell.is_oracle)
    searched = [s for s in regular if s.done("search") > 1 and s.search[0].accuracy]
    if not (methods := group(searched, lambda s: s.cell.title)):
        return
    figure, row = panels(len(methods))
    palette, handles = colours(s.cell.target for s in searched), {}
    for axes, (title, studies) in zip(row, methods.items(), strict=True):
        for study in studies:
            scores = [trial.score or 0.0 for trial in takewhile(lambda t: t.result, study.search)]
            best = [score - scores[0] for score in accumulate(scores, max)]
            [handles[f"→ {study.cell.target}"]] = axes.plot(
                best, drawstyle="steps-post", color=palette[study.cell.target], linewidth=1.2
            )
        axes.set(title=title, xlabel="trial", ylabel="points above the defaults")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, handles)
    caption = (
        "Search progress: the best selection score so far, with one line per study. The score is "
        "measured on the sources, and a gain there may not carry over to the target."
    )
    yield picture(figure, "search", caption)
