"""Run the checks of `landa.contract` on every built-in method, and test the checks themselves."""

from dataclasses import dataclass, replace

import pytest
import torch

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
    task, x, y = contract.separable(method, (100, 100, 100))
    moved = replace(
        task,
        sources=tuple(
            replace(s, x=s.x.cuda(), y=s.y.cuda(), text=s.text.cuda()) for s in task.sources
        ),
        target=replace(task.target, text=task.target.text.cuda()),
        class_text=task.class_text.cuda(),
        prompt_text={prompt: text.cuda() for prompt, text in task.prompt_text.items()},
        unlabelled=task.unlabelled.cuda() if method.sees_target else None,
        generated=task.generated and tuple(part.cuda() for part in task.generated),
        words=task.words and contract.toy_words(task.class_text.cuda(), ()),
    )
    fit = method.fit(moved, 0)
    found = fit.predict_proba(x.cuda())
    assert torch.equal(found, method.fit(moved, 0).predict_proba(x.cuda()))
    on_cpu = weights.loads(weights.dumps(fit))
    assert torch.allclose(found.cpu(), on_cpu.predict_proba(x), atol=1e-3)
    if method.reads_pixels:  # These short fits vary too much between random streams.
        assert (found.argmax(dim=1).cpu() == y).float().mean() > 2 / contract.CLASSES
        return
    expected = method.fit(task, 0)
    assert (found.argmax(dim=1).cpu() == expected.predict(x)).float().mean() > 0.95
    if not hasattr(method, "steps"):  # The others use the device's random generator.
        assert torch.allclose(found.cpu(), expected.predict_proba(x), atol=0.02)
