"""The tags, parameters and metrics of each MLflow run. docs/mlflow.md lists them for users."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, get_args

from harness.export.tracking.names import Names
from harness.search.jobs import Job, search_job
from harness.search.progress import CellState, JobState, summarise
from harness.search.recommendation import Recommendation
from harness.spec.cell import Cell, Setting
from harness.spec.names import as_tuple
from harness.store.digests import digest
from harness.store.ledger import Result
from harness.store.versions import main_versions

MAIN = "main_table"  # the tag of the runs that the main table shows, as of the latest sweep
ACCURACY = "target_accuracy"
OWN_TAG = re.compile(
    rf"(landa\.|mlflow\.|prompt/|version/).*|{MAIN}|backbone|cell|dataset|device|members|method"
    "|model_uri|precision|repetition|scenario|selection|setting|shots|sources|stage|target|trials"
    "|winner"
)


@dataclass(frozen=True)
class Run:
    identity: str  # a deterministic id for finding an existing run; MLflow's own ids are random
    name: str
    tags: dict[str, str]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, list[float]] = field(default_factory=dict)  # one value, or one per epoch
    dataset: tuple[str, str] | None = None  # its name, and a hash of its test labels
    colour: str | None = None  # in the UI's charts, which otherwise choose one at random


def cell_run(state: CellState, repetitions: Sequence[CellState], names: Names) -> Run:
    """Describe a cell's parent run. `repetitions` are the states that are reported as this cell.

    MLflow's params are immutable, so anything that extending the sweep can change is a tag or
    metric.
    """
    cell = state.cell
    tags = _tags(cell) | {"stage": "cell", "trials": str(state.planned("search"))}
    tags |= _version_tags(entry.result for entry in state.entries if entry.result)
    metrics = {}
    if winner := state.winner:
        tags["winner"] = f"trial {winner.number}"
        metrics["best_selection_score"] = [winner.score or 0.0]
    for setting in cell.settings:
        if refits := state.refits(setting):
            scores = [summarise(cell, refit.accuracy) for refit in refits.values()]
            metrics |= {f"{setting}/{name}": [fmean(s[name] for s in scores)] for name in scores[0]}
    if cell.keeps_model:
        tags |= {MAIN: "true", "setting": cell.settings[-1] if cell.space else "default"}
        metrics |= _as_in_main_table(cell, repetitions)
    params = {f"search/{name}": values for name, values in cell.space.items()}
    shown = dataset_of(cell), names.colour(cell)
    return Run(identity_of(cell), names.of_cell(cell), tags, params, metrics, *shown)


def _as_in_main_table(cell: Cell, repetitions: Sequence[CellState]) -> dict[str, list[float]]:
    """The means over all seeds, in the cell's last setting. Empty until every seed has run."""
    by_seed = [state.refits(cell.settings[-1]) for state in repetitions]
    if len(by_seed) < cell.repetitions or not all(by_seed):
        return {}
    refits = [refit for own in by_seed for refit in own.values()]
    means = {"fit_seconds": fmean(refit.seconds for refit in refits)} if cell.is_timed else {}
    if not cell.blind:
        means[ACCURACY] = fmean(refit.accuracy[cell.target] for refit in refits)
    return {name: [round(mean, 2)] for name, mean in means.items()}


def recommended_run(one: Recommendation, names: Names) -> Run:
    """Describe the run of a recommended model. It stays the same run when its members change."""
    cell, result = one.cell, one.result
    assert result
    tags = _tags(cell) | _version_tags([result]) | {"stage": "recommended", MAIN: "true"}
    tags["members"] = ", ".join(result.members)
    del tags["selection"]
    scores = {
        ACCURACY: result.accuracy.get(cell.target),
        "held_out_accuracy": one.held_out_accuracy,
    }
    metrics = {name: [round(score, 2)] for name, score in scores.items() if score is not None}
    shown = dataset_of(cell), names.colour(cell)
    return Run(digest(*cell.identity), names.of_cell(cell), tags, {}, metrics, *shown)


def users_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return those of a parent run's tags that the user added."""
    return {name: value for name, value in tags.items() if not OWN_TAG.fullmatch(name)}


def dataset_of(cell: Cell) -> tuple[str, str]:
    return cell.dataset, digest(sorted(cell.inputs.labels.items()))[:8]


def changed_metrics(parent: Run, stored: Mapping[str, float]) -> dict[str, list[float]]:
    """The metrics to log to a parent run whose latest values are `stored`.

    MLflow cannot delete a metric, so a score that the cell no longer has is set to NaN.
    """
    own = ("best_selection_score", ACCURACY, "fit_seconds", "held_out_accuracy", *get_args(Setting))
    obsolete = {
        name: [math.nan]
        for name, value in stored.items()
        if name.partition("/")[0] in own and not math.isnan(value)
    }
    wanted = obsolete | parent.metrics
    return {name: values for name, values in wanted.items() if values != [stored.get(name)]}


def job_run(state: CellState, entry: JobState, names: Names) -> Run:
    """Describe the child run of a finished trial or refit."""
    cell, result = state.cell, entry.result
    assert result
    job = state.job(entry)
    tags = _tags(cell) | {"stage": entry.stage, "ledger_key": entry.key, "fit_seed": str(job.seed)}
    tags |= _version_tags([result])
    metrics = {f"train/{name}": curve for name, curve in result.curves.items()}
    values = {"seconds": result.seconds, **result.diagnostics}
    if result.error:
        tags["error"] = result.error
    elif entry.stage == "search":
        if entry.pruned:
            tags["pruned"] = "true"
        else:
            values["selection_score"] = entry.score or 0.0
        values |= {f"selection/{domain}": value for domain, value in result.accuracy.items()}
    else:
        values |= summarise(cell, result.accuracy)
        values |= {f"accuracy/{domain}": value for domain, value in result.accuracy.items()}
        values |= {f"balanced/{domain}": value for domain, value in result.balanced.items()}
    metrics |= {name: [value] for name, value in values.items()}

    counter = "trial" if entry.stage == "search" else "seed"
    return Run(
        digest(identity_of(cell), entry.stage, entry.number, entry.key),
        names.of_job(cell, entry),
        tags | {counter: str(entry.number)},
        job.params,
        _escape_names(metrics),
        dataset_of(cell),
    )


def identity_of(cell: Cell) -> str:
    """Hash what makes a cell another experiment: its data, code, fixed parameters and space."""
    # Do not use the study's hash: with `trials: 1` a cell has no study, but is the same cell.
    # Nor does a rerun make it another cell.
    first = Job.model_validate(search_job(cell, cell.defaults).model_dump() | {"rerun": None}).key
    # Leave out unused optional inputs, so that runs stored without these fields still match.
    unused = {name for name in ("unlabelled", "generated") if not getattr(cell.inputs, name)}
    # These follow from the others, and from the seeds.
    unused |= {"held_out", "draws", "everything", "target_size"}
    unused |= {"logit_scale", "words"}  # These are in the first trial's key.
    return digest(
        cell.dataset,
        cell.name,
        first,
        cell.declared,
        cell.window,
        cell.inputs.model_dump(exclude=unused),
    )


def _tags(cell: Cell) -> dict[str, str]:
    prompts = {
        f"prompt/{domain}": " | ".join(as_tuple(own)) for domain, own in cell.prompts.items()
    }
    if cell.control and cell.control.prompt:
        prompts[f"prompt/{cell.target}"] = cell.control.prompt
    return _escape_names(prompts) | {
        **({"shots": str(cell.shots)} if cell.shots else {}),
        **({"repetition": str(cell.repetition)} if cell.repetitions > 1 else {}),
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


def _version_tags(results: Iterable[Result]) -> dict[str, str]:
    versions = main_versions(result.versions for result in results)
    return {f"version/{library}": version for library, version in versions.items()}


def _escape_names(named: Mapping[str, Any]) -> dict[str, Any]:
    """Escape the punctuation in the keys. A domain's name may have any, and MLflow rejects most."""
    escaped = {}
    for name, value in named.items():
        group, slash, rest = name.partition("/")
        safe = re.sub(r"[^\w -]", lambda match: f"_{ord(match[0]):x}_", rest)
        escaped[group + slash + safe] = value
    return escaped
