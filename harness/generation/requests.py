"""Working out which restyled images are missing, and generating them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.data.collection import ImageSet
from harness.errors import InputError
from harness.generation import generators
from harness.generation.images import Pair
from harness.generation.restyler import RestyleRequest
from harness.spec.cell import Compute
from harness.spec.names import as_tuple, fill_prompt, safe_filename
from harness.store.digests import digest
from harness.store.files import write_atomically


def unfinished_pairs(pairs: Iterable[Pair], images: Mapping[str, ImageSet]) -> list[list[Pair]]:
    """Return the distinct pairs that still need images, grouped by their generator's folder.

    Raises if a folder would mix images made with different settings. `images` holds the data sets
    loaded so far, which are checked for changes since their images were generated.
    """
    unique: dict[tuple[Path, str], Pair] = {}
    for pair in sorted(pairs, key=lambda pair: -pair.spec.per_pair):
        data = images.get(pair.dataset.name)
        if pair.is_finished and (not data or pair.covers(data)):
            continue
        for domain in (pair.source, pair.target):
            if safe_filename(domain) != domain:
                raise InputError(f"dataset.prompts: {domain} cannot be the name of a folder")
        first = unique.setdefault((pair.folder, pair.source), pair)
        if {first.settings, (pair.progress or pair).settings} != {pair.settings}:
            raise InputError(
                f"{pair.folder}: is for images made with other settings, prompts or splits; "
                "delete it, or give this method another generated.folder"
            )
    batches: dict[Path, list[Pair]] = {}
    for pair in unique.values():
        batches.setdefault(pair.folder.parent, []).append(pair)
    return list(batches.values())


def generate_missing(
    pairs: Sequence[Pair],
    data: ImageSet,
    compute: Compute,
    apply: Callable[[Any, Iterable[RestyleRequest], bool], Generator[tuple[str, bytes | None]]],
    progress: Callable[[int, int], None],
) -> None:
    """Generate the missing images of `pairs`, and record each pair as finished.

    `apply` builds a restyler on each worker, with a GPU or without, and applies it to the requests.
    """
    wanted = [(path, pair, i) for pair in pairs for path, i in pair.wanted(data).items()]
    missing = [(path, pair, image) for path, pair, image in wanted if not path.exists()]

    def requests() -> Iterator[RestyleRequest]:
        for path, pair, image in missing:
            seed = int(digest(pair.spec.seed, pair.target, image.digest)[:8], 16)
            prompts = as_tuple(pair.dataset.prompts[pair.target])
            prompt = fill_prompt(prompts[seed % len(prompts)], data.classes[image.label])
            yield RestyleRequest(str(path), image.path.read_bytes(), prompt, seed, data.pixel_range)

    if missing:
        build = generators.loader(pairs[0].spec, compute)
        progress(done := len(wanted) - len(missing), len(wanted))
        with closing(apply(build, requests(), compute.device == "cuda")) as made:
            for index, (path, png) in enumerate(made):
                # Reserve the folders only after the first result, so that settings that fail to run
                # do not reserve them.
                for pair in pairs if index == 0 else ():
                    pair.record()
                if png:
                    write_atomically(Path(path), png)
                progress(done := done + 1, len(wanted))
    for pair in pairs:
        pair.record(data)
