"""Saving and loading of manifests, including those written by earlier releases."""

from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.spec.manifest import FORMAT, Manifest
from harness.store.checksums import read_checked, with_checksum
from harness.store.files import require_format, write_atomically
from landa import METHODS


def save_manifest(manifest: Manifest, path: Path) -> None:
    write_atomically(path, with_checksum(manifest.model_dump_json(indent=1)))


def load_manifest(path: Path) -> Manifest:
    try:
        document, checked = read_checked(path.read_bytes())
        require_format(document["format"], FORMAT, path)
        if not checked and document["format"] != 1:
            raise ValueError("the manifest has lost its checksum")
        for cell in document["cells"]:
            if "entry" not in cell:
                _add_declarations(cell)
        return Manifest.model_validate(document)
    except FileNotFoundError:
        raise InputError(f"{path}: not found; run the sweep first, or check --workdir") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path}: is damaged; run the sweep again to rewrite it") from None


def _add_declarations(cell: dict[str, Any]) -> None:
    """Fill in the method's declared properties, which the first release did not store in a cell."""
    control, point = cell["control"], cell.get("point")
    suffix = f", {point['parameter']} = {point['value']}" if point else ""
    cell["entry"] = control["of"] if control else cell["label"].removesuffix(suffix)
    if not (kind := METHODS.get(cell["method"])):
        return
    cell["description"] = kind.description if cell["entry"] == cell["method"] else ""
    cell["reads_images"], cell["reads_prompts"] = kind.reads_images, kind.reads_prompts
    cell["templates"] = kind.prompts
    for declared in kind.controls:
        if control and control["changed"] == declared.changed:
            control["ingredient"] = declared.ingredient
    for view in cell["views"]:
        for ablation in kind.ablations:
            if not view["raw"] and view["changed"] == ablation.changed:
                view["legend"] = ablation.legend
