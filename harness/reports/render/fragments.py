"""Export each table of a report as a separate LaTeX file, for inclusion in a paper."""

import re
from collections import Counter
from collections.abc import Iterable

from harness.reports.blocks import Block, Heading, Table
from harness.reports.render.latex import to_float

MAX_NAME_LENGTH = 80


def table_fragments(blocks: Iterable[Block], report: str) -> dict[str, str]:
    """Map file names to LaTeX source. Each name is derived from the headings above its table."""
    fragments, taken = {}, Counter[str]()
    headings: dict[int, str] = {}
    for block in blocks:
        if isinstance(block, Heading) and block.level > 1:
            headings = {level: text for level, text in headings.items() if level < block.level}
            headings[block.level] = block.text
        elif isinstance(block, Table):
            name = _slug(" ".join(headings.values())) or "table"
            taken[name] += 1
            name += f"--{taken[name]}" * (taken[name] > 1)
            caption = " ".join([*(f"{text}." for text in headings.values()), block.caption])
            fragments[f"{name}.tex"] = to_float(block, caption, f"tab:{_slug(report)}:{name}")
    return fragments


def _slug(text: str) -> str:
    words = re.findall(r"[a-z0-9]+", text.lower().replace("→", "to"))
    return "-".join(words)[:MAX_NAME_LENGTH].rstrip("-")
