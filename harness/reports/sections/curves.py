"""Tables of accuracy against the number of training images, and against one parameter's value."""

from collections.abc import Iterator

import pandas as pd

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.sections.evidence import marked
from harness.reports.statistics.comparisons import difference
from harness.reports.statistics.curves import Curve, sensitivity_curves, shots_curves
from harness.reports.statistics.scores import mean_score
from harness.reports.tables import file_words, separate_by_target_use, titled_rows

SHOTS = (
    "The columns give the number of training images for each class and source. Each entry is the "
    "mean over the scenarios ± the standard deviation over seeds, and each seed draws other images."
)
SENSITIVITY = (
    "Accuracy on the target as one parameter varies, with the others at their defaults. These are "
    "test scores. Model selection does not use them, and picking a value from them amounts to "
    "tuning on the target. The last row is the mean difference from the defaults. The 95% "
    "intervals of one table hold simultaneously, and those in bold exclude zero."
)


def few_shot_tables(refits: pd.DataFrame) -> Iterator[Block]:
    for found in shots_curves(refits):
        cells, titles = [c.cell for c in found.curves], [c.title for c in found.curves]
        rows = titled_rows(cells, [curve.scores for curve in found.curves], titles)
        rows = separate_by_target_use(cells, rows)
        yield Heading(2, f"{found.measure} (%) with few images: {found.place}")
        name = ["shots", *file_words(cells[0]), *["sources"] * cells[0].blind]
        yield Table(["Method", *found.shots], rows, f"{found.measure} in percent. {SHOTS}", name)
        yield Paragraph(f"{SHOTS} The rest of this report is about the last column.")


def sensitivity(refits: pd.DataFrame) -> Iterator[Block]:
    for number, curve in enumerate(sensitivity_curves(refits)):
        if not number:
            yield from (Heading(2, "Sensitivity"), Paragraph(SENSITIVITY))
        rows = [
            [scenario, *(mean_score(own[v]).text if v in own else "–" for v in curve.values)]
            for scenario, own in curve.points.items()
        ]
        rows.append(["Minus the defaults", *(_gain(curve, value) for value in curve.values)])
        yield Heading(3, f"{curve.place}: {curve.method} by {curve.parameter}")
        name = ["curve", curve.place, curve.method, curve.parameter]
        yield Table(["Scenario", *curve.values], rows, SENSITIVITY, name)


def _gain(curve: Curve, value: str) -> str:
    points = pd.concat(own[value] for own in curve.points.values() if value in own)
    found = difference(points, curve.defaults, len(curve.values))
    return marked(found) if found else "–"
