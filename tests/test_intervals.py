"""The intervals, against simulated benchmarks whose true difference is known."""

import numpy as np
import pytest
from scipy import stats

from harness.reports.intervals import Paired, image_variance, interval, seed_variances


def benchmark(draw, gain, seed_effect, images=400, seeds=3, test_sets=2, sharing=4, apart=False):
    """`sharing` scenarios on each test set. The expected difference is 100 * `gain` points.

    An image favours one method in every scenario that has it, and so does a seed.
    """
    by_seed = draw.uniform(-seed_effect, seed_effect, (seeds, 1))
    scenarios = []
    for test_set in range(test_sets):
        by_image = draw.choice([-0.35, 0, 0.35], images, p=[0.15, 0.7, 0.15])
        for number in range(sharing):
            edge = (gain + by_image + by_seed) / 2
            first, second = (draw.random((seeds, images)) < 0.5 + sign * edge for sign in (1, -1))
            name = (test_set, number) if apart else test_set
            scenarios.append(Paired(name, tuple(range(seeds)), first.astype(np.int8) - second))
    return scenarios


def coverage(gain, runs=1000, **world):
    draw = np.random.default_rng(0)
    found = (interval(benchmark(draw, gain, **world)) for _ in range(runs))
    return np.mean([one.low <= 100 * gain <= one.high for one in found])


@pytest.mark.parametrize(
    "world",
    [
        {"seed_effect": 0},
        {"seed_effect": 0.02},
        {"seed_effect": 0.2},
        {"seed_effect": 0.05, "seeds": 5},
        {"seed_effect": 0.05, "test_sets": 1, "sharing": 1},
        {"seed_effect": 0, "seeds": 1},
    ],
    ids=str,
)
def test_an_interval_covers_the_true_difference_about_95_times_in_100(world):
    assert 0.925 < coverage(0.02, **world) < 0.985


def test_taking_shared_test_images_for_independent_ones_would_not():
    assert coverage(0.02, runs=400, seed_effect=0, sharing=12, apart=True) < 0.88


def test_corrected_intervals_hold_together():
    draw, alarms = np.random.default_rng(1), {1: 0, 6: 0}
    for _ in range(300):
        rivals = [benchmark(draw, 0, 0, images=200, test_sets=1, sharing=2) for _ in range(6)]
        for family in alarms:
            alarms[family] += any(interval(rival, family).conclusive for rival in rivals) / 300
    assert alarms[6] < 0.06 < 0.12 < alarms[1]


def test_the_smallest_detectable_gain_is_found_four_times_in_five():
    draw = np.random.default_rng(2)
    gain = np.mean([interval(benchmark(draw, 0, 0, seeds=1)).detectable for _ in range(20)]) / 100
    found = [interval(benchmark(draw, gain, 0, seeds=1)).low > 0 for _ in range(600)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.05)


def test_the_image_variance_is_that_of_resampling_shared_images_jointly():
    draw = np.random.default_rng(3)
    scenarios = benchmark(draw, 0.05, 0.05)
    means = []
    for _ in range(4000):
        rows = draw.integers(400, size=(2, 400))
        means.append(np.mean([s.outcomes[:, rows[s.test_set]].mean() for s in scenarios]))
    assert image_variance(scenarios) == pytest.approx(np.var(means), rel=0.08)


def test_where_only_seeds_matter_it_is_students_interval():
    shares = np.array([0.1, 0.3, 0.2, 0.6])
    draw = np.random.default_rng(4)
    outcomes = np.array([draw.permutation(100_000) < 100_000 * s for s in shares], np.int8)
    found = interval([Paired("test", (0, 1, 2, 3), outcomes)])
    expected = stats.ttest_1samp(100 * shares, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.01)
    assert found.wants_seeds


def test_a_repeated_scenario_adds_no_evidence_and_agreement_is_no_certainty():
    [one] = benchmark(np.random.default_rng(5), 0.1, 0.1, test_sets=1, sharing=1)
    assert interval([one] * 5).margin == pytest.approx(interval([one]).margin)
    same = Paired("test", (0, 1), np.zeros((2, 50), np.int8))
    assert seed_variances([same]) == {(0, 1): 0}
    assert interval([same]).margin == pytest.approx(1.96 * 100 / 50, abs=0.01)
