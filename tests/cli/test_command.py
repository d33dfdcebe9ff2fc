"""Tests of the code shared by the commands."""

import sys

from processes import Family

IN_A_FINALISER = """
import signal, sys, time
from harness.cli.command import exit_status

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def work():
    Garbage()
    time.sleep(30)
    return True

sys.exit(exit_status(work))
"""


def test_ctrl_c_during_a_finaliser_still_stops_the_command():
    with Family([sys.executable, "-c", IN_A_FINALISER]) as command:
        assert command.ends(130).startswith("Stopped.")
