"""The export stage: save the cells' models, and then bring MLflow up to date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.export.models import save_models, stale_folders
from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared
from harness.pipeline.up_to_date import is_up_to_date, mark_up_to_date, recorded_link
from harness.reports.document import headline
from harness.reports.render.markdown import to_markdown
from harness.reports.sections.verdict import leader
from harness.reports.statistics.comparisons import Findings
from harness.search.progress import CellState
from harness.search.recommendation import Recommendation
from harness.spec.manifest import Manifest
from harness.store.workdir import Workdir


@dataclass(frozen=True)
class Exported:
    """The result of `export`."""

    up_to_date: bool  # True if the report and MLflow already had every result
    old_models: list[str]  # the model folders that belong to no current result
    mlflow_uri: str | None
    mlflow_failure: str | None  # why MLflow lacks some results
    mlflow_link: str | None  # to the results in its UI


def export(
    states: Sequence[CellState],
    recommendations: Sequence[Recommendation],
    prepared: Prepared,
    manifest: Manifest,
    workdir: Workdir,
    display: Display,
    tracker: Tracker | None,
) -> Exported:
    """Save the models, and give MLflow the cells' runs and models if there is a `tracker`.

    The weights come from runs/.fits, so this also saves the models of an interrupted run.
    """
    origins = {key: (group.origin, group.d) for key, group in prepared.embedded.items()}
    save_models(states, recommendations, origins, manifest, workdir)
    up_to_date = is_up_to_date(manifest, workdir)
    if tracker and not up_to_date:
        tracker.finish(states, recommendations)
        if old := tracker.old_database:
            display.warn(f"mlflow.db has been rebuilt. The old file is {old}.")
    link = recorded_link(manifest, workdir) if up_to_date else None
    mlflow = (tracker.uri, tracker.failure, link or tracker.link) if tracker else (None,) * 3
    old_models = stale_folders(states, recommendations, manifest.name, workdir)
    return Exported(up_to_date, old_models, *mlflow)


def export_report(
    exported: Exported, findings: Findings, workdir: Workdir, tracker: Tracker
) -> Exported:
    """Give MLflow the report that has just been written, and record that all is up to date."""
    if not tracker.failure:
        opening, finding = to_markdown(headline(findings)), leader(findings.main_refits)
        tracker.add_report(workdir.report(findings.manifest.name), opening, finding)
    if not tracker.failure:
        mark_up_to_date(findings.manifest, workdir, tracker.link)
    return replace(exported, mlflow_failure=tracker.failure)
