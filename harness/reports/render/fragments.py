"""Export each table of a report as a separate LaTeX file, for inclusion in a paper."""

import re
from collections import Counter
from collections.abc import Iterable

from harness.reports.blocks import Block, Heading, Table
from harness.reports.render.latex import to_float
from harness.store.digests import digest

LONGEST_WORD = 20  # characters of one part of a table's name, such as a data set or a method


def table_fragments(blocks: Iterable[Block], report: str) -> dict[str, str]:
    """Map file names to LaTeX source. A table's caption starts with the headings above it.

    A file is named after its table alone, so the name stays when the sweep gains other tables. Only
    tables that would otherwise share a name have a hash added to it.
    """
    tables: list[tuple[str, Table, list[str]]] = []
    headings: dict[int, str] = {}
    for block in blocks:
        if isinstance(block, Heading) and block.level > 1:
            headings = {level: text for level, text in headings.items() if level < block.level}
            headings[block.level] = block.text
        elif isinstance(block, Table):
            name = "-".join(filter(None, map(slug, block.name))) or "table"
            tables.append((name, block, [f"{text}." for text in headings.values()]))
    fragments, uses = {}, Counter(name for name, _, _ in tables)
    for name, table, titles in tables:
        name += f"-{digest(list(table.name), titles)[:4]}" * (uses[name] > 1)
        while f"{name}.tex" in fragments:
            name += "_"
        caption = " ".join([*titles, table.caption])
        fragments[f"{name}.tex"] = to_float(table, caption, f"tab:{slug(report)}:{name}")
    return fragments


def slug(text: str) -> str:
    """Reduce a name to letters, digits and underscores, which every TeX takes in a file's name."""
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:LONGEST_WORD].rstrip("_")
