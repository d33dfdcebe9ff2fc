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
    from harness.data.detect.proposal import Proposal

COLUMNS = ("path", "label", "domain", "split", "folder", "image")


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
        "--layout",
        metavar="TEMPLATE",
        action="append",
        help='the paths in FOLDER, such as "{domain}/{split}/{class}/*" (default: detected)',
    )
    parser.add_argument(
        "--ignore",
        metavar="PATTERN",
        action="append",
        help='files or folders to leave out, such as "*_mask.png"',
    )
    parser.add_argument(
        "--table",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="a CSV, JSON Lines or Parquet file of labels, or one for each split (default: those "
        "in FOLDER, if its folders are not the classes)",
    )
    parser.add_argument(
        "--column",
        metavar="KEY=NAME",
        type=_column,
        action="append",
        default=[],
        help="the table's column for the path, label, domain, split or image, or the folder in "
        "which its paths start (default: guessed)",
    )
    arguments = parser.parse_args(argv)
    if arguments.layout and arguments.table:
        parser.error("give either --layout or --table")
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
    from harness.data.detect.prompts import guess_prompts
    from harness.data.detect.proposal import propose
    from harness.embeddings.resolving import check_name
    from harness.pipeline import data_summary
    from harness.pipeline.plan import make_plan
    from harness.pipeline.resources import gather_images
    from harness.spec.dataset import Dataset
    from harness.spec.documents import parse_document
    from harness.spec.loading import Sweep, validate
    from harness.spec.sweep_file import Backbone, SweepFile
    from harness.store.files import write_atomically

    if not (folder := arguments.folder.expanduser()).is_dir():
        raise InputError(f"{folder}: is not a folder")
    path = (arguments.output or Path(f"{folder.resolve().name}.yaml")).expanduser()
    if path.exists():
        raise InputError(f"{path}: already exists; move it, or choose another path with --output")
    given = {key: value for key in ("layout", "ignore") if (value := getattr(arguments, key))}
    start = validate(Dataset, {"name": "data", "root": folder.resolve(), **given}, "--")
    tables = [table.expanduser().resolve() for table in arguments.table]
    proposal = propose(start, arguments.target, tables, dict(arguments.column))
    target = _target(proposal, arguments.target, folder)
    noun = next((table.domain for table in proposal.spec.table or ()), None) or "domain"
    prompts = guess_prompts(dict.fromkeys(filter(None, [*proposal.domains, target])), noun)
    prompts |= {target: arguments.prompt} if target and arguments.prompt else {}
    check_name(backbone := Backbone(model=arguments.backbone))
    text = starter.sweep_text(path, proposal, prompts, target, backbone.model)

    # Run the sweep's own checks before writing the file.
    file = validate(SweepFile, parse_document(text, str(path)), "", path.parent.absolute())
    plan = make_plan(Sweep(file.name, {folder: file}))
    found = gather_images(plan, terminal.Terminal(), screen=_without_unreadable)[file.dataset.name]
    if target and "domain" not in dict(arguments.column):
        _refuse_target_in_sources(found, proposal, target)
    terminal.say(f"Read {folder} as:", starter.description_text(proposal.spec, path), "")
    terminal.say(*data_summary.describe(found), *data_summary.samples(found))
    terminal.say(f"Classes: {abridge(found.classes, 30)}.")
    guessed = [domain for domain in prompts if not (arguments.prompt and domain == target)]
    terminal.warn(*data_summary.warnings(found), *_warnings(found, proposal, target, guessed))
    write_atomically(path, text)
    terminal.say("", f"Wrote {path}. Check its description and its prompts, and then run:", "")
    terminal.say(f"    landa sweep {shlex.quote(str(path))}")
    return True


def _target(proposal: "Proposal", given: str | None, folder: Path) -> str | None:
    """Return the target as the data spells it, after checking that there is also a source."""
    from harness.spec.names import normalise_name

    domains = list(proposal.domains)
    target = given and {normalise_name(d): d for d in domains}.get(normalise_name(given), given)
    if len({*domains, target or domains[0]}) < 2:
        raise InputError(
            f"{folder}: has one domain, {domains[0]}. Name another to adapt to, which needs "
            'no images: --target night --prompt "a photo of a {} at night"'
        )
    if not any(is_trained for domain, is_trained in proposal.domains.items() if domain != target):
        others = abridge(domain for domain in domains if domain != target)
        raise InputError(f"{folder}: has no source; there are only test images of {others}")
    return target


def _refuse_target_in_sources(found: "ImageSet", proposal: "Proposal", target: str) -> None:
    """Raise if a folder's name or a table says that a source's image is the target's."""
    from harness.spec.names import normalise_name

    name = normalise_name(target)
    for image in (image for image in found.images if image.domain != target):
        shown = f"{image.path}: would be trained on, as an image of {image.domain}"
        if image.path in proposal.marked:
            table, column = proposal.marked[image.path]
            raise InputError(
                f"{shown}, but has the target, {target}, in the column {column} of {table.name}. "
                f"Say which column has the domains, as in --table {shlex.quote(str(table))} "
                f"--column domain={shlex.quote(column)}"
            )
        folders = list(map(normalise_name, Path(found.relative(image.path)).parent.parts))
        # If the target has images of its own, a class may just have the same name.
        is_class = bool(found.of(target)) and normalise_name(found.labels[image.label]) == name
        if folders.count(name) > is_class:
            raise InputError(
                f"{shown}, but is in a folder named after the target. Say where the domains are, "
                'as in --layout "{class}/{domain}/**" or --table FILE --column domain=NAME, or '
                "give the target another name"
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


def _warnings(
    found: "ImageSet", proposal: "Proposal", target: str | None, guessed: Sequence[str]
) -> Iterator[str]:
    """Yield warnings about init's own choices. `guessed` are the domains with guessed prompts."""
    from harness.data.detect.names import variant_kind
    from harness.data.detect.prompts import known_prompt
    from harness.data.tree import Folder, count_files

    yield from proposal.notes
    root = Folder(found.root)
    unread = root.subfolders.keys() - {found.relative(i.path).split("/")[0] for i in found.images}
    counts = {name: count_files(root.path / name) for name in sorted(unread)}
    if unused := [f"{name} ({n:,} file{'s' * (n != 1)})" for name, n in counts.items() if n]:
        yield f"Nothing is read from these folders: {abridge(unused, 20)}."
    if split_names := [d for d in proposal.domains if variant_kind(d) and d != target]:
        yield f"These domains are trained on, but are named like a split: {abridge(split_names)}."
    if vague := [domain for domain in guessed if not known_prompt(domain)]:
        yield (
            f"These names do not say how their images look: {abridge(vague, 20)}. "
            "Describe that in their prompts."
        )


if __name__ == "__main__":
    sys.exit(main())
