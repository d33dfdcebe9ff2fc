"""Tests of each equation against a float64 reference written with loops, NumPy and SciPy."""

from itertools import combinations

import numpy as np
import ot
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp, softmax
from synthetic import World
from torch.nn.functional import normalize

from landa import Lads, Landa, Source, Target, Task, ZeroShotAdapted, ZeroShotGeneric
from landa.losses.alignment import class_alignment, domain_alignment, text_directions
from landa.methods.lads import CLASS_PROMPT
from landa.training.augmenters import Augmenters
from landa.training.probe import probe_loss
from landa.transport import Cost
from landa.transport.distances import bound_term, source_weights, wasserstein

SOURCES, BATCH, CLASSES, D = 3, 12, 4, 16


class Case:
    """Random unit vectors for every part of a task, and a batch with the augmenters' output."""

    def __init__(self, seed):
        self.generator = torch.Generator().manual_seed(seed)
        self.x = self.unit_vectors(SOURCES, BATCH)
        self.y = torch.randint(CLASSES, (SOURCES, BATCH), generator=self.generator)
        self.output = self.unit_vectors(SOURCES, BATCH) * (
            0.5 + torch.rand(SOURCES, BATCH, 1, generator=self.generator)
        )
        self.z = normalize(self.output, dim=-1)
        sources = [
            Source(f"s{k}", self.x[k], self.y[k], self.unit_vectors(CLASSES))
            for k in range(SOURCES)
        ]
        target = Target("t", self.unit_vectors(CLASSES))
        self.task = Task(
            tuple(sources),
            target,
            self.unit_vectors(CLASSES),
            {CLASS_PROMPT: self.unit_vectors(CLASSES)},
        )
        self.text = as_float64(self.task.class_text)

    def unit_vectors(self, *shape):
        return normalize(torch.randn(*shape, D, generator=self.generator) + 0.7, dim=-1)

    def eq1(self, k, z):
        total = 0
        for x_i, z_i, y_i in zip(as_float64(self.x[k]), as_float64(z[k]), self.y[k], strict=True):
            direction = (
                as_float64(self.task.target.text)[y_i] - as_float64(self.task.sources[k].text)[y_i]
            )
            total += 1 - unit(z_i - x_i) @ unit(direction)
        return total / BATCH

    def eq2_per_image(self, k, text, scale):
        return np.array(
            [
                cross_entropy(scale * text @ z, y)
                for z, y in zip(as_float64(self.z[k]), self.y[k], strict=True)
            ]
        )

    def eq4(self, a, y_a, b, y_b, lam, sigma):
        a, b = as_float64(a), as_float64(b)
        matrix = np.empty((len(a), len(b)))
        for i, j in np.ndindex(matrix.shape):
            images = np.sum((a[i] - b[j]) ** 2)
            names = np.sum((self.text[y_a[i]] - self.text[y_b[j]]) ** 2)
            matrix[i, j] = np.exp((images + lam * names) / (2 * sigma**2))
        return matrix

    def pair_cost(self, k, j, lam, sigma):
        return self.eq4(self.z[k], self.y[k], self.z[j], self.y[j], lam, sigma)


@pytest.fixture(params=range(4))
def case(request):
    return Case(request.param)


def as_float64(tensor):
    return tensor.detach().double().numpy()


def unit(vector):
    return vector / np.linalg.norm(vector)


def cross_entropy(logits, label):
    return logsumexp(logits) - logits[label]


def eq3(matrix):
    # For two uniform distributions of the same size, some optimal plan is a permutation.
    return matrix[linear_sum_assignment(matrix)].mean()


def network(augmenters, k, x):
    w1, b1, w2, b2 = (as_float64(p[k]) for p in augmenters.parameters())
    return np.maximum(as_float64(x) @ w1 + b1, 0) @ w2 + b2


def test_stacked_augmenters_are_separate_networks(case):
    augmenters = Augmenters(SOURCES, D, D // 2, case.generator)
    stacked, fast = augmenters(case.x), augmenters(case.x, torch.bfloat16)
    for k in range(SOURCES):
        expected = network(augmenters, k, case.x[k])
        np.testing.assert_allclose(as_float64(stacked[k]), expected, atol=1e-6)
        np.testing.assert_allclose(as_float64(augmenters.one(k, case.x[k])), expected, atol=1e-6)
        np.testing.assert_allclose(as_float64(fast[k]), expected, atol=1e-2)
    assert fast.dtype == torch.float32
    assert not torch.equal(fast, stacked)


def test_eq1_domain_alignment(case):
    found = domain_alignment(case.x, case.z, case.y, text_directions(case.task))
    assert as_float64(found) == pytest.approx(
        [case.eq1(k, case.z) for k in range(SOURCES)], rel=1e-5
    )


@pytest.mark.parametrize("scale", [1.0, 100.0])
def test_eq2_class_alignment(case, scale):
    found = class_alignment(case.z, case.y, case.task.class_text, scale)
    expected = [case.eq2_per_image(k, case.text, scale).mean() for k in range(SOURCES)]
    assert as_float64(found) == pytest.approx(expected, rel=1e-5)


def test_eq3_wasserstein(case):
    cost = Cost(case.task.class_text, 0.6, 1.3)
    found = wasserstein(case.z[0], case.y[0], case.z[1], case.y[1], cost)
    assert found == pytest.approx(eq3(case.pair_cost(0, 1, 0.6, 1.3)), rel=1e-9)


@pytest.mark.parametrize(("lam", "sigma"), [(1, 1), (0, 2), (2, 0.5)])
def test_eq4_cost(case, lam, sigma):
    a, b = case.output[0], case.output[1, :7]
    found = Cost(case.task.class_text, lam, sigma)(a, case.y[0], b, case.y[1, :7])
    expected = case.eq4(a, case.y[0], b, case.y[1, :7], lam, sigma)
    np.testing.assert_allclose(as_float64(found), expected, rtol=1e-5)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_eq5_and_eq6_objective(case, reduction):
    method = Landa(
        alpha=0.7,
        beta=1.9,
        gamma=0.3,
        lam=0.5,
        sigma=1.2,
        zeta=4,
        logit_scale=3,
        reduction=reduction,
    )
    terms = method.objective(case.task)(case.x, case.output, case.y)

    transport = 0
    for k, j in combinations(range(SOURCES), 2):
        costs = case.pair_cost(k, j, 0.5, 1.2)
        plan = np.exp(-4 * costs)
        for _ in range(2000):
            plan /= BATCH * plan.sum(axis=0)
            plan /= BATCH * plan.sum(axis=1, keepdims=True)
        transport += np.sum(costs * plan) + np.sum(plan * np.log(plan)) / 4
    alignment = sum(
        0.7 * case.eq1(k, case.z) + 1.9 * case.eq2_per_image(k, case.text, 3).mean()
        for k in range(SOURCES)
    )
    alignment *= BATCH if reduction == "sum" else 1
    assert terms["distribution_consistency"].item() == pytest.approx(transport, abs=5e-4)
    assert terms["loss"].item() == pytest.approx(alignment + 0.3 * transport, rel=1e-4)


def test_eq1_uses_the_raw_output_when_normalise_is_off(case):
    terms = Landa(normalise=False).objective(case.task)(case.x, case.output, case.y)
    expected = sum(case.eq1(k, case.output) for k in range(SOURCES))
    assert terms["domain_alignment"].item() == pytest.approx(expected, rel=1e-5)


def test_theorem1_term(case):
    weights = [0.5, 0.3, 0.2]
    found = bound_term(list(case.z), list(case.y), weights, Cost(case.task.class_text, 1, 1))
    pairs = combinations(range(SOURCES), 2)
    assert found == pytest.approx(
        sum(weights[k] * weights[j] * eq3(case.pair_cost(k, j, 1, 1)) for k, j in pairs)
    )


def test_eq8_probe_loss(case):
    weight, y = case.unit_vectors(CLASSES) * 5, case.y[0]
    views = torch.stack([case.x[0], case.z[0]])
    found = probe_loss(views @ weight.T, y, torch.tensor([0.1, 0.9]))
    per_item = [
        0.1 * cross_entropy(as_float64(weight) @ x, label)
        + 0.9 * cross_entropy(as_float64(weight) @ z, label)
        for x, z, label in zip(as_float64(case.x[0]), as_float64(case.z[0]), y, strict=True)
    ]
    assert found.item() == pytest.approx(np.mean(per_item), rel=1e-5)


def test_epsilon_is_the_weight_of_the_original_embeddings():
    task = World().task()
    raw_only = Landa(epochs=1, epsilon=1, probe="converged", prediction="raw")
    first, second = raw_only.fit(task, seed=0), raw_only.fit(task, seed=1)
    assert torch.equal(first.weight, second.weight)  # the seed affects only the augmenters


@pytest.mark.parametrize("weighting", ["paper", "inverse", "uniform"])
def test_eq9_weights_and_prediction(case, weighting):
    classes, target = range(CLASSES), case.task.target.text
    distances = np.array(
        [eq3(case.eq4(s.text, classes, target, classes, 0.5, 0.9)) for s in case.task.sources]
    )
    sizes = {"paper": distances, "inverse": 1 / distances, "uniform": np.ones(SOURCES)}[weighting]
    weights = sizes / sizes.sum()
    assert source_weights(
        case.task, Cost(case.task.class_text, 0.5, 0.9), weighting
    ) == pytest.approx(weights)

    fit = Landa(epochs=2, lam=0.5, sigma=0.9, weighting=weighting).fit(case.task, seed=0)
    images = case.unit_vectors(5)
    outputs = [network(fit.augmenters, k, images) for k in range(SOURCES)]
    mixed = np.array(
        [sum(w * unit(z[i]) for w, z in zip(weights, outputs, strict=True)) for i in range(5)]
    )
    expected = softmax(mixed @ as_float64(fit.head.weight).T + as_float64(fit.head.bias), axis=1)
    np.testing.assert_allclose(as_float64(fit.predict_proba(images)), expected, atol=1e-4)
    assert [fit.diagnostics[f"weight/s{k}"] for k in range(SOURCES)] == pytest.approx(weights)


def test_eq9_weights_match_pot(case):
    classes, target = range(CLASSES), case.task.target.text
    sizes = [
        ot.emd2([], [], case.eq4(s.text, classes, target, classes, 1, 1)) for s in case.task.sources
    ]
    found = source_weights(case.task, Cost(case.task.class_text, 1, 1), "paper")
    assert found == pytest.approx(np.array(sizes) / sum(sizes))


def test_lads_objective(case):
    terms = Lads(alpha=0.3, logit_scale=2).objective(case.task)(case.x, case.output, case.y)
    expected = 0
    for k, labels in enumerate(case.y.tolist()):
        per_item = case.eq2_per_image(k, as_float64(case.task.prompt_text[CLASS_PROMPT]), 2)
        weights = [1 / labels.count(label) for label in labels]
        expected += 0.3 * case.eq1(k, case.output) + 0.7 * np.average(per_item, weights=weights)
    assert terms["loss"].item() == pytest.approx(expected, rel=1e-5)


def test_lads_averages_one_probe_per_source_on_raw_embeddings(case):
    fit, images = Lads(epochs=2).fit(case.task, seed=0), case.unit_vectors(5)
    per_item = [
        softmax(as_float64(images) @ as_float64(p.weight).T + as_float64(p.bias), axis=1)
        for p in fit.members
    ]
    assert len(per_item) == SOURCES
    np.testing.assert_allclose(
        as_float64(fit.predict_proba(images)), np.mean(per_item, axis=0), atol=1e-4
    )
    assert len(Lads(epochs=2, pooled=True).fit(case.task, seed=0).members) == 1


def test_zero_shot_takes_the_nearest_text(case):
    images = case.unit_vectors(200)

    def nearest(text):
        return [np.linalg.norm(as_float64(text) - x, axis=1).argmin() for x in as_float64(images)]

    generic, adapted = ZeroShotGeneric().fit(case.task, 0), ZeroShotAdapted().fit(case.task, 0)
    for domain in (*case.task.sources, case.task.target):
        assert generic.for_domain(domain.name).predict(images).tolist() == nearest(
            case.task.class_text
        )
        assert adapted.for_domain(domain.name).predict(images).tolist() == nearest(domain.text)
    assert adapted.predict(images).tolist() == nearest(case.task.target.text)
