"""Code written for commit 118a51a still runs: every released callable is called as it was then.

The imports and arguments here are the old ones on purpose. Do not bring them up to date.
"""

# The old paths are not files, so ruff would sort them among third-party imports.
# ruff: noqa: I001

import importlib
import inspect
import json
import math
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from pytest import approx  # noqa: PT013
from torch.nn.functional import normalize
from torch.testing import assert_close

from landa import contract, losses, stem_losses, weights
from landa.aligning import Dense, expert_loss
from landa.arrays import as_embeddings, as_labels
from landa.augmenters import Augmenters, random_start
from landa.classifier import Average, Hidden, Linear, nearest_text
from landa.distances import bound_term, source_weights, wasserstein
from landa.fitting import fit
from landa.matmul import inner
from landa.methods.gda import Gda
from landa.methods.generated_probe import GeneratedProbe
from landa.methods.lads import Lads
from landa.methods.landa import Aggregated, Landa
from landa.methods.linear_probe import LinearProbe
from landa.methods.m3sda import M3sda, moment_distance
from landa.methods.stem import Stem
from landa.methods.wise_ft import WiseFt
from landa.methods.zero_shot import PerDomain, ZeroShotAdapted, ZeroShotEnsemble, ZeroShotGeneric
from landa.model import Model, load, write
from landa.probe import probe_loss
from landa.products import Products, products
from landa.sinkhorn import marginal_error, sinkhorn
from landa.space import Allowed, Choice, Range, Share, check
from landa.task import Source, Target, Task
from landa.training import draw_epoch, epochs
from landa.transport import Cost, distribution_consistency, entropic_transport

RELEASED = json.loads((Path(__file__).parents[1] / "stored/released-api.json").read_bytes())
USES = []


def use(function):
    USES.append(function)
    return function


def seeded():
    return torch.Generator().manual_seed(0)


# Each of three classes and three domains has an axis. The third domain is the target.
AXES, Y = torch.eye(8), torch.arange(12) % 3
TEXT, PROMPTS = AXES[:3], normalize(AXES[:3] + AXES[3:6, None] / 2, dim=-1)
IMAGES = normalize(PROMPTS[:, Y] + torch.randn(3, 12, 8, generator=seeded()) / 20, dim=-1)
X, NIGHT, LABELS = IMAGES[:2], IMAGES[2], Y.repeat(2, 1)
LOG_2, LOG_3 = math.log(2), math.log(3)


def make_task():
    sources = tuple(Source(name, X[k], Y, PROMPTS[k]) for k, name in enumerate(("day", "studio")))
    texts = {"a photo of a {}": TEXT, "imagenet": TEXT}
    return Task(sources, Target("night", PROMPTS[2]), TEXT, texts, torch.float32, NIGHT, (NIGHT, Y))


@use
def tasks_arrays_and_spaces():
    task = make_task()
    assert (task.device.type, task.classes) == ("cpu", 3)
    assert_close(task.pooled(), (X.flatten(0, 1), LABELS.flatten()))
    assert_close(as_embeddings(3 * NIGHT.numpy(), "x", 8), NIGHT)
    assert_close(as_labels(Y.tolist(), "y", 12, 3), Y)
    assert [value in Range(1, 4, True) for value in (4, 5)] == [True, False]
    assert [value in Choice(("a", "b")) for value in "ac"] == [True, False]
    assert Allowed("even", lambda value: value % 2 == 0).holds(2)
    with pytest.raises(ValueError, match="between 0 and 1"):
        check(Share, 2)


@use
def layers_and_classifiers():
    assert_close(inner(X, TEXT), X @ TEXT.T)
    assert 0.4 < random_start(4, (9, 9), seeded()).abs().max() <= 0.5
    dense, networks = Dense(8, 3, seeded()), Augmenters(2, 8, 4, seeded())
    assert_close(dense(NIGHT, torch.float32), NIGHT @ dense.weight.T + dense.bias)
    assert_close(dense.frozen(slice(2)).weight, dense.weight[:2])
    hidden = (X @ networks.weight_in + networks.bias_in).relu()
    assert_close(networks(X, torch.float32), hidden @ networks.weight_out + networks.bias_out)
    assert_close(networks.one(1, X[1]), networks(X)[1])

    head, flat = nearest_text(TEXT), Linear(0 * TEXT, torch.zeros(3), curves={"loss": [1.0]})
    right = head.predict_proba(NIGHT)
    assert (networks.size, head.size) == (152, 27)
    assert_close(head.for_domain("day").predict(NIGHT), Y)
    assert_close(Average([head, flat]).predict_proba(NIGHT), (right + 1 / 3) / 2)
    assert_close(Hidden(AXES, torch.zeros(8), head).predict_proba(NIGHT), right)
    assert_close((several := PerDomain(head, {"day": flat})).predict_proba(NIGHT), right)
    assert several.for_domain("day") is flat
    second = Aggregated(networks, [0.0, 1.0], False, head)
    assert_close(z := second.combine(NIGHT), networks.one(1, NIGHT))
    assert_close(second.predict_proba(NIGHT), head.predict_proba(z))


@use
def alignment_losses_and_their_fast_form():
    task, cost, z = make_task(), Cost(TEXT, 1.0, 1.0), NIGHT.repeat(2, 1, 1)
    assert_close(towards := losses.text_directions(task), normalize(PROMPTS[2] - PROMPTS[:2], 2, 2))
    assert_close(losses.domain_alignment(X, X - towards[:, Y], LABELS, towards), torch.ones(2) * 2)
    assert_close(shares := losses.inverse_frequencies(task), torch.full((2, 3), 0.25))
    assert losses.class_alignment(z, LABELS, TEXT, 100.0, shares).max() < 1e-3
    assert losses.mean_cross_entropy(0 * z @ TEXT.T, LABELS, shares).tolist() == approx([LOG_3] * 2)
    assert probe_loss(0 * z @ TEXT.T, Y, torch.tensor([0.1, 0.9])).item() == approx(LOG_3)

    t = products(2 * z, X, LABELS, towards, TEXT, torch.float32, True)
    unit = Products(t.own, t.image, t.direction, t.text, t.pairs, t.start).normalised()
    assert_close(t.domain_alignment(), losses.domain_alignment(X, 2 * z, LABELS, towards))
    assert_close(unit.costs(LABELS, cost)[0], cost(NIGHT, Y, NIGHT, Y))


@use
def transport():
    cost = Cost(TEXT, 1.0, 1.0)
    assert cost.spread == approx(math.e**2 - 1)
    assert_close(cost(TEXT, Y[:3], TEXT, Y[:3]), (2 - 2 * torch.eye(3)).exp())
    costs = cost.of_products(torch.full((12, 12), 2.0), X[0] @ X[1].T, Y, Y)[None]
    assert_close(costs[0], cost(X[0], Y, X[1], Y))
    plans = sinkhorn(costs, 10.0, cost.spread, 12)
    assert marginal_error(plans).item() < 1e-2
    loss, error = entropic_transport(costs, cost.spread, 10.0, 12)
    assert_close(loss, (costs * plans + plans.xlogy(plans) / 10).sum())
    assert_close(distribution_consistency(X, LABELS, cost, 10.0, 12), (loss, error))
    assert wasserstein(NIGHT, Y, NIGHT, Y, cost) == approx(1)
    assert bound_term([NIGHT, NIGHT], [Y, Y], [0.5, 0.5], cost) == approx(0.25)
    assert source_weights(make_task(), cost, "paper") == approx([0.5, 0.5])


@use
def losses_of_stem_and_m3sda():
    experts, even = torch.zeros(2, 12, 2, 3), torch.zeros(2, 12, 2)
    assert expert_loss(experts, LABELS).item() == approx(2 * LOG_3)
    assert stem_losses.domain_loss(even).item() == approx(LOG_2)
    assert_close(taught := stem_losses.teacher(experts, even), torch.full((2, 12, 3), 1 / 3))
    assert stem_losses.mimic_loss(0 * taught, taught).item() == approx(2 * LOG_3)
    assert stem_losses.entropy(even).item() == approx(LOG_2)
    assert stem_losses.discriminator_loss(even).item() == approx(2 * LOG_2)
    assert stem_losses.virtual_adversarial_loss(lambda x: x @ TEXT.T, NIGHT, X[0], 0.5) > 0
    assert moment_distance(torch.tensor([[[2.0]], [[3.0]]]), 2) == 5


@use
def training_loops():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1.0)
    for epoch in epochs(optimiser, 3, (1,), 0.5):
        optimiser.step()
        assert optimiser.param_groups[0]["lr"] == (1, 0.5, 0.5)[epoch]
    assert epoch == 2
    rows = draw_epoch([4, 2], 2, seeded())
    assert rows.transpose(0, 1).flatten(1).sort().values.tolist() == [[0, 1, 2, 3], [4, 4, 5, 5]]

    task, z = make_task(), 2 * NIGHT.repeat(2, 1, 1)
    for method in (Landa(epochs=1, batch_size=4), Lads(epochs=1, batch_size=4)):
        fast, printed = method.objective(task), method.objective(task, True)
        assert_close(fast(X, z, LABELS), printed(X, z, LABELS), atol=1e-3, rtol=1e-3)
    # An objective of the user's own takes a batch, the augmenters' output and the labels.
    networks, curves = Landa(epochs=3, batch_size=4).train_augmenters(
        task, lambda x, output, y: {"loss": (output - x).square().mean()}, seeded()
    )
    assert isinstance(networks, Augmenters)
    assert curves["loss"][2] < curves["loss"][0]
    probe = LinearProbe(probe_epochs=1).fit_probe([(0.5, X[0]), (0.5, X[1])], Y, TEXT, seeded())
    assert_close(probe.predict(NIGHT), Y)

    method, first, last = M3sda(steps=30, lr=0.05), Dense(8, 9, seeded()), Dense(9, 3, seeded())
    assert len(method.adam(first, last).param_groups[0]["params"]) == 4
    assert method.drop(torch.ones(50), seeded()).unique().tolist() == [0, 2]

    def step(x, y):
        return {"loss": losses.mean_cross_entropy(last(first(x[:-1]).relu()), y).sum()}

    assert_close(method.train(task, (first, last), step, last.frozen, seeded()).predict(X[0]), Y)


@use
def methods():
    short, wide = {"epochs": 1, "probe_epochs": 1}, {"steps": 20, "hidden": 16, "lr": 0.03}
    for method in (
        *(ZeroShotGeneric(), ZeroShotEnsemble(), ZeroShotAdapted(), Gda(alpha=0.5)),
        *(LinearProbe(probe_epochs=1), WiseFt(probe_epochs=1), GeneratedProbe(probe_epochs=1)),
        *(Lads(**short), Landa(prediction="raw", **short), Stem(**wide), M3sda(**wide)),
    ):
        assert (method.fit(make_task(), 0).predict(NIGHT) == Y).float().mean() > 0.8, method
    assert (Gda().idle(), list(Gda.parameter_types())) == (set(), ["alpha"])
    assert "probe_l2" in LinearProbe(probe="text").idle()
    assert "zeta" in Landa(gamma=0).idle()
    assert "vat_radius" in Stem(beta=0).idle()
    assert Gda().needs_text()
    assert not LinearProbe(probe="converged").needs_text()
    assert not Stem().needs_text()


@use
def fitting_and_saving():
    x = NIGHT.numpy()
    fitted = fit(Gda(), {"day": (X[0].numpy(), Y.numpy())}, "night", class_text=TEXT, seed=1)
    assert fitted.predict(x).tolist() == Y.tolist()
    content = weights.dumps(fitted.classifier)
    model = Model(weights.loads(content, "cpu"), ("cat", "dog", "fox"), 8, {"by": "me"}, "cpu")
    with TemporaryDirectory() as saved, TemporaryDirectory() as written:
        model.save(saved)
        write(written, content, model.classes, 8, model.about)
        for loaded in (load(saved), load(written, "cpu")):
            assert (loaded.classes, loaded.about) == (model.classes, model.about)
            assert_close(loaded.predict_proba(x), fitted.predict_proba(x))


@use
def the_contract():
    task, x, y = contract.separable(Gda(), (10, 20), 0.5)
    assert ([len(source.y) for source in task.sources], len(x)) == ([10, 20], len(y))
    contract.check(Gda())
    contract.is_repeatable(Gda())
    contract.survives_saving(Gda())

    class Backwards(ZeroShotGeneric):
        def fit(self, task, seed):
            return super().fit(replace(task, class_text=-task.class_text), seed)

    with pytest.raises(AssertionError, match="contract"):
        contract.learns(Backwards(), "two sources")


def test_products_built_from_their_released_fields_give_the_domain_alignment():
    # x, z and the direction are at right angles, so the cosine is 0.
    one, zero = torch.ones(1, 1), torch.zeros(1, 1)
    built = Products(one, zero, zero, torch.zeros(1, 1, 3), torch.zeros(0, 1, 1), zero)
    assert built.domain_alignment().tolist() == [1]


@cache
def calls_of(function):
    """Run `function`. Return the code that this file calls directly, and the classes it builds."""
    called = set()

    def record(frame, event, _):
        if event != "call" or not frame.f_globals.get("__name__", "").startswith("landa."):
            return
        caller = frame.f_back
        # torch's decorators and nn.Module stand between a caller and the function.
        while caller.f_globals.get("__name__", "").startswith("torch."):
            caller = caller.f_back
        if caller.f_globals is globals():
            called.add(frame.f_code)
            if frame.f_code.co_name == "__init__":
                called.update(type(frame.f_locals["self"]).__mro__)

    before = sys.getprofile()
    sys.setprofile(record)
    try:
        function()
    finally:
        sys.setprofile(before)
    return called


@pytest.mark.parametrize("function", USES)
def test_code_written_for_the_release_gives_the_right_answers(function):
    assert calls_of(function)


def test_no_released_callable_is_left_uncalled():
    called, uncalled = set().union(*map(calls_of, USES)), []
    for path, names in RELEASED["modules"].items():
        # test_stored.py calls the harness's two functions on the files that they read.
        for name, released in names.items() if path.startswith("landa") else ():
            if released.startswith("(") or released == "property":
                found = importlib.import_module(path)
                for step in name.split("."):
                    found = getattr(found, step)
                found = inspect.unwrap(getattr(found, "fget", found))
                if getattr(found, "__code__", found) not in called:
                    uncalled.append(f"{path}.{name}")
    assert uncalled == []
