"""The program that `LocalBackend` starts. It reads pickled messages, and answers each of them.

The first message builds the worker, and each later one is a job, or None after the last job. An
answer is whether the job has an outcome, with that outcome or else a traceback.
"""

import ctypes
import os
import pickle
import signal
import sys
import traceback
from contextlib import closing

from harness.execution.isolation import IsolatedWorker

_PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":  # Die with the caller, as when a notebook's kernel is restarted.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a method prints goes to the log.

    def answer(succeeded: bool = True, reply: str = "") -> None:
        pickle.dump((succeeded, reply), answers)
        answers.flush()

    with closing(IsolatedWorker(pickle.load(sys.stdin.buffer))) as work:
        answer()
        while job := pickle.load(sys.stdin.buffer):
            try:
                answer(True, work(job))
            except RuntimeError:
                traceback.print_exc()
                answer(False, traceback.format_exc())
    answer()


if __name__ == "__main__":
    main()
