"""Downloading a model by its open_clip tag, timm name or hub repository."""

import re
from contextlib import suppress
from pathlib import Path

from harness.embeddings.checkpoints import ALIASES, DEMO, SMALL_SUFFIXES, Checkpoint
from harness.embeddings.model_folders import (
    LAYOUTS,
    WEIGHT_SUFFIXES,
    file_advice,
    from_folder,
    library_of,
)
from harness.errors import InputError
from harness.extras import require_extra
from harness.spec.fields import HUB
from harness.spec.sweep_file import PIXELS, TIMM
from harness.store.checksums import read_checked, with_checksum
from harness.store.digests import digest
from harness.store.files import cache_folder, write_atomically


def download(model: str) -> Checkpoint:
    """Download a model, and record its paths so that later runs need no network or open_clip."""
    if not (checkpoint := cached_checkpoint(model)):
        checkpoint = _from_hub(model) if model.startswith((HUB, TIMM)) else from_tag(model)
        with suppress(OSError):  # A model can be served with a read-only cache.
            write_atomically(_record_path(model), with_checksum(checkpoint.model_dump_json()))
    return checkpoint


def cached_checkpoint(model: str) -> Checkpoint | None:
    """Return a model that was downloaded before, if its files are still there."""
    try:
        checkpoint = Checkpoint.model_validate(read_checked(_record_path(model).read_bytes())[0])
    except (OSError, ValueError):
        return None
    paths = (checkpoint.files | checkpoint.tokenizer).values()
    return checkpoint if all(path.is_file() for path in paths) else None


def _record_path(model: str) -> Path:
    return cache_folder() / "checkpoints" / f"{digest(model)}.json"


def _from_hub(model: str) -> Checkpoint:
    from huggingface_hub import snapshot_download

    library, repository = library_of(model), model.removeprefix(TIMM).removeprefix(HUB)
    if not model.removeprefix(TIMM).startswith(HUB):
        from harness.embeddings import image_only

        repository = image_only.repository(repository)
    for weights in LAYOUTS[library][1]:
        patterns = [weights, *(f"*{suffix}" for suffix in SMALL_SUFFIXES)]
        try:
            folder = Path(snapshot_download(repository, allow_patterns=patterns))
        except Exception as error:  # huggingface_hub raises its own, httpx and OS errors
            raise unavailable(model, error) from error
        if (folder / weights).is_file():
            break
    return from_folder(folder, library)


def parse_tag(model: str) -> tuple[str, str]:
    """Split MODEL/TAG into an open_clip architecture and its tag. A file's path is refused."""
    if Path(model).suffix in (*WEIGHT_SUFFIXES, ".pt"):
        raise InputError(file_advice(Path(model)))
    from harness.embeddings import clip

    return clip.parse_name(model, [*ALIASES, DEMO, PIXELS])


def from_tag(model: str, path: Path | None = None) -> Checkpoint:
    """Return the model MODEL/TAG, with the weights at `path` or else with downloaded ones."""
    from harness.embeddings import clip

    architecture, tag = parse_tag(model)
    try:
        path = path or clip.download(architecture, tag)
        tokenizer = clip.download_tokenizer(architecture)
    except Exception as error:  # huggingface_hub, httpx, urllib and OS errors
        raise unavailable(model, error) from error
    if tokenizer:
        require_extra("transformers", f"the tokenizer of {model}")
    files = {f"weights{path.suffix}": path}
    options = clip.options(architecture, tag)
    return Checkpoint(files=files, architecture=architecture, options=options, tokenizer=tokenizer)


def unavailable(model: str, error: Exception) -> InputError:
    """Build the one-line error for a failed model download."""
    cause = str(error).rpartition("Last error: ")[2].strip().partition("\n")[0].partition(". ")[0]
    is_local = re.search("Permission|Read-only|No space|quota|Not a directory", str(error))
    advice = (
        "Set HF_HOME to another folder" if is_local else "Check the connection to huggingface.co"
    )
    return InputError(
        f"the weights of {model} could not be downloaded ({cause or type(error).__name__}). "
        f"{advice}, or copy the model's repository into a folder "
        f"and use {TIMM * model.startswith(TIMM)}local-dir:FOLDER in its place"
    )
