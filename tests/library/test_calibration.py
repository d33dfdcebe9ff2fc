"""Temperature scaling recovers a known temperature, and its error is what the definition gives."""

import pytest
import torch

import landa
from landa.calibration import TEMPERATURES, best_temperature, calibration_error, with_temperature


def sampled(seed, count=20_000, classes=6):
    """Return logits, and labels that are drawn from their softmax, so that they are calibrated."""
    generator = torch.Generator().manual_seed(seed)
    logits = 1.5 * torch.randn(count, classes, generator=generator)
    return logits, torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]


@pytest.mark.parametrize(("seed", "distortion"), list(enumerate([1 / 16, 0.5, 1, 2**0.5, 8])))
def test_a_known_temperature_is_recovered(seed, distortion):
    logits, y = sampled(seed)
    probabilities = (distortion * logits).softmax(1)
    assert best_temperature(probabilities, y) == pytest.approx(distortion)
    scaled = with_temperature(probabilities, distortion)
    assert calibration_error(scaled, y) < 1.5
    assert distortion == 1 or calibration_error(probabilities, y) > 5
    torch.testing.assert_close(scaled, logits.softmax(1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("temperature", TEMPERATURES[::8])
def test_a_temperature_changes_no_prediction_even_of_certain_probabilities(temperature):
    probabilities = (200 * sampled(0, 500)[0]).softmax(1)
    scaled = with_temperature(probabilities, temperature)
    assert scaled.argmax(1).equal(probabilities.argmax(1))
    torch.testing.assert_close(scaled.sum(1), torch.ones(500))


def test_a_few_correct_images_do_not_make_a_model_certain():
    probabilities, y = torch.tensor([[0.7, 0.3]] * 8), torch.zeros(8, dtype=torch.int64)
    scaled = with_temperature(probabilities, best_temperature(probabilities, y))
    assert 0.8 < scaled[0, 0] < 0.97


@pytest.mark.parametrize("count", [10, 50, 200])
def test_few_images_do_not_spoil_a_confident_model_that_is_already_calibrated(count):
    generator = torch.Generator().manual_seed(count)
    probabilities = (12 * torch.randn(20_000, 10, generator=generator)).softmax(1)
    y, errors = torch.multinomial(probabilities, 1, generator=generator)[:, 0], []
    for rows in torch.arange(10 * count).split(count):
        temperature = best_temperature(probabilities[rows], y[rows])
        errors.append(calibration_error(with_temperature(probabilities, temperature), y))
    assert sum(errors) / len(errors) < 5


def test_the_error_weights_each_bins_gap_by_its_images():
    probabilities = torch.tensor([[0.9, 0.1]] * 3 + [[0.45, 0.55]])
    expected = 100 * (3 * abs(0.9 - 2 / 3) + abs(0.55 - 1)) / 4
    assert calibration_error(probabilities, torch.tensor([0, 0, 1, 1])) == pytest.approx(expected)


def test_a_models_temperature_is_saved_and_applied(tmp_path):
    classifier, x = landa.Linear(4 * torch.eye(2), torch.zeros(2)), torch.eye(2)
    landa.Model(classifier, ("a", "b"), 2, temperature=2).save(tmp_path)
    torch.testing.assert_close(landa.load(tmp_path).predict_proba(x), (2 * x).softmax(1))
