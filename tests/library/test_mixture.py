"""Tests of adapting a classifier to unlabelled images."""

import warnings

import pytest
import torch
from synthetic import World, accuracy
from torch.distributions import MultivariateNormal

import landa
from landa import Linear, Model, mixture
from landa.methods.zero_shot import PerDomain


def biased(world):
    """A classifier that the target's style pushes towards class 0."""
    return Linear(8 * world.class_vectors, torch.zeros(world.classes))


def model_of(world, temperature=None):
    return Model(biased(world), tuple("abcde"), world.d, {"target": "night"}, "cpu", temperature)


@pytest.mark.parametrize("seed", range(3))
def test_the_logits_are_those_of_gaussians_with_a_shared_covariance(seed):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(30, 6, generator=generator)
    x -= x.mean(dim=0)
    posterior = (3 * torch.randn(30, 4, generator=generator)).softmax(dim=1)
    slopes, bias = mixture.discriminant(x, (x.T @ x).double(), posterior, 0.5)

    points, weights = torch.cat([x, torch.zeros(4, 6)]), torch.cat([posterior, torch.eye(4)])
    means = weights.T @ points / weights.sum(dim=0)[:, None]
    offsets = points[:, None] - means
    covariance = torch.einsum("nc,nci,ncj->ij", weights, offsets, offsets) / 30
    covariance += 0.5 * (1 + 2 * 6 / 30) * covariance.diagonal().mean() * torch.eye(6)
    expected = MultivariateNormal(means, covariance).log_prob(x[:, None])
    assert torch.allclose((x @ slopes.T + bias).softmax(1), expected.softmax(1), atol=1e-5)


def test_adaptation_corrects_a_bias_on_new_images():
    world = World(noise=1.5, lean=0.8)
    adapted = mixture.adapt(biased(world), world.images("target", 500)[0], 5)
    x, y = world.images("target", 1000)
    assert accuracy(adapted, x, y) > accuracy(biased(world), x, y) + 10


def test_a_temperature_gives_the_same_result_as_a_model_that_has_it_built_in():
    world = World(noise=2, lean=0.3)
    x, _ = world.images("target", 200)
    cooled = Model(Linear(2 * world.class_vectors, torch.zeros(5)), tuple("abcde"), world.d)
    expected = cooled.adapt(x).predict_proba(x)
    assert torch.allclose(model_of(world, 4.0).adapt(x).predict_proba(x), expected, atol=1e-4)


def test_adapting_again_replaces_the_earlier_adaptation(tmp_path):
    world = World(noise=2, lean=0.3)
    first, second = (world.images(domain, 100)[0] for domain in ("a", "target"))
    model_of(world).adapt(first).save(tmp_path)
    with pytest.warns(UserWarning, match="replaces the model's earlier adaptation"):
        twice = landa.load(tmp_path).adapt(second)
    once = model_of(world).adapt(second)
    assert torch.allclose(twice.predict_proba(first), once.predict_proba(first), atol=1e-5)
    assert twice.about["adapted_images"] == 100


def test_other_domains_keep_their_own_classifiers():
    world = World(noise=2)
    x, _ = world.images("target", 100)
    day = Linear(-world.class_vectors, torch.zeros(5))
    adapted = mixture.adapt(PerDomain(biased(world), {"day": day}), x, 5, "night")
    assert adapted.for_domain("day") is day
    assert adapted.for_domain("night") is adapted


def test_few_or_uneven_images_give_a_warning_and_others_do_not():
    world = World(noise=1, lean=0)
    x, y = world.images("target", 300)
    with pytest.warns(UserWarning, match="only 12 unlabelled images for 5 classes"):
        model_of(world).adapt(x[:12])
    with pytest.warns(UserWarning, match=r"amount to 2\.0 of its 5 classes"):
        model_of(world).adapt(x[y < 2])
    with warnings.catch_warnings(action="error"):
        model_of(world).adapt(x)


@pytest.mark.parametrize("copies", [1, 20])
def test_one_image_or_its_copies_change_nothing(copies):
    world = World(noise=2)
    x, _ = world.images("target", 20)
    adapted = mixture.adapt(biased(world), x[:1].expand(copies, -1), 5)
    assert torch.allclose(adapted.predict_proba(x), biased(world).predict_proba(x), atol=0.02)


def test_no_images_is_an_error():
    with pytest.raises(ValueError, match="at least one unlabelled image"):
        model_of(World()).adapt(torch.empty(0, 64))
