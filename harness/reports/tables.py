"""Accuracy tables: the mean ± standard deviation over seeds, with each column's best in bold."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import pandas as pd

from harness.reports.blocks import Bold, Table
from harness.reports.sections.published import published_rows
from harness.search.progress import CellState, summarise
from harness.spec.cell import SEES_TARGET, CellPlan, Setting

Key = TypeVar("Key", bound=Hashable)
Names = TypeVar("Names", bound=tuple[str, ...])
Measure = Literal["accuracy", "balanced"]
REGULAR_SETTINGS: tuple[Setting, ...] = ("default", "tuned")
SEES_TARGET_LEGEND = (
    f"{SEES_TARGET} marks a method that trains on unlabelled images of the target: an easier task."
)
SETTING_TITLES: dict[Setting, str] = {
    "default": "Published settings",
    "tuned": "Tuned settings",
    "oracle": "Oracle (selected on the target)",
}
CHANGED_TITLE = "Default settings with the sweep file's changes"
UNPUBLISHED_TITLE = "Default settings"
UNPUBLISHED_METHODS = {"text_kernel", "text_kernel_em"}  # this project's own
SCENARIO_CAPTION = (
    "Accuracy in percent, as the mean ± the standard deviation over seeds. ID (in-domain) columns "
    "are the sources, OD (out-of-domain) is the target, and EXT (extended domain) is "
    "(mean ID + OD) / 2."
)
OVERVIEW_CAPTION = "In percent, as the mean ± the standard deviation over seeds."


@dataclass(frozen=True)
class Score:
    text: str  # "81.25 ± 0.40", or a placeholder such as "failed"
    mean: float | None = None  # rounded as printed, so that scores that look equal are equal


def setting_title(setting: Setting, cells: Iterable[CellPlan]) -> str:
    """The heading for the results of `cells`. It says "Published" only where that is true."""
    untuned = list(cells) if setting == "default" else []
    if any(cell.fixed for cell in untuned):
        return CHANGED_TITLE
    if any(cell.method in UNPUBLISHED_METHODS for cell in untuned):
        return UNPUBLISHED_TITLE
    return SETTING_TITLES[setting]


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    """Join words as in a sentence: "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def group(
    states: Iterable[CellState], key: Callable[[CellState], Key]
) -> dict[Key, list[CellState]]:
    """Group states by `key`, keeping the order of the sweep file."""
    groups: dict[Key, list[CellState]] = {}
    for state in states:
        groups.setdefault(key(state), []).append(state)
    return groups


def sections(states: Iterable[CellState], setting: Setting) -> dict[str, list[CellState]]:
    """Group the cells with this setting by data set and backbone, omitting sensitivity curves."""
    with_setting = (
        state for state in states if setting in state.cell.settings and not state.cell.point
    )
    return group(with_setting, lambda s: f"{s.cell.dataset}, {s.cell.backbone}")


def place_names(places: Iterable[Names]) -> dict[Names, str]:
    """Label each tuple by its last item, preceded by any other items that vary between tuples."""
    places = list(dict.fromkeys(places))
    columns = list(zip(*places, strict=True))
    varying = [*(len(set(names)) > 1 for names in columns[:-1]), True]
    return {p: ", ".join(n for n, varies in zip(p, varying, strict=True) if varies) for p in places}


def signed(points: float) -> str:
    return f"{points:+z.2f}".replace("-", "−")


def scenario_header(sources: Sequence[str], target: str) -> list[str]:
    return ["Method", *(f"{source} (ID)" for source in sources), f"{target} (OD)", "EXT"]


def scenario_scores(state: CellState, setting: Setting, sources: Sequence[str]) -> list[Score]:
    """A cell's scores in the paper's layout: each source, the target, and EXT."""
    cell, columns = state.cell, [*sources, state.cell.target]
    if not (refits := [refit.accuracy for refit in state.refits(setting).values()]):
        return [missing_score(state)] * (len(columns) + 1)
    by_seed = pd.DataFrame([[*map(r.get, columns), summarise(cell, r).get("EXT")] for r in refits])
    return [
        Score("–") if values.isna().any() else score_of(values, cell.seeded)
        for _, values in by_seed.items()
    ]


def scenario_table(states: Sequence[CellState], setting: Setting) -> Table:
    cell = states[0].cell
    scores = [scenario_scores(state, setting, cell.sources) for state in states]
    rows = separate_by_target_use([state.cell for state in states], titled_rows(states, scores))
    return Table(scenario_header(cell.sources, cell.target), rows, SCENARIO_CAPTION)


def titled_rows(states: Sequence[CellState], scores: Sequence[Sequence[Score]]) -> list[list[str]]:
    """Start each row with its method's title, and mark the best score of each column in bold.

    Controls are never marked. Methods that train on target images are ranked separately.
    """
    pairs = list(zip((state.cell for state in states), scores, strict=True))
    rows = []
    for cell, own in pairs:
        comparable = [
            row for c, row in pairs if not c.control and c.sees_target == cell.sees_target
        ]
        rows.append([cell.title])
        for column, score in enumerate(own):
            top = max(row[column].mean or 0.0 for row in (own, *comparable))
            best = score.mean == top and not cell.control and len(comparable) > cell.sees_target
            rows[-1].append(Bold(score.text) if best else score.text)
    return rows


def separate_by_target_use(
    cells: Sequence[CellPlan], rows: Sequence[list[str]], published: Sequence[list[str]] = ()
) -> list[list[str]]:
    """Move the rows of methods that train on target images to the end, under a divider row."""
    pairs = list(zip(cells, rows, strict=True))
    target_rows = [row for cell, row in pairs if cell.sees_target]
    divider = [
        [Bold("With unlabelled target images"), *[""] * (len(row) - 1)] for row in target_rows[:1]
    ]
    return [
        *(row for cell, row in pairs if not cell.sees_target),
        *published,
        *divider,
        *target_rows,
    ]


def overview_table(
    states: Sequence[CellState], setting: Setting, measure: Measure = "accuracy"
) -> Table | None:
    """Tabulate methods by target, with the mean. If a target repeats, use scenarios by methods."""
    states = [state for state in states if state.cell.compared and not state.cell.blind]
    if not (scenarios := {s.cell.scenario: s.cell.target for s in states}):
        return None
    methods, scores = list(group(states, lambda s: s.cell.label).values()), []
    for cells in methods:
        own = {
            s.cell.scenario: mean_on_target([s], setting, measure) or missing_score(s)
            for s in cells
        }
        # Omit the mean of a method that lacks scenarios, since it is not comparable to the others.
        mean = mean_on_target(cells, setting, measure) if len(cells) == len(scenarios) else None
        scores.append([*(own.get(name, Score("–")) for name in scenarios), mean or Score("–")])
    rows = titled_rows([cells[0] for cells in methods], scores)
    published = []
    if measure == "accuracy":
        columns = [*group(states, lambda s: s.cell.scenario).values(), states]
        published = published_rows([[s.cell for s in column] for column in columns])
    if len(set(scenarios.values())) < len(scenarios):
        table = Table(["Method", *scenarios, "Mean"], rows + published, OVERVIEW_CAPTION)
        return table.transposed("Scenario")
    header = ["Method", *(f"→ {target}" for target in scenarios.values()), "Mean"]
    rows = separate_by_target_use([cells[0].cell for cells in methods], rows, published)
    return Table(header, rows, OVERVIEW_CAPTION)


def mean_on_target(
    states: Sequence[CellState], setting: Setting, measure: Measure = "accuracy"
) -> Score | None:
    """One method's mean target score over its scenarios, or None if any scenario has no result."""
    by_seed = pd.DataFrame(
        {seed: getattr(refit, measure)[s.cell.target] for seed, refit in s.refits(setting).items()}
        for s in states
    )
    if by_seed.empty or by_seed.isna().all(axis=1).any():
        return None
    if by_seed.isna().any(axis=None):  # the scenarios have different seeds, so omit the deviation
        return score_of(by_seed.mean(axis=1), seeded=False)
    return score_of(by_seed.mean(), states[0].cell.seeded)


def score_of(by_seed: "pd.Series[float]", seeded: bool) -> Score:
    mean = f"{by_seed.mean():.2f}"
    spread = f" ± {by_seed.std():.2f}" if seeded and len(by_seed) > 1 else ""
    return Score(mean + spread, float(mean))


def missing_score(state: CellState) -> Score:
    """The placeholder for a cell that has no result."""
    return Score("failed" if state.failure else "missing")
