"""Compute t-SNE maps and nearest neighbours for the figures. Model selection never uses them."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from harness.store.ledger import Neighbour, Point, Projection
from landa import Method, Task, Transform

CLASSES_DRAWN = 10
POINTS = 120  # per domain
QUERIES = 6


def project(
    method: Method | None, task: Task, test: Mapping[str, Mapping[str, Tensor]], seed: int
) -> Projection:
    """Fit `method`, and project the transformed source test images together with the target's.

    If `method` is None, the embeddings are projected unchanged.
    """
    from sklearn.manifold import TSNE  # slow to import

    transform = _transform_of(method, task, seed)

    def unit(z: Tensor) -> Tensor:
        return normalize(z.detach(), dim=-1) if method else z

    names, target = [source.name for source in task.sources], test[task.target.name]
    present = target["y"].unique()
    classes = present[_evenly_spaced(len(present), CLASSES_DRAWN)]

    vectors, point_labels = [], []
    for k, name in enumerate([*names, task.target.name]):
        x, y = test[name]["x"], test[name]["y"]
        rows = torch.isin(y, classes).nonzero()[:, 0]
        rows = rows[_evenly_spaced(len(rows), POINTS)]
        vectors.append(unit(transform.extend(k, x[rows])) if name in names else x[rows])
        point_labels += [(name, label) for label in y[rows].tolist()]
    tsne = TSNE(perplexity=min(30, (len(point_labels) - 1) / 3), init="random", random_state=seed)
    plane = tsne.fit_transform(torch.cat(vectors).cpu().numpy()).tolist()
    points = [
        Point(domain, label, round(x, 2), round(y, 2))
        for (domain, label), (x, y) in zip(point_labels, plane, strict=True)
    ]

    nearest, same_class = {}, []
    for k, name in enumerate(names):
        # Use batches: the full cosine matrix for DomainNet would take gigabytes.
        batches = unit(transform.towards_target(k, test[name]["x"])).split(1024)
        nearest[name] = torch.cat([(z @ target["x"].T).argmax(dim=1) for z in batches])
        same_class.append(target["y"][nearest[name]] == test[name]["y"])
    neighbours = []
    for number in range(QUERIES):
        # Choose by position, so that every view shows the same images and none is cherry-picked.
        name = names[number % len(names)]
        row = (2 * number + 1) * len(nearest[name]) // (2 * QUERIES)
        neighbours.append(Neighbour(name, row, int(nearest[name][row])))
    share = 100 * torch.cat(same_class).double().mean().item()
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


def _evenly_spaced(count: int, limit: int) -> Tensor:
    """Return up to `limit` evenly spaced indices below `count`. Images are sorted by class."""
    return torch.linspace(0, count - 1, min(count, limit)).round().long()
