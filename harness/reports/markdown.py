"""Markdown in which a user's names stay text."""

import re

from harness.reports.tables import Table


def escape(text: str) -> str:
    # An underscore between two letters or digits starts nothing, and is common in names.
    special = r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def render(table: Table) -> str:
    """With each column's best in bold, and padded to be read as plain text too."""
    lines = [["Method", *map(escape, table.columns)]]
    for title, figures in table.rows:
        texts = [f"**{f.text}**" if table.is_best(i, f) else f.text for i, f in enumerate(figures)]
        lines.append([escape(title), *texts])
    first, *widths = (max(4, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    padded = ([title.ljust(first), *map(str.rjust, rest, widths)] for title, *rest in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)
