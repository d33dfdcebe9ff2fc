"""Tests of automatic batch sizes and of the detection of undertrained fits."""

import numpy as np
import pytest
from sweeping import run_in_process, write_embedded_sweep, write_sweep
from synthetic import World

from landa import Lads, Landa, LinearProbe
from landa.training.batches import choose_batch
from landa.training.convergence import (
    PHASES,
    fits_sources_poorly,
    late_share,
    still_falling,
    too_few_steps,
)


@pytest.mark.parametrize(
    ("images", "batch"), [(1, 4), (50, 4), (128, 4), (129, 5), (2000, 63), (50_000, 256)]
)
def test_the_automatic_batch_size_targets_epoch_steps_within_its_limits(images, batch):
    assert choose_batch("auto", images, 32) == batch
    assert choose_batch(100, images, 32) == 100


def test_landa_converges_with_both_100_and_2000_images_per_source():
    fits = [Landa().fit(World(d=32).task((size, size)), 0) for size in (100, 2000)]
    for fit in fits:
        for phase in PHASES:
            assert not too_few_steps(phase, fit.diagnostics)
            assert not still_falling(phase, fit.curves)
    small, large = (fit.curves["domain_alignment"][-1] for fit in fits)
    one_step_per_epoch = Landa(batch_size=256).fit(World(d=32).task((100, 100)), 0)
    assert small < 1.5 * large < one_step_per_epoch.curves["domain_alignment"][-1]


@pytest.mark.parametrize(
    ("method", "steps"),
    [
        (Landa(epochs=2, probe_epochs=3), {"steps": 2 * 13, "probe_steps": 3 * 20}),
        (Lads(epochs=2, batch_size=20, pooled=True), {"steps": 2 * 3, "probe_steps": 10 * 20}),
        (LinearProbe(probe_batch_size=32), {"probe_steps": 10 * 3}),
    ],
    ids=["landa", "lads", "probe"],
)
def test_a_fit_records_its_steps(method, steps):
    found = method.fit(World().task((50, 30)), 0).diagnostics
    assert {name: count for name, count in found.items() if "steps" in name} == steps


def test_late_share_measures_the_decrease_at_the_end_of_a_curve():
    assert late_share(np.linspace(3, 1, 101)) == pytest.approx(0.2 / 0.905)
    assert late_share([5, 2, *[1] * 8]) == 0
    assert late_share([1, 2, 3, 4, 5]) == late_share([3, 2, 1]) == late_share([]) == 0


def test_a_report_warns_of_few_steps_and_of_a_falling_loss_but_not_of_a_converged_fit(tmp_path):
    methods = {
        "linear_probe": {},
        "few": {"method": "linear_probe", "params": {"probe_batch_size": 256}},
        "slow": {"method": "linear_probe", "params": {"probe_lr": 1e-6, "probe_milestones": []}},
    }
    done = run_in_process(write_sweep(tmp_path, methods=methods, trials=1))
    warnings = done.tables.partition("## Warnings\n\n")[2].partition("\n\n")[0].splitlines()
    assert warnings == [
        "- few may be undertrained: the probe's training took only 20 steps. "
        "Lower probe_batch_size.",
        "- slow may be undertrained: the probe's training ended with the loss still falling fast.",
    ]


def test_a_report_warns_of_a_fit_that_is_far_behind_a_converged_probe_on_its_sources(tmp_path):
    stuck = {"method": "linear_probe", "params": {"probe": "random", "probe_lr": 1e-9}}
    methods = {"linear_probe": {}, "gda": {}, "stuck": stuck}
    done = run_in_process(write_embedded_sweep(tmp_path, methods=methods))
    found = {label: state.default[0].result.diagnostics for label, state in done.cells.items()}
    assert [label for label in found if fits_sources_poorly(found[label])] == ["stuck"]
    [warning] = [line for line in done.tables.splitlines() if "converged probe" in line]
    assert warning.startswith("- stuck may be undertrained")


@pytest.mark.parametrize(("images", "warns"), [(20, False), (1000, True)])
def test_a_gap_that_few_images_could_give_by_chance_is_not_reported(images, warns):
    found = {"source_accuracy": 80, "converged_accuracy": 90, "source_images": images}
    assert fits_sources_poorly(found) == warns
