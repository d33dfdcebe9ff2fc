"""Tables of accuracy over seeds, apart from how they are drawn."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import pandas as pd

from harness.trials.standing import Standing, summarise

Setting = Literal["default", "tuned"]
Key = TypeVar("Key", bound=Hashable)
SETTING_TITLES = {"default": "Published settings", "tuned": "Tuned settings"}


@dataclass(frozen=True)
class Figure:
    text: str  # "81.25 ± 0.40", or a word for why there is no number
    mean: float | None = None  # as printed, so that figures that look equal are equal


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[str, list[Figure]]]

    def is_best(self, column: int, figure: Figure) -> bool:
        means = [row[column].mean for _, row in self.rows]
        return figure.mean is not None and figure.mean == max(m for m in means if m is not None)


def group(
    standings: Iterable[Standing], key: Callable[[Standing], Key]
) -> dict[Key, list[Standing]]:
    """In the order of the sweep file."""
    groups: dict[Key, list[Standing]] = {}
    for standing in standings:
        groups.setdefault(key(standing), []).append(standing)
    return groups


def sections(standings: Sequence[Standing], setting: Setting) -> dict[str, list[Standing]]:
    """The cells that have this setting, by data set and backbone."""
    having = (standing for standing in standings if setting in standing.cell.settings)
    return group(having, lambda s: f"{s.cell.dataset}, {s.cell.backbone}")


def scenario_table(standings: Sequence[Standing], setting: Setting) -> Table:
    """The paper's layout for one scenario: a column per source, the target, and EXT."""
    cell = standings[0].cell
    columns = [*(f"{source} (ID)" for source in cell.sources), f"{cell.target} (OD)", "EXT"]
    rows = []
    for standing in standings:
        if (found := _by_seed(standing, setting)) is None:
            figures = [_absent(standing)] * len(columns)
        else:
            domains, scores = found
            series = [*(domains[name] for name in (*cell.sources, cell.target)), scores["EXT"]]
            figures = [_figure(values, standing.cell.seeded) for values in series]
        rows.append((standing.cell.title, figures))
    return Table(columns, rows)


def overview_table(standings: Sequence[Standing], setting: Setting) -> Table:
    """Accuracy on the target: a column per scenario, and their mean."""
    scenarios = {s.cell.scenario: s.cell.target for s in standings}
    targets = list(scenarios.values())
    columns = [f"→ {t}" if targets.count(t) == 1 else name for name, t in scenarios.items()]
    rows = []
    for cells in group(standings, lambda s: s.cell.label).values():
        seeded, figures, series = cells[0].cell.seeded, dict.fromkeys(scenarios, Figure("–")), []
        for standing in cells:
            if (found := _by_seed(standing, setting)) is None:
                figures[standing.cell.scenario] = _absent(standing)
            else:
                series.append(found[1]["OD"])
                figures[standing.cell.scenario] = _figure(series[-1], seeded)
        # A mean over fewer scenarios or other seeds than its neighbours' would mislead.
        whole = len(series) == len(scenarios) and all(
            s.index.equals(series[0].index) for s in series
        )
        mean = _figure(pd.concat(series, axis=1).mean(axis=1), seeded) if whole else Figure("–")
        rows.append((cells[0].cell.title, [*figures.values(), mean]))
    return Table([*columns, "Mean"], rows)


def _by_seed(standing: Standing, setting: Setting) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Seeds × domains, and seeds × (ID, OD, EXT); None unless every seed is there."""
    refits = {refit.number: refit.accuracy for refit in standing.stage(setting)}
    if not refits or not all(refits.values()):
        return None
    scores = {seed: summarise(standing.cell, accuracy) for seed, accuracy in refits.items()}
    return pd.DataFrame(refits).T, pd.DataFrame(scores).T


def _figure(values: "pd.Series[float]", seeded: bool) -> Figure:
    mean = f"{values.mean():.2f}"
    return Figure(
        f"{mean} ± {values.std():.2f}" if seeded and len(values) > 1 else mean, float(mean)
    )


def _absent(standing: Standing) -> Figure:
    return Figure("failed" if standing.failure else "missing")
