"""Tests of the confidence intervals, on simulated benchmarks with a known true difference."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from harness.reports.statistics.intervals import (
    Paired,
    Redrawn,
    image_variance,
    interval,
    seed_variance,
)


def benchmark(
    rng, gain, seed_effect, images=400, seeds=3, test_sets=2, sharing=4, independent=False
):
    """Simulate paired outcomes of two methods whose true difference is 100 * `gain` points.

    Each test set has `sharing` pairs, and each scenario has two backbones. An image has the same
    effect in every pair that uses it, and a seed has the same effect on both backbones.
    `seed_effect` is a standard deviation, or one for each test set.
    """
    scenarios = []
    for test_set, deviation in enumerate(np.broadcast_to(seed_effect, test_sets)):
        by_image = rng.choice([-0.35, 0, 0.35], images, p=[0.15, 0.7, 0.15])
        by_seed = rng.normal(0, deviation, (sharing, seeds, 1))
        for number in range(sharing):
            advantage = (gain + by_image + by_seed[number // 2]) / 2
            first, second = (
                rng.random((seeds, images)) < 0.5 + sign * advantage for sign in (1, -1)
            )
            name, stream = (test_set, number) if independent else test_set, (test_set, number // 2)
            scenarios.append(
                Paired(name, stream, tuple(range(seeds)), first.astype(np.int8) - second)
            )
    return scenarios


def coverage(gain, runs=1000, **settings):
    rng = np.random.default_rng(0)
    found = (interval(benchmark(rng, gain, **settings)) for _ in range(runs))
    return np.mean([one.low <= 100 * gain <= one.high for one in found])


@pytest.mark.parametrize(
    "settings",
    [
        {"seed_effect": 0},
        {"seed_effect": 0.02},
        {"seed_effect": 0.1},
        {"seed_effect": 0.05, "seeds": 5},
        {"seed_effect": 0.05, "test_sets": 1, "sharing": 1},
        {"seed_effect": 0, "seeds": 1},
    ],
    ids=str,
)
def test_coverage_is_about_95_percent(settings):
    assert 0.935 < coverage(0.02, **settings) < 0.995


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("ratio", [3, 10, 30])
def test_coverage_holds_when_one_scenario_varies_far_more_than_the_others(ratio, seeds):
    effects = [0.15, *[0.15 / ratio] * 3]
    assert coverage(0.02, seed_effect=effects, seeds=seeds, test_sets=4, sharing=1) > 0.935


def redrawn_benchmark(rng, gain, seeds, split_effect, images=600, scored=180):
    """Simulate two targets whose test parts each seed draws anew. A split affects both alike."""
    scenarios, by_split = [], rng.normal(0, split_effect, (seeds, 1))
    for target in range(2):
        by_image = rng.choice([-0.35, 0, 0.35], images, p=[0.15, 0.7, 0.15])
        advantage, luck = (gain + by_image + by_split) / 2, rng.random((2, 1, images))
        outcomes = (luck[0] < 0.5 + advantage).astype(np.int8) - (luck[1] < 0.5 - advantage)
        parts = np.array([rng.choice(own, scored, replace=False) for own in outcomes])
        redrawn = Redrawn(tuple(parts.mean(axis=1)), scored / images)
        scenarios.append(Paired(target, "all", tuple(range(seeds)), parts[:1], redrawn=redrawn))
    return scenarios


@pytest.mark.parametrize(("seeds", "split_effect"), [(3, 0), (3, 0.1), (5, 0.03), (20, 0)])
def test_coverage_holds_when_each_seed_draws_its_own_test_part(seeds, split_effect):
    rng = np.random.default_rng(0)
    found = [interval(redrawn_benchmark(rng, 0.02, seeds, split_effect)) for _ in range(1000)]
    assert 0.935 < np.mean([one.low <= 2 <= one.high for one in found]) < 0.995


def test_one_seed_is_conclusive_only_if_both_methods_are_deterministic():
    [one] = benchmark(np.random.default_rng(6), 0.4, 0, seeds=1, test_sets=1, sharing=1)
    seeded, unseeded = interval([one]), interval([replace(one, seeded=False)])
    assert (seeded.conclusive, seeded.informative, seeded.seeds_needed) == (False, False, 3)
    assert unseeded.conclusive


def test_an_uninformative_interval_gives_the_number_of_seeds_needed():
    def with_seeds(count):
        """The interval for per-seed differences with mean 0 and standard deviation 10 points."""
        shares = 0.1 * stats.zscore(np.arange(count), ddof=1)
        rng = np.random.default_rng(7)
        outcomes = [np.sign(s) * (rng.permutation(20_000) < 20_000 * abs(s)) for s in shares]
        return interval([Paired("test", "one", tuple(range(count)), np.array(outcomes, np.int8))])

    # t · 10 / √n is 10.5 points at six seeds and 9.2 at seven.
    assert with_seeds(3).seeds_needed == 7
    assert (with_seeds(6).informative, with_seeds(7).informative) == (False, True)


def test_coverage_drops_if_shared_test_images_are_treated_as_independent():
    assert coverage(0.02, runs=400, seed_effect=0, sharing=12, independent=True) < 0.88


@pytest.mark.parametrize("sharing", [1, 6])
@pytest.mark.parametrize("seed_effect", [0, 0.05, 0.12])
def test_bonferroni_correction_controls_the_family_wise_error_rate(seed_effect, sharing):
    rng, false_positives = np.random.default_rng(1), {1: 0, 10: 0}
    for _ in range(200):
        rivals = [
            benchmark(rng, 0, seed_effect, 200, test_sets=1, sharing=sharing) for _ in range(10)
        ]
        for family in false_positives:
            false_positives[family] += (
                any(interval(rival, family).conclusive for rival in rivals) / 200
            )
    assert false_positives[10] < 0.07 < false_positives[1]


@pytest.mark.parametrize(
    "settings", [(0, 400, 1), (0.02, 400, 3), (0.06, 400, 3), (0.03, 400, 3, 1, 1)], ids=str
)
def test_the_smallest_detectable_gain_is_found_about_four_times_in_five(settings):
    rng = np.random.default_rng(2)
    gain = np.mean([interval(benchmark(rng, 0, *settings)).detectable for _ in range(200)]) / 100
    found = [interval(benchmark(rng, gain, *settings)).low > 0 for _ in range(500)]
    # Three seeds of a single scenario tend to underestimate the variance.
    assert np.mean(found) == pytest.approx(0.8, abs=0.12 if settings[-2:] == (1, 1) else 0.08)


def test_the_image_variance_is_that_of_resampling_shared_images_jointly():
    rng = np.random.default_rng(3)
    scenarios = benchmark(rng, 0.05, 0.05)
    means = []
    for _ in range(4000):
        rows = rng.integers(400, size=(2, 400))
        means.append(np.mean([s.outcomes[:, rows[s.test_set]].mean() for s in scenarios]))
    assert image_variance(scenarios) == pytest.approx(np.var(means), rel=0.08)


def test_the_interval_equals_students_t_interval_when_only_seeds_vary():
    shares = np.array([0.1, 0.3, 0.2, 0.6])
    rng = np.random.default_rng(4)
    outcomes = np.array([rng.permutation(100_000) < 100_000 * s for s in shares], np.int8)
    found = interval([Paired("test", "one", (0, 1, 2, 3), outcomes)])
    expected = stats.ttest_1samp(100 * shares, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.01)
    assert found.limited_by_seeds


def test_repeating_a_scenario_keeps_the_margin_and_full_agreement_has_a_positive_margin():
    [one] = benchmark(np.random.default_rng(5), 0.1, 0.1, test_sets=1, sharing=1)
    assert interval([one] * 5).margin == pytest.approx(interval([one]).margin)
    same = Paired("test", "one", (0, 1), np.zeros((2, 50), np.int8))
    assert seed_variance([same]).variance == 0
    assert interval([same]).margin == pytest.approx(1.96 * 100 / 50, abs=0.01)
