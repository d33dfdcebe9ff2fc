"""Redirection of the output of libraries, mainly Ray, to the sweep's log file."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from harness.cli.console import Console


@contextmanager
def redirect_output(log_path: Path) -> Iterator[Console]:
    """Redirect stdout and stderr to `log_path`, including the output of C++ code.

    Yields a console that still writes to the terminal.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    with (
        log_path.open("ab", buffering=0) as log,
        os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace") as out,
        os.fdopen(os.dup(2), "w") as err,
    ):
        handler = logging.StreamHandler(sys.stderr)
        logging.getLogger("harness").addHandler(handler)
        logging.getLogger("harness").setLevel(logging.INFO)
        # Fix the width now, since rich reads it from the descriptors about to be redirected.
        console = Console(file=out, width=Console().width)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        try:
            yield console
        finally:
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                _flush_or_discard(descriptor, stream)
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            logging.getLogger("harness").removeHandler(handler)


def _flush_or_discard(descriptor: int, stream: TextIO) -> None:
    """Flush `stream` to the log, or discard its buffer if the disk is full.

    Otherwise the buffered text would reach the terminal when the descriptor is restored.
    """
    try:
        stream.flush()
    except OSError:
        with Path(os.devnull).open("wb") as devnull:
            os.dup2(devnull.fileno(), descriptor)
        stream.flush()
