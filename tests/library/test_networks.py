"""Tests of the networks of STEM's Table 1, and of pixels as vectors."""

from dataclasses import replace

import pytest
import torch

from landa import M3sdaDigits, SourceOnlyDigits, StemDigits, StemOriginal, contract, pixels
from landa.training.networks import DenseNetwork, DigitsNetwork


def seeded():
    return torch.Generator().manual_seed(0)


def test_pixels_become_unit_vectors_and_come_back_unchanged():
    images = 2 * torch.rand(4, *pixels.SHAPE, generator=seeded()) - 1
    images[1], images[2], images[3] = 0, 1, -1
    x = pixels.to_vectors(images)
    assert torch.allclose(x.norm(dim=1), torch.ones(4), atol=1e-5)
    assert torch.allclose(pixels.to_values(x), images.flatten(1), atol=1e-6)


def test_the_network_for_digits_has_the_layers_of_table_1():
    network = StemDigits().network(contract.separable(StemDigits(), (10,))[0], 0)

    def shapes(module):
        return [tuple(weight.shape) for weight in module.parameters() if weight.dim() > 1]

    convolution = (64, 64, 3, 3)
    assert shapes(network) == [(64, 3, 3, 3)] + 5 * [convolution]
    assert network(torch.randn(2, pixels.VALUES)).shape == (2, 64, 8, 8)
    assert shapes(network.head(10)) == 3 * [convolution] + [(10, 64)]
    assert shapes(network.critic(4)) == [(100, 8 * 8 * 64), (4, 100)]


@pytest.mark.parametrize("kind", ["dense", "digits"])
def test_the_saved_classifier_computes_what_the_network_did(kind):
    x = contract.separable(StemDigits() if kind == "digits" else StemOriginal(), (400,))[1]
    settings = (8, 0.0, 0.0, seeded())
    network = DigitsNetwork(*settings) if kind == "digits" else DenseNetwork(64, *settings)
    head, generator = network.head(5), seeded()
    with torch.no_grad():
        for weight in (*network.parameters(), *head.parameters()):
            weight += 0.2 * torch.randn(weight.shape, generator=generator)
        expected = head(network(network.inputs(x), track=True), track=True).softmax(dim=1)
    # The running variance is the unbiased one, so the two differ by 1 part in 400.
    assert torch.allclose(network.frozen(head.frozen()).predict_proba(x), expected, atol=0.01)


def test_recomputed_statistics_are_those_of_the_given_images_without_dropout_or_noise():
    x = contract.separable(StemDigits(), (10,))[1]
    plain, network = (DigitsNetwork(8, *strength, seeded()) for strength in ((0, 0), (0.5, 1)))
    plain_head, head = plain.head(5), network.head(5)
    with torch.no_grad():
        expected = plain_head(plain(plain.inputs(x))).softmax(dim=1)
        head(network(torch.randn(9, pixels.VALUES, generator=seeded()), track=True), track=True)
    network.recompute_statistics(x, [head])
    assert torch.allclose(network.frozen(head.frozen()).predict_proba(x), expected, atol=0.01)


@pytest.mark.parametrize("kind", [SourceOnlyDigits, M3sdaDigits, StemDigits])
def test_recomputing_statistics_changes_the_predictions_but_not_the_training(kind):
    task, x, _ = contract.separable(StemDigits(), (20, 1))
    method = kind(hidden=4, steps=3, batch_size=4)
    running, recomputed = (
        replace(method, recompute_statistics=value).fit(task, 0) for value in (False, True)
    )
    assert running.curves == recomputed.curves
    assert not torch.allclose(running.predict_proba(x), recomputed.predict_proba(x), atol=0.01)
    assert running.for_domain("source 0") is running
    # Only a method that trains on each domain separately has statistics for each.
    own = recomputed.for_domain("source 0").predict_proba(x)
    assert torch.equal(own, recomputed.predict_proba(x)) != kind.sees_target


def test_dropout_and_noise_have_the_published_strength():
    z = DenseNetwork(4, 4, 0.5, 1.0, seeded()).perturbed(torch.full((100_000,), 3.0))
    assert z.mean() == pytest.approx(3, abs=0.05)
    assert z.var() == pytest.approx(3**2 + 1, rel=0.02)


@pytest.mark.parametrize("kind", [SourceOnlyDigits, M3sdaDigits, StemDigits])
def test_only_the_adapting_methods_depend_on_the_target_and_all_train_in_bfloat16(kind):
    task, x, _ = contract.separable(StemDigits(), (20, 20))
    task, method = replace(task, precision=torch.bfloat16), kind(hidden=4, steps=2, batch_size=4)
    other = replace(task, unlabelled=x[:80])
    first, second = (method.fit(one, 0).predict_proba(x[:5]) for one in (task, other))
    assert torch.equal(first, second) != kind.sees_target
    exact = method.fit(replace(task, precision=torch.float32), 0).predict_proba(x[:5])
    assert first.dtype == torch.float32
    assert not torch.equal(first, exact)


def test_embeddings_are_refused_in_place_of_pixels():
    task, _, _ = contract.separable(StemOriginal(), (20,))
    with pytest.raises(ValueError, match="backbone `pixels`, not embeddings with 64"):
        StemDigits().fit(task, 0)
