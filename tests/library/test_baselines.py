"""Tests of the baselines' formulas against float64, and of their gains on a synthetic shift."""

from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax
from synthetic import World, accuracy

from landa import Gda, GeneratedProbe, LinearProbe, M3sda, Stem, WiseFt, ZeroShotEnsemble
from landa.losses import stem as stem
from landa.methods.m3sda import moment_distance
from landa.training.aligning import expert_loss

BATCH, CLASSES = 7, 4


@pytest.fixture(params=[1, 2, 4], ids="{} sources".format)
def sources(request):
    return request.param


@pytest.fixture
def draw(sources):
    random = np.random.default_rng(sources)
    return lambda *shape: 2 * random.normal(size=shape)


def approx_result(function, *arguments):
    given = [torch.tensor(a).float() if isinstance(a, np.ndarray) else a for a in arguments]
    return pytest.approx(function(*given).detach().numpy(), rel=1e-4, abs=1e-6)


def test_each_expert_learns_from_its_own_source(sources, draw):
    logits, y = draw(sources, BATCH, sources, CLASSES), draw(sources, BATCH, CLASSES).argmax(axis=2)
    expected = sum(
        fmean(-log_softmax(logits[k, i, k])[y[k, i]] for i in range(BATCH)) for k in range(sources)
    )
    assert expected == approx_result(expert_loss, logits, torch.tensor(y))


def test_stem_domain_loss_matches_its_formula(sources, draw):
    logits = draw(sources, BATCH, sources)
    expected = fmean(-log_softmax(row)[k] for k in range(sources) for row in logits[k])
    assert expected == approx_result(stem.domain_loss, logits)


def test_stem_teacher_mixes_the_experts_probabilities(sources, draw):
    experts, domains = draw(BATCH, sources, CLASSES), draw(BATCH, sources)
    expected = np.einsum("ik,ikc->ic", softmax(domains, axis=1), softmax(experts, axis=2))
    assert expected == approx_result(stem.teacher, experts, domains)


def test_stem_mimic_loss_matches_its_formula_and_scales_the_teachers_gradient(sources, draw):
    student, teacher = (
        draw(sources + 1, BATCH, CLASSES),
        softmax(draw(sources + 1, BATCH, CLASSES), 2),
    )
    losses = [
        -(t * log_softmax(s, axis=1)).sum() / BATCH for s, t in zip(student, teacher, strict=True)
    ]
    assert fmean(losses[:-1]) + losses[-1] == approx_result(stem.mimic_loss, student, teacher)
    taught = torch.tensor(teacher, requires_grad=True)
    whole, part, none = (
        torch.autograd.grad(stem.mimic_loss(torch.tensor(student), taught, share), taught)[0]
        for share in (1, 0.3, 0)
    )
    assert whole.any()
    assert not none.any()
    torch.testing.assert_close(part, 0.3 * whole)


def test_stem_entropy_matches_its_formula(sources, draw):
    p = softmax(logits := draw(BATCH, sources), axis=1)
    assert -(p * np.log(p)).sum() / BATCH == approx_result(stem.entropy, logits)


def test_stem_virtual_adversarial_loss_finds_the_worst_perturbation(draw):
    # For a linear head with two classes, the worst direction is the difference of their weights.
    weight, x, start = draw(2, 6) / 4, draw(BATCH, 6), draw(BATCH, 6)
    direction = (weight[0] - weight[1]) / np.linalg.norm(weight[0] - weight[1])
    moved = x + 0.3 * np.sign(start @ direction)[:, None] * direction
    before, after = (log_softmax(points @ weight.T, axis=1) for points in (x, moved))
    expected = (np.exp(before) * (before - after)).sum() / BATCH
    head = torch.tensor(weight)
    found = stem.virtual_adversarial_loss(lambda v: v @ head.T, *map(torch.tensor, (x, start)), 0.3)
    assert found.item() == pytest.approx(expected)


def test_stem_discriminator_loss_matches_its_formula(sources, draw):
    d = expit(logits := draw(sources + 1, BATCH, 1))
    assert -np.log(d[:-1]).mean() - np.log(1 - d[-1]).mean() == approx_result(
        stem.discriminator_loss, logits
    )


def test_stem_confusion_loss_is_half_the_discriminator_loss_on_flipped_labels(sources, draw):
    d = expit(logits := draw(sources + 1, BATCH, 1))
    expected = (-np.log(1 - d[:-1]).mean() - np.log(d[-1]).mean()) / 2
    assert expected == approx_result(stem.confusion_loss, logits)


@pytest.mark.parametrize("order", [1, 2])
def test_m3sda_moment_distance_matches_its_formula(sources, draw, order):
    *source_moments, target = ((z := draw(sources + 1, BATCH, 5)) ** order).mean(axis=1)
    between = [np.linalg.norm(a - b) for a, b in combinations(source_moments, 2)]
    expected = fmean(np.linalg.norm(a - target) for a in source_moments) + fmean(between or [0])
    assert expected == approx_result(moment_distance, z, order)


def with_target(world, sizes=(100, 100, 100)):
    return replace(world.task(sizes), unlabelled=world.images("target", 300)[0])


@pytest.mark.parametrize(
    ("method", "weights"),
    [
        (
            Stem(steps=3, alpha=0.7, mimic=0.4, beta=0.3, gamma=0.2),
            {"experts": 1, "domain": 0.7, "mimic": 0.4, "clustering": 0.3, "confusion": 0.2},
        ),
        (
            Stem(steps=3, alpha=0.7, mimic=0.4, beta=0.3, gamma=0.2, adversary="minimax"),
            {"experts": 1, "domain": 0.7, "mimic": 0.4, "clustering": 0.3, "discriminator": -0.2},
        ),
        (M3sda(steps=3, lam=0.3), {"experts": 1, "first_moment": 0.3, "second_moment": 0.3}),
    ],
    ids=["stem", "stem as printed", "m3sda"],
)
def test_the_loss_is_the_weighted_sum_of_its_terms(method, weights):
    fit = method.fit(with_target(World()), 0)
    expected = sum(weight * np.array(fit.curves[term]) for term, weight in weights.items())
    assert fit.curves["loss"] == pytest.approx(expected, rel=1e-5)
    assert list(fit.snapshots) == [1, 2, 3]
    with pytest.raises(ValueError, match="needs unlabelled images"):
        method.fit(World().task(), 0)


def target_accuracy(method, make_task, lean=0.9):
    """Return the mean target accuracy of `method` over two seeds of the synthetic shift."""
    worlds = [World(seed=seed, lean=lean) for seed in range(2)]
    return fmean(
        accuracy(method.fit(make_task(w), w.seed), *w.images("target", 1000)) for w in worlds
    )


@pytest.mark.parametrize(
    ("method", "no_adaptation"),
    [
        (Stem(steps=300, lr=1e-3, hidden=64, gamma=1), {"beta": 0, "gamma": 0}),
        (M3sda(steps=300, lr=1e-3, hidden=64), {"lam": 0}),
    ],
    ids=["stem", "m3sda"],
)
def test_methods_that_see_target_images_beat_the_probe_on_a_synthetic_shift(method, no_adaptation):
    probes = (LinearProbe(probe=kind) for kind in ("text", "converged"))
    probe = max(target_accuracy(probe, World.task, lean=2) for probe in probes)
    assert target_accuracy(method, with_target, lean=2) > probe + 50

    # Without batch normalisation, only the adaptation losses can correct a shift this large.
    plain = replace(method, batch_norm=False, averaging=0)
    adapted = target_accuracy(plain, with_target, lean=2)
    assert adapted > probe + 50
    assert adapted > target_accuracy(replace(plain, **no_adaptation), with_target, lean=2) + 20


@pytest.mark.parametrize("batch_size", [1, 60])
def test_the_sources_are_classified_well_however_far_the_target_is(batch_size):
    task = with_target(World(lean=2))
    fit = M3sda(steps=300, lr=1e-3, hidden=64, lam=0, batch_size=batch_size).fit(task, 0)
    for source in task.sources:
        assert accuracy(fit.for_domain(source.name), source.x, source.y) > 80


def test_generated_images_help_only_if_they_have_the_target_style():
    def restyled(style):
        return lambda world: replace(world.task(), generated=world.images(style, 30))

    method, probe = (
        GeneratedProbe(probe="converged"),
        target_accuracy(LinearProbe(probe="converged"), World.task),
    )
    assert target_accuracy(method, restyled("target")) > probe + 10
    assert target_accuracy(method, restyled("wrong")) < probe + 3


@pytest.mark.parametrize("alpha", [0, 0.3, 20])
def test_gda_matches_its_formula(alpha):
    world = World(noise=4)
    task, (test, _) = world.task((60, 45)), world.images("target", 50)
    x, y = (tensor.numpy() for tensor in task.pooled())
    (n, d), t = x.shape, test.double().numpy()
    means = np.stack([x[y == c].mean(axis=0, dtype=np.float64) for c in range(5)])
    covariance = np.cov((x - means[y]).T)
    a = d * np.linalg.inv((n - 1) * covariance + np.trace(covariance) * np.eye(d))
    gaussian = t @ a @ means.T - np.einsum("ci,ij,cj->c", means, a, means) / 2
    expected = softmax(100 * t @ task.class_text.numpy().T + alpha * gaussian, axis=1)
    found = Gda(alpha=alpha).fit(task, 0).predict_proba(test)
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_gda_uses_the_text_embedding_for_a_class_without_images():
    world = World(lean=0)
    assert accuracy(Gda().fit(world.task((3,)), 0), *world.images("target", 100)) > 90


def test_wise_ft_lies_between_zero_shot_and_the_probe():
    task = World(noise=4).task()
    probe, found = (
        LinearProbe(probe_lr=0.01, probe_scale=100, probe_epoch_steps=64).fit(task, 3),
        WiseFt(probe_lr=0.01, probe_scale=100, mix=0.25).fit(task, 3),
    )
    assert not torch.allclose(probe.weight, 100 * task.class_text, atol=0.1)
    torch.testing.assert_close(found.weight, 75 * task.class_text + probe.weight / 4)
    torch.testing.assert_close(found.bias, probe.bias / 4)


def test_the_zero_shot_ensemble_uses_the_imagenet_template_embeddings():
    task = replace(World().task(), prompt_text={"imagenet": World().text("a")})
    assert torch.equal(ZeroShotEnsemble().fit(task, 0).weight, 100 * World().text("a"))
