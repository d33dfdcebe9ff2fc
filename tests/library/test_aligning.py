"""Tests of the feature layer, batch sampling and weight averaging shared by STEM and M3SDA."""

from itertools import islice

import pytest
import torch
from torch.nn.functional import leaky_relu

from landa.training.aligning import Features, batch_rows
from landa.training.layers import Dense, MovingAverage


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_per_domain_batch_norm_matches_torch(generator):
    layer = Features(Dense(6, 4, generator), batch_norm=True, leak=0.1)
    x = torch.randn(3, 20, 6, generator=generator) + torch.arange(3)[:, None, None]
    weight, norm = layer.dense.weight, layer.norm
    expected = [
        torch.batch_norm(own @ weight.T, norm.gain, norm.bias, None, None, True, 0, 1e-5, False)
        for own in x
    ]
    torch.testing.assert_close(layer(x), leaky_relu(torch.stack(expected), 0.1))


def test_the_frozen_layer_matches_the_trained_layer_on_each_domain(generator):
    layer = Features(Dense(6, 4, generator), batch_norm=True, leak=0.1)
    x = 3 * torch.randn(3, 50, 6, generator=generator) + 2 * torch.arange(3)[:, None, None]
    initial = layer.frozen().weight
    layer(x, track=False)
    assert torch.equal(layer.frozen().weight, initial)
    for domain, trained in enumerate(layer(x)):
        frozen = layer.frozen(domain=domain)
        found = leaky_relu(x[domain] @ frozen.weight.T + frozen.bias, 0.1)
        torch.testing.assert_close(found, trained, atol=1e-4, rtol=0)
    assert torch.equal(layer.frozen().bias, frozen.bias)  # the target is the last domain


@pytest.mark.parametrize("decay", [0, 0.5, 0.998])
def test_the_moving_average_decays_geometrically_and_ignores_the_initial_weights(decay, generator):
    values, weight = torch.randn(10, 3, generator=generator), torch.full((3,), 100.0)
    average = MovingAverage([weight], decay)
    for value in values:
        weight.copy_(value)
        average.update()
    shares = decay ** torch.arange(9.0, -1, -1)
    average.swap()
    torch.testing.assert_close(weight, shares @ values / shares.sum(), atol=1e-4, rtol=0)
    average.swap()
    assert torch.equal(weight, values[-1])


@pytest.mark.parametrize("balanced", [True, False])
def test_batches_cover_every_domain_and_balance_classes_if_asked(balanced, generator):
    labels = [torch.tensor([0] * 18 + [2] * 2), torch.tensor([3, 1, 1, 0, 1])]
    rows = torch.stack(list(islice(batch_rows(labels, 7, 6, balanced, generator), 500)))
    drawn = [rows[:, domain].unique().tolist() for domain in range(3)]
    assert drawn == [list(range(20)), list(range(20, 25)), list(range(25, 32))]
    rare = (labels[0][rows[:, 0]] == 2).double().mean()
    assert rare == (0.5 if balanced else pytest.approx(0.1, abs=0.02))
