"""A driver script for test_nodes.py that prints which GPUs run the embedding and the trials.

The GPUs are only logical Ray resources, so each job just reports the one that it was assigned.
"""

import json
import sys
import time

from harness.execution.gpus import Gpu
from harness.execution.hardware import resolve_compute
from harness.execution.ray import RayBackend


class Jobs:
    """A job queue that supplies jobs until `enough(results)` is true."""

    def __init__(self, enough):
        self.enough, self.taken, self.results = enough, 0, []

    @property
    def finished(self):
        return self.taken == len(self.results) and self.enough(self.results)

    def take(self):
        if self.enough(self.results):
            return None
        self.taken += 1
        return str(self.taken)

    def deliver(self, job, result):
        self.results.append(json.loads(result))


def report_placement(job):
    import ray

    start, context = time.time(), ray.get_runtime_context()
    time.sleep(0.5)
    return json.dumps([f"{context.get_node_id()}/{ray.get_gpu_ids()}", start, time.time()])


def peak_concurrency(results):
    """The largest number of simultaneous trials on each GPU."""
    peaks = {}
    for gpu, start, _ in results:
        concurrent = sum(other == gpu and since <= start < end for other, since, end in results)
        peaks[gpu] = max(peaks.get(gpu, 0), concurrent)
    return peaks


def main(address, gpus, share):
    deadline = time.time() + 60

    def enough(results):
        return time.time() > deadline or sum(peak_concurrency(results).values()) >= gpus * share

    with RayBackend(address) as cluster:
        from harness.execution.ray.pool import pool_map
        from harness.execution.ray.tuning import run_queue

        cluster.notify = print
        cluster._survey = lambda: [Gpu(0, "0")]  # A logical GPU would fail it.
        device = resolve_compute(cluster, "auto", "float32").device
        embedded = set()
        items = iter(lambda: len(embedded) >= gpus or time.time() > deadline, True)
        for answer in pool_map(cluster, lambda: report_placement, items, gpu=True):
            embedded.add(json.loads(answer)[0])
        run_queue(cluster, jobs := Jobs(enough), lambda: report_placement, share)
    print("FOUND", json.dumps([device, sorted(embedded), peak_concurrency(jobs.results)]), "END")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
