"""Write all the files of a report."""

from collections.abc import Sequence
from pathlib import Path

from harness.reports.blocks import Block, Picture
from harness.reports.comparisons import Findings
from harness.reports.document import document
from harness.reports.fragments import table_fragments
from harness.reports.latex import FRAGMENT_MARK, to_latex
from harness.reports.markdown import to_markdown
from harness.reports.results import results_csv, trials_csv, winners_yaml
from harness.store.files import write_atomically
from harness.store.workdir import Workdir


def write_report(findings: Findings, workdir: Workdir) -> None:
    manifest, states = findings.manifest, findings.states
    folder = workdir.report(manifest.name)
    write_atomically(folder / "results.csv", results_csv(states))
    write_atomically(folder / "trials.csv", trials_csv(states))
    write_atomically(folder / "winners.yaml", winners_yaml(states))
    blocks = list(document(findings, workdir.thumbnails))
    _write_figures(blocks, folder)
    _write_fragments(table_fragments(blocks, manifest.name), folder / "tables")
    write_atomically(folder / "tables.md", to_markdown(blocks))
    write_atomically(folder / "tables.tex", to_latex(blocks))


def _write_figures(blocks: Sequence[Block], folder: Path) -> None:
    pictures = {folder / block.path: block for block in blocks if isinstance(block, Picture)}
    for stale in set(folder.glob("figures/*.png")) - pictures.keys():
        stale.with_suffix(".pdf").unlink(missing_ok=True)
        stale.unlink(missing_ok=True)
    for path, picture in pictures.items():
        write_atomically(path, picture.png)
        write_atomically(path.with_suffix(".pdf"), picture.pdf)


def _write_fragments(fragments: dict[str, str], folder: Path) -> None:
    """Write the table files and delete stale generated ones. The user's own files are kept."""
    for path in folder.glob("*.tex"):
        if path.name not in fragments and path.read_bytes().startswith(FRAGMENT_MARK.encode()):
            path.unlink(missing_ok=True)
    for name, text in fragments.items():
        write_atomically(folder / name, text)
