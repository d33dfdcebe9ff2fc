"""Small copies of the images that a figure shows, so that a report needs no data set."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from PIL import ImageOps

from harness.data.splits import Image
from harness.embeddings.decoding import decode
from harness.schema.cell import Cell
from harness.schema.sweep_file import PRECOMPUTED
from harness.store.files import write_atomically
from harness.trials.progress import CellState

SIZE = (112, 112)


def thumbnail(folder: Path, cell: Cell, domain: str, row: int) -> Path:
    """Where the copy of one image of a domain's test part is."""
    return folder / f"{cell.inputs.test[domain]}-{row}.jpg"


def keep_thumbnails(
    states: Iterable[CellState], members: Mapping[str, Sequence[Image]], folder: Path
) -> None:
    """`members` has the images of each block."""
    for state in states:
        cell = state.cell
        if cell.backbone == PRECOMPUTED:
            continue
        for pair in (n for _, found in state.projections for n in found.neighbours):
            for domain, row in ((pair.source, pair.row), (cell.target, pair.nearest)):
                if not (path := thumbnail(folder, cell, domain, row)).exists():
                    image = decode(members[cell.inputs.test[domain]][row].path.read_bytes())
                    ImageOps.pad(image, SIZE, color="white").save(jpeg := io.BytesIO(), "JPEG")
                    write_atomically(path, jpeg.getvalue())
