"""Classify images with a model that a sweep saved, and print CSV: path, class, probability."""

import argparse
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness.cli.command import exit_status
from harness.data.names import fold, printable
from harness.errors import InputError, abridge
from harness.reports.spreadsheet import FORMULA_STARTS, csv_lines


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m harness.predict",
        description=__doc__,
        epilog="Exit status: 0 done, 1 some images could not be read, 2 bad input.",
    )
    parser.add_argument("model", metavar="MODEL", type=Path, help="a folder in runs/*/models/")
    parser.add_argument(
        "images", metavar="IMAGES", nargs="+", type=Path, help="files, and folders at any depth"
    )
    parser.add_argument(
        "--accuracy",
        action="store_true",
        help="take each image's class from its folder, and report the accuracy on stderr",
    )
    parser.add_argument("--backbone", help="where the model's backbone is now: local-dir:FOLDER")
    parser.add_argument(
        "--domain", help="the images' domain, if not the target; only adapted zero-shot cares"
    )
    parser.add_argument(
        "--method",
        metavar="FILE.py:CLASS",
        help="your own method, if the model's classifier is a class that it defines",
    )
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    from harness.models.predictor import Predictor  # Here, so that --help does not wait for torch.

    folder = arguments.model.expanduser()
    predictor = Predictor(folder, arguments.backbone, arguments.domain, arguments.method)
    paths, classes = _image_files(arguments.images), predictor.model.classes
    spellings = (classes, predictor.about.class_folders)
    truth = _labels(paths, *spellings) if arguments.accuracy else {}
    assert predictor.encoder  # so that its problems come before any output

    print(end=csv_lines([("path", "class", "probability")]))
    right = read = 0
    for path, answer in zip(paths, predictor.classify(paths), strict=True):
        if isinstance(answer, str):
            print(f"{printable(str(path))}: skipped ({answer})", file=sys.stderr)
            continue
        label = int(answer.argmax())
        # So that it stays a path, where CSV would put an apostrophe before it.
        shown = "./" * str(path).startswith(FORMULA_STARTS) + printable(str(path))
        print(end=csv_lines([(shown, classes[label], f"{answer[label]:.4f}")]))
        right, read = right + (truth.get(path) == label), read + 1
    if truth and read:
        print(f"Accuracy: {100 * right / read:.2f}% ({right:,} of {read:,})", file=sys.stderr)
    return read == len(paths)


def _image_files(given: Sequence[Path]) -> list[Path]:
    from harness.data.discovery import SUFFIXES, files_in

    paths, problems = [], []
    for path in (path.expanduser() for path in given):
        files = sorted(files_in(path))
        others = Counter(f.suffix or "none" for f in files if f.suffix.lower() not in SUFFIXES)
        if others:
            counts = abridge(f"{count:,} {suffix}" for suffix, count in others.most_common())
            print(f"{path}: passed over for their suffix: {printable(counts)}", file=sys.stderr)
        found = [path] if path.is_file() else [f for f in files if f.suffix.lower() in SUFFIXES]
        paths += found
        if not found:
            problems.append(f"{path}: {'has no images' if path.is_dir() else 'is not there'}")
    if problems:
        raise InputError(*problems)
    return paths


def _labels(paths: Sequence[Path], *spellings: Sequence[str]) -> dict[Path, int]:
    """By the nearest folder above each image that has the name of a class."""
    known = {fold(name): label for names in spellings for label, name in enumerate(names)}
    labels = {}
    for path in paths:
        for folder in path.absolute().parent.parts:
            if fold(folder) in known:
                labels[path] = known[fold(folder)]
    if strays := [str(path) for path in paths if path not in labels]:
        raise InputError(
            f"--accuracy: no class folder ({abridge(spellings[-1])}) holds {abridge(strays, 3)}"
        )
    return labels


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly
    sys.exit(main())
