"""The arguments and exit statuses that the commands have in common."""

import argparse
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.execution.ray import NODE_WAIT_SECONDS, RayBackend
from harness.store.files import explain

if TYPE_CHECKING:
    from harness.store.workdir import Workdir

DONE, CELLS_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def make_parser(
    command: str, description: str | None, several: bool = True
) -> argparse.ArgumentParser:
    """Build a parser with SWEEP, --workdir and --set. `several` allows more than one SWEEP."""
    parser = argparse.ArgumentParser(
        prog=f"landa {command}",
        description=description,
        epilog="Exit status: 0 done, 1 some cells failed (the rest are reported), 2 bad input.",
    )
    parser.add_argument(
        "sweeps",
        nargs="+" if several else 1,
        metavar="SWEEP",
        help="a sweep file, or the name of a sweep shipped with landa",
    )
    add_workdir_option(parser)
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        dest="assignments",
        action="append",
        default=[],
        help="set a dotted key of the sweep file to a YAML value, such as dataset.root=~/pacs",
    )
    return parser


def add_workdir_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir",
        metavar="DIR",
        type=_workdir,
        default=".",
        help="where reports/, runs/ and mlflow.db go (default: the current directory)",
    )


def _workdir(path: str) -> "Workdir":
    from harness.store.workdir import Workdir  # Imported here, so that --help does not wait for it.

    return Workdir(Path(path).expanduser().absolute())


def add_cluster_options(parser: argparse.ArgumentParser, workers_help: str) -> None:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < 1:
            parser.error("--workers must be 1 or more")
        return int(text)

    parser.add_argument("--workers", metavar="N", type=count, help=workers_help)
    parser.add_argument(
        "--address",
        metavar="RAY",
        help="join this Ray cluster (default: start a local one that listens on loopback only)",
    )
    parser.add_argument(
        "--wait",
        metavar="SECONDS",
        type=float,
        default=NODE_WAIT_SECONDS,
        help="how long to wait for a required node to be added by hand, if no autoscaler can "
        "start one (default: %(default)g)",
    )


def backend_from_arguments(arguments: argparse.Namespace) -> RayBackend:
    return RayBackend(arguments.address, arguments.workers, arguments.wait)


def run_command(work: Callable[[], bool]) -> int:
    """Run `work` and return the exit status, printing expected errors without a traceback.

    `work` returns whether every cell finished without a failure.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every locale can encode "→".
    sys.unraisablehook = _resend_interrupt
    try:
        with _sigterm_as_ctrl_c():
            return DONE if work() else CELLS_FAILED
    except InputError as error:
        print(error, file=sys.stderr)
    except OSError as error:  # such as a full disk or a read-only folder
        print(f"{explain(error)}. Finished work is kept: fix this and run again.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept: run the same command to resume.", file=sys.stderr)
        return INTERRUPTED
    return BAD_INPUT


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """Slurm and Kubernetes stop a job with SIGTERM. Only the main thread can handle a signal."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield


def _resend_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Resend a Ctrl-C that arrived in a finaliser (such as Ray's), where Python ignores it."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(unraisable)
