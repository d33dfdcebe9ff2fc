"""Generate the restyled images that a sweep's `generated` methods train on.

To resume after an interruption, run the same command again.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

from harness.cli.command import (
    add_cluster_options,
    backend_from_arguments,
    make_parser,
    run_command,
)
from harness.errors import InputError
from harness.extras import require_extra


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("generate", __doc__, several=False)
    add_cluster_options(parser, "images to generate in parallel (default: one per core or GPU)")
    parser.add_argument("--dry-run", action="store_true", help="only count the images to generate")
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    from harness.cli import terminal  # Imported here, so that --help does not wait for torch.
    from harness.execution.hardware import resolve_compute
    from harness.generation import requests
    from harness.generation.images import pairs as pairs_of
    from harness.pipeline.plan import make_plan
    from harness.pipeline.resources import gather_images
    from harness.spec.loading import load_sweep

    plan = make_plan(load_sweep(arguments.sweeps[0], arguments.assignments))
    display = terminal.Terminal()
    parts = [
        replace(part, cells=cells)
        for part in plan.parts
        if (cells := tuple(cell for cell in part.cells + part.waiting if cell.per_pair))
    ]
    if not parts:
        raise InputError(f"{plan.name}: no method has `generated: {{generator: ...}}`")
    all_pairs = [pair for part in parts for cell in part.cells for pair in pairs_of(part, cell)]
    batches = requests.unfinished_pairs(all_pairs, {})
    if not arguments.dry_run:
        require_extra("generate", "generating images")
        images = gather_images(replace(plan, parts=tuple(parts)), display)
        batches = requests.unfinished_pairs(all_pairs, images)
    for pairs in batches:
        spec, folder = pairs[0].spec, pairs[0].folder.parent
        terminal.say(
            f"{spec.generator}: {len(pairs)} source-target pairs, with up to {spec.per_pair} "
            f"images each, go to {folder}"
        )
    if batches and not arguments.dry_run:
        with display.computing(
            arguments.workdir.log(plan.name), backend := backend_from_arguments(arguments)
        ):
            compute = resolve_compute(backend, parts[0].file.device, "float32")
            for pairs in batches:
                progress = display.counter(f"Generating with {pairs[0].spec.generator}")
                requests.generate_missing(
                    pairs, images[pairs[0].dataset.name], compute, backend.map, progress
                )
    if not batches or not arguments.dry_run:
        terminal.say("All images are generated. The sweep can now run the methods that use them.")
    return True


if __name__ == "__main__":
    sys.exit(main())
