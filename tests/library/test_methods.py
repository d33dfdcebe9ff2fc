"""Tests of each method's parameters, and that adaptation follows the target's prompt."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from synthetic import World, accuracy

import landa
from landa import (
    METHODS,
    Choice,
    Gda,
    Lads,
    Landa,
    LinearProbe,
    M3sda,
    Range,
    Stem,
    Target,
    contract,
)
from landa.training.batches import draw_epoch, epochs


def quick_method(kind, **params):
    if "epochs" in kind.parameter_types():
        params = {"epochs": 10, "batch_size": 32, **params}
    return kind(**params)


every_method = pytest.mark.parametrize("kind", METHODS.values())


@every_method
def test_the_default_search_space_is_valid_and_contains_the_defaults(kind):
    for name, values in kind.space.items():
        assert getattr(kind(), name) in values
        for value in values.options if isinstance(values, Choice) else (values.low, values.high):
            assert getattr(kind(**{name: value}), name) == value


OTHER_VALUES = {
    "probe": "random",
    "probe_milestones": (),
    "lr_milestones": (1,),
    "reduction": "sum",
    "weighting": "inverse",
    "prediction": "raw",
    "head": "text",
    "probe_batch_size": 64,
    "probe_epoch_steps": 8,
    "adversary": "minimax",
    "discriminator": "hidden",
}


@pytest.mark.parametrize(
    "method",
    [
        LinearProbe(),
        LinearProbe(probe="converged"),
        LinearProbe(probe="random"),
        LinearProbe(probe_batch_size=32),
        Lads(epochs=3, batch_size=16, lr_milestones=(2,)),
        Landa(epochs=3, batch_size=16, lr_milestones=(2,)),
        Landa(epochs=3, batch_size=16, lr_milestones=(2,), head="text", gamma=0.0),
        Gda(),
        Stem(steps=6, lr=0.01),
        Stem(steps=6, lr=0.01, beta=0.0),
        M3sda(steps=6, lr=0.01),
    ],
    ids=lambda method: f"{method.title}-{len(method.idle())}",
)
def test_a_parameter_changes_the_fit_unless_it_is_declared_idle(method):
    world = World(noise=4)
    task = world.task((151, 140))  # so that the classes differ in size
    task = replace(
        task,
        sources=(
            task.sources[0],
            replace(task.sources[1], text=world.text("e") / 2 + world.text() / 2),
        ),
        unlabelled=world.images("target", 50)[0],
    )
    x, _ = world.images("target", 50)
    base = method.fit(task, 0).predict_proba(x)
    # Without the transport loss, λ matters only if Eq. 9 matches prompts of different classes.
    for name in method.parameter_types().keys() - ({"lam"} if "zeta" in method.idle() else set()):
        value = getattr(method, name)
        other = OTHER_VALUES.get(name)
        if name == "probe" and value == "random":
            other = "text"
        elif name == "head" and value == "text":
            other = "probe"
        elif other is None:
            other = not value if isinstance(value, bool) else type(value)(value / 2) or 0.5
        differs = not torch.equal(
            replace(method, **{name: other}).fit(task, 0).predict_proba(x), base
        )
        assert differs == (name not in method.idle()), name


@pytest.mark.parametrize("kind", [Lads, Landa])
def test_multi_source_parameters_have_no_effect_with_one_source(kind):
    world = World(noise=3)
    task, (x, _) = world.task((60,)), world.images("target", 50)
    others = {
        "pooled": True,
        "gamma": 5,
        "lam": 2,
        "sigma": 2,
        "zeta": 1,
        "sinkhorn_iterations": 1,
        "weighting": "inverse",
    }
    changed = quick_method(kind, **{name: others[name] for name in kind.multi_source})
    assert torch.equal(
        changed.fit(task, 0).predict_proba(x), quick_method(kind).fit(task, 0).predict_proba(x)
    )


def target_accuracy(method, prompt):
    """Return the mean target accuracy over three seeds, with `prompt` describing the target."""
    scores = []
    for seed in range(3):
        world = World(seed=seed)
        fit = method.fit(world.task(prompt=prompt), seed)
        scores.append(accuracy(fit, *world.images("target", 1000)))
    return fmean(scores)


@pytest.mark.parametrize(
    "method",
    [
        Lads(probe="converged", batch_size=32),
        Landa(probe="converged", prediction="raw", batch_size=32),
    ],
    ids=lambda method: method.title,
)
def test_only_the_right_prompt_beats_the_probe_on_a_synthetic_shift(method):
    probe = target_accuracy(LinearProbe(probe="converged"), "target")
    right, wrong = target_accuracy(method, "target"), target_accuracy(method, "wrong")
    assert right > probe + 10
    assert wrong < probe + 3


def test_the_transport_loss_brings_the_extended_domains_closer():
    task = World().task()
    without, strong = (
        quick_method(Landa, gamma=g).fit(task, 0).diagnostics["bound_term"] for g in (0, 2)
    )
    assert strong < without


@pytest.mark.parametrize("l2", [1e-6, 1e-4, 1e-2])
def test_the_converged_probe_matches_scikit_learn(l2):
    world = World(noise=4)
    task, (x, _) = world.task((300, 300)), world.images("target", 100)
    train, labels = task.pooled()
    reference = LogisticRegression(C=1 / (l2 * len(labels)), tol=1e-10, max_iter=5000)
    expected = reference.fit(train.double(), labels).predict_proba(x.double())
    found = LinearProbe(probe="converged", probe_l2=l2).fit(task, 0).predict_proba(x)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_the_text_probe_is_initialised_with_the_zero_shot_weights():
    task = World().task()
    weight = LinearProbe(probe_lr=1e-12).fit(task, 0).weight
    assert torch.allclose(weight, LinearProbe.probe_scale * task.class_text, atol=1e-6)


@pytest.mark.parametrize("kind", [Lads, Landa])
def test_bfloat16_training_loss_is_close_to_float32(kind):
    plain, fast = (
        quick_method(kind).fit(World().task(precision=p), 0)
        for p in (torch.float32, torch.bfloat16)
    )
    assert fast.curves["loss"] != plain.curves["loss"]
    assert fast.curves["loss"] == pytest.approx(plain.curves["loss"], rel=0.01)


@pytest.mark.parametrize("kind", [Lads, Landa])
def test_a_source_with_the_same_prompt_as_the_target_raises(kind):
    task = World().task()
    with pytest.raises(ValueError, match="prompts of b and twin"):
        quick_method(kind).fit(replace(task, target=Target("twin", task.sources[1].text)), 0)


def test_a_diverged_fit_raises():
    with pytest.raises(FloatingPointError, match="diverged"):
        quick_method(Landa, lr=1e30, normalise=False).fit(World().task(), 0)


@pytest.mark.parametrize(
    "params",
    [{"sigma": 0}, {"epsilon": 1.5}, {"gamma": float("nan")}, {"epochs": 0}, {"probe": "txet"}],
    ids=str,
)
def test_an_invalid_parameter_raises_an_error_that_names_it(params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} must be"):
        Landa(**params)


@pytest.mark.parametrize("ends", [(1, 1, False), (2, 1, False), (0, 1, True)])
def test_an_invalid_range_raises(ends):
    with pytest.raises(ValueError, match=r"must be below|above 0"):
        Range(*ends)


@pytest.mark.parametrize("seed", range(20))
def test_an_epoch_draws_each_source_evenly_and_covers_it(seed):
    generator = torch.Generator().manual_seed(seed)
    batch_size, *sizes = torch.randint(1, 60, (4,), generator=generator).tolist()
    rows = draw_epoch(sizes, batch_size, generator)
    assert (len(rows) - 1) * rows.shape[2] < max(sizes) <= len(rows) * rows.shape[2]
    for k, size in enumerate(sizes):
        counts = (rows[:, k].flatten() - sum(sizes[:k])).bincount()
        assert len(counts) == size
        assert 1 <= counts.min() >= counts.max() - 1


def test_the_learning_rate_drops_after_each_milestone():
    optimiser, rates = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1), []
    for _ in epochs(optimiser, 5, (1, 3), 0.5):
        rates.append(optimiser.param_groups[0]["lr"])
        optimiser.step()
    assert rates == [1, 0.5, 0.5, 0.25, 0.25]


@pytest.mark.parametrize(
    ("method", "augmenters", "probes"),
    [
        (LinearProbe(), 0, 1),
        (Lads(epochs=1), 3, 3),
        (Lads(epochs=1, pooled=True), 3, 1),
        (Landa(epochs=1), 3, 1),
        (Landa(epochs=1, head="text"), 3, 0),
    ],
)
def test_a_fit_counts_the_parameters_that_it_trained(method, augmenters, probes):
    task = World().task((20, 20, 20))
    classes, d = task.class_text.shape
    layers = torch.nn.Linear(d, d // 2), torch.nn.Linear(d // 2, d), torch.nn.Linear(d, classes)
    first, second, probe = (sum(p.numel() for p in layer.parameters()) for layer in layers)
    found = method.fit(task, 0).diagnostics["parameters"]
    assert found == augmenters * (first + second) + probes * probe


@pytest.mark.parametrize(
    "method", [landa.Landa(epochs=2), landa.Stem(steps=40)], ids=["landa", "stem"]
)
def test_a_search_trial_skips_the_analysis_and_gives_the_same_classifier(method):
    task, x, _ = contract.separable(method, (40, 40))
    full, trial = (method.fit(replace(task, analyse=own), 0) for own in (True, False))
    assert torch.equal(full.predict_proba(x), trial.predict_proba(x))
    assert "bound_term" in full.diagnostics or len(full.snapshots) > 1
    assert ("bound_term" in trial.diagnostics, len(trial.snapshots) > 1) == (False, False)
