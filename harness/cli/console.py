"""The console through which the commands print."""

import os
from pathlib import Path

import rich.console


class Console(rich.console.Console):
    """A console that discards its output once the reader, such as `head`, has closed the pipe.

    The command then goes on, so that a sweep still writes its report.
    """

    def on_broken_pipe(self) -> None:
        self.quiet = True
        with Path(os.devnull).open("wb") as devnull:
            os.dup2(devnull.fileno(), self.file.fileno())
