"""Plot accuracy against the number of trained parameters, as in the paper's Figure 8b."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from matplotlib.ticker import EngFormatter, NullFormatter

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.tables import REGULAR_SETTINGS, group, mean_on_target
from harness.search.progress import CellState


def accuracy_by_size(states: Sequence[CellState]) -> Iterator[Picture]:
    scored = (s for s in states if s.cell.is_candidate and not s.cell.blind)
    fitted = [s for s in scored if s.refits("default")]
    # The number of sources decides how many augmenters there are.
    kinds = group(fitted, lambda s: (s.cell.dataset, s.cell.backbone, len(s.cell.sources)))
    if not kinds:
        return
    figure, row = panels(len(kinds))
    palette, handles = colours(s.cell.title for s in fitted), {}
    for axes, ((dataset, backbone, sources), cells) in zip(row, kinds.items(), strict=True):
        scenarios = len({s.cell.scenario for s in cells})
        for title, own in group(cells, lambda s: s.cell.title).items():
            for setting in reversed(REGULAR_SETTINGS) if len(own) == scenarios else ():
                if not (score := mean_on_target(own, setting)) or score.mean is None:
                    continue
                refits = (refit for s in own for refit in s.refits(setting).values())
                size = fmean(refit.diagnostics.get("parameters", 0) for refit in refits)
                face = palette[title] if setting == "default" else "none"
                [handles[title]] = axes.plot(
                    size, score.mean, "o", color=palette[title], markerfacecolor=face, markersize=7
                )
        axes.set_xscale("symlog", linthresh=1000, linscale=0.5)
        axes.set_xticks([0, *(10**power for power in range(3, 10))])
        axes.set_xlim(-300, 3 * max(1000, axes.dataLim.x1))
        axes.xaxis.set(major_formatter=EngFormatter(), minor_formatter=NullFormatter())
        axes.set(
            title=f"{dataset}, {backbone}, {sources} source{'s' * (sources > 1)}",
            xlabel="trained parameters",
            ylabel="accuracy on the target (%)",
        )
    legend(figure, handles)
    caption = (
        "Accuracy on the target, averaged over scenarios and seeds, against the number of trained "
        "parameters. Filled markers are untuned, and hollow markers are tuned."
    )
    yield picture(figure, "parameters", caption)
