"""Adapt a saved model to unlabelled images of its target, and save the result as a new model."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from harness.cli.command import run_command
from harness.cli.model_arguments import add_model_arguments, image_files
from harness.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="landa adapt",
        description=__doc__,
        epilog="Exit status: 0 done, 1 done without some unreadable images, 2 bad input.",
    )
    add_model_arguments(parser)
    parser.add_argument(
        "--output",
        metavar="FOLDER",
        type=Path,
        help="the new model's folder (default: MODEL's name and -adapted, in the current folder)",
    )
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.models.adapting import adapt_saved_model, is_unused
    from harness.models.predictor import Predictor
    from landa.model import CARD

    folder = arguments.model.expanduser()
    name = f"{folder.resolve().name}-adapted"
    outputs: Iterable[Path] = (Path(name + f"-{n}" * (n > 1)) for n in count(1))
    if arguments.output:
        outputs = [output := arguments.output.expanduser()]
        if not is_unused(output) and not (output / CARD).is_file():
            raise InputError(f"{output}: exists, and is not empty; give another --output")
    predictor = Predictor(
        folder, arguments.backbone, None, arguments.method, not arguments.no_cache
    )
    outcome = adapt_saved_model(predictor, image_files(arguments.images), outputs)
    for line in (*outcome.skipped, *(f"Warning: {caution}" for caution in outcome.cautions)):
        print(line, file=sys.stderr)
    if outcome.support:
        print(
            f"Adapted to {outcome.images:,} different images, which changed the predicted class of "
            f"{outcome.changed:,} of them. The new model is in {outcome.folder}.\n"
            "It is usually more confident than the original, so choose any --min-probability again."
        )
    else:
        print(f"Not adapted: the model in {outcome.folder} predicts as the original does.")
    return not outcome.skipped


if __name__ == "__main__":
    sys.exit(main())
