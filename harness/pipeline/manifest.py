"""Build the manifest, so that the report can be written without the sweep's data."""

from collections.abc import Iterator, Sequence

from harness.pipeline import data_summary
from harness.pipeline.embedding import Prepared
from harness.pipeline.kept import Limited
from harness.reports.results import splits_csv
from harness.spec.manifest import Manifest, save_manifest
from harness.store.files import write_atomically
from harness.store.workdir import Workdir


def build_manifest(
    prepared: Prepared, previous: Manifest | None = None, cells: Sequence[Limited] = ()
) -> Manifest:
    """Describe the sweep with `cells`, which by default are the prepared ones.

    The `previous` manifest describes the data of any cell that this run has not loaded.
    """
    plan, cells = prepared.resources.plan, cells or [(cell, None) for cell in prepared.cells]
    notes, classes = list(_notes(prepared)), {n: s.classes for n, s in prepared.images.items()}
    repeated = dict.fromkeys(cell.dataset for cell in prepared.cells if cell.repetition)
    notes += [data_summary.describe_fixed_tests(prepared.images[name]) for name in repeated]
    data = [
        *(line for found in prepared.images.values() for line in data_summary.describe(found)),
        *(data_summary.describe_repetitions(prepared.images[name]) for name in repeated),
        *map(data_summary.describe_generated, prepared.generated),
        *_zero_shot_checks(prepared, passed=True),
    ]
    if previous and any((c.dataset, c.backbone) not in prepared.embedded for c, _ in cells):
        notes, classes = [*previous.notes, *notes], previous.classes | classes
        data = list(dict.fromkeys([*previous.data, *data]))
    return Manifest(
        name=plan.name,
        notes=tuple(dict.fromkeys(filter(None, notes))),
        data=tuple(data),
        classes=classes,
        compare=plan.compare,
        main_comparisons=plan.main_comparisons,
        versions=previous.versions if previous else {},
        cells=tuple(cell for cell, _ in cells),
        trial_limits={number: limit for number, (_, limit) in enumerate(cells) if limit},
        left_out=len(plan.cells) - len(cells) if plan.only else 0,
        entries=plan.entry_hashes,
    )


def save_records(prepared: Prepared, manifest: Manifest, workdir: Workdir) -> None:
    """Write the manifest and the split of every data set."""
    for dataset, found in prepared.images.items():
        for number in {0} | {c.repetition for c in prepared.cells if c.dataset == dataset}:
            path = workdir.splits(manifest.name, dataset, number)
            write_atomically(path, splits_csv(found.for_repetition(number)))
    save_manifest(manifest, workdir.manifest(manifest.name))


def _zero_shot_checks(prepared: Prepared, passed: bool) -> list[str]:
    checks = (group.check for group in prepared.embedded.values())
    return [check.sentence for check in checks if check and check.passed == passed]


def _notes(prepared: Prepared) -> Iterator[str]:
    yield from _zero_shot_checks(prepared, passed=False)
    yield from (warning for group in prepared.embedded.values() for warning in group.warnings)
    for part in prepared.resources.plan.parts:
        yield part.file.note
        yield from (f"{label}: {b.note}" for label, b in part.backbones.items() if b.note)
    yield from prepared.resources.plan.warnings
    for found in prepared.images.values():
        yield from data_summary.warnings(found)
