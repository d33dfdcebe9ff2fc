"""Classify images with a saved model, and print CSV: path, class, probability, label."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.cli.command import run_command
from harness.cli.model_arguments import add_model_arguments, image_files
from harness.errors import InputError, abridge


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="landa predict",
        description=__doc__,
        epilog="Exit status: 0 done, 1 some images could not be read, 2 bad input.",
    )
    add_model_arguments(parser)
    parser.add_argument(
        "--accuracy",
        action="store_true",
        help="take each image's class from its folder, and report the accuracy on stderr",
    )
    parser.add_argument(
        "--top-k",
        metavar="K",
        type=int,
        help="add the K most probable classes, as the columns class_1, probability_1, ...",
    )
    parser.add_argument(
        "--min-probability",
        metavar="P",
        type=float,
        help="abstain, by leaving the class empty, if its probability is below P (0 to 1)",
    )
    parser.add_argument(
        "--domain",
        help="the images' domain, if it is not the target; most models treat all alike",
    )
    arguments = parser.parse_args(argv)
    if arguments.top_k is not None and arguments.top_k < 1:
        parser.error("--top-k must be 1 or more")
    if arguments.min_probability is not None and not 0 <= arguments.min_probability <= 1:
        parser.error("--min-probability must be from 0 to 1, such as 0.8")
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.models.predictor import Predictor
    from harness.models.ranking import UNCALIBRATED, Ranking, Tally
    from harness.reports.render.spreadsheet import FORMULA_STARTS, csv_lines, keep_number
    from harness.spec.names import printable

    folder, cache = arguments.model.expanduser(), not arguments.no_cache
    predictor = Predictor(folder, arguments.backbone, arguments.domain, arguments.method, cache)
    paths, classes = image_files(arguments.images), predictor.classes
    spellings = (classes, predictor.about.class_folders, predictor.labels)
    truth = _labels(arguments.images, paths, *spellings) if arguments.accuracy else {}
    ranking = Ranking(classes, predictor.labels, arguments.top_k, arguments.min_probability)
    if ranking.min_probability is not None and predictor.model.temperature is None:
        print(f"--min-probability: {UNCALIBRATED}", file=sys.stderr)

    tally, n_read = Tally(ranking), 0
    for index, (path, output) in enumerate(zip(paths, predictor.classify(paths), strict=True)):
        if index == 0:  # Not before, so that an error in loading the backbone precedes any output.
            print(end=csv_lines([("path", *ranking.columns)]))
        if isinstance(output, str):
            print(f"{printable(str(path))}: skipped ({output})", file=sys.stderr)
            continue
        # The CSV writer puts an apostrophe before text that looks like a spreadsheet formula.
        # Prefixing "./" avoids that and keeps the path valid.
        shown = "./" * str(path).startswith(FORMULA_STARTS) + printable(str(path))
        fields = (f"{v:.4f}" if isinstance(v, float) else v for v in ranking.row(output))
        print(end=csv_lines([(shown, *map(keep_number, fields))]))
        n_read += 1
        if truth:
            tally.add(output, truth[path])
    for line in tally.lines():
        print(line, file=sys.stderr)
    return n_read == len(paths)


def _labels(
    given: Sequence[Path], paths: Sequence[Path], *spellings: Sequence[str]
) -> dict[Path, int]:
    """Label each image by its nearest folder that is named after a class, within those `given`.

    A given folder is itself a class only if it has no class folders. A given file has the class of
    the folder that it is in.
    """
    from harness.spec.names import normalise_name

    known = {normalise_name(name): label for names in spellings for label, name in enumerate(names)}

    def nearest(folders: Sequence[str]) -> int | None:
        return next((known[n] for n in map(normalise_name, folders[::-1]) if n in known), None)

    tops = {top.expanduser(): list[Path]() for top in given}
    for path in paths:
        for top in filter(tops.__contains__, (path, *path.parents)):
            tops[top].append(path)
    labels: dict[Path, int] = {}
    for top, own in tops.items():
        found = {path: nearest(path.relative_to(top).parent.parts) for path in own}
        if set(found.values()) == {None}:
            folder = os.path.abspath(top if top.is_dir() else top.parent)  # noqa: PTH100 (no links)
            found = dict.fromkeys(own, nearest([Path(folder).name]))
        labels |= {path: label for path, label in found.items() if label is not None}
    if unlabelled := [str(path) for path in paths if path not in labels]:
        raise InputError(
            f"--accuracy: no class folder ({abridge(spellings[-1])}) holds {abridge(unlabelled, 3)}"
        )
    return labels


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Exit quietly when piped into `head`.
    sys.exit(main())
