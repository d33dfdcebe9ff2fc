"""Plot accuracy against the number of trained parameters, as in the paper's Figure 8b."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd
from matplotlib.ticker import EngFormatter, NullFormatter

from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, legend, panels, picture
from harness.reports.frames import group
from harness.reports.statistics.scores import REGULAR_SETTINGS, mean_score


def accuracy_by_size(refits: pd.DataFrame) -> Iterator[Picture]:
    untuned = refits.cell_id[refits.complete & (refits.setting == "default")]
    fitted = refits[refits.is_candidate & ~refits.blind & refits.cell_id.isin(untuned)]
    # The number of sources decides how many augmenters there are.
    fitted = fitted.assign(source_count=[len(cell.sources) for cell in fitted.cell])
    if not (kinds := group(fitted, ["dataset", "backbone", "source_count"])):
        return
    figure, row = panels(len(kinds))
    palette, handles = colours(fitted.title), {}
    for axes, ((dataset, backbone, sources), kind) in zip(row, kinds.items(), strict=True):
        for title, method in group(kind, "title").items():
            for setting in reversed(REGULAR_SETTINGS):
                own = method[method.setting == setting]
                if (score := mean_score(own, cases=kind.scenario.nunique())).mean is None:
                    continue
                size = fmean(result.diagnostics.get("parameters", 0) for result in own.result)
                face = palette[title] if setting == "default" else "none"
                [handles[title]] = axes.plot(
                    size, score.mean, "o", color=palette[title], markerfacecolor=face, markersize=7
                )
        axes.set_xscale("symlog", linthresh=1000, linscale=0.5)
        axes.set_xticks([0, *(10**power for power in range(3, 10))])
        axes.set_xlim(-300, 3 * max(1000, axes.dataLim.x1))
        axes.xaxis.set(major_formatter=EngFormatter(), minor_formatter=NullFormatter())
        axes.set(
            title=f"{dataset}, {backbone}, {sources} source{'s' if sources > 1 else ''}",
            xlabel="trained parameters",
            ylabel="accuracy on the target (%)",
        )
    legend(figure, handles)
    caption = (
        "Accuracy on the target, averaged over scenarios and seeds, against the number of trained "
        "parameters. Filled markers are untuned, and hollow markers are tuned."
    )
    yield picture(figure, "parameters", caption)
