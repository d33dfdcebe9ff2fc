"""Run the checks of `landa.contract` on every built-in method, and test the checks themselves."""

from dataclasses import dataclass, replace

import pytest
import torch
from simulated_gpu import SimulatedGpu
from torch.nn.functional import cross_entropy

from landa import METHODS, Gda, Linear, LinearProbe, PromptStyler, contract, weights
from landa.training.stepping import Stepping

SHORT = {"epochs": 10, "batch_size": 32, "steps": 150}
# A network this narrow loses too much to the published dropout, and its weights change too quickly
# for running statistics to follow.
SHORT_ON_PIXELS = {
    "hidden": 8,
    "batch_size": 10,
    "steps": 50,
    "lr": 0.01,
    "dropout": 0.1,
    "noise": 0.1,
    "averaging": 0.5,
    "recompute_statistics": True,
}


@pytest.fixture(params=METHODS)
def method(request):
    kind = METHODS[request.param]
    short = {name: value for name, value in SHORT.items() if name in kind.parameter_types()}
    if kind.reads_pixels:
        return kind(**SHORT_ON_PIXELS)
    if kind is PromptStyler:
        return kind(styles=10, steps=3, probe_epochs=200)
    return kind(**short | ({"lr": 1e-3} if issubclass(kind, Stepping) else {}))


@pytest.mark.parametrize("shape", contract.SHAPES)
def test_the_method_learns_a_separable_task(method, shape):
    contract.learns(method, shape)


@pytest.mark.parametrize("kind", [kind for kind in METHODS.values() if kind.reads_pixels])
def test_a_network_for_digits_also_learns_with_running_statistics(kind):
    slower = {"recompute_statistics": False, "lr": 0.003, "steps": 80}
    contract.learns(kind(**SHORT_ON_PIXELS | slower), "two sources")


def test_the_seed_alone_determines_the_fit(method):
    contract.is_repeatable(method)


def test_predictions_are_unchanged_after_saving_and_loading(method):
    contract.survives_saving(method)


def test_the_probe_meets_the_contract_without_text_embeddings():
    contract.learns(LinearProbe(**LinearProbe.textless), "two sources")
    contract.check(LinearProbe(probe="random", probe_lr=0.1))


def broken_method(change):
    """Return a GDA method that passes its fitted classifier through `change`."""

    @dataclass(frozen=True, kw_only=True)
    class Broken(Gda):
        def fit(self, task, seed):
            return change(super().fit(task, seed), task, seed)

    return Broken()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fit, task, seed: replace(fit, weight=0 * fit.weight), "separable images right"),
        (lambda fit, task, seed: Linear(fit.weight[:3], fit.bias[:3]), "over all classes"),
        (lambda fit, task, seed: replace(fit, bias=fit.bias + torch.rand(5)), "same seed"),
        (lambda fit, task, seed: replace(fit, bias=fit.bias * (1 + seed / 99)), "seeded = False"),
        (lambda fit, task, seed: (torch.rand(1), fit)[1], "global generator"),
    ],
)
def test_a_contract_violation_is_detected(change, message):
    with pytest.raises(AssertionError, match=message):
        contract.check(broken_method(change))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(method):
    contract.agrees_with_the_cpu(method)


def on_simulated_gpu(method):
    """Return the GPU after a fit and a prediction on it, and the difference from the CPU's."""
    task, x, _ = contract.separable(method, (100, 100, 100))
    with SimulatedGpu() as gpu:
        fit = method.fit(contract.moved(task, "cuda"), 0)
        found = fit.predict_proba(x.cuda())
        assert found.is_cuda
        found, saved = found.cpu(), weights.dumps(fit)
    assert torch.allclose(found, weights.loads(saved).predict_proba(x), atol=1e-3)
    return gpu, (found - method.fit(task, 0).predict_proba(x)).abs().max()


def test_on_a_gpu_a_method_agrees_never_waits_within_a_step_and_is_deterministic(method):
    short = {"epochs": 4, "probe_epochs": 2, "steps": 4 if method.reads_pixels else 20}
    method = replace(method, **{k: v for k, v in short.items() if hasattr(method, k)})
    gpu, difference = on_simulated_gpu(method)
    assert (gpu.waits_in_steps(), gpu.varying) == (set(), set())
    # The CPU has other kernels for large products, whose rounding a network amplifies.
    assert difference < (0.05 if method.reads_pixels else 1e-4)


def with_planted(fault):
    """Return a probe that adds `fault(logits, y)` to its loss in every step."""

    @dataclass(frozen=True, kw_only=True)
    class Planted(Gda):
        def fit(self, task, seed):
            (x, y), weight = task.pooled(), task.class_text.clone().requires_grad_()
            optimiser = torch.optim.SGD([weight], 0.1)
            for _ in range(5):
                (cross_entropy(x @ weight.T, y) + fault(x @ weight.T, y)).backward()
                optimiser.step()
            return Linear(weight.detach(), weight.new_zeros(len(weight)))

    return Planted()


@pytest.mark.parametrize(
    "fault",
    [
        lambda logits, y: (logits + torch.ones(5)).mean(),
        lambda logits, y: torch.eye(5)[y].sum(),
        lambda logits, y: y.numpy().sum(),
        lambda logits, y: torch.rand((), device=y.device, generator=torch.Generator()),
    ],
)
def test_the_simulated_gpu_raises_where_a_real_one_would(fault):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        on_simulated_gpu(with_planted(fault))


@pytest.mark.parametrize(
    ("fault", "waits", "varies"),
    [
        (lambda logits, y: logits.mean(), False, False),
        (lambda logits, y: logits.mean().item(), True, False),
        (lambda logits, y: 1 if logits.sum() > 0 else 0, True, False),
        (lambda logits, y: logits[y == 0].mean(), True, False),
        (lambda logits, y: (logits * torch.ones(5).to(y.device)).mean(), True, False),
        (lambda logits, y: cross_entropy(logits[..., None], y[:, None]), False, True),
        (lambda logits, y: logits.index_select(0, y).mean(), False, True),  # in its backward pass
    ],
)
def test_the_simulated_gpu_finds_planted_waits_and_varying_operators(fault, waits, varies):
    gpu, _ = on_simulated_gpu(with_planted(fault))
    assert (bool(gpu.waits_in_steps()), bool(gpu.varying)) == (waits, varies)


def test_the_check_for_a_real_gpu_passes_on_the_simulated_one_and_can_fail():
    unsteady = broken_method(lambda fit, task, seed: replace(fit, bias=torch.rand_like(fit.bias)))
    with SimulatedGpu():
        assert contract.agrees_with_the_cpu(Gda())[0] == 1
        with pytest.raises(AssertionError, match="same seed differ"):
            contract.agrees_with_the_cpu(unsteady)
