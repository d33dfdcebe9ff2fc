"""A sweep's results as pandas tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from harness.errors import InputError
from harness.models.predictor import Predictor
from harness.pipeline.run import SweepRun
from harness.reports.frames import NAMES
from harness.reports.results import domain_scores
from harness.reports.sections.gaps import describe_gaps
from harness.reports.sections.training import training_warnings
from harness.reports.statistics.comparisons import Findings
from harness.search.recommendation import LABEL, to_use
from harness.store.workdir import Workdir

_MODEL_COLUMNS = [*NAMES, "selection", "selection_score", "params", "recommended", "folder"]


@dataclass(frozen=True, eq=False)
class SweepResults:
    """What `run_sweep` returns."""

    scores: pd.DataFrame = field(repr=False)  # the rows and columns of results.csv
    models: pd.DataFrame = field(repr=False)  # one row for each saved model
    report: Path  # the folder of tables.md
    jobs_run: int  # not counting those that an earlier run had finished
    complete: bool  # whether every cell finished without a failure
    warnings: tuple[str, ...]
    _user_methods: dict[str, str | None] = field(repr=False)  # by the model's folder

    def recommended_model(self) -> Predictor:
        """Load the model that the report recommends, or the only model if there is just one."""
        models = self.models.dropna(subset="folder")
        chosen = models if len(self.models) == 1 else models[models["recommended"]]
        if len(chosen) != 1:
            targets = f", for {', '.join(chosen['target'])}" * bool(len(chosen))
            raise InputError(
                f"the report recommends {len(chosen) or 'no'} models{targets}; choose a row of "
                "`models`, and pass its folder to load_model"
            )
        folder = chosen["folder"].item()
        return Predictor(Path(folder), method=self._user_methods[folder])


def collect_results(run: SweepRun, workdir: Workdir) -> SweepResults:
    name, cells = run.findings.manifest.name, run.findings.manifest.cells
    cells += tuple(one.cell for one in run.findings.recommendations)
    return SweepResults(
        domain_scores(run.findings.refits),
        _models(run.findings, workdir),
        workdir.report(name),
        run.trials.jobs_run,
        all(state.finished and not state.failure for state in run.trials.chosen),
        tuple(_warnings(run)),
        {str(workdir.model(name, cell)): cell.reference for cell in cells},
    )


def _models(findings: Findings, workdir: Workdir) -> pd.DataFrame:
    """Return a row for each cell's model, and then one for each recommended model that is new."""
    models = findings.refits[findings.refits.is_model]
    models = models.assign(
        selection=models.cell.map(lambda cell: cell.rule).where(models.selection_score.notna()),
        params=[cell.fixed | own for cell, own in zip(models.cell, models.changed, strict=True)],
        is_saved=[not result.unsaved for result in models.result],
    )
    rows = {row["cell"].identity: row for row in models.to_dict("records")}
    for one in (one for one in findings.recommendations if one.is_new):
        members = [rows[state.cell.identity] for state in one.members]
        own = {"cell": one.cell, "method": LABEL, "selection": None, "selection_score": math.nan}
        params = {member["method"]: member["params"] for member in members}
        rows[one.cell.identity] = members[0] | own | {"params": params}
    chosen = {one.cell.identity for one in to_use(findings.recommendations)}
    for identity, row in rows.items():
        folder = workdir.model(findings.manifest.name, row["cell"])
        row |= {
            "recommended": identity in chosen,
            "folder": str(folder) if row["is_saved"] else None,
        }
    types = dict.fromkeys([*NAMES, "selection", "folder"], "str") | {"params": "object"}
    types |= {"selection_score": "float64", "recommended": "bool"}
    return pd.DataFrame(rows.values(), columns=_MODEL_COLUMNS).astype(types)


def _warnings(run: SweepRun) -> Iterator[str]:
    yield from run.findings.manifest.notes
    yield from training_warnings(run.findings.main_refits)
    yield from describe_gaps(run.findings.refits)
    yield from run.warnings
