"""Which images to restyle, and making those that are not there yet on a pool of Ray actors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from harness.cluster import Cluster
from harness.data.collection import ImageSet
from harness.data.generated import Pair
from harness.data.names import each, fill, plain_name
from harness.errors import InputError
from harness.generation import generators
from harness.generation.restyler import Order
from harness.schema.cell import Compute
from harness.store.digests import digest
from harness.store.files import write_atomically


def unfinished(pairs: Iterable[Pair], images: Mapping[str, ImageSet]) -> list[list[Pair]]:
    """Each once, in a list for each generator. Refuses to mix images of two settings.

    `images` has the data sets that have been looked at, and which may have changed.
    """
    own: dict[tuple[Path, str], Pair] = {}
    for pair in sorted(pairs, key=lambda pair: -pair.spec.per_pair):
        data = images.get(pair.dataset.name)
        if pair.is_finished and (not data or pair.covers(data)):
            continue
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


def fulfil(
    pairs: Sequence[Pair],
    data: ImageSet,
    compute: Compute,
    cluster: Cluster,
    progress: Callable[[int, int], None],
) -> None:
    from harness.cluster.pool import pool_map

    wanted = [(path, pair, i) for pair in pairs for path, i in pair.wanted(data).items()]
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
                    pair.record()
                if png:
                    write_atomically(Path(path), png)
                progress(done := done + 1, len(wanted))
    for pair in pairs:
        pair.record(data)
