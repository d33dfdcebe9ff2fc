"""The cells and fits derived from the user's entries: controls, curves, fewer shots and views."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from harness.spec.cell import CellPlan, Control, FewerShots, GridPoint, Regular, View
from harness.spec.sweep_file import SweepFile
from harness.spec.user_methods import Methods

RAW_VIEW = View(title="Raw embeddings", raw=True)


def controls(cells: Sequence[CellPlan], methods: Methods, file: SweepFile) -> Iterator[CellPlan]:
    """Yield a cell for each control declared by the methods in one scenario's `cells`.

    A control reuses its method's best trial and has no search of its own, so the two differ in only
    one respect. If several entries use the same method, only one of them gets controls.
    """
    for cell in _one_for_each_method(cells, file.compare) if file.controls else ():
        for declared in methods[cell.method].controls:
            role = Control(
                of=cell.label,
                prompt=file.unrelated_prompt if declared.unrelated_prompt else None,
                changed=to_jsonable_python(dict(declared.changed)),
                ingredient=declared.ingredient,
            )
            label, title = f"{cell.label}_{declared.key}", cell.title_with(declared.title)
            yield cell.model_copy(update={"label": label, "title": title, "role": role})


def grid_points(cell: CellPlan, curves: Mapping[str, Sequence[Any]]) -> Iterator[CellPlan]:
    """Yield a cell for each value on each curve: the defaults with one parameter changed."""
    for parameter, values in curves.items():
        for value in values:
            yield cell.model_copy(
                update={
                    "label": f"{cell.label}, {parameter} = {value}",
                    "role": GridPoint(of=cell.title, parameter=parameter, value=value),
                    "defaults": cell.defaults | {parameter: value},
                    "compared": False,
                    "settings": ("default",),
                    **{"declared": {}, "space": {}, "unseen": (), "search_fault": None},
                    **{"pruned": False, "varied_in_group": ()},
                }
            )


def fewer_shots(cell: CellPlan, counts: Sequence[int | None]) -> Iterator[CellPlan]:
    """Yield the cell again for each smaller number of training images."""
    for shots in counts:
        yield cell.model_copy(
            update={
                "label": f"{cell.label}, shots = {shots}",
                "role": FewerShots(of=cell.label),
                "shots": shots,
                "seeded": cell.seeded or cell.reads_images,
            }
        )


def with_views(cells: Sequence[CellPlan], methods: Methods, compare: str | None) -> list[CellPlan]:
    """Return `cells`, with views attached to the cells that the figures of embeddings show.

    The figures use the first scenario and backbone of a method that declares ablations. They also
    show the other methods that transform embeddings, on the same scenario and backbone.
    """
    roles: dict[tuple[str, str], Regular] = {}
    for dataset in dict.fromkeys(cell.dataset for cell in cells):
        eligible = [c for c in cells if c.dataset == dataset and c.figures and c.is_candidate]
        if not (ablated := [cell for cell in eligible if methods[cell.method].ablations]):
            continue
        first = _preferred(ablated, compare)
        same_problem = [
            c for c in eligible if (c.scenario, c.backbone) == (first.scenario, first.backbone)
        ]
        for cell in _one_for_each_method(same_problem, first.label):
            views = (RAW_VIEW,) * (cell is first) + _views(cell, methods)
            roles[dataset, cell.name] = Regular(views=views)
    return [c.model_copy(update={"role": roles.get(c.identity, c.role)}) for c in cells]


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


def _one_for_each_method(cells: Sequence[CellPlan], label: str | None) -> Iterator[CellPlan]:
    candidates = [cell for cell in cells if cell.is_candidate]
    for method in dict.fromkeys(cell.method for cell in candidates):
        yield _preferred([cell for cell in candidates if cell.method == method], label)


def _preferred(cells: Sequence[CellPlan], label: str | None) -> CellPlan:
    """Return the first cell labelled `label`, or else the first labelled with its method's name.

    If there is neither, return the first cell.
    """
    return min(cells, key=lambda cell: (cell.label != label, cell.label != cell.method))
