"""Where a recommended model goes wrong: its confusion matrix and its worst classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.labels import unpack
from harness.reports.blocks import Block, Heading, Paragraph, Picture, Table
from harness.reports.sections.decision import recommended_models
from harness.search.progress import CellState
from harness.spec.cell import Cell
from harness.spec.manifest import Manifest

WORST_CLASSES = 5


@dataclass(frozen=True)
class Confusions:
    """A model's predictions, counted by their true and their predicted class."""

    cell: Cell
    images: str  # which images were classified, and by which fit
    classes: Sequence[str]
    counts: pd.DataFrame  # the columns true, predicted and count, for the pairs that occur

    @property
    def totals(self) -> "pd.Series[int]":
        """The number of images of each class that has any."""
        return self.counts.groupby("true")["count"].sum()

    @property
    def recall(self) -> "pd.Series[float]":
        """The percentage of each class's images that are right, worst first."""
        right = self.counts.query("true == predicted").set_index("true")["count"]
        shares = right.reindex(self.totals.index, fill_value=0) / self.totals
        return (100 * shares).sort_values(kind="stable")


def confusions_of(manifest: Manifest, states: Sequence[CellState]) -> Iterator[Confusions]:
    """Yield those of each recommended model: on its target, or else on held-out source images."""
    for state in recommended_models(states):
        cell, refit = state.cell, state.model and state.model.result
        held_out = state.calibrated or (
            state.winner and state.winner.result and state.winner.result.calibration
        )
        if refit and not cell.blind:
            true = unpack(cell.inputs.labels[cell.target])
            pairs = pd.DataFrame(
                {"true": true, "predicted": unpack(refit.predictions[cell.target])}
            )
            counts = pairs.value_counts().reset_index()
            images = f"The saved model is scored on {len(true):,} test images of {cell.target}."
        elif held_out:
            columns = np.split(unpack(held_out.confusions), 3)
            counts = pd.DataFrame(dict(zip(("true", "predicted", "count"), columns, strict=True)))
            images = (
                f"There are no images of {cell.target}, so {counts['count'].sum():,} source images "
                "are used, each classified by a fit with the same parameters that did not see it."
            )
        else:
            continue
        if classes := manifest.classes.get(cell.dataset):
            yield Confusions(cell, images, classes, counts.sort_values(["true", "predicted"]))


def mistakes(manifest: Manifest, states: Sequence[CellState]) -> Iterator[Block]:
    for number, found in enumerate(confusions_of(manifest, states), 1):
        cell = found.cell
        if number == 1:
            yield Heading(2, "Where the recommended model goes wrong")
        yield Heading(3, f"{cell.title} on {cell.backbone}, for {cell.scenario}")
        if (found.recall == 100).all():
            yield Paragraph(f"{found.images} It gets all of them right.")
            continue
        yield Paragraph(f"{found.images} These are the classes that it gets wrong most often.")
        yield _worst_classes(found)
        if cell.figures:
            yield _matrix(found, f"confusion-{number}")


def _worst_classes(found: Confusions) -> Table:
    rows, wrong = [], found.counts.query("true != predicted")
    worst = found.recall[found.recall < 100].head(WORST_CLASSES)
    for label, recall in zip(worst.index, worst, strict=True):
        _, taken_for, count = wrong[wrong["true"] == label].nlargest(1, "count").iloc[0]
        mistaken = f"{found.classes[taken_for]} ({count:,})"
        rows.append([found.classes[label], f"{found.totals[label]:,}", f"{recall:.1f}", mistaken])
    return Table(["Class", "Images", "Right (%)", "Most often taken for"], rows, found.images)


def _matrix(found: Confusions, name: str) -> Picture:
    from harness.reports.figures import styled  # matplotlib is slow to import
    from harness.reports.figures.confusion import confusion_matrix

    with styled():
        return confusion_matrix(found, name)
