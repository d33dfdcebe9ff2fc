"""What a sweep adds to the user's own cells: controls, curves, and fits for the figures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.schema.manifest import CellPlan, Control, GridPoint, View
from harness.schema.sweep_file import SweepFile

# The three losses of Eq. 6, added one at a time, as in the paper's Figures 2 and 4.
_LANDA_VIEWS = (
    View(title="Raw embeddings", raw=True),
    View(title="LanDA: DA", changed={"beta": 0.0, "gamma": 0.0}),
    View(title="LanDA: DA+CA", changed={"gamma": 0.0}),
    View(title="LanDA: DA+CA+DC"),
)


def controls(cells: Sequence[CellPlan], file: SweepFile) -> Iterator[CellPlan]:
    """Two copies of one scenario's LanDA that take language away.

    They are given LanDA's own winner, and no search of theirs: they then differ from it in one
    thing alone.
    """
    if not file.controls or not (cell := _first(cells, "landa", file.compare)):
        return
    changes = {
        ("unrelated_prompt", "unrelated prompt"): Control(
            of=cell.label, prompt=file.unrelated_prompt
        ),
        ("alpha_0", "α = 0"): Control(of=cell.label, changed={"alpha": 0.0}),
    }
    for (key, words), control in changes.items():
        names = {"label": f"{cell.label}_{key}", "title": f"{cell.title}, {words}"}
        yield cell.model_copy(update={**names, "control": control})


def grid_points(cell: CellPlan, curves: Mapping[str, Sequence[Any]]) -> Iterator[CellPlan]:
    """The cell's defaults with one parameter moved, for each value on each of its curves."""
    for parameter, values in curves.items():
        for value in values:
            point = GridPoint(of=cell.title, parameter=parameter, value=value)
            yield cell.model_copy(
                update={
                    "label": cell.label + point.suffix,
                    "point": point,
                    "defaults": cell.defaults | {parameter: value},
                    "compared": False,
                    "settings": ("default",),
                    **{"declared": {}, "space": {}, "unseen": ()},
                }
            )


def with_views(cells: Sequence[CellPlan], compare: str | None) -> list[CellPlan]:
    """Give the embeddings' figures to each data set's first scenario that has LanDA."""
    views: dict[tuple[str, str], tuple[View, ...]] = {}
    for dataset in dict.fromkeys(cell.dataset for cell in cells):
        own = [cell for cell in cells if cell.dataset == dataset and cell.figures]
        if landa := _first(own, "landa", compare):
            views[dataset, landa.name] = _LANDA_VIEWS
            place = (landa.scenario, landa.backbone)
            if lads := _first([c for c in own if (c.scenario, c.backbone) == place], "lads", None):
                views[dataset, lads.name] = (View(title=lads.title),)
    return [c.model_copy(update={"views": views.get((c.dataset, c.name), ())}) for c in cells]


def _first(cells: Sequence[CellPlan], method: str, preferred: str | None) -> CellPlan | None:
    candidates = [cell for cell in cells if cell.method == method and cell.is_contender]
    return min(candidates, key=lambda c: (c.label != preferred, c.label != method), default=None)
