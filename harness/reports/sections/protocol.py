"""The data, the seeds, the hardware and the libraries with which the results were computed."""

from collections.abc import Iterator, Mapping

import pandas as pd

from harness.reports.frames import per_cell
from harness.spec.manifest import Manifest
from harness.store.versions import main_versions


def protocol(manifest: Manifest, refits: pd.DataFrame) -> Iterator[str]:
    yield from manifest.data
    cells, seeds_of = per_cell(refits), refits.groupby("cell_id").seed.unique()
    for dataset, whole, seeds in dict.fromkeys(
        (c.dataset, None if c.blind else c.whole_target, tuple(seeds_of[cell_id]))
        for cell_id, c in zip(cells.cell_id, cells.cell, strict=True)
    ):
        scored = "all of the target's images" if whole else "the target's test part"
        outside = (
            "a target without images has no OD" if whole is None else f"OD is scored on {scored}"
        )
        yield f"On {dataset}, {outside}. Seeds: {', '.join(map(str, seeds))}."
    for dataset, shots in dict.fromkeys(
        (c.dataset, c.shots) for c in manifest.cells if c.keeps_model
    ):
        if shots:
            yield (
                f"On {dataset}, the methods train on up to {shots} images of each class in each "
                "source. Each seed draws other images, and every method gets the same ones."
            )
    yield from _environment(manifest, refits)


def _environment(manifest: Manifest, refits: pd.DataFrame) -> Iterator[str]:
    """Name the hardware, and the libraries with which the results were computed."""

    def listed(versions: Mapping[str, str]) -> str:
        return ", ".join(f"{name} {version}" for name, version in versions.items())

    results = {result.key: result for own in per_cell(refits).all_results for result in own}
    compute, recorded = manifest.cells[0].compute, [r.versions for r in results.values()]
    libraries = f", with {listed(main_versions(recorded))}" * any(recorded)
    yield f"Run on {compute.device.upper()} in {compute.precision}{libraries}."
    if count := recorded.count({}):
        last = f" That release last ran this sweep with {listed(manifest.versions)}."
        yield (
            f"{count:,} of the {len(recorded):,} results come from an earlier release, which did "
            f"not record each result's libraries.{last * bool(manifest.versions)}"
        )
