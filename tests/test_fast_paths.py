"""The losses' fast form against the plain one, and the benchmarks' baseline against both."""

from dataclasses import replace

import pytest
import torch

from benchmarks import plain
from benchmarks.synthetic import World
from landa import Lads, Landa, LinearProbe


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
def test_the_fast_losses_have_the_plain_ones_values_and_gradients(method, sources):
    task = World(dict.fromkeys("abcde"[-sources - 1 :], 40), 6).task("e", torch.float32)
    x, y = (torch.stack([getattr(s, name) for s in task.sources]) for name in "xy")
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(sources))
    found = []
    for precision in (torch.float32, torch.bfloat16):
        output = (0.7 * x + 0.02 * noise).requires_grad_()
        terms = method.objective(replace(task, precision=precision))(x, output, y)
        terms["loss"].backward()
        found.append(({name: term.item() for name, term in terms.items()}, output.grad))
    (values, gradient), (fast_values, fast_gradient) = found
    assert fast_values == pytest.approx(values, rel=1e-4, abs=1e-5)
    assert 0 < (fast_gradient - gradient).norm() < 0.01 * gradient.norm()


@pytest.mark.parametrize(
    "method",
    [
        LinearProbe(probe="converged"),
        Lads(epochs=5, batch_size=64),
        Landa(epochs=20, batch_size=64, prediction="raw"),
    ],
    ids=["probe", "lads", "landa"],
)
def test_the_baseline_learns_what_the_harness_does(method):
    world = World(dict.fromkeys("abc", 256), 5)
    task, (x, y) = world.task("c", torch.float32), world.images("c", 1000)
    torch.manual_seed(0)
    theirs = (plain.fit(method, task)(x).argmax(dim=1) == y).float().mean()
    ours = (method.fit(task, 0).predict(x) == y).float().mean()
    assert ours > 0.5
    assert abs(theirs - ours) < 0.08
