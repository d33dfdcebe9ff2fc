"""Figures of the transformed source embeddings, as in the paper's Figures 2 to 5."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from harness.labels import unpack
from harness.reports.blocks import Picture
from harness.reports.figures.canvas import colours, picture
from harness.reports.frames import group, per_cell
from harness.reports.thumbnails import thumbnail
from harness.spec.cell import Cell
from harness.store.ledger import Projection

Views = Sequence[tuple[str, Projection]]


def extended_domains(
    refits: pd.DataFrame, classes: Mapping[str, Sequence[str]], thumbnails: Path
) -> Iterator[Picture]:
    cells = per_cell(refits)
    viewed = group(cells[cells.projections.astype(bool)], "dataset")
    for number, (dataset, own) in enumerate(viewed.items(), start=1):
        pairs = zip(own.cell, own.projections, strict=True)
        drawn = sorted(pairs, key=lambda pair: not pair[0].views[0].raw)  # raw embeddings first
        legends = dict.fromkeys(
            view.legend for one, _ in drawn for view in one.views if view.legend
        )
        cell, views = drawn[0][0], [view for _, projections in drawn for view in projections]
        where = f"{dataset}, {cell.backbone}, {cell.scenario}, untuned"
        caption = (
            "t-SNE of the sources' test images in their extended domains, and of the target's "
            f"test images (crosses), coloured by domain and by class: {where}. Each panel is a "
            "separate t-SNE map, in which only the closeness of points is meaningful."
        )
        caption = " ".join([caption, *legends])
        yield picture(_maps(cell, views, classes[dataset]), f"tsne-{number}", caption)
        caption = (
            "Source images (top), and the target image nearest to each one's augmented embedding: "
            f"{where}. A red frame marks a different class. The percentage is the share of all "
            "source test images whose nearest target image has the same class. The examples are "
            "evenly spaced in the test set, not selected."
        )
        try:
            nearest = _nearest(cell, views, classes[dataset], thumbnails)
        except OSError:  # no thumbnails: embeddings were precomputed, or the sweep stopped early
            continue
        yield picture(nearest, f"nearest-{number}", caption)


def _maps(cell: Cell, views: Views, classes: Sequence[str]) -> Figure:
    figure = Figure((2.2 * len(views) + 1.5, 4.8))
    grid = figure.subplots(2, len(views), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, column in zip(grid, ("domain", "label"), strict=True):
        handles = {}
        for axes, (title, projection) in zip(row, views, strict=True):
            points = pd.DataFrame(projection.points)
            palette = colours(points[column] if column == "domain" else sorted(points[column]))
            for key, colour in palette.items():
                own = points[points[column] == key]
                for domain, dots in reversed(list(own.groupby("domain", sort=False))):
                    marker = "x" if domain == cell.target else "o"
                    [handles[key if column == "domain" else classes[key]]] = axes.plot(
                        dots.x, dots.y, marker, color=colour, markersize=2.5, markeredgewidth=0.6
                    )
            axes.set_title(title if column == "domain" else "")
            axes.spines[:].set(visible=True, color="0.8")
        row[-1].legend(
            handles.values(),
            handles.keys(),
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            markerscale=2,
        )
    return figure


def _nearest(cell: Cell, views: Views, classes: Sequence[str], thumbnails: Path) -> Figure:
    labels = {domain: unpack(packed) for domain, packed in cell.inputs.labels.items()}
    queries = views[0][1].neighbours
    rows = [("Source image", [(query.source, query.row) for query in queries])]
    rows += [
        (f"{title}\n{found.same_class:.1f}%", [(cell.target, n.nearest) for n in found.neighbours])
        for title, found in views
    ]
    figure = Figure((1.1 * len(queries) + 1.4, 1.15 * len(rows)))
    grid = figure.subplots(len(rows), len(queries), subplot_kw={"xticks": [], "yticks": []})
    for line, (title, images) in zip(grid, rows, strict=True):
        line[0].set_ylabel(
            title, rotation=0, horizontalalignment="right", verticalalignment="center"
        )
        for axes, query, (domain, row) in zip(line, queries, images, strict=True):
            with Image.open(thumbnail(thumbnails, cell, domain, row)) as image:
                axes.imshow(image)
            label = labels[domain][row]
            wrong = label != labels[query.source][query.row]
            axes.spines[:].set(visible=True, color="red" if wrong else "0.8", linewidth=1 + wrong)
            name = classes[label] if domain == cell.target else f"{domain}\n{classes[label]}"
            axes.set_title(name, fontsize=7, pad=3)
    return figure
