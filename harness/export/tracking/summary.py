"""What leads a reader through an experiment: its description, and the run that holds the report."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from harness.export.tracking import artifacts, views
from harness.export.tracking.index import NOTE, STATE, StoredRun
from harness.export.tracking.page import compact_html, report_page
from harness.export.tracking.runs import Run
from harness.export.tracking.writer import Writer
from harness.spec.cell import Cell
from harness.store.digests import digest, sha256_of
from harness.store.outputs import recorded_files

ARTIFACT = "report"
PAGE = "report.html"
# These are comments in Markdown.
START, END = "[//]: # (landa rewrites the text from here)", "[//]: # (to here)"
MOST_TARGETS = 60  # the links that the description has room for


def copy_report(writer: Writer, folder: Path, opening: str) -> None:
    """Log the summary run, with `opening` as its description and the report's files."""
    described = Run("summary", "Summary", {"stage": "summary"})
    run = writer.index.parents.get(described.identity) or writer.create(described, time.time())
    if run.deleted:
        return
    # The folder also has earlier reports, and perhaps the user's own files.
    files = {name: (folder / name).read_bytes() for name in sorted(recorded_files(folder)[0])}
    if not writer.index.is_local:  # These figures show images of the data, which may be private.
        files = {name: own for name, own in files.items() if not name.startswith("figures/nearest")}
    state = digest(opening, {name: sha256_of(folder / name) for name in files})
    copy = artifacts.local_path(f"{run.artifact_uri}/{ARTIFACT}")
    is_intact = not copy or all((copy / name).is_file() for name in (*files, PAGE))
    if run.closed and run.tags.get(STATE) == state and is_intact:
        return
    with tempfile.TemporaryDirectory() as chosen:
        for name, content in (files | {PAGE: report_page(files)}).items():
            (path := Path(chosen, name)).parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        is_uploaded = writer.upload(run, Path(chosen), ARTIFACT)
    link, html = f"[The whole report]({_page_address(writer, run)})", compact_html(opening)
    options = (_with_own_text(writer.note(run), text) for text in (f"{link}\n\n{html}", link))
    note = next((text for text in options if len(text) <= views.LONGEST_NOTE), None)
    tags = {STATE: state if is_uploaded else ""} | ({NOTE: note} if note else {})
    writer.close(run, described, "FINISHED", time.time(), tags)


def describe_experiment(writer: Writer, cells: Sequence[Cell], finding: str = "") -> None:
    """Save the views of the results, and describe the experiment by a `finding` and their links."""
    results, targets = views.results_view(cells), list(views.target_views(cells))
    experiment, summary = writer.experiment, writer.index.parents.get("summary")
    links = [_as_text(finding)] * bool(finding)  # The UI shows one line until it is expanded.
    if summary and not summary.deleted:
        links.append(f"[Report]({_page_address(writer, summary)})")
    charts = [
        f"[{_as_text(view.title)}]({views.address(experiment, view.key, charts=True)})"
        for view in targets[:MOST_TARGETS]
    ]
    links += [f"Compare on {', '.join(charts)}", f"[All results]({views.address(experiment)})"]
    text = " · ".join(links)
    stored = writer.client.get_experiment(experiment).tags
    tags = dict(view.tag for view in (results, *targets))
    for key, value in (tags | {NOTE: _with_own_text(stored.get(NOTE, ""), text)}).items():
        if stored.get(key) != value:
            writer.client.set_experiment_tag(experiment, key, value)


def _page_address(writer: Writer, run: StoredRun) -> str:
    return views.artifact_address(writer.experiment, run.id, f"{ARTIFACT}/{PAGE}")


def _with_own_text(note: str, text: str) -> str:
    """Put the harness's text into a description, and keep what the user has written around it."""
    before, _, rest = note.partition(START)
    own = f"{START}\n\n{text}\n\n{END}"
    if END in rest:
        return before + own + rest.partition(END)[2]
    return f"{own}\n\n{before}{rest}".rstrip()


def _as_text(name: str) -> str:
    """Write a name so that Markdown reads none of it as markup."""
    return re.sub(r"[^\w ,.-]|_(?![^\W_])|(?<![^\W_])_", lambda match: f"&#{ord(match[0])};", name)
