"""Tests that the fast paths match the plain ones, and that the benchmark baseline agrees."""

import sys
from dataclasses import replace

import pytest
import torch

from benchmarks import plain
from benchmarks.synthetic import World
from landa import Lads, Landa, LinearProbe, matmul
from landa.losses.alignment import class_alignment, domain_alignment, text_directions
from landa.losses.products import products, vectors_of
from landa.matmul import inner
from landa.transport import Cost, distribution_consistency


@pytest.mark.parametrize(("fast", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.01)])
@pytest.mark.parametrize("sources", [1, 2, 4])
@pytest.mark.parametrize(
    "method",
    [
        Landa(),
        Landa(gamma=2, lam=0.5, sigma=1.4, logit_scale=30, alpha=0.3),
        Landa(normalise=False, gamma=1, reduction="sum"),
        Landa(gamma=0),
        Lads(logit_scale=20),
    ],
    ids=["published", "transport", "unnormalised", "no transport", "lads"],
)
def test_fast_losses_match_plain_losses_in_value_and_gradient(method, sources, fast, tolerance):
    task = World(dict.fromkeys("abcde"[-sources - 1 :], 40), 6).task("e", torch.float32)
    x, y = (torch.stack([getattr(s, name) for s in task.sources]) for name in "xy")
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(sources))
    found = []
    for precision, as_printed in [(torch.float32, True), (fast, False)]:
        output = (0.7 * x + 0.02 * noise).requires_grad_()
        terms = method.objective(replace(task, precision=precision), as_printed)(x, output, y)
        terms["loss"].backward()
        found.append(({name: term.item() for name, term in terms.items()}, output.grad))
    (values, gradient), (fast_values, fast_gradient) = found
    assert fast_values == pytest.approx(values, rel=1e-4, abs=1e-5)
    assert 0 < (fast_gradient - gradient).norm() < tolerance * gradient.norm()


@pytest.mark.parametrize("seed", range(10))
def test_the_fast_matrix_product_matches_torch_in_any_memory_layout(seed):
    generator = torch.Generator().manual_seed(seed)
    n, d, m = torch.randint(100, 300, (3,), generator=generator).tolist()
    a, b, upstream = (
        torch.randn(s, generator=generator) for s in ((2, n, 2 * d), (d, m), (2, n, m))
    )
    a = (a[..., ::2] if seed % 2 else a[..., :d].contiguous()).requires_grad_()
    b = (b.T if seed % 3 else b.T.contiguous()).requires_grad_()
    fast, exact = inner(a, b), a.double() @ b.double().T
    torch.testing.assert_close(fast, exact.float(), atol=1e-3, rtol=0)
    gradients = (torch.autograd.grad((result * upstream).sum(), (a, b)) for result in (fast, exact))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "method",
    [
        LinearProbe(probe="converged"),
        Lads(epochs=5, batch_size=64),
        Landa(epochs=20, batch_size=64, prediction="raw"),
    ],
    ids=["probe", "lads", "landa"],
)
def test_the_benchmark_baseline_matches_the_library_in_accuracy(method):
    world = World(dict.fromkeys("abc", 256), 5)
    task, (x, y) = world.task("c", torch.float32), world.images("c", 1000)
    torch.manual_seed(0)
    baseline_accuracy = (plain.fit(method, task)(x).argmax(dim=1) == y).float().mean()
    library_accuracy = (method.fit(task, 0).predict(x) == y).float().mean()
    assert library_accuracy > 0.5
    assert abs(baseline_accuracy - library_accuracy) < 0.08


def small_task():
    return World(dict.fromkeys("abc", 16), 4).task("c", torch.float32)


@pytest.mark.parametrize(
    ("equation", "methods"),
    [
        (domain_alignment, [Landa, Lads]),
        (class_alignment, [Landa, Lads]),
        (distribution_consistency, [Landa]),
    ],
)
def test_training_calls_the_documented_loss_functions(equation, methods):
    for kind in methods:
        method, called = kind(epochs=1, batch_size=8, probe_epochs=1), []
        sys.setprofile(
            lambda frame, event, _, log=called: event == "call" and log.append(frame.f_code)
        )
        try:
            method.fit(small_task(), 0)
        finally:
            sys.setprofile(None)
        assert called.count(equation.__code__) == 2  # once in each step


def test_precomputed_products_are_not_used_for_other_arguments():
    task = small_task()
    x, y = (torch.stack([getattr(s, name) for s in task.sources]) for name in "xy")
    directions, output = text_directions(task), 2 * x.roll(1, dims=1)
    fused = products(output, x, y, directions, task.class_text, torch.float32).normalised()
    z, other_text = output / 2, task.target.text
    torch.testing.assert_close(vectors_of(fused), z)
    for loss in (
        lambda z: domain_alignment(x, z, y, -directions),
        lambda z: domain_alignment(x, z, y.flip(1), directions),
        lambda z: class_alignment(z, y, other_text, 10),
        lambda z: distribution_consistency(z, y, Cost(task.class_text, 1, 1), 10, 12)[0],
    ):
        torch.testing.assert_close(loss(fused), loss(z))


def test_the_matrix_product_works_without_the_private_onednn_operator(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    matmul.onednn_works.cache_clear()
    try:
        assert inner(torch.ones(200, 100), torch.ones(100, 100)).unique().tolist() == [100]
    finally:
        matmul.onednn_works.cache_clear()
