"""Thumbnails of the images in the figures, so that a report can be rebuilt without the data set."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from PIL import ImageOps

from harness.data.keys import pixel_range_in
from harness.data.splits import Image
from harness.embeddings.decoding import decode
from harness.search.progress import CellState
from harness.spec.cell import Cell
from harness.store.files import write_atomically

SIZE = (112, 112)


def thumbnail(folder: Path, cell: Cell, domain: str, row: int) -> Path:
    """The path of the thumbnail for one of a domain's test images."""
    return folder / f"{cell.inputs.test[domain]}-{row}.jpg"


def save_thumbnails(
    states: Iterable[CellState], members: Mapping[str, Sequence[Image]], folder: Path
) -> None:
    """Save the missing thumbnails that the figures need. `members` lists each block's images."""
    for state in states:
        cell = state.cell
        if cell.precomputed:
            continue
        for pair in (n for _, found in state.projections for n in found.neighbours):
            for domain, row in ((pair.source, pair.row), (cell.target, pair.nearest)):
                if not (path := thumbnail(folder, cell, domain, row)).exists():
                    file = members[cell.inputs.test[domain]][row]
                    image = decode(file.path.read_bytes(), pixel_range_in(file.digest))
                    ImageOps.pad(image, SIZE, color="white").save(jpeg := io.BytesIO(), "JPEG")
                    write_atomically(path, jpeg.getvalue())
