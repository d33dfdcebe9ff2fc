"""Straightforward baseline implementations, with one module per source, DataLoaders and POT.

They take the same method objects as the harness, so that both run the same fits. This module needs
only torch and POT.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, count

import ot
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize
from torch.utils.data import DataLoader, TensorDataset

from landa import Lads, Landa, Method, Task, ZeroShotAdapted
from landa.methods.lads import CLASS_PROMPT
from landa.training.batches import choose_batch
from landa.training.probe import Probing

Predict = Callable[[Tensor], Tensor]


def fit(method: Method, task: Task) -> Predict:
    """Train `method`, and return a function from embeddings to class scores."""
    if not isinstance(method, Probing):
        text = task.target.text if isinstance(method, ZeroShotAdapted) else task.class_text
        return lambda x: x @ text.T
    x, y = task.pooled()
    if not isinstance(method, Landa | Lads):
        return probe(method, task, [(1.0, x)], y)
    networks = augmenters(method, task).requires_grad_(False)
    z = [normalize(f(source.x), dim=-1) for f, source in zip(networks, task.sources, strict=True)]
    shares = (method.epsilon, 1 - method.epsilon)
    groups = [(x, torch.cat(z), y)]
    if isinstance(method, Lads) and not method.pooled:
        groups = [
            (source.x, z_source, source.y) for source, z_source in zip(task.sources, z, strict=True)
        ]
    heads = [probe(method, task, list(zip(shares, g[:2], strict=True)), g[2]) for g in groups]
    if isinstance(method, Lads) or method.prediction == "raw":
        return lambda x: torch.stack([head(x).softmax(dim=1) for head in heads]).mean(dim=0)
    classes = torch.arange(len(task.class_text))
    costs = (cost(method, task, s.text, classes, task.target.text, classes) for s in task.sources)
    distances = torch.tensor([ot.emd2([], [], matrix.double().numpy()) for matrix in costs])
    pairs = list(zip((distances / distances.sum()).tolist(), networks, strict=True))
    return lambda x: heads[0](torch.stack([w * normalize(f(x), dim=-1) for w, f in pairs]).sum(0))


def cost(method: Landa, task: Task, a: Tensor, y_a: Tensor, b: Tensor, y_b: Tensor) -> Tensor:
    """Compute the transport cost matrix of Eq. 4."""
    classes = torch.cdist(task.class_text, task.class_text).square()[y_a][:, y_b]
    return ((torch.cdist(a, b).square() + method.lam * classes) / (2 * method.sigma**2)).exp()


def augmenters(method: Landa | Lads, task: Task) -> nn.ModuleList:
    """Train one augmenter per source (Stage 1)."""
    d = task.class_text.shape[1]
    networks = nn.ModuleList(
        nn.Sequential(nn.Linear(d, d // 2), nn.ReLU(), nn.Linear(d // 2, d)) for _ in task.sources
    ).to(task.device)
    optimiser = torch.optim.AdamW(
        networks.parameters(), method.lr, weight_decay=method.weight_decay
    )
    schedule = torch.optim.lr_scheduler.MultiStepLR(
        optimiser, method.lr_milestones, method.lr_decay
    )
    batch = method.augmenter_batch(task)
    streams = [_repeat_batches(source.x, source.y, batch) for source in task.sources]
    directions = [task.target.text - source.text for source in task.sources]
    is_landa = isinstance(method, Landa)
    text = task.class_text if is_landa else task.prompt_text[CLASS_PROMPT]
    counts = (source.y.bincount(minlength=len(text)).clamp_min(1) for source in task.sources)
    weights = [None if is_landa else 1 / class_counts for class_counts in counts]
    steps = -(-max(len(source.y) for source in task.sources) // batch)
    for _ in range(method.epochs):
        for _ in range(steps):
            loss, extended = torch.zeros((), device=task.device), []
            for k, network in enumerate(networks):
                x, y = next(streams[k])
                z = normalize(output := network(x), dim=-1)
                moved = (z if is_landa else output) - x
                beta = method.beta if isinstance(method, Landa) else 1 - method.alpha
                loss += method.alpha * (1 - cosine_similarity(moved, directions[k][y])).mean()
                loss += beta * cross_entropy(method.logit_scale * z @ text.T, y, weights[k])
                extended.append((z, y))
            if isinstance(method, Landa):
                for one, other in combinations(extended, 2):
                    loss += method.gamma * _transport(cost(method, task, *one, *other), method.zeta)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
    return networks


def _transport(costs: Tensor, zeta: float) -> Tensor:
    a, b = (costs.new_full((n,), 1 / n) for n in costs.shape)
    return ot.sinkhorn2(a, b, costs, 1 / zeta, stopThr=1e-4, warn=False)


def _repeat_batches(x: Tensor, y: Tensor, size: int) -> Iterator[list[Tensor]]:
    loader = DataLoader(TensorDataset(x, y), min(size, len(y)), shuffle=True, drop_last=True)
    return (batch for _ in count() for batch in loader)


def probe(method: Probing, task: Task, views: Sequence[tuple[float, Tensor]], y: Tensor) -> Predict:
    """Train the linear probe (Stage 2) on pairs of a loss weight and embeddings."""
    head = nn.Linear(task.class_text.shape[1], len(task.class_text))
    converged = method.probe == "converged"
    scale = 1.0 if converged else method.probe_scale
    head.weight.data, head.bias.data = task.class_text.clone(), torch.zeros(len(task.class_text))

    def loss_fn(batches: Sequence[Tensor], y: Tensor) -> Tensor:
        pairs = zip(views, batches, strict=True)
        return torch.stack([s * cross_entropy(scale * head(x), y) for (s, _), x in pairs]).sum()

    if converged:
        solver = torch.optim.LBFGS(
            head.parameters(),
            max_iter=500,
            tolerance_grad=1e-6,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def evaluate() -> Tensor:
            solver.zero_grad()
            loss = (
                loss_fn([x for _, x in views], y) + method.probe_l2 / 2 * head.weight.square().sum()
            )
            loss.backward()
            return loss.detach()

        solver.step(evaluate)
    else:
        optimiser = torch.optim.Adam(head.parameters(), method.probe_lr)
        drops = (method.probe_milestones, method.probe_decay)
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, *drops)
        data = TensorDataset(y, *(x for _, x in views))
        batch_size = choose_batch(method.probe_batch_size, len(y), method.probe_epoch_steps)
        for _ in range(method.probe_epochs):
            for labels, *batches in DataLoader(data, batch_size, shuffle=True):
                optimiser.zero_grad()
                loss_fn(batches, labels).backward()
                optimiser.step()
            schedule.step()
    return head.requires_grad_(False)
