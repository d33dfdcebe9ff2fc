"""Refuse the texts that a text encoder would cut short, often before the class name.

The check is apart from the encoder, because the cache may hold the embedding of a cut text.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.embeddings.checkpoints import Checkpoint, read_files
from harness.embeddings.encoder import unpacked
from harness.errors import InputError
from harness.store.digests import digest
from harness.store.files import cache_folder, write_atomically


def cut_texts(checkpoint: Checkpoint, texts: Sequence[str]) -> str | None:
    """Describe the texts that are too long for a backbone, or return None if there are none."""
    if not texts or not checkpoint.has_text:
        return None
    from harness.embeddings import clip  # open_clip is slow to import.

    files = tuple(checkpoint.small_files.items())
    tokenizer = _tokenizer(files, checkpoint.architecture)
    limit, cut = tokenizer.context_length, clip.too_long(tokenizer, texts)
    if not cut:
        return None
    others = f" So are {len(cut) - 1:,} more." * (len(cut) > 1)
    return (
        f"“{cut[0][:500]}” is too long: the text encoder reads only {limit} tokens, and would drop "
        f"the rest.{others} Shorten the prompt or the class name"
    )


@lru_cache(4)
def _tokenizer(files: tuple[tuple[str, Path], ...], architecture: str | None) -> Any:
    from harness.embeddings import clip

    with unpacked(read_files(dict(files)), "open_clip") as folder:
        return clip.load_tokenizer(folder, architecture)


def require_whole_texts(checkpoint: Checkpoint, backbone: str, texts: Sequence[str]) -> None:
    """Raise if a sweep's texts are too long. Those that fit are not checked again in later runs."""
    passed = cache_folder() / "prompts" / digest(checkpoint.fingerprint(), sorted(set(texts)))
    if not texts or passed.exists():
        return
    if problem := cut_texts(checkpoint, texts):
        raise InputError(
            f"backbone {backbone}: {problem}. A long description can be a list of short prompts"
        )
    write_atomically(passed, "")
