"""Count the recommended models' predictions by their true and their predicted class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.labels import unpack
from harness.search.recommendation import Recommendation, to_use
from harness.spec.cell import Cell
from harness.spec.manifest import Manifest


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


def confusions_of(
    manifest: Manifest, recommendations: Sequence[Recommendation]
) -> Iterator[Confusions]:
    """Yield those of each recommended model: on its target, or else on held-out source images."""
    for one in to_use(recommendations):
        assert one.result
        cell, held_out = one.cell, one.result.calibration
        if not cell.blind:
            true = unpack(cell.inputs.labels[cell.target])
            pairs = pd.DataFrame(
                {"true": true, "predicted": unpack(one.result.predictions[cell.target])}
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
