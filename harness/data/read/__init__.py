"""Reading a data set as its description says, into one table of images. Nothing is guessed."""

from collections.abc import Collection, Iterator
from pathlib import Path

from harness.data.read.cell_values import value_key
from harness.data.read.found import Found, Remarks
from harness.data.read.lists import list_files, read_lists
from harness.data.read.locating import Locator, located
from harness.data.read.tables import listed_in
from harness.data.read.templates import matcher, read_files, relative
from harness.data.tree import Folder
from harness.errors import InputError
from harness.spec.dataset import Dataset


def read(spec: Dataset, root: Folder, used: Collection[str], remarks: Remarks) -> list[Found]:
    """Return the images of the domains that have a prompt, or of all domains if none has.

    The lists of the domains in `used` must be complete. Other domains are read if they are there.
    """
    ignore, found = matcher(spec.ignore or ()), dict[Path, Found]()
    spellings = {value_key(domain): domain for domain in spec.prompts}
    domains: dict[str, str] = {"": ""}
    for image in _images(spec, root, used, remarks):
        if spec.ignore and ignore.search(relative(image.path, root.path)):
            continue
        if image.domain not in domains:
            domains[image.domain] = spellings.setdefault(value_key(image.domain), image.domain)
        image = image._replace(domain=domains[image.domain])
        if (earlier := found.setdefault(image.path, image)) != image:
            first, second = (" ".join(filter(None, one[1:])) for one in (earlier, image))
            raise InputError(
                f"{image.path}: the description gives it both as {first} and as {second}; narrow "
                "a template or a list, or leave the file out with dataset.ignore"
            )
    return list(found.values())


def _images(
    spec: Dataset, root: Folder, used: Collection[str], remarks: Remarks
) -> Iterator[Found]:
    for files in spec.layout or ():
        yield from (own := list(read_files(root, files, spec.prompts)))
        if not own and (files.domain or "") in ("", *used):
            remarks.warnings.append(f"dataset.layout: {files.path} matches no image.")
    for table in spec.table or ():
        yield from located(listed_in(table, spec, remarks), Locator(root, table), table.source)
    if lists := spec.lists:
        yield from read_lists(lists, list_files(lists, spec.prompts, used), Locator(root, lists))
