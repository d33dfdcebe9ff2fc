"""The program that `executor` starts. It reads pickled messages, and answers each of them.

The first message builds the worker, and each later one is a job. An answer is whether the job has
an outcome, with that outcome or else a traceback.
"""

import ctypes
import os
import pickle
import signal
import sys
import traceback

from harness.trials.isolation import IsolatedWorker

_PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":  # Die with the caller, as when a notebook's kernel is restarted.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a method prints goes to the log.
    work, answer = IsolatedWorker(pickle.load(sys.stdin.buffer)), (True, "")
    try:
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            job = pickle.load(sys.stdin.buffer)
            try:
                answer = True, work(job)
            except RuntimeError:
                traceback.print_exc()
                answer = False, traceback.format_exc()
    finally:
        work.close()


if __name__ == "__main__":
    main()
