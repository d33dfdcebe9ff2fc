"""The scores that an overview shows, and summary.csv, in which a report keeps them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ValidationError

from harness.errors import InputError
from harness.reports.render.spreadsheet import to_csv, unescape_formula
from harness.search.recommendation import LABEL, Recommendation
from harness.spec.cell import Cell
from harness.spec.table_layout import Sees

SUMMARY = "summary.csv"
PLACE = ["sweep", "dataset", "backbone", "sources", "target"]
Number = Annotated[float | None, BeforeValidator(lambda text: None if text == "" else text)]


class Refit(BaseModel):
    """A row of summary.csv: one planned refit, on a target that has images."""

    dataset: str
    backbone: str
    sources: str
    target: str
    shots: int  # 0 for all images
    whole_target: bool
    test_set: str  # a hash of the target's embeddings and labels on which it is scored
    method: str
    title: str
    role: Literal["compared", "uncompared", "control", "recommended"]
    sees: Sees
    searched: bool
    varies: bool  # whether its accuracy can depend on the seed
    setting: Literal["default", "tuned"]
    seed: int
    status: Literal["complete", "failed", "missing"]  # of all the cell's seeds in this setting
    accuracy: Number
    seconds: Number


def summary_rows(
    refits: pd.DataFrame, recommendations: Sequence[Recommendation] = ()
) -> list[Refit]:
    """List the methods' refits, and then each recommended model that is an average."""
    rows = list(_method_rows(refits))
    places = {(r.dataset, r.backbone, r.sources, r.target): r for r in reversed(rows)}
    for one in (one for one in recommendations if len(one.members) > 1 and not one.cell.blind):
        assert one.result
        cell, searched = one.cell, any(state.cell.space for state in one.members)
        own = {
            "method": LABEL,
            "title": "Recommended model",
            "role": "recommended",
            "sees": "sources" if any(_sees(s.cell) == "sources" for s in one.members) else "text",
            "searched": searched,
            "varies": False,
            "setting": "tuned" if searched else "default",
            "status": "complete",
            "accuracy": one.result.accuracy[cell.target],
            "seconds": None,
        }
        first = places[cell.dataset, cell.backbone, "+".join(cell.sources), cell.target]
        rows.append(first.model_copy(update=own))
    return rows


def _method_rows(refits: pd.DataFrame) -> Iterator[Refit]:
    shown = refits[~refits.blind & (refits.keeps_model | refits.cell.map(_is_control))]
    for row in shown.to_dict("records"):
        cell, complete = row["cell"], row["complete"]
        yield Refit(
            **{
                name: row[name]
                for name in (*PLACE[1:], "shots", "method", "varies", "setting", "seed")
            },
            whole_target=cell.whole_target,
            test_set=row["fitted"].inputs.test[cell.target][:12],
            title=cell.plain_title,
            role="control" if cell.control else "compared" if cell.compared else "uncompared",
            sees=_sees(cell),
            searched=row["has_space"],
            status="complete" if complete else "failed" if row["failure"] else "missing",
            accuracy=row["accuracy"] if complete else None,
            seconds=round(row["result"].seconds, 3) if complete and cell.is_timed else None,
        )


def _is_control(cell: Cell) -> bool:
    return bool(cell.control)


def _sees(cell: Cell) -> Sees:
    if cell.sees_target:
        return "target"
    return "sources" if cell.reads_images or cell.generated else "text"


def summary_csv(rows: list[Refit]) -> str:
    return to_csv(list(Refit.model_fields), (list(row.model_dump().values()) for row in rows))


def read_summary(folder: Path) -> list[Refit]:
    """Read the scores of the report in `folder`."""
    path = folder / SUMMARY
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False).map(unescape_formula)
        return [Refit.model_validate(row) for row in table.to_dict("records")]
    except FileNotFoundError:
        raise InputError(
            f"{path}: not found; run the sweep first, or `landa report` if it has run"
        ) from None
    except ValueError as error:
        where = f"{error.errors()[0]['loc'][0]}: " if isinstance(error, ValidationError) else ""
        raise InputError(
            f"{path}: {where}is not as landa wrote it; `landa report` writes it again"
        ) from None


def joined_sweeps(sweeps: Mapping[str, list[Refit]]) -> dict[str, list[Refit]]:
    """Move a sweep's rows to an earlier sweep that ran other methods under the same conditions."""
    joined: dict[tuple[str, str, str], list[Refit]] = {}
    for name, rows in sweeps.items():
        for benchmark in dict.fromkeys((row.dataset, row.backbone) for row in rows):
            own = [row for row in rows if (row.dataset, row.backbone) == benchmark]
            earlier = next((them for them in joined.values() if _can_join(them, own)), None)
            if earlier is None:
                joined[name, *benchmark] = own
            else:
                methods = {row.method for row in earlier}
                earlier += [row for row in own if row.method not in methods]
    return {n: [row for key, own in joined.items() if key[0] == n for row in own] for n in sweeps}


def _can_join(first: list[Refit], second: list[Refit]) -> bool:
    """Whether both score the same images, and give the same results for the methods they share."""
    conditions = [
        {(r.dataset, r.backbone, r.sources, r.target, r.shots, r.test_set) for r in rows}
        for rows in (first, second)
    ]
    shared = {row.method for row in first} & {row.method for row in second} - {LABEL}
    results = [
        {
            (r.method, r.sources, r.target, r.setting, r.seed, r.accuracy)
            for r in rows
            if r.method in shared
        }
        for rows in (first, second)
    ]
    is_known = all(row.test_set for row in first)
    return is_known and conditions[0] == conditions[1] and results[1] <= results[0]


def scores_frame(sweeps: Mapping[str, list[Refit]]) -> pd.DataFrame:
    """Join the rows of sweeps, and add the columns that `mean_score` reads."""
    rows = [{"sweep": name, **dict(row)} for name, own in sweeps.items() for row in own]
    scores = pd.DataFrame(rows, columns=["sweep", *Refit.model_fields])
    return scores.astype({"accuracy": float, "seconds": float}).assign(
        place=pd.Series(scores[PLACE].itertuples(index=False, name=None), dtype=object),
        cell_id=scores.groupby([*PLACE, "method"], sort=False).ngroup(),
        complete=scores.status == "complete",
        failure=scores.status == "failed",
    )
