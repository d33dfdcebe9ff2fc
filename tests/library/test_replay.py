"""Steps that are replayed as CUDA graphs, on the simulated GPU and on a real one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import pytest
import torch
from simulated_gpu import SimulatedGpu

from landa import METHODS, Lads, Landa, LinearProbe, M3sda, contract
from landa.training import augmenting, layers, probe, stepping

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# The learning rates drop, and the probe's last batch is smaller than its others.
PROBE = {"probe_epochs": 3, "probe_batch_size": 32}
SHORT = {"epochs": 3, "batch_size": 32, "lr_milestones": (1,), **PROBE}


@pytest.fixture(params=[SimulatedGpu, pytest.param(nullcontext, marks=needs_gpu, id="real")])
def gpu(request):
    return request.param


def results(method, precision=torch.float32, seed=0):
    task, x, _ = contract.separable(method, (100, 80, 50), noise=3)
    fit = method.fit(replace(contract.moved(task, "cuda"), precision=precision), seed)
    return fit.predict_proba(x.cuda()).tolist(), fit.curves


def shortened(kind):
    short = SHORT | {"steps": 7, "hidden": 4, "batch_size": 4, "averaging": 0.5}
    short |= SHORT if hasattr(kind, "epochs") else {}
    return kind(**{name: value for name, value in short.items() if hasattr(kind, name)})


DIGITS = ("source_only_digits", "stem_digits", "m3sda_digits")
NAMES = ("landa", "lads", "stem", "stem_original", "m3sda", *DIGITS)
REPLAYING = {name: shortened(METHODS[name]) for name in NAMES} | {
    "probe": LinearProbe(probe_balanced=True, **PROBE),
    "recomputed": replace(shortened(METHODS["m3sda_digits"]), recompute_statistics=True),
}


def check_against_ordinary_steps(gpu, method, monkeypatch):
    is_simulated = gpu is SimulatedGpu  # which has no autocast
    precisions = [torch.float32] if is_simulated else [torch.float32, torch.bfloat16]
    with gpu() as used:
        found = [results(method, precision) for precision in precisions]
        assert not is_simulated or used.replays
        for module in (augmenting, probe, stepping):
            monkeypatch.setattr(module, "replayed", lambda step, *_, **__: nullcontext(step))
        assert found == [results(method, precision) for precision in precisions]


@pytest.mark.parametrize("name", REPLAYING)
def test_replayed_steps_give_exactly_the_results_of_ordinary_ones(gpu, name, monkeypatch):
    monkeypatch.setattr(layers, "NORM_MOMENTUM", 1 / 3)
    monkeypatch.setattr(stepping, "FIRST_BATCHES", 3)
    check_against_ordinary_steps(gpu, REPLAYING[name], monkeypatch)


def test_replay_starts_only_once_batch_normalisation_weights_all_batches_alike(gpu, monkeypatch):
    check_against_ordinary_steps(gpu, M3sda(steps=105, hidden=4, batch_size=4), monkeypatch)


@pytest.mark.parametrize("method", [Landa(**SHORT, head="text"), Lads(**SHORT, probe="converged")])
def test_every_step_is_replayed_but_the_first_at_each_rate(method):
    with SimulatedGpu() as gpu:
        results(method)
    assert gpu.replays == 3 * 4 - 2


def test_the_loss_of_a_subclass_runs_in_every_step_and_may_read_values(gpu):
    @dataclass(frozen=True, kw_only=True)
    class Watching(Landa):
        seen: list = field(default_factory=list)

        def class_alignment(self, batch):
            loss = super().class_alignment(batch)
            self.seen.append(loss.sum().item())
            return loss

    with gpu():
        results(method := Watching(**SHORT))
    assert len(set(method.seen)) == 3 * 4


@needs_gpu
def test_threads_can_fit_side_by_side():
    def fitted(seed):
        return results(Landa(**SHORT), seed=seed)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(fitted, range(12))) == list(map(fitted, range(12)))


@needs_gpu
def test_many_fits_take_no_more_memory_than_a_few():
    reserved = []
    for _ in range(12):
        results(Landa(**SHORT))
        torch.cuda.empty_cache()
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] <= max(reserved[:3])
