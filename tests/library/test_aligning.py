"""The layer, the batches and the averaged weights that STEM and M3SDA share."""

from itertools import islice

import pytest
import torch
from torch.nn.functional import leaky_relu

from landa.training.aligning import Features, MovingAverage, batch_rows


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_each_domains_batch_is_normalised_as_torch_would(generator):
    layer = Features(6, 4, generator, batch_norm=True, leak=0.1)
    x = torch.randn(3, 20, 6, generator=generator) + torch.arange(3)[:, None, None]
    expected = [
        torch.batch_norm(
            own @ layer.weight.T, layer.gain, layer.bias, *[None] * 2, True, 0, 1e-5, False
        )
        for own in x
    ]
    torch.testing.assert_close(layer(x), leaky_relu(torch.stack(expected), 0.1))


def test_the_frozen_layer_treats_each_domain_as_the_trained_one_does(generator):
    layer = Features(6, 4, generator, batch_norm=True, leak=0.1)
    x = 3 * torch.randn(3, 50, 6, generator=generator) + 2 * torch.arange(3)[:, None, None]
    start = layer.frozen().weight
    layer(x, track=False)
    assert torch.equal(layer.frozen().weight, start)
    for domain, trained in enumerate(layer(x)):
        frozen = layer.frozen(domain=domain)
        found = leaky_relu(x[domain] @ frozen.weight.T + frozen.bias, 0.1)
        torch.testing.assert_close(found, trained, atol=1e-4, rtol=0)
    assert torch.equal(layer.frozen().bias, frozen.bias)  # the target is the last domain


@pytest.mark.parametrize("decay", [0, 0.5, 0.998])
def test_the_moving_average_weighs_the_steps_geometrically_and_the_start_not_at_all(
    decay, generator
):
    values, weight = torch.randn(10, 3, generator=generator), torch.full((3,), 100.0)
    average = MovingAverage([weight], decay)
    for value in values:
        weight.copy_(value)
        average.update()
    shares = decay ** torch.arange(9.0, -1, -1)
    with average.applied():
        torch.testing.assert_close(weight, shares @ values / shares.sum(), atol=1e-4, rtol=0)
    assert torch.equal(weight, values[-1])


@pytest.mark.parametrize("balanced", [True, False])
def test_a_batch_draws_from_each_domain_and_if_balanced_from_its_classes_equally(
    balanced, generator
):
    labels = [torch.tensor([0] * 18 + [2] * 2), torch.tensor([3, 1, 1, 0, 1])]
    rows = torch.stack(list(islice(batch_rows(labels, 7, 6, balanced, generator), 500)))
    drawn = [rows[:, domain].unique().tolist() for domain in range(3)]
    assert drawn == [list(range(20)), list(range(20, 25)), list(range(25, 32))]
    rare = (labels[0][rows[:, 0]] == 2).double().mean()
    assert rare == (0.5 if balanced else pytest.approx(0.1, abs=0.02))
