"""Tests of the code shared by the commands."""

import sys

from processes import ProcessGroup

IN_A_FINALISER = """
import signal, sys, time
from harness.cli.command import run_command

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def work():
    Garbage()
    time.sleep(999)
    return True

sys.exit(run_command(work))
"""


def test_ctrl_c_during_a_finaliser_still_stops_the_command():
    with ProcessGroup([sys.executable, "-c", IN_A_FINALISER]) as command:
        assert command.ends(130).startswith("Stopped.")
