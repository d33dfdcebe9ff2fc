"""Tests of the dry run's estimate. Its accuracy is measured by benchmarks/estimate.py."""

from dataclasses import replace
from functools import partial

import pytest
from sweeping import (
    CPU,
    SHORT,
    plan,
    prepared_from,
    resources_of,
    run_in_process,
    write_embedded_sweep,
    write_method,
    write_sweep,
)

from harness import sweep
from harness.embeddings.resolving import resolve
from harness.execution import gpus
from harness.execution.gpus import Gpu
from harness.pipeline.estimates import fits, totals
from harness.pipeline.estimates.backbones import time_backbone
from harness.pipeline.estimates.fits import Timing, time_method
from harness.pipeline.estimates.sizes import Sizes, sizes_of
from harness.pipeline.estimates.totals import Estimate
from harness.search.progress import read_state
from harness.search.timing import JobTimes, jobs_to_run
from harness.spec.cell import Compute
from harness.spec.sweep_file import Backbone
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from landa import METHODS, pixels

SIZES = Sizes(10, dict.fromkeys(["handwritten", "printed", "coloured"], 100), {})
# A fit on three sources takes 50 × 0.6 + 3 seconds, and a fold on two takes two thirds of that.
TIMING = Timing([100] * 3, per_unit=0.6, rest=3, searched_rest=3, weights=0)


def seconds(folder, stage, method="landa", **keys):
    [cell] = plan(write_sweep(folder, methods=[method], **keys))
    each = JobTimes([]).expected(cell, stage, partial(TIMING.cost, cell, SIZES))
    return each * jobs_to_run(cell, stage)


def test_a_stage_costs_its_fits(tmp_path):
    assert seconds(tmp_path, "default") == seconds(tmp_path, "tuned") == pytest.approx(2 * 33)
    assert seconds(tmp_path, "default", params={"epochs": 100}) == pytest.approx(2 * 63)
    assert seconds(tmp_path, "default", shots=5) == pytest.approx(33)
    assert seconds(tmp_path, "search") == pytest.approx(8 * (3 * 22 + 33))
    assert seconds(tmp_path, "search", selection="held_out_source") == pytest.approx(8 * 3 * 22)
    assert seconds(tmp_path, "search", selection="source_validation") == pytest.approx(8 * 33)
    assert seconds(tmp_path, "search", sampler="grouped") == pytest.approx(
        3 * (2 * 20 + 8 * 2) + 2 * 30 + 8 * 3
    )
    assert 8 * 22 < seconds(tmp_path, "search", pruner="halving") < 8 * (3 * 22 + 33)


def test_shared_work_is_counted_once(tmp_path):
    assert seconds(tmp_path, "default", "zero_shot_generic") == 3  # for both seeds
    assert seconds(tmp_path, "tuned", trials=1) == 0
    assert seconds(tmp_path, "calibration", calibrate=True) == 0
    assert seconds(tmp_path, "calibration", calibrate=True, trials=1) == pytest.approx(3 * 22)


def test_finished_jobs_predict_their_kind_and_refits_predict_a_search(tmp_path):
    path = write_embedded_sweep(tmp_path, methods=["linear_probe"], trials=1, seeds=[0])
    [state] = run_in_process(path).trials.states
    times, refit = JobTimes([state]), state.default[0].result.seconds
    assert times.expected(state.cell, "tuned", lambda *fit: (99, 99)) == pytest.approx(refit)
    [searching] = plan(write_embedded_sweep(tmp_path, methods=["linear_probe"], trials=4))
    others = len(searching.sources) - 1  # A trial fits on the others for each source, then on all.
    assert times.expected(searching, "search") == pytest.approx((others + 1) * refit)
    assert JobTimes([]).expected(searching, "search") is None


def test_workers_divide_the_time_and_a_budget_bounds_the_search():
    found = Estimate(embedding=80, search=400, refits=40, overhead=5, cores=8, workers=4)
    assert list(found.durations().values()) == [10, 100, 10, 5]
    assert [found.durations(budget)["search"] for budget in (30, 300)] == [30, 100]


def test_workers_that_share_a_gpu_take_turns_as_finished_jobs_have(tmp_path, monkeypatch):
    monkeypatch.setattr(totals, "time_method", lambda *arguments: TIMING)
    cuda, cards = Compute(device="cuda", precision="float32"), [Gpu(0, "0", "H100", 10**11, 10**11)]

    def refits(workers, seeds, states):
        path = write_embedded_sweep(tmp_path, methods=["linear_probe"], seeds=seeds)
        prepared = prepared_from(resources_of(path), None)
        ledger = Ledger(Workdir(tmp_path).ledger)
        found = {cell.identity: read_state(cell, ledger) for cell in prepared.cells if states}
        return totals.estimate(prepared, found, cuda, workers, cards).durations()["refits"]

    assert refits(4, [0, 1], False) == pytest.approx(refits(1, [0, 1], False))
    run_in_process(write_embedded_sweep(tmp_path, methods=["linear_probe"]))
    assert 4 * refits(4, [0, 1], True) == pytest.approx(refits(1, [0, 1], True))


def test_beside_a_gpu_the_timed_fits_inherit_nothing_from_this_process(tmp_path, monkeypatch):
    def after_using_cuda(*arguments):
        raise RuntimeError("CUDA error: initialization error")

    monkeypatch.setattr(METHODS["gda"], "fit", after_using_cuda)
    monkeypatch.setattr(gpus, "visible_ids", lambda: ["0"])
    resources = resources_of(write_sweep(tmp_path, methods=["gda"]))
    assert time_method(resources.chosen[0], SIZES, 16, CPU, resources).weights > 0


def test_a_built_in_data_set_has_sizes_before_it_is_downloaded():
    assert sizes_of("pacs", None).images({"art_painting", "cartoon", "photo", "sketch"}) == 9991
    assert sizes_of("mine", None) is None


@pytest.mark.parametrize("method", [name for name in METHODS if not METHODS[name].reads_generated])
def test_every_method_fits_on_the_random_embeddings(tmp_path, method, monkeypatch):
    keys, d = {}, 16
    if METHODS[method].reads_pixels:
        keys, d = {"backbones": ["pixels"], "params": {"hidden": 2, "batch_size": 2}}, pixels.D
        monkeypatch.setitem(fits.LENGTHS["cpu"], "steps", (1, 2))
    if METHODS[method].reads_words:
        keys, d = {"params": {"styles": 2, "context_length": 4}}, 64
    resources = resources_of(write_sweep(tmp_path, methods=[method], **keys))
    [cell], sizes = resources.chosen, replace(SIZES, classes=10)
    assert time_method(cell, sizes, d, CPU, resources).weights > 0


def test_a_backbone_is_timed_with_or_without_its_weights():
    tiny = Backbone(model="tiny-digits")
    assert time_backbone(tiny, resolve(tiny), CPU, [], True).d < 512
    untrained = time_backbone(Backbone(model="RN50"), None, CPU, [], True)
    assert (untrained.d, round(untrained.weights / 1e7)) == (1024, 41)
    assert time_backbone(Backbone(model="hf-hub:no/such"), None, CPU, [], True) is None


@pytest.mark.parametrize(
    ("body", "timeout", "reason"),
    [
        ("raise ValueError('no')", 600, "ValueError: no"),
        ("os._exit(3)", 600, "process ended"),
        ("time.sleep(999)", 1, "over 1 s"),
    ],
)
def test_a_method_that_fails_or_hangs_is_named_and_left_out(
    tmp_path, capsys, monkeypatch, body, timeout, reason
):
    monkeypatch.setattr(fits, "TIMEOUT", timeout)
    methods = {"broken": write_method(tmp_path / "broken.py", body), "landa": SHORT}
    path = write_embedded_sweep(tmp_path, methods=methods)
    assert sweep.main([str(path), "--dry-run", f"--workdir={tmp_path / 'work'}"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert reason in shown.partition("broken (")[2]
    if timeout == 600:  # The short timeout may stop the other method too.
        assert "Time about" in shown
        assert "landa (" not in shown
    assert not (tmp_path / "work").exists()
