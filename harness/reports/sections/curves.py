"""Sensitivity curves: target accuracy as one parameter varies over a grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.tables import Score, group, mean_on_target, missing_score
from harness.search.progress import CellState

LEGEND = (
    "Accuracy on the target as one parameter varies, with the others at their defaults. These are "
    "test scores. Model selection does not use them, and picking a value from them amounts to "
    "tuning on the target."
)


@dataclass(frozen=True)
class Curve:
    place: str  # the data set and the backbone
    method: str
    parameter: str
    values: list[Any]
    points: dict[str, dict[str, CellState]]  # by scenario, then by the value as text


def curves(states: Sequence[CellState]) -> Iterator[Curve]:
    def key(state: CellState) -> tuple[str, str, str]:
        cell = state.cell
        assert cell.point
        return f"{cell.dataset}, {cell.backbone}", cell.point.of, cell.point.parameter

    for (place, method, name), own in group((s for s in states if s.cell.point), key).items():
        values = {str(s.cell.defaults[name]): s.cell.defaults[name] for s in own}
        points = {
            scenario: {str(s.cell.defaults[name]): s for s in cells}
            for scenario, cells in group(own, lambda s: s.cell.scenario).items()
        }
        yield Curve(place, method, name, list(values.values()), points)


def sensitivity(states: Sequence[CellState]) -> Iterator[Block]:
    for number, curve in enumerate(curves(states)):
        if not number:
            yield from (Heading(2, "Sensitivity"), Paragraph(LEGEND))
        values = list(map(str, curve.values))
        rows = [
            [scenario, *(_score(own.get(value)).text for value in values)]
            for scenario, own in curve.points.items()
        ]
        yield Heading(3, f"{curve.place}: {curve.method} by {curve.parameter}")
        yield Table(["Scenario", *values], rows, LEGEND)


def _score(point: CellState | None) -> Score:
    return (mean_on_target([point], "default") or missing_score(point)) if point else Score("–")
