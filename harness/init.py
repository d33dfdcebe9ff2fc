"""Inspect a folder of images, summarise its contents, and write a sweep file for it."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.cli.command import run_command
from harness.data.names import normalise_name
from harness.errors import InputError, abridge


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m harness.init", description=__doc__)
    parser.add_argument(
        "folder",
        metavar="FOLDER",
        type=Path,
        help="a folder laid out as <domain>/<class>/<image>, or the folder of a single domain",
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
    arguments = parser.parse_args(argv)
    if arguments.prompt and not (arguments.target and "{}" in arguments.prompt):
        parser.error("--prompt needs {} where the class name goes, and a --target to describe")
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    import yaml  # Imported here, so that --help does not wait for torch.

    from harness.cli import starter, terminal
    from harness.data import description
    from harness.data.collection import SPLIT_FOLDERS
    from harness.data.discovery import from_folder
    from harness.data.folders import Folder
    from harness.data.survey import find_layout
    from harness.embeddings.decoding import why_unreadable
    from harness.pipeline.plan import make_plan
    from harness.pipeline.resources import gather_images
    from harness.schema.loading import Sweep, validate
    from harness.schema.sweep_file import Backbone, SweepFile
    from harness.store.files import write_atomically

    layout = find_layout(folder := arguments.folder.expanduser())
    path = (arguments.output or Path(f"{folder.resolve().name}.yaml")).expanduser()
    if path.exists():
        raise InputError(f"{path}: already exists; move it, or choose another path with --output")
    prompts = {domain: starter.guess_prompt(domain) for domain in layout.domains}
    if target := arguments.target:
        target = next(
            (domain for domain in prompts if normalise_name(domain) == normalise_name(target)),
            target,
        )
        prompts[target] = arguments.prompt or starter.guess_prompt(target)
    if len(prompts) < 2:
        raise InputError(
            f"{folder}: has one domain, {layout.domains[0]}. Name another to adapt to, which needs "
            'no images: --target night --prompt "a photo of a {} at night"'
        )
    example = from_folder(Folder(layout.root), layout.domains[0])[0].class_folder
    backbone = Backbone(model=arguments.backbone).model
    text = starter.sweep_text(path, layout.root, prompts, target, backbone, example)

    # Run the sweep's own checks before writing the file.
    file = validate(SweepFile, yaml.load(text, yaml.BaseLoader), "", path.parent.absolute())
    images = gather_images(make_plan(Sweep(file.name, {folder: file})), terminal.Terminal())
    found, reasons = images[file.dataset.name], dict[str, str]()
    with terminal.ProgressBars() as bars, ThreadPoolExecutor() as threads:
        progress = bars.counter("Reading the images")
        errors = threads.map(why_unreadable, (image.path for image in found.images))
        for done, (image, reason) in enumerate(zip(found.images, errors, strict=True), start=1):
            reasons |= {image.digest: reason} if reason else {}
            progress(done, len(found.images))
    found = found.without(reasons)

    terminal.say(*description.describe(found), f"Classes: {abridge(found.classes, 30)}.")
    terminal.warn(*description.warnings(found))
    if unused := [
        name for name in layout.others if normalise_name(name) != normalise_name(target or "")
    ]:
        terminal.warn(f"Skipped because they have no images in class folders: {abridge(unused)}.")
    if split_names := [
        domain for domain in layout.domains if normalise_name(domain) in SPLIT_FOLDERS
    ]:
        terminal.warn(
            "These folders are used as domains and trained on, but are named like a split: "
            f"{abridge(split_names)}."
        )
    write_atomically(path, text)
    terminal.say("", f"Wrote {path}. Check its prompts, and then run:", "")
    terminal.say(f"    python -m harness.sweep {shlex.quote(str(path))}")
    return True


if __name__ == "__main__":
    sys.exit(main())
