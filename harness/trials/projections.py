"""A look at the extended domains, for the figures. Nothing here is ever selected on."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from harness.store.ledger import Neighbour, Point, Projection
from landa import Method, Task, Transform

CLASSES_DRAWN = 10
POINTS = 120  # of each domain
QUERIES = 6


def project(
    method: Method | None, task: Task, test: Mapping[str, Mapping[str, Tensor]], seed: int
) -> Projection:
    """Where a fit of `method` moves the sources' test images. None leaves them where they are."""
    from sklearn.manifold import TSNE  # slow to import

    transform = _transform_of(method, task, seed)

    def unit(z: Tensor) -> Tensor:
        return normalize(z.detach(), dim=-1) if method else z

    names, target = [source.name for source in task.sources], test[task.target.name]
    present = target["y"].unique()
    classes = present[_spread(len(present), CLASSES_DRAWN)]

    vectors, places = [], []
    for k, name in enumerate([*names, task.target.name]):
        x, y = test[name]["x"], test[name]["y"]
        rows = torch.isin(y, classes).nonzero()[:, 0]
        rows = rows[_spread(len(rows), POINTS)]
        vectors.append(unit(transform.extend(k, x[rows])) if name in names else x[rows])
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
        batches = unit(transform.towards_target(k, test[name]["x"])).split(1024)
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


class _Identity(Transform):
    def extend(self, source: int, x: Tensor) -> Tensor:
        return x


def _transform_of(method: Method | None, task: Task, seed: int) -> Transform:
    if method is None:
        return _Identity()
    if (transform := method.fit(task, seed).embedding_transform) is None:
        raise ValueError("the method's classifier has no embedding_transform for the figures")
    return transform


def _spread(count: int, most: int) -> Tensor:
    """Up to `most` places among `count`, evenly spaced. Images are in class order."""
    return torch.linspace(0, count - 1, min(count, most)).round().long()
