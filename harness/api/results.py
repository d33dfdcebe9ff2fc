"""A sweep's results as pandas tables."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from harness.errors import InputError, abridge
from harness.models.predictor import Predictor
from harness.pipeline.run import SweepRun
from harness.reports.document import describe_gaps
from harness.reports.render.spreadsheet import FORMULA_STARTS
from harness.reports.results import results_csv
from harness.reports.sections.decision import recommended_models
from harness.reports.sections.training import training_warnings
from harness.search.progress import CellState
from harness.store.workdir import Workdir

_CELL_COLUMNS = ("dataset", "backbone", "sources", "target", "method")
_MODEL_COLUMNS = (*_CELL_COLUMNS, "selection", "selection_score", "params", "recommended", "folder")
_ESCAPE = f"^'(?=[{re.escape(''.join(FORMULA_STARTS))}])"


@dataclass(frozen=True, eq=False)
class SweepResults:
    """What `run_sweep` returns."""

    scores: pd.DataFrame = field(repr=False)  # the rows and columns of results.csv
    models: pd.DataFrame = field(repr=False)  # one row for each cell that has a model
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
            raise InputError(
                f"the report recommends {len(chosen) or 'no'} models; choose a row of `models`, "
                "and pass its folder to load_model"
            )
        folder = chosen["folder"].item()
        return Predictor(Path(folder), method=self._user_methods[folder])


def collect_results(run: SweepRun, workdir: Workdir) -> SweepResults:
    name, states = run.findings.manifest.name, run.trials.states
    return SweepResults(
        _scores(states),
        _models(run, workdir),
        workdir.report(name),
        run.trials.jobs_run,
        all(state.finished and not state.failure for state in run.trials.chosen),
        tuple(_warnings(run)),
        {str(workdir.model(name, state.cell)): state.cell.reference for state in states},
    )


def _scores(states: Sequence[CellState]) -> pd.DataFrame:
    """Parse results.csv, keeping names such as `007`, `NA` and `-20` as the user wrote them."""
    texts = [*_CELL_COLUMNS, "setting", "domain"]
    file, types = io.StringIO(results_csv(states)), dict.fromkeys(texts, "str")
    table = pd.read_csv(file, dtype=types, keep_default_na=False, na_values=[""])
    return table.assign(
        **{c: table[c].str.replace(re.compile(_ESCAPE), "", regex=True) for c in texts}
    )


def _models(run: SweepRun, workdir: Workdir) -> pd.DataFrame:
    manifest, states = run.findings.manifest, run.trials.states
    chosen = {id(state) for state in recommended_models(run.findings.main_states)}
    rows = []
    for state in states:
        cell, model, winner = state.cell, state.model, state.winner
        if model and model.result and model.succeeded:
            folder = workdir.model(manifest.name, cell)
            names = (cell.dataset, cell.backbone, "+".join(cell.sources), cell.target, cell.label)
            selection = (cell.rule, winner.score) if winner else (None, None)
            recommended = id(state) in chosen
            saved = None if model.result.unsaved else str(folder)
            rows.append((*names, *selection, cell.fixed | model.changed, recommended, saved))
    types = {"selection": "str", "selection_score": "float", "recommended": "bool", "folder": "str"}
    return pd.DataFrame(rows, columns=list(_MODEL_COLUMNS)).astype(types)


def _warnings(run: SweepRun) -> Iterator[str]:
    trials = run.trials
    yield from run.findings.manifest.notes
    yield from training_warnings(run.findings.main_states)
    yield from describe_gaps(trials.states)
    if trials.mlflow_failure:
        yield f"MLflow is out of date ({trials.mlflow_failure}). Run the sweep again to update it."
    if changed := abridge(trials.changed_models):
        yield f"These models were refitted, and now predict differently from the tables: {changed}."
