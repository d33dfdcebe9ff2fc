"""Render a report as Markdown, escaping all text."""

import re
from collections.abc import Iterable

from harness.reports.blocks import (
    Block,
    Bold,
    Bullets,
    Command,
    Heading,
    Link,
    Note,
    Paragraph,
    Picture,
    Table,
    Underlined,
)


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_render, blocks)) + "\n"


def escape(text: str) -> str:
    # An underscore between letters or digits is not markup and is common in names, so leave it.
    special = r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[- ]|$)"
    text = re.sub(special, r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)  # "1." would start a numbered list


def _render(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text):
            return escape(text)
        case Note(text):
            return f"> {escape(text)}"
        case Command(text):
            return f"    {text}"
        case Link(path, text):
            return f"[{path}]({path}) {escape(text)}"
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Picture():
            return f"![{block.name}]({block.path})\n\n{escape(block.caption)}"
        case Table():
            return _table(block)


def _table(table: Table) -> str:
    """Render a table, with padded columns so that it is also readable as plain text."""
    headers = [table.group_row, list(map(Bold, table.header))] if table.groups else [table.header]
    lines = [list(map(_entry, row)) for row in (*headers, *table.rows)]
    first, *widths = (max(4, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    padded = ([title.ljust(first), *map(str.rjust, rest, widths)] for title, *rest in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _entry(text: str) -> str:
    if isinstance(text, Underlined):
        return f"<ins>{escape(text)}</ins>"  # GitHub removes <u>.
    return f"**{escape(text)}**" if text and isinstance(text, Bold) else escape(text)
