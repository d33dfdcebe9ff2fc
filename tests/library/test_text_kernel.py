"""Tests of TextKernel: its regression against the textbook formula, and its unusual inputs."""

from dataclasses import replace

import pytest
import torch
from synthetic import World, accuracy
from torch.nn.functional import normalize, one_hot

from landa import TextKernel
from landa.calibration import calibration_error
from landa.classifier import nearest_text
from landa.method import IMAGENET_TEMPLATES
from landa.methods import text_kernel
from landa.training import kernel


def task_of(world, sizes=(60, 60, 60)):
    return replace(world.task(sizes), prompt_text={IMAGENET_TEMPLATES: world.text()})


def keeping(task, rows):
    sources = tuple(replace(s, x=s.x[rows(s)], y=s.y[rows(s)]) for s in task.sources)
    return replace(task, sources=sources)


def with_text(task, change):
    return replace(
        task,
        sources=tuple(replace(s, text=change(s.text)) for s in task.sources),
        target=replace(task.target, text=change(task.target.text)),
        prompt_text={name: change(text) for name, text in task.prompt_text.items()},
    )


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_exact_kernel_ridge_regression_when_every_image_is_a_centre(seed):
    world = World(noise=4, seed=seed)
    task, (test, _) = task_of(world, (50, 30)), world.images("target", 40)
    task = with_text(task, lambda text: normalize(text + 20 * world.text_offset))
    fit = TextKernel(gamma=1.5, ridge=0.7, shrinkage=2, prompt_weight=0.5).fit(task, 0)
    s, beta = fit.diagnostics["text_scale"], fit.diagnostics["kernel_scale"]
    assert beta > 0

    x, y = task.pooled()
    within = x - torch.stack([x[y == c].mean(dim=0) for c in range(5)])[y]
    covariance = within.T @ within
    values, axes = torch.linalg.eigh(covariance)

    def k(a, b):
        a, b = (
            normalize((v - x.mean(dim=0)) @ axes / (values + 2 * values.mean()).sqrt())
            for v in (a, b)
        )
        return (-1.5 * (1 - a @ b.T)).exp()

    def text(domain):
        return normalize(task.prompt_text[IMAGENET_TEMPLATES] + 0.5 * domain.text)

    prior = torch.cat([(s / 2 * one.x @ text(one).T).softmax(dim=1) for one in task.sources])
    f = k(test, x) @ torch.linalg.solve(k(x, x) + 0.7 * torch.eye(80), one_hot(y) - prior)
    expected = (s * test @ text(task.target).T + beta * f).softmax(dim=1)
    assert torch.allclose(fit.predict_proba(test), expected, atol=5e-3)


def test_the_size_of_the_chunks_changes_nothing(monkeypatch):
    world = World(noise=4)
    task, (x, _) = task_of(world), world.images("target", 50)
    whole = TextKernel(centres=40).fit(task, 0).predict_proba(x)
    for module in (kernel, text_kernel):
        monkeypatch.setattr(module, "CHUNK", 7)
    assert torch.allclose(TextKernel(centres=40).fit(task, 0).predict_proba(x), whole, atol=1e-3)


@pytest.mark.parametrize("sizes", [(200,), (100, 100), (40,) * 5])
def test_misleading_class_names_are_overruled_by_the_sources(sizes):
    world = World(noise=2, lean=0)
    task = with_text(task_of(world, sizes), lambda text: text.roll(1, dims=0))
    x, y = world.images("target", 300)
    assert accuracy(nearest_text(task.target.text, 100), x, y) < 5
    fit = TextKernel(centres=50).fit(task, 0)
    assert fit.diagnostics["text_scale"] == 0
    assert accuracy(fit, x, y) > 90
    assert calibration_error(fit.predict_proba(x), y) < 10


def test_a_single_source_gets_less_weight_than_its_own_parts_call_for(monkeypatch):
    world = World(noise=2, lean=0)
    tasks = [task_of(world, sizes) for sizes in ((200,), (100, 100))]
    scales = [TextKernel().fit(task, 0).diagnostics["kernel_scale"] for task in tasks]
    monkeypatch.setattr(text_kernel, "SINGLE_SOURCE_SHARE", 1)
    chosen = [TextKernel().fit(task, 0).diagnostics["kernel_scale"] for task in tasks]
    assert scales == [chosen[0] / 2, chosen[1]]
    assert chosen[0] > 0


def test_sources_with_meaningless_labels_are_trusted_less():
    world = World(noise=2, lean=0)
    task = task_of(world)
    shuffled = (s.y[torch.randperm(60, generator=world.generator)] for s in task.sources)
    sources = tuple(replace(s, y=own) for s, own in zip(task.sources, shuffled, strict=True))
    fit = TextKernel().fit(replace(task, sources=sources), 0)
    assert fit.diagnostics["kernel_scale"] < text_kernel.KERNEL_PRIOR[0]


def test_a_class_that_no_source_has_keeps_its_zero_shot_probability():
    world = World(noise=3, lean=0)
    task = keeping(task_of(world), lambda source: (source.y != 1) & (source.y != 4))
    x, y = world.images("target", 200)
    fit = TextKernel().fit(task, 0)
    zero_shot = nearest_text(fit.text, 100).predict_proba(x)
    assert torch.allclose(fit.predict_proba(x)[:, [1, 4]], zero_shot[:, [1, 4]], atol=1e-4)
    assert accuracy(fit, x[y == 4], y[y == 4]) > 80


@pytest.mark.parametrize("sizes", [(10,), (10, 10), (5,), (2,), (1,), (1, 1), (10,) * 5])
def test_it_works_with_two_images_a_class_or_fewer(sizes):
    world = World(lean=0)
    fit = TextKernel().fit(task_of(world, sizes), 0)
    assert accuracy(fit, *world.images("target", 100)) > 90


def test_identical_images_give_finite_probabilities():
    world = World()
    task = task_of(world)
    same = tuple(replace(s, x=task.sources[0].x[:1].expand(60, -1)) for s in task.sources)
    fit = TextKernel().fit(replace(task, sources=same), 0)
    assert fit.predict_proba(world.images("target", 10)[0]).isfinite().all()


def test_the_centres_are_spread_over_the_classes_of_sorted_images():
    task = keeping(task_of(World()), lambda source: source.y.argsort())
    fit, (x, y) = TextKernel(centres=10).fit(task, 0), task.pooled()
    rows = (fit.centres @ kernel.whiten(x, fit.mean, fit.whitening).T).argmax(dim=1)
    assert y[rows].bincount().tolist() == [2] * 5
