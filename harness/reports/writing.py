"""Write all the files of a report, and keep the report that it replaces."""

from pathlib import Path

from harness.reports.blocks import Picture
from harness.reports.document import document
from harness.reports.render.fragments import table_fragments
from harness.reports.render.latex import to_latex
from harness.reports.render.markdown import to_markdown
from harness.reports.results import scores_csv, trials_csv, winners_yaml
from harness.reports.statistics.comparisons import Findings
from harness.store.digests import digest
from harness.store.files import write_atomically
from harness.store.outputs import files_that_differ, keep_copies, record_files, recorded_files
from harness.store.workdir import Workdir

RESULTS = "results.csv"


def write_report(findings: Findings, workdir: Workdir) -> Path | None:
    """Write the report. If that replaces anything of value, return the folder of its copy.

    That is the finished report of another configuration, a result that the new report lacks, or a
    file that landa has no record of writing.
    """
    manifest, files = findings.manifest, _files(findings, workdir)
    folder, origin = workdir.report(manifest.name), digest(manifest.model_dump_json())
    own, earlier_origin = recorded_files(folder)
    replaced = files_that_differ(folder, files) | (own - files.keys())
    rows = set((folder / RESULTS).read_bytes().splitlines()) if RESULTS in own else set()
    is_loss = (
        earlier_origin not in (None, origin)
        or not rows <= set(files[RESULTS].splitlines())
        or not replaced <= own
    )
    present = own | {name for name in files if (folder / name).is_file()}
    kept = keep_copies(folder, present) if replaced and is_loss else None

    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in own - files.keys():
        (folder / name).unlink(missing_ok=True)
    is_finished = findings.finished and not manifest.left_out
    record_files(folder, files, origin if is_finished else None)
    return kept


def _files(findings: Findings, workdir: Workdir) -> dict[str, bytes]:
    """Return the content of each file, by its path in the report's folder."""
    blocks = list(document(findings, workdir))
    fragments = table_fragments(blocks, findings.manifest.name)
    texts = {
        RESULTS: scores_csv(findings.refits),
        "trials.csv": trials_csv(findings.trials),
        "winners.yaml": winners_yaml(findings.trials),
        **{f"tables/{name}": text for name, text in fragments.items()},
        "tables.tex": to_latex(blocks),
        "tables.md": to_markdown(blocks),
    }
    files = dict[str, bytes]()
    for picture in (block for block in blocks if isinstance(block, Picture)):
        png = Path(picture.path)
        files |= {png.as_posix(): picture.png, png.with_suffix(".pdf").as_posix(): picture.pdf}
    return files | {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
