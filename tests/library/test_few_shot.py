"""Tip-Adapter, ProKeR and CLAP, against literal forms of their formulas and their properties."""

import math
from dataclasses import replace

import pytest
import torch
from synthetic import World
from torch.nn.functional import cross_entropy, normalize, one_hot

from landa import Clap, Proker, TipAdapter, weights
from landa.classifier import nearest_text
from landa.methods.clap import multipliers
from landa.training import few_shot

seeds = pytest.mark.parametrize("seed", range(3))


def problem(seed, sizes=(20, 15)):
    """Return a task with seven images a class, its text, and images of its target."""
    world = World(noise=3, seed=seed)
    task = replace(world.task(sizes), prompt_text={"imagenet": world.text()}, logit_scale=20.0)
    return task, normalize(world.text() + world.text("target")), world.images("target", 30)[0]


def repeated(task, rows):
    return replace(
        task, sources=tuple(replace(s, x=s.x[rows(s)], y=s.y[rows(s)]) for s in task.sources)
    )


def affinity(a, b, beta):
    return torch.exp(-beta * (1 - a @ b.T))


@seeds
def test_tip_adapter_follows_its_formula(seed):
    (task, text, x), method = problem(seed), TipAdapter(alpha=2.0, beta=3.0)
    keys, y = task.pooled()
    expected = 20 * x @ text.T + 2 * affinity(x, keys, 3) @ one_hot(y).float()
    torch.testing.assert_close(method.fit(task, 0).predict_proba(x), expected.softmax(dim=1))


@seeds
def test_tip_adapter_is_zero_shot_without_its_cache_and_a_doubled_cache_doubles_alpha(seed):
    task, text, x = problem(seed)
    zero_shot = nearest_text(text, 20).predict_proba(x)
    torch.testing.assert_close(TipAdapter(alpha=0).fit(task, 0).predict_proba(x), zero_shot)
    doubled = repeated(task, lambda s: torch.arange(len(s.y)).repeat(2))
    torch.testing.assert_close(
        TipAdapter(alpha=1).fit(doubled, 0).predict_proba(x),
        TipAdapter(alpha=2).fit(task, 0).predict_proba(x),
    )


def test_tip_adapter_f_trains_only_its_keys_as_the_paper_does():
    task, text, x = problem(0)
    (images, y), fit = task.pooled(), TipAdapter(fine_tune=True, epochs=10).fit(task, 0)
    keys = images.clone().requires_grad_()
    optimiser = torch.optim.AdamW([keys], 0.001, eps=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 10)
    batches = few_shot.balanced_batches(y, 256, torch.Generator().manual_seed(0))

    def logits(x):
        return 20 * x @ text.T + 1.17 * affinity(x, keys, 1) @ one_hot(y).float()

    for _, rows in zip(range(10), batches, strict=False):
        optimiser.zero_grad()
        cross_entropy(logits(images[rows]), y[rows]).backward()
        optimiser.step()
        schedule.step()
    assert (fit.keys - images).abs().max() > 1e-3
    torch.testing.assert_close(fit.predict_proba(x), logits(x).softmax(dim=1), atol=1e-4, rtol=0)


@seeds
@pytest.mark.parametrize("views", [1, 3])
def test_proker_follows_its_formula_with_each_view_as_a_row(seed, views):
    task, text, x = problem(seed)
    s, y = task.pooled()
    s, y, text, wide = s.repeat(views, 1).double(), y.repeat(views), text.double(), x.double()
    matrix = torch.eye(len(s)) + affinity(s, s, 1.7) / 0.1
    a = torch.linalg.solve(matrix, one_hot(y) - s @ text.T)
    expected = wide @ text.T + affinity(wide, s, 1.7) @ a
    found = Proker(views=views).fit(task, 0).logits(x) / 20
    torch.testing.assert_close(found, expected.float(), atol=1e-4, rtol=0)


@seeds
def test_proker_tends_to_zero_shot_while_its_regression_tends_to_the_residuals(seed):
    task, text, x = problem(seed)
    (s, y), fit = task.pooled(), Proker(lam=1e-3).fit(task, 0)
    torch.testing.assert_close(fit.logits(x) / 20, x @ text.T, atol=2e-3, rtol=0)
    correction = (fit.logits(s) / 20 - s @ text.T) / 1e-3
    torch.testing.assert_close(correction, one_hot(y) - s @ text.T, atol=5e-3, rtol=0)


@seeds
def test_clap_follows_its_formula(seed):
    task, text, x = problem(seed)
    (s, y), u = task.pooled(), 11.3 * text
    own = (20 * s @ text.T).softmax(dim=1)[torch.arange(len(y)), y]
    lam = torch.stack([own[y == c].mean() for c in range(5)])
    w, velocity = u.clone().requires_grad_(), torch.zeros_like(u)
    batches = few_shot.balanced_batches(y, 256, torch.Generator().manual_seed(seed))
    for epoch, rows in zip(range(30), batches, strict=False):
        loss = cross_entropy(20 * s[rows] @ normalize(w).T, y[rows])
        loss = loss + sum(lam[c] * (w[c] - u[c]).square().sum() for c in range(5)) / 5
        velocity = 0.9 * velocity + torch.autograd.grad(loss, w)[0]
        w = w - (0.05 * (1 + math.cos(math.pi * epoch / 30)) if epoch else 1e-5) * velocity
    assert (w - u).abs().max() > 0.01
    found = Clap(epochs=30).fit(task, seed).predict_proba(x)
    torch.testing.assert_close(found, (20 * x @ normalize(w).T).softmax(dim=1), atol=1e-4, rtol=0)


@seeds
def test_clap_starts_as_zero_shot_with_no_penalty(seed):
    task, text, x = problem(seed)
    fit, plain = (Clap(epochs=1, penalty=penalty).fit(task, 0) for penalty in (1000, 0))
    assert fit.curves == plain.curves
    zero_shot = nearest_text(text, 20)
    torch.testing.assert_close(fit.predict_proba(x), zero_shot.predict_proba(x), atol=1e-4, rtol=0)
    s, y = task.pooled()
    assert multipliers(s[y > 0], y[y > 0], zero_shot, 5)[0] == 1


@pytest.mark.parametrize("method", [TipAdapter(), Proker()], ids=["tip_adapter", "proker"])
def test_a_class_gains_nothing_from_having_more_images(method):
    task, _, x = problem(0, (100, 100))

    def with_more_of_class_0(s):
        return torch.cat([torch.arange(len(s.y)), (s.y == 0).nonzero()[:, 0].repeat(5)])

    even, uneven = (method.fit(t, 0) for t in (task, repeated(task, with_more_of_class_0)))
    torch.testing.assert_close(even.predict_proba(x), uneven.predict_proba(x), atol=2e-3, rtol=0)


def test_batches_draw_the_classes_equally_often():
    y = torch.tensor([0] * 95 + [3] * 5)
    rows = next(few_shot.balanced_batches(y, 4000, torch.Generator().manual_seed(0)))
    assert (y[rows] == 3).float().mean() == pytest.approx(0.5, abs=0.03)
    assert len(rows.unique()) == 100


@pytest.mark.parametrize("method", [TipAdapter(cache_size=100), Proker(centres=100)])
def test_the_model_does_not_grow_with_the_sources(method):
    task, _, _ = problem(0, (3000, 2000))
    assert len(method.fit(task, 0).keys) == 100


@pytest.mark.parametrize("method", [TipAdapter(), Proker(), Clap(epochs=30)])
def test_a_class_without_images_keeps_its_zero_shot_probability(method):
    task, text, x = problem(0)
    fit = weights.loads(weights.dumps(method.fit(repeated(task, lambda s: s.y != 2), 0)))
    found, zero_shot = fit.predict_proba(x), nearest_text(text, 20).predict_proba(x)
    torch.testing.assert_close(found[:, 2], zero_shot[:, 2])
    torch.testing.assert_close(found.sum(dim=1), torch.ones(len(x)))
    assert (found - zero_shot).abs().max() > 0.01
