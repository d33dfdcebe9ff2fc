"""Choose the cells and the fits that the figures of embeddings show."""

from collections.abc import Iterator, Sequence

from pydantic_core import to_jsonable_python

from harness.spec.cell import CellPlan, Identity, View
from harness.spec.user_methods import Methods

RAW_VIEW = View(title="Raw embeddings", raw=True)


def with_views(cells: Sequence[CellPlan], methods: Methods, compare: str | None) -> list[CellPlan]:
    """Return `cells`, with views attached to the cells that the figures of embeddings show.

    The figures use the first scenario and backbone of a method that declares ablations. They also
    show the other methods that transform embeddings, on the same scenario and backbone.
    """
    views: dict[Identity, tuple[View, ...]] = {}
    for dataset in dict.fromkeys(cell.dataset for cell in cells):
        eligible = [c for c in cells if c.dataset == dataset and c.figures and c.is_candidate]
        if not (ablated := [cell for cell in eligible if methods[cell.method].ablations]):
            continue
        first = _preferred(ablated, compare)
        same_problem = [
            c for c in eligible if (c.scenario, c.backbone) == (first.scenario, first.backbone)
        ]
        for cell in one_for_each_method(same_problem, first.label):
            views[cell.identity] = (RAW_VIEW,) * (cell is first) + _views(cell, methods)
    return [
        CellPlan(**dict(c) | {"views": views[c.identity]}) if c.identity in views else c
        for c in cells
    ]


def _views(cell: CellPlan, methods: Methods) -> tuple[View, ...]:
    kind = methods[cell.method]
    if kind.transforms_embeddings and not kind.ablations:
        return (View(title=cell.title),)
    return tuple(
        View(
            title=f"{cell.title}: {ablation.title}",
            changed=to_jsonable_python(dict(ablation.changed)),
            legend=ablation.legend,
        )
        for ablation in kind.ablations
    )


def one_for_each_method(cells: Sequence[CellPlan], label: str | None) -> Iterator[CellPlan]:
    """Yield one of each method's compared cells, preferring the one labelled `label`."""
    candidates = [cell for cell in cells if cell.is_candidate]
    for method in dict.fromkeys(cell.method for cell in candidates):
        yield _preferred([cell for cell in candidates if cell.method == method], label)


def _preferred(cells: Sequence[CellPlan], label: str | None) -> CellPlan:
    """Return the first cell labelled `label`, or else the first labelled with its method's name.

    If there is neither, return the first cell.
    """
    return min(cells, key=lambda cell: (cell.label != label, cell.label != cell.method))
