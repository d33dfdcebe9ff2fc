"""Replaying a training step as a CUDA graph.

A step calls hundreds of small operators, and Python takes longer to launch each than a GPU takes to
run it. A graph launches them all at once, and computes exactly the same.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch import Tensor

# A function that trains on the rows of one batch, and returns detached values for the log.
TrainingStep = Callable[[Tensor], Tensor]


@contextmanager
def replayed(
    step: TrainingStep, *optimisers: torch.optim.Optimizer, allowed: bool = True
) -> Iterator[TrainingStep]:
    """Provide `step`, which on a GPU is captured once for each learning rate and shape of batch.

    A replay runs none of the step's Python code. So apart from the rates of its fused `optimisers`,
    the step may depend only on tensors that change in place, and must not read a tensor's value.
    """
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    device = groups[0]["params"][0].device
    # Fits in several threads would interrupt one another's captures.
    is_main = threading.current_thread() is threading.main_thread()
    if not (allowed and is_main and device.type == "cuda"):
        yield step
        return
    replays: dict[tuple[float, ...], TrainingStep] = {}
    stream, pool = _own_stream(device), torch.cuda.graph_pool_handle()

    def capture(inputs: Tensor) -> TrainingStep:
        # The graphs share cuBLAS's workspace, which torch frees when any of them is destroyed. So
        # all of them are kept until training ends.
        graphs.callback((graph := torch.cuda.CUDAGraph()).reset)
        for group in groups:
            group["capturable"] = True  # A fused optimiser always is, but torch asks for the flag.
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            outputs = step(inputs)
        for group in groups:
            group["capturable"] = False

        def replay(rows: Tensor) -> Tensor:
            inputs.copy_(rows)
            graph.replay()
            return outputs.clone()

        return replay

    def take_step(rows: Tensor) -> Tensor:
        if replay := replays.get(key := (*rows.shape, *(group["lr"] for group in groups))):
            return replay(rows)
        values = step(rows)  # An ordinary step creates the optimisers' state and the workspace.
        replays[key] = capture(rows.clone())
        return values

    stream.wait_stream(torch.cuda.current_stream(device))
    with ExitStack() as graphs, torch.cuda.stream(stream):
        try:
            yield take_step
        finally:
            stream.synchronize()


@cache
def _own_stream(device: torch.device) -> torch.cuda.Stream:
    """Return the stream on which graphs run. The default stream cannot be captured."""
    return torch.cuda.Stream(device)
