"""Build the manifest, so that the report can be written without the sweep's data."""

from collections.abc import Iterator

from harness.data import description
from harness.errors import InputError
from harness.pipeline.embedding import Prepared
from harness.reports.results import splits_csv
from harness.spec.manifest import Manifest, load_manifest, save_manifest
from harness.spec.plan import Plan
from harness.store.digests import digest
from harness.store.files import write_atomically
from harness.store.workdir import Workdir


def build_manifest(prepared: Prepared) -> Manifest:
    plan = prepared.resources.plan
    data = [
        *(line for found in prepared.images.values() for line in description.describe(found)),
        *map(description.describe_generated, prepared.generated),
        *_zero_shot_checks(prepared, passed=True),
    ]
    return Manifest(
        name=plan.name,
        notes=tuple(dict.fromkeys(note for note in _notes(prepared) if note)),
        data=tuple(data),
        classes={dataset: found.classes for dataset, found in prepared.images.items()},
        compare=plan.compare,
        main_comparisons=plan.main_comparisons,
        cells=tuple(prepared.cells),
        entries=_entries(plan),
    )


def with_earlier_versions(manifest: Manifest, workdir: Workdir) -> Manifest:
    """Keep the versions that an earlier release recorded for the whole sweep, for its results."""
    try:
        earlier = load_manifest(workdir.manifest(manifest.name))
    except InputError:
        return manifest
    return manifest.model_copy(update={"versions": earlier.versions})


def _entries(plan: Plan) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for part in plan.parts:
        for label, backbone in part.backbones.items():
            # Leave out a key that is not set, so that earlier manifests have the same hashes.
            unset = set() if part.dataset.pixel_range else {"pixel_range"}
            dataset = part.dataset.model_dump(mode="json", exclude=unset)
            entries = (dataset, backbone.model, backbone.resize)
            found.setdefault(part.dataset.name, {})[label] = digest(*entries)
    return found


def save_records(prepared: Prepared, manifest: Manifest, workdir: Workdir) -> None:
    """Write the manifest and the split of every data set."""
    for dataset, found in prepared.images.items():
        path = workdir.splits(manifest.name, dataset)
        write_atomically(path, splits_csv(found))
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
        yield from description.warnings(found)
