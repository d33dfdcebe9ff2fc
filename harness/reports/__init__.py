"""A sweep's report, made from the runs folder alone."""

from collections.abc import Sequence

from harness.reports.blocks import Picture
from harness.reports.document import document
from harness.reports.latex import to_latex
from harness.reports.markdown import to_markdown
from harness.reports.results import results_csv, winners_yaml
from harness.schema.manifest import Manifest
from harness.storage import Workdir, write_atomically
from harness.trials.standing import Standing


def write_report(manifest: Manifest, standings: Sequence[Standing], workdir: Workdir) -> None:
    folder = workdir.report(manifest.name)
    write_atomically(folder / "results.csv", results_csv(standings))
    write_atomically(folder / "winners.yaml", winners_yaml(standings))
    blocks = list(document(manifest, standings, workdir.thumbnails))
    pictures = {folder / block.path: block.png for block in blocks if isinstance(block, Picture)}
    for stale in set(folder.glob("figures/*.png")) - pictures.keys():
        stale.unlink(missing_ok=True)
    for path, png in pictures.items():
        write_atomically(path, png)
    write_atomically(folder / "tables.md", to_markdown(blocks))
    write_atomically(folder / "tables.tex", to_latex(blocks))
