"""Code shared by the figures: the style, a grid of panels, and export to PNG and PDF."""

import io
import math
from collections.abc import Iterable
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from harness.reports.blocks import Picture

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name may contain dollar signs
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 130,
    "pdf.fonttype": 42,  # TrueType: many publishers refuse matplotlib's default, Type 3
}


def panels(count: int, across: int = 3) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, across), math.ceil(count / across)
    figure = Figure((max(6.5, 3.3 * columns), 2.9 * rows + 0.4))
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def colours(names: Iterable[Any]) -> dict[Any, str]:
    """Give each name a colour of its own, in the order in which the names first appear."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= 20:  # matplotlib's ten default colours, and then a lighter shade of each
        palette = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    else:
        palette = colormaps["turbo"].resampled(len(distinct))(range(len(distinct)))
    return {name: to_hex(colour) for name, colour in zip(distinct, palette, strict=False)}


def legend(figure: Figure, handles: dict[str, Any], across: int = 5) -> None:
    columns = min(len(handles), across)
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=columns)


def picture(figure: Figure, name: str, caption: str) -> Picture:
    figure.savefig(png := io.BytesIO(), format="png", metadata={"Software": None})
    figure.set_layout_engine("none")  # The PDF keeps that layout, which is slow to compute.
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return Picture(name, caption, png.getvalue(), pdf.getvalue())
