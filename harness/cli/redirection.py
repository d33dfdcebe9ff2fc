"""Sending all that libraries print, Ray above all, to the sweep's log."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console


@contextmanager
def diverted(log_path: Path) -> Iterator[Console]:
    """Send all output to `log_path`, that of C++ code too, but for what the console is given."""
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
        # Told its width: rich would ask the descriptors that are about to be redirected.
        console = Console(file=out, width=Console().width)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        try:
            yield console
        finally:
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                _drain(descriptor, stream)
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            logging.getLogger("harness").removeHandler(handler)


def _drain(descriptor: int, stream: TextIO) -> None:
    """Flush into the log or, if its disk is full, into nothing: the terminal comes next."""
    try:
        stream.flush()
    except OSError:
        with Path(os.devnull).open("wb") as nothing:
            os.dup2(nothing.fileno(), descriptor)
        stream.flush()
