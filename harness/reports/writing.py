"""Write all the files of a report, and keep the report that it replaces."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.reports.blocks import Block, Picture
from harness.reports.document import DETAILS, document, first_page
from harness.reports.overview.scores import SUMMARY, summary_csv, summary_rows
from harness.reports.render.fragments import table_fragments
from harness.reports.render.latex import to_latex
from harness.reports.render.markdown import to_markdown
from harness.reports.results import scores_csv, trials_csv, winners_yaml
from harness.reports.statistics.comparisons import Findings
from harness.store.digests import digest
from harness.store.outputs import recorded_files, write_files
from harness.store.workdir import Workdir

RESULTS = "results.csv"


def write_report(findings: Findings, workdir: Workdir) -> Path | None:
    """Write the report. If that replaces anything of value, return the folder of its copy.

    That is the finished report of another configuration, a result that the new report lacks, or a
    file that landa has no record of writing.
    """
    manifest, files = findings.manifest, _files(findings, workdir)
    folder, origin = workdir.report(manifest.name), digest(manifest.model_dump_json())
    is_own = RESULTS in recorded_files(folder)[0]
    rows = set((folder / RESULTS).read_bytes().splitlines()) if is_own else set()
    is_finished = findings.finished and not manifest.left_out
    loses_results = not rows <= set(files[RESULTS].splitlines())
    return write_files(folder, files, origin, is_finished, loses_results)


def _files(findings: Findings, workdir: Workdir) -> dict[str, bytes]:
    """Return the content of each file, by its path in the report's folder."""
    first, details = list(first_page(findings, workdir)), list(document(findings, workdir))
    fragments = table_fragments(first + details, findings.manifest.name)
    texts = {
        RESULTS: scores_csv(findings.refits),
        SUMMARY: summary_csv(summary_rows(findings.main_refits, findings.recommendations)),
        "trials.csv": trials_csv(findings.trials),
        "winners.yaml": winners_yaml(findings.trials),
        **{f"tables/{name}": text for name, text in fragments.items()},
        "tables.tex": to_latex(first + details),
        DETAILS: to_markdown(details),
        "tables.md": to_markdown(first),
    }
    return encoded_files(first + details, texts)


def encoded_files(blocks: Iterable[Block], texts: Mapping[str, str]) -> dict[str, bytes]:
    """Return the files of the pictures among `blocks`, followed by the `texts`."""
    files = dict[str, bytes]()
    for picture in (block for block in blocks if isinstance(block, Picture)):
        png = Path(picture.path)
        files |= {png.as_posix(): picture.png, png.with_suffix(".pdf").as_posix(): picture.pdf}
    return files | {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
