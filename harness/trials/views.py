"""A look at the extended domains, for the figures. Nothing here is ever selected on."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from harness.ledger import Neighbour, Point, Projection
from landa import Landa, Method, Task
from landa.methods.landa import Aggregated
from landa.training import Augmenting

CLASSES_DRAWN = 10
POINTS = 120  # of each domain
QUERIES = 6
Move = Callable[[int, Tensor], Tensor]  # of images from source k


def look(
    method: Method | None, task: Task, test: Mapping[str, Mapping[str, Tensor]], seed: int
) -> Projection:
    """Where `method`'s augmenters take the sources' test images; with None, where they start."""
    from sklearn.manifold import TSNE  # slow to import

    extend, carry = _moves(method, task, seed)
    names, target = [source.name for source in task.sources], test[task.target.name]
    present = target["y"].unique()
    classes = present[_spread(len(present), CLASSES_DRAWN)]

    vectors, places = [], []
    for k, name in enumerate([*names, task.target.name]):
        x, y = test[name]["x"], test[name]["y"]
        rows = torch.isin(y, classes).nonzero()[:, 0]
        rows = rows[_spread(len(rows), POINTS)]
        vectors.append(extend(k, x[rows]) if name in names else x[rows])
        places += [(name, label) for label in y[rows].tolist()]
    tsne = TSNE(perplexity=min(30, (len(places) - 1) / 3), init="random", random_state=seed)
    plane = tsne.fit_transform(torch.cat(vectors).cpu().numpy()).tolist()
    points = [
        Point(domain, label, round(x, 2), round(y, 2))
        for (domain, label), (x, y) in zip(places, plane, strict=True)
    ]

    nearest, right = {}, []
    for k, name in enumerate(names):
        # In batches: all of DomainNet's cosines at once would take gigabytes.
        batches = carry(k, test[name]["x"]).split(1024)
        nearest[name] = torch.cat([(z @ target["x"].T).argmax(dim=1) for z in batches])
        right.append(target["y"][nearest[name]] == test[name]["y"])
    neighbours = []
    for number in range(QUERIES):
        # Chosen by place, so that every view shows the same images and none is picked for its luck.
        name = names[number % len(names)]
        row = (2 * number + 1) * len(nearest[name]) // (2 * QUERIES)
        neighbours.append(Neighbour(name, row, int(nearest[name][row])))
    share = 100 * torch.cat(right).double().mean().item()
    return Projection(points=points, neighbours=neighbours, same_class=share)


def _moves(method: Method | None, task: Task, seed: int) -> tuple[Move, Move]:
    """To a source's own extended domain; and to where the method takes it for the target."""
    if isinstance(method, Landa):
        fit = replace(method, head="text", prediction="aggregated").fit(task, seed)
        assert isinstance(fit, Aggregated)
        return (
            lambda k, x: normalize(fit.augmenters.one(k, x), dim=-1),
            lambda k, x: normalize(fit.combine(x), dim=-1),
        )
    if isinstance(method, Augmenting):
        generator = torch.Generator().manual_seed(seed)
        augmenters, _ = method.train_augmenters(task, method.objective(task), generator)
        return (lambda k, x: normalize(augmenters.one(k, x), dim=-1),) * 2
    return (lambda k, x: x,) * 2


def _spread(count: int, most: int) -> Tensor:
    """Up to `most` places among `count`, evenly spaced. Images are in class order."""
    return torch.linspace(0, count - 1, min(count, most)).round().long()
