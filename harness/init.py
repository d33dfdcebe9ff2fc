"""Inspect a folder of images, summarise its contents, and write a sweep file for it."""

import argparse
import shlex
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.command import run_command
from harness.errors import InputError, abridge

if TYPE_CHECKING:
    from harness.data.collection import ImageSet
    from harness.data.survey import Layout

COLUMNS = ("path", "label", "domain", "split")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="landa init", description=__doc__)
    parser.add_argument(
        "folder",
        metavar="FOLDER",
        type=Path,
        help="a folder laid out as <domain>/<class>/<image>, the folder of a single domain, "
        "or a folder of images with a table of labels",
    )
    parser.add_argument(
        "--target",
        metavar="NAME",
        help="the domain to adapt to, which needs no images (default: each domain in turn)",
    )
    parser.add_argument(
        "--prompt", help='a description of the target, such as "a photo of a {} at night"'
    )
    parser.add_argument("--backbone", default="ViT-B/16", help="default: %(default)s")
    parser.add_argument(
        "--output",
        metavar="FILE",
        type=Path,
        help="the sweep file to write (default: ./<folder's name>.yaml)",
    )
    parser.add_argument(
        "--table",
        metavar="FILE",
        type=Path,
        help="a CSV or Parquet file of labels (default: one in FOLDER, if its folders are not the "
        "classes)",
    )
    parser.add_argument(
        "--column",
        metavar="KEY=NAME",
        type=_column,
        action="append",
        default=[],
        help=f"the table's column for one of {', '.join(COLUMNS)} (default: guessed)",
    )
    arguments = parser.parse_args(argv)
    if arguments.column and not arguments.table:
        parser.error("--column needs a --table")
    if arguments.prompt and not (arguments.target and "{}" in arguments.prompt):
        parser.error("--prompt needs {} where the class name goes, and a --target to describe")
    return run_command(lambda: _run(arguments))


def _column(text: str) -> tuple[str, str]:
    key, _, name = map(str.strip, text.partition("="))
    if key not in COLUMNS or not name:
        raise argparse.ArgumentTypeError(f"write KEY=NAME, where KEY is in {', '.join(COLUMNS)}")
    return key, name


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.cli import starter, terminal
    from harness.data import description
    from harness.data.guessed_prompts import guess_prompts
    from harness.data.table_survey import survey
    from harness.embeddings.checkpoints import check_name
    from harness.pipeline.plan import make_plan
    from harness.pipeline.resources import gather_images
    from harness.spec.documents import parse_document
    from harness.spec.loading import Sweep, validate
    from harness.spec.sweep_file import Backbone, SweepFile
    from harness.store.files import write_atomically

    folder, table = arguments.folder.expanduser(), arguments.table and arguments.table.expanduser()
    layout = survey(folder, arguments.target, table, dict(arguments.column))
    if layout.refusal:
        raise InputError(layout.refusal)
    path = (arguments.output or Path(f"{folder.resolve().name}.yaml")).expanduser()
    if path.exists():
        raise InputError(f"{path}: already exists; move it, or choose another path with --output")
    target = _target(layout, arguments.target, folder)
    noun = layout.table.domain if layout.table else None
    prompts = guess_prompts(
        dict.fromkeys(filter(None, [*layout.domains, target])), noun or "domain"
    )
    prompts |= {target: arguments.prompt} if target and arguments.prompt else {}
    check_name(backbone := Backbone(model=arguments.backbone))
    text = starter.sweep_text(path, layout, prompts, target, backbone.model)

    # Run the sweep's own checks before writing the file.
    file = validate(SweepFile, parse_document(text, str(path)), "", path.parent.absolute())
    plan = make_plan(Sweep(file.name, {folder: file}))
    found = gather_images(plan, terminal.Terminal(), screen=_without_unreadable)[file.dataset.name]
    if target and "domain" not in dict(arguments.column):
        _refuse_target_in_sources(found, layout, target)
    if layout.table:
        named = (f"{key} from {name}" for key in COLUMNS if (name := getattr(layout.table, key)))
        terminal.say(f"Read {layout.table.source.name}: {', '.join(named)}.")
    terminal.say(*description.describe(found), f"Classes: {abridge(found.classes, 30)}.")
    guessed = [domain for domain in prompts if not (arguments.prompt and domain == target)]
    terminal.warn(*description.warnings(found), *_warnings(layout, target, guessed))
    write_atomically(path, text)
    terminal.say("", f"Wrote {path}. Check its prompts, and then run:", "")
    terminal.say(f"    landa sweep {shlex.quote(str(path))}")
    return True


def _target(layout: "Layout", given: str | None, folder: Path) -> str | None:
    """Return the target as the data spells it, after checking that there is also a source."""
    from harness.spec.names import normalise_name

    spellings = {normalise_name(domain): domain for domain in layout.domains}
    target = given and spellings.get(normalise_name(given), given)
    if len({*layout.domains, target or layout.domains[0]}) < 2:
        raise InputError(
            f"{folder}: has one domain, {layout.domains[0]}. Name another to adapt to, which needs "
            'no images: --target night --prompt "a photo of a {} at night"'
        )
    if not set(layout.domains) - {target, *layout.test_only}:
        raise InputError(
            f"{folder}: has no source; there are only test images of {abridge(layout.test_only)}"
        )
    return target


def _refuse_target_in_sources(found: "ImageSet", layout: "Layout", target: str) -> None:
    """Raise if a folder's name or an unread table says that a source's image is the target's."""
    from harness.spec.names import normalise_name

    name = normalise_name(target)
    for image in (image for image in found.images if image.domain != target):
        shown = f"{image.path}: would be trained on, as an image of {image.domain}"
        if table := layout.target_files.get(image.path):
            raise InputError(
                f"{shown}, but {table.name} says that it is of the target, {target}. Move the "
                "target's images to a folder of their own, or read the labels and domains from a "
                "table, with --table"
            )
        folders = list(map(normalise_name, Path(found.relative(image.path)).parent.parts))
        # If the target has images of its own, a class may just have the same name.
        is_class = bool(found.of(target)) and normalise_name(found.labels[image.label]) == name
        if folders.count(name) > is_class:
            raise InputError(
                f"{shown}, but is in a folder named after the target. Arrange the images as "
                "<domain>/<class>/, give the domains in a table (--table FILE --column "
                "domain=NAME), or give the target another name"
            )


def _without_unreadable(found: "ImageSet") -> "ImageSet":
    from harness.cli import terminal
    from harness.embeddings.decoding import why_unreadable

    reasons = dict[str, str]()
    with terminal.ProgressBars() as bars, ThreadPoolExecutor() as threads:
        progress = bars.counter("Reading the images")
        errors = threads.map(why_unreadable, found.images)
        for done, (image, reason) in enumerate(zip(found.images, errors, strict=True), start=1):
            reasons |= {image.digest: reason} if reason else {}
            progress(done, len(found.images))
    return found.without(reasons)


def _warnings(layout: "Layout", target: str | None, guessed: Sequence[str]) -> Iterator[str]:
    """Yield warnings about init's own choices. `guessed` are the domains with guessed prompts."""
    from harness.data.guessed_prompts import known_prompt
    from harness.data.parts import variant_kind
    from harness.spec.names import normalise_name

    yield from layout.warnings
    unused = [
        f"{name} ({count:,} file{'s' * (count != 1)})"
        for name, count in layout.others.items()
        if count or normalise_name(name) != normalise_name(target or "")
    ]
    if unused:
        yield f"Skipped because they have no images in class folders: {abridge(unused, 20)}."
    split_names = [d for d in layout.domains if variant_kind(d) and d != target]
    if split_names and not layout.table:
        yield (
            "These folders are used as domains and trained on, but are named like a split: "
            f"{abridge(split_names)}."
        )
    if vague := [domain for domain in guessed if not known_prompt(domain)]:
        yield (
            f"These names do not say how their images look: {abridge(vague, 20)}. "
            "Describe that in their prompts."
        )


if __name__ == "__main__":
    sys.exit(main())
