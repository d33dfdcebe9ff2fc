"""Where a recommended model goes wrong: its confusion matrix and its worst classes."""

from collections.abc import Iterator, Sequence

from harness.reports.blocks import Block, Heading, Paragraph, Picture, Table
from harness.reports.statistics.confusions import Confusions, confusions_of
from harness.reports.tables import file_words, named_data
from harness.search.recommendation import Recommendation
from harness.spec.manifest import Manifest

WORST_CLASSES = 5


def mistakes(manifest: Manifest, recommendations: Sequence[Recommendation]) -> Iterator[Block]:
    for number, found in enumerate(confusions_of(manifest, recommendations), 1):
        cell = found.cell
        if number == 1:
            yield Heading(2, "Where the recommended model goes wrong")
        yield Heading(3, f"{named_data(cell.title, cell.backbone)}, for {cell.scenario}")
        if (found.recall == 100).all():
            yield Paragraph(f"{found.images} It gets all of them right.")
            continue
        yield Paragraph(f"{found.images} These are the classes that it gets wrong most often.")
        yield _worst_classes(found).named("mistakes", *file_words(cell, with_scenario=True))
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
