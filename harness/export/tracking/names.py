"""The names and colours by which MLflow's tables and charts show a sweep's runs."""

import colorsys
from collections import Counter
from collections.abc import Sequence

from harness.search.progress import JobState
from harness.search.recommendation import LABEL as RECOMMENDED
from harness.spec.cell import Cell


class Names:
    """Names a sweep's runs by their method and target, and then by what else differs in it."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._varying = [
            f for f in ("backbone", "dataset") if len({getattr(c, f) for c in cells}) > 1
        ]
        scenarios = {(cell.dataset, cell.target, cell.sources) for cell in cells}
        self._scenarios = Counter((dataset, target) for dataset, target, _ in scenarios)
        labels = dict.fromkeys(cell.label for cell in cells if cell.keeps_model)
        self._methods = {label: number for number, label in enumerate(labels)}

    def of_cell(self, cell: Cell) -> str:
        suffix = cell.label.removeprefix(cell.entry) if cell.point or cell.fewer_shots else ""
        title = "Recommended" if cell.label == RECOMMENDED else cell.title + suffix
        parts = [f"{title} → {cell.target}", *["oracle"] * cell.is_oracle]
        parts += [f"seed {cell.seeds[0]}"] * bool(cell.repetition)
        parts += [getattr(cell, name) for name in self._varying]
        shares_target = self._scenarios[cell.dataset, cell.target] > 1
        return ", ".join(parts + [f"from {'+'.join(cell.sources)}"] * shares_target)

    def colour(self, cell: Cell) -> str:
        """Give a method one colour on every target. The golden ratio keeps neighbours apart."""
        number = self._methods.get(cell.label, len(self._methods))
        shares = colorsys.hls_to_rgb((0.6 + 0.618 * number) % 1, 0.42 + 0.2 * (number % 2), 0.6)
        return "#" + bytes(round(255 * share) for share in shares).hex()

    def of_job(self, cell: Cell, entry: JobState) -> str:
        is_trial = entry.stage == "search"
        job = f"trial {entry.number:02}" if is_trial else f"{entry.stage} seed {entry.number}"
        return f"{job} | {self.of_cell(cell)}"
