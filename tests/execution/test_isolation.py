"""A user's method can neither affect other jobs, nor stall a sweep, nor be scored on nonsense."""

import os
import pickle
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from processes import until
from sweeping import (
    forks_this_process,
    prepared_from,
    resources_of,
    run_in_process,
    write_embedded_sweep,
    write_method,
)

from harness.execution import isolation
from harness.execution.isolation import IsolatedWorker
from harness.execution.machine_errors import is_machine_error
from harness.execution.ray import tuning
from harness.execution.retrying import summarise_traceback
from harness.execution.worker import Worker
from harness.pipeline.display import Display
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.search import slow_jobs
from harness.search.jobs import refit_job
from harness.spec.loading import load_sweep
from harness.store.fits import Outcome
from harness.store.workdir import Workdir

# Checks that no earlier job has left these changes behind, and then makes them.
MEDDLING = """
        assert torch.is_grad_enabled() and "MEDDLED" not in os.environ and os.getcwd() != "/"
        assert np.geterr()["under"] != "raise" and not CALLS
        fit = super().fit(task, seed)
        fit.diagnostics["drawn"] = random.random() + np.random.rand() + torch.rand(1).item()
        torch.set_grad_enabled(False); torch.set_default_dtype(torch.float64); np.seterr("raise")
        os.environ["MEDDLED"] = "1"; os.chdir("/"); CALLS.append(1)
        torch.optim.AdamW.step = lambda self: None
        return fit
"""


def jobs_of(folder, **methods):
    """Return a factory of workers as a Ray worker receives it, and each method's first refit."""
    resources = resources_of(write_embedded_sweep(folder, methods=methods))
    prepared = prepared_from(resources, None)
    build = partial(Worker, prepared.blocks, resources.plan.user_methods)
    jobs = {cell.label: refit_job(cell, cell.defaults, 0) for cell in prepared.cells}
    return pickle.loads(pickle.dumps(build)), jobs


def outcome(worker, job, **changed):
    found = Outcome.model_validate_json(worker(job.model_copy(update=changed).model_dump_json()))
    return found.model_copy(update={"started": 0, "seconds": 0})


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@forks_this_process
@pytest.mark.parametrize("fork", [True, False], ids=["forked", "spawned"])
def test_no_global_state_passes_from_one_job_to_the_next(tmp_path, monkeypatch, fork):
    monkeypatch.setattr(isolation, "CAN_FORK", fork and isolation.CAN_FORK)
    mine = write_method(tmp_path / "my_meddler.py", MEDDLING, top="CALLS = []")
    build, jobs = jobs_of(tmp_path, mine=mine, linear_probe={})
    with closing(IsolatedWorker(build)) as worker:
        first, second = (outcome(worker, jobs["mine"]) for _ in range(2))
        probe = outcome(worker, jobs["linear_probe"])
    assert (first.error, first) == (None, second)
    assert (probe.error, probe) == (None, outcome(build(), jobs["linear_probe"]))


@forks_this_process
def test_a_built_in_method_does_not_see_what_a_users_module_does_on_import(tmp_path):
    top = f"os.getpid() == {os.getpid()} or torch.set_grad_enabled(False)"
    build, jobs = jobs_of(tmp_path, mine=write_method(tmp_path / "my_top.py", top=top), lads={})
    with closing(IsolatedWorker(build)) as worker:
        assert [outcome(worker, jobs[name]).error for name in ("mine", "lads")] == [None, None]


@forks_this_process
def test_what_an_import_does_to_the_environment_reaches_only_that_methods_jobs(tmp_path):
    top, directory = "os.environ['MY_FLAG'] = '1'; os.chdir('/')", Path.cwd()
    setter = write_method(tmp_path / "my_setter.py", "assert os.environ['MY_FLAG']", top)
    other = write_method(tmp_path / "my_other.py", "assert 'MY_FLAG' not in os.environ")
    build, jobs = jobs_of(tmp_path, setter=setter, other=other)
    assert ("MY_FLAG" in os.environ, Path.cwd()) == (False, directory)
    with closing(IsolatedWorker(build)) as worker:
        assert [outcome(worker, job).error for job in jobs.values()] == [None, None]


@forks_this_process
def test_a_job_on_the_cpu_sees_no_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    body = "assert os.environ['CUDA_VISIBLE_DEVICES'] == ''"
    build, jobs = jobs_of(tmp_path, mine=write_method(tmp_path / "my_looking.py", body))
    with closing(IsolatedWorker(build)) as worker:
        assert outcome(worker, jobs["mine"]).error is None


@forks_this_process
def test_a_methods_files_are_flushed_and_its_exit_handlers_run(tmp_path):
    top = f"import atexit; LOG = open({str(tmp_path / 'log')!r}, 'a')"
    body = "LOG.write('fitted, '); atexit.register(LOG.write, 'ended')"
    build, jobs = jobs_of(tmp_path, mine=write_method(tmp_path / "my_logger.py", body, top))
    assert outcome(IsolatedWorker(build), jobs["mine"]).accuracy
    assert (tmp_path / "log").read_text() == "fitted, ended"


@forks_this_process
def test_built_in_jobs_share_a_process_until_one_fails_or_it_is_old(tmp_path, monkeypatch):
    def work(job):
        error = "failed" if '"seed":1' in job else None
        found = Outcome(key="", started=0, seconds=0, error=error, diagnostics={"pid": os.getpid()})
        return found.model_dump_json()

    monkeypatch.setattr(isolation, "JOBS_PER_PROCESS", 3)
    job = jobs_of(tmp_path, gda={})[1]["gda"]
    with closing(IsolatedWorker(lambda: work)) as worker:
        pids = [outcome(worker, job, seed=s).diagnostics["pid"] for s in (0, 1, 0, 0, 0, 0)]
    assert [pids.index(pid) for pid in pids] == [0, 0, 2, 2, 2, 5]
    assert all(has_ended(int(pid)) for pid in pids)


@forks_this_process
def test_a_timeout_stops_the_job_and_what_it_started(tmp_path):
    record = f"open({str(tmp_path / 'pid')!r}, 'w')"
    body = f"print(subprocess.Popen(['sleep', '999']).pid, file={record}, flush=True)"
    body += "; sum(range(10**15))"  # This loop never releases the interpreter's lock.
    build, jobs = jobs_of(tmp_path, mine=write_method(tmp_path / "my_stuck.py", body), gda={})
    with closing(IsolatedWorker(build)) as worker:
        assert "longer than trial_timeout (5 s)" in outcome(worker, jobs["mine"], timeout=5).error
        assert outcome(worker, jobs["gda"], timeout=300).accuracy
    assert until(lambda: has_ended(int((tmp_path / "pid").read_text())), 20)


@forks_this_process
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("os.kill(os.getpid(), 9)", "killed, probably for lack of memory; lower"),
        ("os.kill(os.getpid(), 15)", "ended without a result (Terminated"),
        ("os._exit(3)", "ended without a result (exit status 3)"),
        ("raise RuntimeError('CUDA error: unknown error')", "RuntimeError: CUDA error: unknown"),
    ],
)
def test_a_crash_or_a_machine_error_gives_no_result(tmp_path, body, reason):
    build, jobs = jobs_of(tmp_path, mine=write_method(tmp_path / "my_crash.py", body), gda={})
    with closing(IsolatedWorker(build)) as worker:
        with pytest.raises(RuntimeError) as raised:
            outcome(worker, jobs["mine"])
        assert reason in summarise_traceback(f"RuntimeError: {raised.value}", "lower it")
        assert outcome(worker, jobs["gda"]).accuracy


@pytest.mark.parametrize(
    ("message", "is_machine"),
    [
        ("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR", True),
        ("cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR, when calling `cusolverDnCreate`", True),
        ("CUDA driver initialization failed, you might not have a CUDA gpu.", True),
        ("CUDA unknown error - this may be due to an incorrectly set up environment", True),
        ("No CUDA GPUs are available", True),
        ("Found no NVIDIA driver on your system.", True),
        ("CUDA error: operation not permitted when stream is capturing", False),
        ("CUDA error: operation failed due to a previous error during capture", False),
        ("CUDA error: device-side assert triggered", False),
        ("Expected all tensors to be on the same device, but found cuda:0 and cpu!", False),
        ("\"addmm_cuda\" not implemented for 'Long'", False),
    ],
)
def test_a_fault_of_the_gpu_is_told_from_a_mistake_of_the_method(message, is_machine):
    assert is_machine_error(RuntimeError(message)) == is_machine
    if message.startswith("CUDA error"):
        assert is_machine_error(torch.AcceleratorError(message)) == is_machine


WRONG = """
@dataclass(frozen=True)
class Wrong(landa.Linear):
    def {function}(self, x):
        right = super().{function}(x)
        return {wrong}
"""


@pytest.mark.parametrize(
    ("function", "wrong", "message"),
    [
        ("predict_proba", "right[:, :4]", "(images, classes) = (20, 5), not (20, 4)"),
        ("predict_proba", "right[:1]", "not (1, 5)"),
        ("predict_proba", "right[:, 0]", "not (20,)"),
        ("predict_proba", "right[:, None]", "not (20, 1, 5)"),
        ("predict_proba", "right.numpy()", "not a ndarray"),
        ("predict", "right[:, None]", "(images,) = (20,), not (20, 1)"),
        ("predict", "right + 1", "whole numbers from 0 to 4"),
        ("predict", "right / 2", "whole numbers from 0 to 4"),
        ("predict", "sys.exit(1)", "SystemExit: 1"),
    ],
)
def test_a_classifier_with_the_wrong_output_fails(tmp_path, function, wrong, message):
    top = WRONG.format(function=function, wrong=wrong)
    mine = write_method(
        tmp_path / "my_wrong.py", "return Wrong(task.class_text, torch.zeros(5))", top
    )
    done = run_in_process(write_embedded_sweep(tmp_path, methods={"mine": mine}, trials=2))
    assert message in done.cells["mine"].failure
    assert all(trial.result.error for trial in done.cells["mine"].search)


def test_on_ray_a_hung_method_is_reported_and_stopped_and_the_others_finish(
    tmp_path, cluster, monkeypatch
):
    methods = {
        "meddler": write_method(tmp_path / "my_meddler.py", MEDDLING, top="CALLS = []"),
        "stuck": write_method(tmp_path / "my_stuck.py", "time.sleep(999)"),
        "linear_probe": {},
        "lads": {"params": {"epochs": 2}},
    }
    path = write_embedded_sweep(tmp_path, methods=methods, seeds=[0, 1], trial_timeout=30)
    monkeypatch.setattr(tuning, "FIRST_CHECK", 1)
    monkeypatch.setattr(slow_jobs, "SLOW_WITHOUT_PEERS", 10)
    monkeypatch.setattr(cluster, "notify", (messages := []).append)
    plan = make_plan(load_sweep(str(path)))
    run = run_sweep(plan, Workdir(tmp_path), cluster, Display(), log_to_mlflow=False)
    failures = {state.cell.label: state.failure for state in run.trials.states if state.failure}
    assert list(failures) == ["stuck"]
    assert failures["stuck"].endswith("it ran for longer than trial_timeout (30 s)")
    [warning] = [message for message in messages if "| stuck" in message]
    assert "the refit with seed 0 has run for" in warning


def test_a_job_is_slow_when_it_takes_ten_times_as_long_as_its_kind(tmp_path):
    done = run_in_process(write_embedded_sweep(tmp_path, trials=3))
    states, search = [done.cells["gda"]], done.cells["gda"].search
    usual = sorted(trial.result.seconds for trial in search)[1]
    assert slow_jobs.slow_job_warning(states, search[2].key, 9 * usual) is None
    warning = slow_jobs.slow_job_warning(states, search[2].key, 11 * usual)
    assert "| gda: trial 2 has run for" in warning
    assert "such jobs usually take" in warning


def test_a_figure_panel_is_allowed_the_time_of_a_fit(tmp_path):
    state = run_in_process(write_embedded_sweep(tmp_path)).cells["gda"]
    [refit] = state.entries

    def job(stage, key, seconds):
        result = seconds and refit.result.model_copy(update={"seconds": seconds})
        return replace(refit, stage=stage, key=key, result=result)

    jobs = [job("default", "fit", 100), job("view", "raw", 5), job("view", "trained", None)]
    states = [SimpleNamespace(cell=state.cell, entries=jobs)]
    assert slow_jobs.slow_job_warning(states, "trained", 1000) is None
    assert "figure panel 0 has run for" in slow_jobs.slow_job_warning(states, "trained", 1100)
