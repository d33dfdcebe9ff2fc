"""The `landa` command, which is also `python -m harness`.

`landa sweep ...` runs `harness/sweep.py` exactly as `python -m harness.sweep ...` does. A command's
module imports libraries only after it has parsed its arguments, so that its help appears at once.
"""

import argparse
import runpy
import sys
from pathlib import Path

COMMANDS = {
    "Run a sweep": {
        "init": "write a sweep file for a folder of images",
        "sweep": "tune and evaluate the methods of a sweep file, and write its report",
        "status": "say whether a sweep is running, and how much of it is done",
        "report": "write a sweep's report again, from its recorded results",
        "table": "put the results of several sweeps into one table for a paper",
        "compare": "compare the accuracy of two sweeps",
    },
    "Use a saved model": {
        "predict": "classify images",
        "adapt": "adapt a model to unlabelled images of its target",
    },
    "When needed": {
        "embed": "write a sweep's embeddings to files, to run it without the images",
        "generate": "generate restyled images, for the methods that train on them",
        "trial": "run one fit in this process, to debug a method",
    },
}
NAMES = [name for group in COMMANDS.values() for name in group]
EXAMPLE = """\
Try it on the bundled digits, and then on your own <domain>/<class>/<image> folders:
  landa sweep quickstart
  landa init photos/
  landa sweep photos.yaml

`landa COMMAND --help` lists a command's options."""


def main() -> None:
    listing = (
        f"{title}:\n" + "\n".join(f"  {name:<10}{summary}" for name, summary in group.items())
        for title, group in COMMANDS.items()
    )
    parser = argparse.ArgumentParser(
        prog="landa",
        usage="landa [--help] [--version] COMMAND ...",
        description="\n\n".join(
            ["Tune and compare methods of language-guided domain adaptation.", *listing]
        ),
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    arguments = parser.parse_args(sys.argv[1:2])
    if arguments.version:
        from importlib.metadata import version

        print("landa", version("landa"))
    elif arguments.command is None:
        parser.print_help()
    elif arguments.command in NAMES:
        del sys.argv[1]
        runpy.run_module(f"harness.{arguments.command}", run_name="__main__", alter_sys=True)
    else:
        from harness.errors import suggest

        parser.error(f"{arguments.command}: no such command; {suggest(arguments.command, NAMES)}")


def executable() -> None:
    """Run `main` with the import path of `python -m`, which starts with the current folder.

    Users' methods may import from that folder. Ray's workers look there first, and this process
    must load the same code as they do, including the harness if the folder is a checkout.
    """
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd())  # It was the executable's folder.
        del sys.modules["harness"]
    main()


if __name__ == "__main__":
    main()
