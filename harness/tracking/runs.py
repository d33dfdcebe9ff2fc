"""What each MLflow run holds. docs/mlflow.md lists the names for users."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from harness.data.names import each
from harness.schema.cell import Cell
from harness.store.digests import digest
from harness.trials.jobs import search_job
from harness.trials.progress import CellState, Entry, summarise


@dataclass(frozen=True)
class Run:
    identity: str  # MLflow's own ids are random; this one says whether the run is there already
    name: str
    tags: dict[str, str]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, list[float]] = field(default_factory=dict)  # one value, or one an epoch


def cell_run(state: CellState) -> Run:
    """The parent. All that a longer sweep may change is a tag or a metric: params are for ever."""
    cell = state.cell
    tags = _tags(cell) | {"stage": "cell", "trials": str(cell.own_trials)}
    metrics = {}
    if winner := state.winner:
        tags["winner"] = f"trial {winner.number}"
        metrics["best_selection_score"] = [winner.score or 0.0]
    for setting in cell.settings:
        if refits := state.refits(setting):
            scores = [summarise(cell, refit.accuracy) for refit in refits.values()]
            metrics |= {f"{setting}/{name}": [fmean(s[name] for s in scores)] for name in scores[0]}
    params = {f"search/{name}": values for name, values in cell.space.items()}
    return Run(_identity(state), cell.name, tags, params, metrics)


def job_run(state: CellState, entry: Entry) -> Run:
    cell, result = state.cell, entry.result
    assert result
    job = state.job(entry)
    tags = _tags(cell) | {"stage": entry.stage, "ledger_key": entry.key, "fit_seed": str(job.seed)}
    metrics = {f"train/{name}": curve for name, curve in result.curves.items()}
    values = {"seconds": result.seconds, **result.diagnostics}
    if result.error:
        tags["error"] = result.error
    elif entry.stage == "search":
        values["selection_score"] = entry.score or 0.0
        values |= {f"selection/{domain}": value for domain, value in result.accuracy.items()}
    else:
        values |= summarise(cell, result.accuracy)
        values |= {f"accuracy/{domain}": value for domain, value in result.accuracy.items()}
        values |= {f"balanced/{domain}": value for domain, value in result.balanced.items()}
    metrics |= {name: [value] for name, value in values.items()}

    counter = "trial" if entry.stage == "search" else "seed"
    name = (
        f"trial {entry.number:02}" if counter == "trial" else f"{entry.stage} seed {entry.number}"
    )
    return Run(
        digest(_identity(state), entry.stage, entry.number, entry.key),
        f"{name} | {cell.name}",
        tags | {counter: str(entry.number)},
        job.params,
        _legal(metrics),
    )


def _identity(state: CellState) -> str:
    cell = state.cell
    # Not the study: with `trials: 1` a cell has none, and is still the same cell.
    first = search_job(cell, cell.defaults).key
    # Those that a cell has no use for leave it the identity that it had before they existed.
    unused = {name for name in ("unlabelled", "generated") if not getattr(cell.inputs, name)}
    return digest(
        cell.dataset,
        cell.name,
        first,
        cell.declared,
        cell.window,
        cell.inputs.model_dump(exclude=unused),
    )


def _tags(cell: Cell) -> dict[str, str]:
    prompts = {f"prompt/{domain}": " | ".join(each(own)) for domain, own in cell.prompts.items()}
    if cell.control and cell.control.prompt:
        prompts[f"prompt/{cell.target}"] = cell.control.prompt
    return _legal(prompts) | {
        "cell": cell.name,
        "dataset": cell.dataset,
        "scenario": cell.scenario,
        "sources": "+".join(cell.sources),
        "target": cell.target,
        "backbone": cell.backbone,
        "method": cell.label,
        "selection": cell.rule,
        "device": cell.compute.device,
        "precision": cell.compute.precision,
    }


def _legal(named: Mapping[str, Any]) -> dict[str, Any]:
    """MLflow refuses most punctuation in a name, and a domain's name may hold any."""
    legal = {}
    for name, value in named.items():
        group, slash, rest = name.partition("/")
        safe = re.sub(r"[^\w -]", lambda match: f"_{ord(match[0]):x}_", rest)
        legal[group + slash + safe] = value
    return legal
