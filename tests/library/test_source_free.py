"""TransCLIP, StatA and InMaP, against literal forms of their formulas and their properties."""

from dataclasses import replace

import pytest
import torch
from synthetic import World, accuracy
from torch.nn.functional import normalize, one_hot

import landa
from landa import Inmap, Stata, Transclip
from landa.classifier import nearest_text
from landa.methods.inmap import rebalanced

seeds = pytest.mark.parametrize("seed", range(3))
every_method = pytest.mark.parametrize("method", [Transclip(), Stata(), Inmap(steps=100)])
SCALE = 8.0  # so that zero-shot is unsure, and every term matters


def problem(seed, count=60):
    """Return a task, and in float64 its unlabelled images, its text and zero-shot's prediction."""
    world = World(noise=3, d=32, seed=seed)
    x, text = world.images("target", count)[0], normalize(world.text() + world.text("target"))
    changes = {"prompt_text": {"imagenet": world.text()}, "unlabelled": x, "logit_scale": SCALE}
    x, text = x.double(), text.double()
    return replace(world.task(()), **changes), x, text, (SCALE * x @ text.T).softmax(dim=1)


def literal(x, p, means, variances, update):
    """Alternate the two steps, with a dense graph and a (images, classes, d) tensor."""
    cosines = (x @ x.T).fill_diagonal_(-1)
    values, columns = cosines.topk(3, dim=1)
    w, q = torch.zeros_like(cosines).scatter(1, columns, values), p
    for _ in range(11):
        terms = (x[:, None] - means).square() / variances + variances.log()
        for _ in range(5):
            q = normalize(p * torch.exp(-terms.sum(dim=2) / 2 / 50 + (w + w.T) @ q / 6), p=1)
        means, variances = update(q)
    return q.float()


def weighted_squares(x, q, means):
    return (q[..., None] * (x[:, None] - means).square()).sum(dim=0)


@seeds
def test_transclip_follows_its_formulas(seed):
    task, x, _, p = problem(seed)
    best = [p[:, c].topk(8).indices for c in range(5)]
    start = normalize(torch.stack([p[rows, c] @ x[rows] for c, rows in enumerate(best)]))

    def update(q):
        means = normalize(q.T @ x)
        return means, weighted_squares(x, q, means).sum(dim=0) / len(x)

    expected = literal(x, p, start, torch.full((32,), 1 / 32), update)
    assert (expected - p).abs().max() > 0.1
    found = Transclip().fit(task, 0).predict_proba(task.unlabelled)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@seeds
def test_stata_follows_its_formulas(seed):
    task, x, text, p = problem(seed)
    anchor = weighted_squares(x, p, text).sum(dim=0) / len(x)

    def update(q):
        n = one_hot(q.argmax(dim=1), 5).sum(dim=0)[:, None]
        b = n / (n + 1)
        means = normalize(b * normalize(q.T @ x) + (1 - b) * text)
        observed = weighted_squares(x, q, means) / q.sum(dim=0)[:, None]
        return means, b * observed + (1 - b) * (anchor + (text - means).square())

    found = Stata().fit(task, 0).predict_proba(task.unlabelled)
    torch.testing.assert_close(found, literal(x, p, text, anchor, update), atol=1e-4, rtol=0)


@seeds
def test_transclip_is_zero_shot_without_the_likelihood_and_the_graph(seed):
    task, _, _, p = problem(seed)
    fit = Transclip(likelihood_weight=0, graph_weight=0).fit(task, 0)
    torch.testing.assert_close(fit.predict_proba(task.unlabelled), p.float())


@seeds
def test_a_strong_anchor_keeps_statas_gaussians_at_their_start(seed):
    task, x, text, p = problem(seed)
    fit, anchor = Stata(alpha=1e9).fit(task, 0), weighted_squares(x, p, text).sum(dim=0) / len(x)
    torch.testing.assert_close(fit.means, text.float())
    torch.testing.assert_close(fit.variances, anchor.float().expand(5, -1))


@seeds
@pytest.mark.parametrize("gamma", [0.0, 0.5])
def test_inmap_follows_its_formulas(seed, gamma):
    task, x, text, p = problem(seed)
    n, shares = len(x), normalize(p.sum(dim=0) ** gamma, p=1, dim=0)
    for _ in range(20):
        p = p / p.sum(dim=0) * shares
        p = p / p.sum(dim=1, keepdim=True) / n
    p = torch.stack([one_hot(row.argmax(), 5) if row.max() > 0.6 else row for row in n * p])
    v, rate, last = text.T, 0.3, torch.inf
    for _ in range(12):
        g = x.T @ ((x @ v / 0.04).softmax(dim=1) - p)
        rate, last = rate / 2 if g.norm() > last else rate, g.norm()
        v = normalize(v - rate * g / (n * 0.04), dim=0)
    assert rate < 0.3
    found = Inmap(gamma=gamma, steps=12, lr=0.3).fit(task, 0).predict_proba(task.unlabelled)
    torch.testing.assert_close(found, (x @ v / 0.04).softmax(dim=1).float(), atol=1e-3, rtol=0)


@seeds
def test_sinkhorn_changes_nothing_if_it_keeps_the_predicted_shares_and_else_evens_them(seed):
    _, x, text, p = problem(seed)
    torch.testing.assert_close(rebalanced(SCALE * x @ text.T, 1, 20), p.float())
    counts = rebalanced(SCALE * x @ text.T, 0, 20).sum(dim=0)
    torch.testing.assert_close(counts, torch.full((5,), 12.0), atol=0.05, rtol=0)


@every_method
def test_it_needs_no_source_and_beats_zero_shot_on_images_that_it_has_not_seen(method):
    world = World(noise=1.5)
    (seen, _), (x, y), text = world.images("target", 300), world.images("target", 300), world.text()
    texts = {"domain_text": {"target": text}, "prompt_text": {"imagenet": text}}
    model = landa.fit(method, {}, class_text=text, unlabelled=seen, logit_scale=10, **texts)
    assert accuracy(model, x, y) > accuracy(nearest_text(text, 10), x, y) + 5


@every_method
@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_images_or_copies_of_one_give_finite_probabilities(method, count):
    task, x, _, _ = problem(0, count)
    for images in (task.unlabelled, task.unlabelled[:1].repeat(count, 1)):
        fit = method.fit(replace(task, unlabelled=images, logit_scale=100.0), 0)
        assert fit.predict_proba(x.float()).isfinite().all()


def test_a_prediction_does_not_depend_on_the_rest_of_its_batch_and_the_model_is_bounded():
    task, _, _, _ = problem(0, 200)
    fit = Stata(max_images=50).fit(task, 0)
    assert len(fit.images) == 50
    one_by_one = torch.cat([fit.predict_proba(row) for row in task.unlabelled.split(1)])
    torch.testing.assert_close(fit.predict_proba(task.unlabelled), one_by_one)
