"""Tests of adapting a classifier to unlabelled images."""

import warnings
from dataclasses import replace

import pytest
import torch
from synthetic import World, accuracy
from torch.distributions import MultivariateNormal
from torch.nn.functional import normalize

import landa
from landa import Linear, Model, TextKernel, TextKernelEm, mixture
from landa.method import IMAGENET_TEMPLATES
from landa.methods.zero_shot import PerDomain


def biased(world):
    """A classifier that the target's style pushes towards class 0."""
    return Linear(8 * world.class_vectors, torch.zeros(world.classes))


def model_of(world, temperature=None):
    return Model(biased(world), tuple("abcde"), world.d, {"target": "night"}, "cpu", temperature)


class Crowd:
    """Classes with random centres in a cone, and a linear prior that misses them by `error`."""

    def __init__(self, classes, d, noise, error=0.3, scale=20, seed=0):
        self.classes, self.d, self.noise = classes, d, noise
        self.generator = torch.Generator().manual_seed(seed)
        self.centres, self.offset = self.unit(classes), self.unit(1)
        text = normalize(self.centres + error * self.unit(classes))
        self.prior = Linear(
            scale * (text - text @ self.offset.T * self.offset), torch.zeros(classes)
        )

    def unit(self, count):
        return normalize(torch.randn(count, self.d, generator=self.generator))

    def images(self, y):
        return normalize(self.centres[y] + self.noise * self.unit(len(y)) + self.offset)

    def labels(self, count, shares=None):
        shares = torch.ones(self.classes) if shares is None else shares
        return torch.multinomial(shares, count, True, generator=self.generator)

    def gain(self, unlabelled, x=None, y=None):
        """The gain on `x`, or on new images of all classes."""
        if x is None:
            x = self.images(y := torch.arange(4000) % self.classes)
        adapted = mixture.adapt(self.prior, unlabelled, self.classes)
        return accuracy(adapted, x, y) - accuracy(self.prior, x, y)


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
    cooled = Model(Linear(4 * world.class_vectors, torch.zeros(5)), tuple("abcde"), world.d)
    expected = cooled.adapt(x).predict_proba(x)
    assert torch.allclose(model_of(world, 2.0).adapt(x).predict_proba(x), expected, atol=1e-4)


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


@pytest.mark.parametrize(("classes", "each"), [(1000, 5), (100, 2)])
def test_few_images_of_many_classes_do_no_harm(classes, each):
    crowd = Crowd(classes, 128, noise=3)
    assert crowd.gain(crowd.images(crowd.labels(each * classes))) > -0.3


@pytest.mark.parametrize("present", [1, 6, 14])
def test_absent_classes_are_not_harmed(present):
    crowd = Crowd(20, 128, noise=2.5, scale=40)
    assert crowd.gain(crowd.images(torch.arange(600) % present)) > -0.3


def test_the_rare_classes_of_a_long_tail_are_not_harmed():
    crowd = Crowd(100, 128, noise=2.5, scale=40)
    assert crowd.gain(crowd.images(crowd.labels(1000, torch.logspace(0, -3, 100)))) > -0.3


@pytest.mark.parametrize("noise", [3, 6], ids=["fair prior", "weak prior"])
def test_a_target_of_one_class_is_not_split_among_the_others(noise):
    crowd = Crowd(10, 64, noise)
    x = crowd.images(y := torch.zeros(1000, dtype=torch.long))
    assert crowd.gain(x, x, y) > -0.3


def test_images_of_no_class_do_no_harm():
    crowd = Crowd(10, 64, noise=2.5, scale=10)
    foreign = normalize(2 * crowd.unit(1) + crowd.unit(1800) + crowd.offset)
    assert crowd.gain(torch.cat([crowd.images(crowd.labels(200)), foreign])) > -0.3


def test_many_copies_of_one_image_do_not_take_away_the_gain():
    crowd = Crowd(10, 64, noise=1.5, error=1, scale=10)
    x = crowd.images(crowd.labels(500))
    assert crowd.gain(torch.cat([x, x[:1].expand(5000, -1)])) > crowd.gain(x) - 0.5 > 0


def test_a_model_counts_copies_once():
    world = World(noise=2, lean=0.3)
    x, _ = world.images("target", 200)
    once, copied = (model_of(world).adapt(given) for given in (x, torch.cat([x, x[:50], x[:9]])))
    assert torch.equal(copied.predict_proba(x), once.predict_proba(x))
    assert copied.about["adapted_images"] == 200


def test_plentiful_and_even_images_get_the_whole_mixture_and_no_warning():
    world = World(noise=1.5, lean=0.3)
    x, _ = world.images("target", 300)
    with warnings.catch_warnings(action="error"):
        model_of(world).adapt(x)
    adapted = mixture.adapt(biased(world), x, 5)
    assert (adapted.diagnostics["support"], adapted.diagnostics["evenness"]) == (1, 1)
    assert adapted.prior_power == mixture.EVEN_POWER


def test_even_images_correct_more_of_a_bias_than_the_mixture_alone_does():
    world = World(noise=2.5, lean=0)
    prior = biased(world)
    prior = landa.Linear(prior.weight, prior.bias + torch.tensor([2.0, 0, 0, 0, 0]))
    (x, _), (new, y) = world.images("target", 500), world.images("target", 2000)
    gentle = mixture.Adapted(prior, *mixture.fit(x, prior.predict_proba(x).log()))
    right = [(one.predict(new) == y).float().mean() for one in (gentle, mixture.adapt(prior, x, 5))]
    assert right[1] > right[0] + 0.05


@pytest.mark.parametrize("seed", range(5))
def test_balancing_moves_the_shares_towards_equal_ones_by_its_strength(seed):
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randn(200, 6, generator=generator) + torch.randn(6, generator=generator)
    biases = [mixture.balancing_bias(logits, strength, steps=50) for strength in (0, 0.5, 1)]
    none, half, whole = ((logits + bias).softmax(dim=1).mean(dim=0).std() for bias in biases)
    assert not biases[0].any()
    assert none > half > 0.005 > whole


@pytest.mark.parametrize(
    ("counts", "expected"), [((50, 40, 60), 1), ((70, 80, 5), 0), ((70, 80, 0), 0), ((2, 2, 2), 0)]
)
def test_evenness_needs_a_fair_share_and_more_than_a_few_images_in_a_small_class(counts, expected):
    assert mixture.evenness(torch.eye(3).repeat_interleave(torch.tensor(counts), 0)) == expected


def test_the_support_grows_with_the_images_and_ignores_their_order():
    crowd = Crowd(10, 64, noise=2)
    x = crowd.images(torch.arange(1000) % 10)
    few, some, shuffled, many = (
        mixture.adapt(crowd.prior, given, 10).diagnostics["support"]
        for given in (x[:20], x[:150], x[:150].flip(0), x)
    )
    assert 0 == few < some < many == 1
    assert shuffled == pytest.approx(some, abs=1e-4)


@pytest.mark.parametrize("rows", [slice(8), slice(None, None, 5)], ids=["few", "one class"])
def test_a_model_that_falls_back_warns_and_predicts_as_before(rows, tmp_path):
    world = World(noise=2, lean=0)
    x, _ = world.images("target", 500)
    with pytest.warns(UserWarning, match="unlabelled images"):
        model_of(world).adapt(x[rows]).save(tmp_path)
    expected = model_of(world).predict_proba(x)
    assert torch.allclose(landa.load(tmp_path).predict_proba(x), expected, atol=1e-6)


def test_the_method_falls_back_to_text_kernel_on_one_class_and_records_it():
    world = World(noise=3, lean=0)
    x, y = world.images("target", 1000)
    prompts = {IMAGENET_TEMPLATES: world.text()}
    task = replace(world.task(), prompt_text=prompts, unlabelled=x[y == 1])
    prior, adapted = (method.fit(task, 0) for method in (TextKernel(), TextKernelEm()))
    assert torch.equal(adapted.predict(x), prior.predict(x))
    assert adapted.diagnostics["support"] == 0


@pytest.mark.parametrize("copies", [1, 20])
def test_one_image_or_its_copies_change_nothing(copies):
    world = World(noise=2)
    x, _ = world.images("target", 20)
    adapted = mixture.adapt(biased(world), x[:1].expand(copies, -1), 5)
    assert torch.allclose(adapted.predict_proba(x), biased(world).predict_proba(x), atol=0.02)


def test_no_images_is_an_error():
    with pytest.raises(ValueError, match="at least one unlabelled image"):
        model_of(World()).adapt(torch.empty(0, 64))
