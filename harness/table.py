"""Put the results of one or several sweeps into one table, as papers print it.

It is written as Markdown and LaTeX, with a figure. Each SWEEP is a sweep file, a sweep's name, or
the folder of a report.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.cli.command import add_workdir_option, run_command
from harness.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="landa table", description=__doc__)
    parser.add_argument("sweeps", nargs="+", metavar="SWEEP", help="a sweep that has run")
    parser.add_argument(
        "--layout",
        metavar="FILE",
        type=Path,
        help="a YAML file that chooses the rows, labels, decimals and setting, and cites figures",
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        dest="assignments",
        action="append",
        default=[],
        help="set a key of the layout, such as decimals=1 or rows=[linear_probe,landa]",
    )
    parser.add_argument(
        "--output",
        metavar="DIR",
        type=Path,
        help="the folder to write (default: tables/<the layout's name> in the work directory)",
    )
    add_workdir_option(parser)
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.cli.terminal import say
    from harness.pipeline.recorded import name_of
    from harness.reports.overview.scores import SUMMARY
    from harness.reports.overview.standalone import captioned, overview_of_reports, write_overview
    from harness.spec.table_layout import load_layout

    workdir, layout = arguments.workdir, load_layout(arguments.layout, arguments.assignments)
    reports: dict[str, Path] = {}
    for reference in arguments.sweeps:
        folders = (Path(reference).expanduser(), workdir.report(reference))
        folder = next((one for one in folders if (one / SUMMARY).is_file()), None)
        folder = (folder or workdir.report(name_of(reference, (), workdir))).resolve()
        # Reports of one name, from different work directories, are told apart by their paths.
        name = reference if reports.get(folder.name, folder) != folder else folder.name
        if folder in reports.values():
            raise InputError(f"{reference}: is given twice")
        reports[name] = folder
    overview = overview_of_reports(reports, layout)
    output = arguments.output or workdir.table(
        arguments.layout.stem if arguments.layout else "main"
    )
    earlier, table = write_overview(overview, output), captioned(overview)
    say(table, table.caption, "", f"Table   {output / 'table.md'}, and table.tex beside it")
    say(*[f"        The earlier table is kept in {earlier}"] * bool(earlier))
    return True


if __name__ == "__main__":
    sys.exit(main())
