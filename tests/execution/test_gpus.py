"""Decisions about GPUs, given what NVML and torch would report, and sweeps on a simulated one."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest
import ray
import torch
from simulated_gpu import SimulatedGpu
from sweeping import (
    CPU,
    SHORT,
    InProcess,
    both_pages,
    forks_this_process,
    write_embedded_sweep,
    write_sweep,
)
from test_isolation import jobs_of, outcome

from harness.embeddings import local_encoder
from harness.embeddings.resolving import resolve
from harness.errors import InputError
from harness.execution import gpus, isolation, worker
from harness.execution.backend import WorkerNeeds
from harness.execution.block_cache import BlockCache
from harness.execution.gpus import Gpu
from harness.execution.hardware import describe, resolve_compute
from harness.execution.local import LocalBackend
from harness.execution.ray import RayBackend, autoscaler
from harness.execution.ray.placement import trials_that_fit
from harness.pipeline.display import Display
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.spec.cell import Compute
from harness.spec.loading import load_sweep
from harness.spec.sweep_file import Backbone
from harness.store.workdir import Workdir

CUDA, GB = Compute(device="cuda", precision="float32"), 10**9
FREE = {"name": "H100", "uuid": "GPU-a", "free": 79 * GB, "total": 80 * GB, "cuda": "13.0"}


@pytest.fixture
def machine(monkeypatch):
    """A function that sets what the driver and torch report, and returns a backend with notes."""

    def machine(*cards, driver=13_000, count=None):
        answers = {
            "Init": None,
            "Shutdown": None,
            "DeviceGetCount": count or len(cards),
            "SystemGetCudaDriverVersion": driver,
            "SystemGetDriverVersion": "550.54",
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", lambda answer=answer: answer)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", str)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeMode", lambda own: 3 * (own == "GPU-x"))
        if cards:  # A card that is given as None never answers.
            program = (
                f"card = {cards!r}[int(sys.argv[1])]; print(json.dumps(card or time.sleep(60)))"
            )
            monkeypatch.setattr(gpus, "_PROGRAM", f"import json, sys, time; {program}")
        (backend := LocalBackend()).notify = (notes := []).append
        return backend, notes

    monkeypatch.delenv(gpus.VISIBLE, raising=False)
    return machine


@pytest.mark.skipif(torch.cuda.is_available() or not torch.version.cuda, reason="needs no GPU")
def test_a_driver_that_is_too_old_is_named_although_torch_finds_no_gpu(machine):
    backend, notes = machine(count=2, driver=12_040)  # The real torch is asked.
    assert resolve_compute(backend, "auto", "auto").device == "cpu"
    [note] = notes
    assert f"needs CUDA {torch.version.cuda}, and driver 550.54 has only CUDA 12" in note
    with pytest.raises(InputError, match=r"550\.54.*set device to cpu"):
        resolve_compute(backend, "cuda", "auto")


def test_a_torch_without_cuda_is_named(machine):
    backend, notes = machine({"problem": "AssertionError: Torch not compiled", "cuda": None})
    assert resolve_compute(backend, "auto", "auto").device == "cpu"
    assert "built without CUDA" in notes[0]


@pytest.mark.parametrize(
    "busy",
    [
        FREE | {"free": 3 * GB},
        FREE | {"free": 2 * GB, "total": 2 * GB},
        None,
        {"problem": "AcceleratorError: CUDA error: out of memory", "cuda": "13.0"},
        {"problem": "AcceleratorError: device(s) is/are busy or unavailable", "cuda": "13.0"},
    ],
)
def test_one_busy_gpu_does_not_cost_the_others(machine, busy, monkeypatch):
    monkeypatch.setattr(gpus, "TIMEOUT", 60 if busy else 5)
    backend, notes = machine(busy, *[FREE] * 7)
    assert (compute := resolve_compute(backend, "auto", "auto")) == CUDA
    assert [gpu.id for gpu in backend.usable_gpus()] == list("1234567")
    assert trials_that_fit(backend.usable_gpus(), 8 * GB, notes.append) == 4
    assert ([note[:17] for note in notes], backend.gpu_for(compute)) == (["GPU 0 is not used"], 1)
    assert "GPU 1 (H100)" in describe(backend, compute, compute)


@pytest.mark.parametrize(
    ("cards", "kept"),
    [
        ([(38, 80), (1, 80), (37, 80)], "02"),
        ([(2, 2), (38, 80)], "1"),
        ([(23, 24), (79, 80)], "01"),
        ([(4, 4), (4, 4)], "01"),
    ],
)
def test_gpus_are_compared_by_their_free_memory(machine, cards, kept):
    backend, _ = machine(*(FREE | {"free": free * GB, "total": size * GB} for free, size in cards))
    assert sorted(gpu.id for gpu in backend.usable_gpus()) == list(kept)


def test_a_driver_that_does_not_start_is_named(machine, monkeypatch):
    def fail():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)

    backend, notes = machine({"problem": "RuntimeError: Error 804", "cuda": "13.0"})
    monkeypatch.setattr(pynvml, "nvmlInit", fail)
    assert (backend.has_gpu(), resolve_compute(backend, "auto", "auto")) == (True, CPU)
    assert "version mismatch" in notes[0]


def test_ray_and_the_local_worker_are_given_only_the_usable_gpus(machine, monkeypatch):
    class Started(BaseException):
        pass

    def stop(*_, env=os.environ, **options):
        raise Started(env[gpus.VISIBLE], options.get("num_gpus"))

    local, _ = machine(FREE | {"free": GB}, FREE, FREE)
    for backend in (local, on_ray := RayBackend()):
        backend.usable_gpus()
    monkeypatch.setattr(ray, "init", stop)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    with pytest.raises(Started) as for_ray:
        on_ray.nodes(gpu=True)
    monkeypatch.setattr(subprocess, "Popen", stop)
    with pytest.raises(Started) as for_worker:
        local.run(None, None, WorkerNeeds(GB, GB))
    assert (for_ray.value.args, for_worker.value.args) == (("1,2", 2), ("1", None))


def test_jobs_are_not_sent_to_an_exclusive_gpu_that_this_process_holds(machine):
    backend, _ = machine(FREE | {"uuid": "GPU-x"})
    backend.embed(resolve(Backbone(model="tiny-digits")), CUDA, [])
    with pytest.raises(InputError, match="restart Python"):
        backend.run(None, None, WorkerNeeds(GB, GB))


@pytest.mark.parametrize(("joined", "fails"), [(0, True), (3, False)])
def test_nodes_that_are_launched_and_never_join_are_a_failure(monkeypatch, joined, fails):
    launches, nodes = autoscaler.Launches(), ["head"]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    for number in range(4):
        pending = [SimpleNamespace(instance_id=str(number))]
        state = SimpleNamespace(pending_instances=pending, failed_instance_requests=[])
        monkeypatch.setattr(autoscaler, "_state", lambda state=state: state)
        assert bool(launches.failure()) == (fails and number == 3)
        nodes += ["another"] * (number < joined)


@pytest.mark.parametrize(("given", "ids"), [("5, 2", ["5", "2"]), ("", []), ("-1", [])])
def test_only_the_gpus_that_the_user_shows_are_used(machine, monkeypatch, given, ids):
    _, notes = machine(FREE, FREE, count=8)
    monkeypatch.setenv(gpus.VISIBLE, given)
    assert ([gpu.id for gpu in gpus.survey()], notes) == (ids, [])


@pytest.mark.parametrize(("free", "count"), [(79, 4), (23, 2), (5, 1)])
def test_as_many_trials_share_a_gpu_as_its_free_memory_holds(machine, free, count):
    backend, notes = machine(FREE | {"free": free * GB})
    assert trials_that_fit(backend.usable_gpus(), 8 * GB, notes.append) == count
    assert bool(notes) == (count < 4)


def test_a_gpu_in_exclusive_mode_runs_one_trial(machine):
    backend, notes = machine(FREE | {"uuid": "GPU-x"})
    assert trials_that_fit(backend.usable_gpus(), GB, notes.append) == 1
    assert "MPS" in notes[0]


def test_the_cache_drops_other_jobs_blocks_beyond_its_bytes_but_never_the_current_ones():
    cache = BlockCache({name: {"x": np.zeros(100, np.uint8)} for name in "abcd"}, limit=250)
    first = {name: cache(name, "cpu") for name in "abc"}
    assert all(cache(name, "cpu") is first[name] for name in "abc")
    cache.start_job()
    cache("d", "cpu")
    assert [cache(name, "cpu") is first[name] for name in "cba"] == [True, False, False]


def test_threads_take_turns_on_a_gpu():
    with SimulatedGpu():
        encoder = resolve(Backbone(model="tiny-digits")).loader(CUDA)()
    running, peaks = set(), []

    def embed_texts(texts):
        running.add(threading.get_ident())
        time.sleep(0.05)
        peaks.append(len(running))
        running.remove(threading.get_ident())

    encoder.embed_texts = embed_texts
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(encoder, [{"key": "a text"}] * 4))
    assert peaks == [1] * 4


def test_the_backbone_and_the_text_encoder_agree_on_a_gpu_and_are_deterministic(digits):
    checkpoint = resolve(Backbone(model="tiny-digits"))
    images = {path.name: path.read_bytes() for path in sorted(digits.glob("printed/3/*"))[:5]}

    def results(compute):
        encoder, words = checkpoint.loader(compute)(), checkpoint.text_loader()().to(compute.device)
        vectors = words.token_vectors("a photo").requires_grad_()
        words([[vectors, "one"], [vectors, "two"]])[0, 0].backward()
        return encoder(images).vectors, encoder({"": "a 3"}).vectors, vectors.grad.cpu().numpy()

    with SimulatedGpu() as gpu:
        found = results(CUDA)
    assert (gpu.is_used, gpu.varying) == (True, set())
    for own, expected in zip(found, results(CPU), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-4)


class OnSimulatedGpu(InProcess):
    """Runs a sweep's jobs in this process, and records on which devices it embeds."""

    def __init__(self):
        super().__init__()
        self.embedded_on = set()

    def has_gpu(self):
        return True

    def _survey(self):
        return [Gpu(0, "0", "Simulated", 80 * GB, 80 * GB)]

    def embed(self, checkpoint, compute, batches):
        self.embedded_on.add(compute.device)
        return local_encoder.LocalEncoder(checkpoint, CPU).embed(batches)

    def run(self, schedule, build, needs):
        with SimulatedGpu() as self.gpu:
            super().run(schedule, build, needs)


def swept(path, *assignments):
    plan, display = make_plan(load_sweep(str(path), assignments)), Display()
    said = []
    display.say = lambda *lines: said.extend(lines)
    run = run_sweep(plan, Workdir(path.parent), backend := OnSimulatedGpu(), display, False)
    return run, backend, said


def test_every_kind_of_job_gives_the_cpus_results_on_a_gpu(tmp_path):
    methods = {"gda": {}, "wise_ft": {}, "landa": SHORT, "stem": {"params": {"steps": 20}}}
    keys = {"methods": methods, "trials": 2, "figures": True, "calibrate": True}
    path = write_embedded_sweep(tmp_path, **keys)
    (on_cpu, _, _), (on_gpu, backend, said) = (swept(path, f"device={d}") for d in ("cpu", "auto"))
    assert said == ["Running on GPU 0 (Simulated), in float32."]
    assert (backend.gpu.is_used, backend.gpu.varying) == (True, set())
    assert "failed" not in both_pages(tmp_path / "reports/small")
    for expected, found in zip(on_cpu.trials.states, on_gpu.trials.states, strict=True):
        assert found.default[0].accuracy == expected.default[0].accuracy
        assert [trial.score for trial in found.search] == [t.score for t in expected.search]


def test_embedding_and_trials_may_use_different_devices_and_share_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDA_CACHE", str(tmp_path / "cache"))
    path = write_sweep(tmp_path, methods=["gda"], trials=1, device="cpu")
    first, backend, said = swept(path, "embedding_device=cuda")
    assert (backend.embedded_on, backend.gpu.is_used) == ({"cuda"}, False)
    assert "CPUs, and embedding on GPU 0" in said[0]
    again, backend, _ = swept(path)
    assert (first.trials.jobs_run > 0, again.trials.jobs_run, backend.embedded_on) == (
        True,
        0,
        set(),
    )


@forks_this_process
@pytest.mark.skipif(not isolation.CAN_FORK, reason="needs fork")
def test_cuda_starts_after_the_fork_and_before_the_jobs_clock(tmp_path, monkeypatch):
    build, jobs = jobs_of(tmp_path, linear_probe={"params": {"probe_epochs": 1}})
    starts, parent = tmp_path / "starts", os.getpid()

    def slow_start(device):
        starts.write_text(str(os.getpid()))
        time.sleep(5)

    def refuse(*arguments):
        assert os.getpid() != parent or os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK")

    monkeypatch.delenv("PYTORCH_NVML_BASED_CUDA_CHECK", raising=False)
    monkeypatch.setattr(isolation, "start_device", slow_start)
    monkeypatch.setattr(torch._C, "_cuda_getDeviceCount", lambda: refuse() or 0, raising=False)
    with SimulatedGpu() as gpu, closing(isolation.IsolatedWorker(build)) as isolated:
        found = outcome(isolated, jobs["linear_probe"], compute=CUDA, timeout=4)
    assert (found.error, gpu.is_used, torch.cuda.is_initialized()) == (None, False, False)
    assert int(starts.read_text()) != parent


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs no GPU")
def test_a_gpu_that_does_not_start_is_the_machines_fault(tmp_path):
    build, jobs = jobs_of(tmp_path, gda={})
    worker.start_device.cache_clear()
    with pytest.raises(RuntimeError, match=r"NVIDIA driver|CUDA"):
        outcome(isolation.IsolatedWorker(build), jobs["gda"], compute=CUDA)
