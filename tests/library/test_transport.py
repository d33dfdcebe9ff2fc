"""Tests of the fixed-iteration Sinkhorn solver against POT and over the default search space."""

from itertools import product

import ot
import pytest
import torch
from synthetic import World
from torch.nn.functional import normalize

from landa import Landa
from landa.transport import Cost, distribution_consistency

ITERATIONS = Landa().sinkhorn_iterations
CORNERS = list(
    product(*((Landa.space[n].low, Landa.space[n].high) for n in ("lam", "sigma", "zeta")))
)


def batches(classes, noise, size=256, seed=0):
    """Draw a batch from two sources. Their class counts differ by chance, which slows Sinkhorn."""
    world = World(classes=classes, d=128, noise=noise, seed=seed)
    drawn = []
    for domain in "ab":
        x, y = world.images(domain, 20 * size)
        rows = torch.randperm(len(y), generator=world.generator)[:size]
        drawn.append((x[rows], y[rows]))
    z, y = map(torch.stack, zip(*drawn, strict=True))
    return z.requires_grad_(), y, world.text()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("lam", "sigma", "zeta"), [(1, 1, 10), (0.25, 2, 1), (2, 1.2, 3), (0.5, 0.9, 20)]
)
def test_value_and_gradient_agree_with_pot(lam, sigma, zeta, seed):
    z, y, text = batches(classes=7, noise=0.8, size=64, seed=seed)
    cost = Cost(text, lam, sigma)
    value, _ = distribution_consistency(z, y, cost, zeta, ITERATIONS)
    (gradient,) = torch.autograd.grad(value, z)

    z_double = z.detach().double().requires_grad_()
    costs = cost(z_double[0], y[0], z_double[1], y[1])
    expected = ot.solve(costs, reg=1 / zeta, reg_type="entropy", max_iter=20_000).value
    (expected_gradient,) = torch.autograd.grad(expected, z_double)
    assert value.item() == pytest.approx(expected.item(), abs=5e-3)
    assert (gradient - expected_gradient).norm() < 0.02 * expected_gradient.norm()


def test_more_iterations_converge_to_the_pot_solution():
    z, y, text = batches(classes=7, noise=0.8, size=64)
    cost = Cost(text, 1, 1)
    value, error = distribution_consistency(z, y, cost, 10, iterations=100)
    costs = cost(z[0].double(), y[0], z[1].double(), y[1]).detach()
    expected = ot.solve(costs, reg=0.1, reg_type="entropy", max_iter=20_000).value
    assert value.item() == pytest.approx(expected.item(), abs=1e-5)
    assert error < 1e-5


@pytest.mark.parametrize(("classes", "noise"), [(7, 0.3), (7, 1.0), (65, 0.3), (65, 1.0)])
@pytest.mark.parametrize(("lam", "sigma", "zeta"), CORNERS)
def test_marginals_are_accurate_and_gradients_nonzero_at_every_corner(
    lam, sigma, zeta, classes, noise
):
    z, y, text = batches(classes, noise)
    value, error = distribution_consistency(z, y, Cost(text, lam, sigma), zeta, ITERATIONS)
    (gradient,) = torch.autograd.grad(value, z)
    assert error < 0.01  # summed over all 256 rows and 256 columns; the total mass is 1
    assert gradient.isfinite().all()
    assert gradient.norm(dim=-1).min() > 1e-6


def test_the_objective_has_a_gradient_at_every_corner_of_the_whole_space():
    names = ("beta", "gamma", "lam", "sigma", "zeta", "logit_scale")
    assert set(Landa.space) - set(names) == {
        "epsilon",
        "prediction",
        "probe",
        "probe_lr",
        "probe_l2",
    }
    task = World().task((32, 32, 32))
    x, y = (torch.stack([getattr(s, part) for s in task.sources]) for part in "xy")
    output = (
        x + torch.randn(x.shape, generator=torch.Generator().manual_seed(0)) / 16
    ).requires_grad_()
    for corner in product(*((Landa.space[name].low, Landa.space[name].high) for name in names)):
        terms = Landa(**dict(zip(names, corner, strict=True))).objective(task)(x, output, y)
        (gradient,) = torch.autograd.grad(terms["loss"], output)
        assert terms["marginal_error"] < 0.01, corner
        assert gradient.isfinite().all(), corner
        assert gradient.norm() > 1e-4, corner


def test_the_marginal_error_is_large_after_too_few_iterations():
    z, y, text = batches(classes=7, noise=0.3)
    assert distribution_consistency(z, y, Cost(text, 1, 1), 10, iterations=1)[1] > 0.02


@pytest.mark.parametrize("seed", range(20))
def test_value_and_gradient_stay_finite_far_outside_the_search_space(seed):
    generator = torch.Generator().manual_seed(seed)
    lam, sigma, zeta = (10 ** (5 * torch.rand(3, generator=generator) - 2)).tolist()
    z = normalize(torch.randn(3, 40, 8, generator=generator), dim=-1).requires_grad_()
    y, text = (
        torch.randint(5, (3, 40), generator=generator),
        normalize(torch.randn(5, 8, generator=generator)),
    )
    value, error = distribution_consistency(z, y, Cost(text, lam, sigma / 10), zeta, ITERATIONS)
    assert torch.isfinite(value + error)
    assert torch.autograd.grad(value, z)[0].isfinite().all()


def test_each_pair_of_sources_is_counted_once():
    world = World()
    z, y = map(torch.stack, zip(*(world.images(d, 20) for d in "abcd"), strict=True))
    cost = Cost(world.text(), 1, 1)
    pairs = [[k, j] for k in range(4) for j in range(k + 1, 4)]
    per_pair = [distribution_consistency(z[p], y[p], cost, 10, ITERATIONS)[0].item() for p in pairs]
    assert distribution_consistency(z, y, cost, 10, ITERATIONS)[0].item() == pytest.approx(
        sum(per_pair), rel=1e-4
    )
