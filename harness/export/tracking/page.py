"""The report as HTML, because MLflow's viewers of Markdown lose entries of tables, and figures."""

import base64
import re
from collections.abc import Mapping

from markdown_it import MarkdownIt

PAGES = ("tables.md", "details.md")
STYLE = """body { font: 13px/1.45 system-ui, sans-serif; color: #111; background: #fff }
table { border-collapse: collapse; border-block: 2px solid; white-space: nowrap }
th { border-bottom: 1px solid } th, td { padding: 0.1em 0.4em } img { max-width: 100% }
blockquote { border-left: 3px solid #bbb; margin: 0; padding-left: 1em }"""


def report_page(files: Mapping[str, bytes]) -> bytes:
    """Render the pages among a report's `files`, with those of its figures that are there too."""

    def embedded(match: re.Match[str]) -> str:
        png = files.get(match[1])
        return f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}">' if png else ""

    text = b"\n".join(files.get(name, b"") for name in PAGES).decode()
    text = re.sub(r"^\[\w+\.md\]\(.*", "", text, flags=re.MULTILINE)  # the links between the pages
    body = re.sub(r'<img src="([^"]*)"[^>]*>', embedded, _html(text))
    return f'<!doctype html><meta charset="utf-8"><style>{STYLE}</style>\n{body}'.encode()


def compact_html(text: str) -> str:
    """Render Markdown in few characters, for a run's description."""
    return re.sub(r' style="[^"]*"|\n', "", _html(text))


def _html(text: str) -> str:
    return str(MarkdownIt().enable("table").render(text))
