"""Which images to restyle, and making those that are not there yet on a pool of Ray actors."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from harness.cluster import Cluster
from harness.digests import digest
from harness.downloads.staging import plain_name
from harness.errors import InputError
from harness.generation import generators
from harness.generation.restyler import Order
from harness.images.collection import ImageSet
from harness.images.generated import STEM, Pair
from harness.images.splits import Image
from harness.names import each, fill
from harness.schema.manifest import Compute
from harness.storage import write_atomically


def unfinished(pairs: Iterable[Pair]) -> list[list[Pair]]:
    """Each once, in a list for each generator. Refuses to mix images of two settings."""
    own: dict[tuple[Path, str], Pair] = {}
    for pair in (pair for pair in pairs if not pair.is_finished):
        for domain in (pair.source, pair.target):
            if plain_name(domain) != domain:
                raise InputError(f"dataset.prompts: {domain} cannot be the name of a folder")
        first = own.setdefault((pair.folder, pair.source), pair)
        if {first.settings, (pair.progress or pair).settings} != {pair.settings}:
            raise InputError(
                f"{pair.folder}: is for images made with other settings, prompts or splits; "
                "delete it, or give this method another generated.folder"
            )
    batches: dict[Path, list[Pair]] = {}
    for pair in own.values():
        batches.setdefault(pair.folder.parent, []).append(pair)
    return list(batches.values())


def originals(data: ImageSet, source: str, count: int) -> list[Image]:
    """Training images, from each class in turn. A larger count only adds to them."""
    unique = {i.digest: i for i in data.images if (i.domain, i.part) == (source, "train")}
    seen: Counter[int] = Counter()
    turns = {}
    for content, image in sorted(unique.items()):
        turns[content] = seen[image.label]
        seen[image.label] += 1
    return [unique[content] for content in sorted(turns, key=turns.__getitem__)[:count]]


def fulfil(
    pairs: Sequence[Pair],
    data: ImageSet,
    compute: Compute,
    cluster: Cluster,
    progress: Callable[[int, int], None],
) -> None:
    from harness.cluster.pool import pool_map

    wanted = [
        (
            pair.folder
            / plain_name(data.folders[i.label])
            / pair.source
            / f"{i.digest[:STEM]}.png",
            pair,
            i,
        )
        for pair in pairs
        for i in originals(data, pair.source, pair.spec.per_pair)
    ]
    lacking = [(path, pair, image) for path, pair, image in wanted if not path.exists()]

    def orders() -> Iterator[Order]:
        for path, pair, image in lacking:
            seed = int(digest(pair.spec.seed, pair.target, image.digest)[:8], 16)
            prompts = each(pair.dataset.prompts[pair.target])
            prompt = fill(prompts[seed % len(prompts)], data.classes[image.label])
            yield Order(str(path), image.path.read_bytes(), prompt, seed)

    if lacking:
        build = generators.loader(pairs[0].spec, compute)
        progress(done := len(wanted) - len(lacking), len(wanted))
        with closing(pool_map(cluster, build, orders(), compute.device == "cuda")) as made:
            for place, (path, png) in enumerate(made):
                # Not before a first image: settings that cannot run must not claim the folder.
                for pair in pairs if place == 0 else ():
                    pair.record(0)
                if png:
                    write_atomically(Path(path), png)
                progress(done := done + 1, len(wanted))
    for pair in pairs:
        pair.record(pair.spec.per_pair)
