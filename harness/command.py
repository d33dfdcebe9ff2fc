"""What the commands share: their common arguments, and their exit status."""

import argparse
import io
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from harness.errors import InputError
from harness.storage import Workdir

DONE, CELLS_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def make_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m harness.{command}",
        description=description,
        epilog="Exit status: 0 done, 1 some cells failed (the rest are reported), 2 bad input.",
    )
    parser.add_argument(
        "sweeps", nargs="+", metavar="SWEEP", help="a sweep file, or a shipped sweep's bare name"
    )
    parser.add_argument(
        "--workdir",
        metavar="DIR",
        type=lambda path: Workdir(Path(path).expanduser().absolute()),
        default=".",
        help="where reports/, runs/ and mlflow.db go (default: the current directory)",
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        dest="assignments",
        action="append",
        default=[],
        help="give a dotted key of the sweep file a YAML value, such as dataset.root=~/pacs",
    )
    return parser


def exit_status(work: Callable[[], bool]) -> int:
    """Run `work`, which returns whether every cell is whole, and put what stops it into words."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale has an arrow
    sys.unraisablehook = _keep_interrupts
    try:
        return DONE if work() else CELLS_FAILED
    except InputError as error:
        print(error, file=sys.stderr)
    except OSError as error:  # a full disk, a folder that cannot be written
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"{cause}. Finished work is kept: mend this and run it again.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept: the same command goes on.", file=sys.stderr)
        return INTERRUPTED
    return BAD_INPUT


def _keep_interrupts(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, such as one of Ray's. Send it again."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)
