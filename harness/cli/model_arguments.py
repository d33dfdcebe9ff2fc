"""The arguments of the commands that apply a saved model to images."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness.errors import InputError, abridge


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, IMAGES, and the options that say how to load the model."""
    parser.add_argument("model", metavar="MODEL", type=Path, help="a folder in runs/*/models/")
    parser.add_argument(
        "images",
        metavar="IMAGES",
        nargs="+",
        type=Path,
        help="image files, or folders to search recursively",
    )
    parser.add_argument(
        "--no-cache",
        action="store_true",
        help="neither read the embedding cache nor add these images to it",
    )
    parser.add_argument(
        "--backbone", help="the new location of the model's backbone, as local-dir:FOLDER"
    )
    parser.add_argument(
        "--method",
        metavar="FILE.py:CLASS",
        help="your own method; needed if its code defines the model's classifier class",
    )


def image_files(given: Sequence[Path]) -> list[Path]:
    """List the image files in `given`, and say on stderr which other files are left out."""
    from harness.data.tree import SUFFIXES, Folder
    from harness.spec.names import printable

    paths, problems = [], []
    for path in (path.expanduser() for path in given):
        folders = list(Folder(path).walk())
        for folder in folders:
            folder.require_readable()
        files = sorted(folder.path / name for folder in folders for name in folder.files)
        others = Counter(f.suffix or "none" for f in files if f.suffix.lower() not in SUFFIXES)
        if others:
            counts = abridge(f"{count:,} {suffix}" for suffix, count in others.most_common())
            print(
                f"{path}: skipped files with these suffixes: {printable(counts)}", file=sys.stderr
            )
        found = [path] if path.is_file() else [f for f in files if f.suffix.lower() in SUFFIXES]
        paths += found
        if not found:
            problems.append(f"{path}: {'has no images' if path.is_dir() else 'is not there'}")
    if problems:
        raise InputError(*problems)
    return paths
