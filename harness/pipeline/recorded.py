"""Load a sweep as it last ran, which needs only its manifest."""

from collections.abc import Sequence
from pathlib import Path

from harness.errors import InputError
from harness.pipeline.plan import make_plan
from harness.spec.loading import load_sweep
from harness.spec.manifest import Manifest, load_manifest
from harness.store.workdir import Workdir


def name_of(reference: str, assignments: Sequence[str], workdir: Workdir) -> str:
    """Return the name of a sweep, given its file, or its name if it is shipped or has run."""
    try:
        return load_sweep(reference, assignments).name
    except InputError:
        if Path(reference).is_file() or not workdir.run(Path(reference).name).is_dir():
            raise
        return Path(reference).name


def load_recorded(
    reference: str, assignments: Sequence[str], workdir: Workdir
) -> tuple[Manifest, list[str]]:
    """Return the manifest of a sweep, and a warning if its file may have changed since it ran.

    `reference` is a sweep file or a shipped sweep, or else the name of a sweep that has run.
    """
    try:
        sweep = load_sweep(reference, assignments)
    except InputError:
        if Path(reference).is_file() or not workdir.manifest(Path(reference).name).is_file():
            raise
        return _without_sweep_file(workdir.manifest(Path(reference).name), assignments), []
    manifest = load_manifest(workdir.manifest(sweep.name))
    if compare := next((file.compare for file in sweep.parts.values() if file.compare), None):
        manifest = manifest.with_compare(compare)
    shown = f"This shows {sweep.name} as it last ran."
    try:
        plan = make_plan(sweep)
    except InputError as error:  # such as a missing file of embeddings
        return manifest, [f"{shown} It could not run now: {error.args[0]}"]
    if manifest.matches(plan.cells) and manifest.main_comparisons == plan.main_comparisons:
        return manifest, []
    return manifest, [
        f"{shown} The sweep file, --set or the methods' code have changed since. Only `compare` "
        "can be changed without running the sweep again."
    ]


def _without_sweep_file(path: Path, assignments: Sequence[str]) -> Manifest:
    manifest = load_manifest(path)
    for key, _, value in (assignment.partition("=") for assignment in assignments):
        if key.strip() != "compare":
            raise InputError(f"--set {key}: only compare can be set without the sweep file")
        manifest = manifest.with_compare(value.strip())
    return manifest
