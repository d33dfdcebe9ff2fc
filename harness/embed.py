"""Embed a sweep's images and prompts into files that `dataset.embeddings` reads.

There is one file for each data set and backbone. It carries the split, so a sweep on it gives the
same results as one on the images.
"""

import argparse
import json
import sys
from collections.abc import Sequence

from harness.cli.command import (
    add_cluster_options,
    backend_from_arguments,
    make_parser,
    run_command,
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("embed", __doc__)
    add_cluster_options(parser, "cores that decode and embed images (default: all)")
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Import in steps, so that --help and errors in the sweep file do not wait for torch.
    from harness.spec.loading import load_sweep

    sweeps = [load_sweep(reference, arguments.assignments) for reference in arguments.sweeps]

    from harness.cli.terminal import Terminal, say, warn
    from harness.pipeline.embedding_files import write_embedding_files
    from harness.pipeline.plan import make_plan

    for plan in [make_plan(sweep) for sweep in sweeps]:
        backend = backend_from_arguments(arguments)
        written, warnings = write_embedding_files(plan, arguments.workdir, backend, Terminal())
        warn(*warnings)
        say("To use a file, remove `backbones` from the sweep file, and replace `dataset` with:")
        for path, dataset in written.items():
            name, file = (
                json.dumps(t, ensure_ascii=False) for t in (f"{dataset}_embedded", str(path))
            )
            say(f"    dataset: {{name: {name}, embeddings: {file}}}")
    return True


if __name__ == "__main__":
    sys.exit(main())
