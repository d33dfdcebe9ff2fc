"""Render a report as a LaTeX document with booktabs tables, escaping all text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from harness.reports.blocks import (
    Block,
    Bold,
    Bullets,
    Command,
    Divider,
    Heading,
    Link,
    Note,
    Paragraph,
    Picture,
    Table,
    Underlined,
)

ROWS_PER_PAGE = 45

_MACROS = r"""% \letter{character}{code}: shows the code where pdfTeX has no font for it.
\ifdefined\Umathcode
  \def\letter#1#2{#1}
\else
  \def\letter#1#2{\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi}
\fi
% \fit{table}: shrinks one that is wider than the page.
\def\fit#1{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}"""
PREAMBLE = (
    r"""\documentclass{article}
\usepackage[a4paper,margin=2cm]{geometry}
\usepackage{booktabs,graphicx,lmodern}
\ifdefined\Umathcode\else\usepackage[T1]{fontenc}\fi
"""
    + _MACROS
    + r"""
\setcounter{secnumdepth}{0}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\raggedright
\begin{document}"""
)

_MATHS = {
    "±": "pm", "→": "rightarrow", "↳": "hookrightarrow", "†": "dagger", "‡": "ddagger",
    "α": "alpha", "β": "beta", "γ": "gamma", "ε": "epsilon", "ζ": "zeta", "λ": "lambda",
    "σ": "sigma", "×": "times", "§": "S",
}  # fmt: skip
_WORDS = {
    "\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater",
    "|": "bar", "`": "asciigrave", '"': "quotedbl", "–": "endash", "“": "quotedblleft",
    "”": "quotedblright",
}  # fmt: skip
_ESCAPES = {
    **{char: rf"$\{name}$" for char, name in _MATHS.items()},
    **{char: rf"\text{name}{{}}" for char, name in _WORDS.items()},
    **{char: rf"\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # \\ and \item would parse these as arguments
    "−": "$-$",
}


def to_latex(blocks: Iterable[Block]) -> str:
    parts = filter(None, map(_render, blocks))
    return "\n\n".join([PREAMBLE, *parts, r"\end{document}"]) + "\n"


def to_float(table: Table, caption: str, label: str) -> str:
    """Render one table as a float with a caption and label. Its macros are local to the float."""
    lines = [
        r"% A table from a landa report. It needs \usepackage{booktabs,graphicx} and T1 fonts.",
        r"\begin{table}",
        _MACROS,
        r"\centering",
        # The short caption is empty, because the macros are undefined in a list of tables.
        rf"\caption[]{{{escape(caption)}}}",
        rf"\label{{{label}}}",
        _table(table),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # prevent ligatures such as --


def _escape_character(char: str) -> str:
    if char in _ESCAPES or " " <= char <= "~":
        return _ESCAPES.get(char, char)
    code = f"{ord(char):04X}"
    return rf"\protect\letter{{{char}}}{{{code}}}" if char.isprintable() else f"{{[}}U+{code}]"


def _render(block: Block) -> str:
    match block:
        case Heading(1, text):
            return rf"{{\LARGE\bfseries {escape(text)}\par}}"
        case Heading(level, text):
            return rf"\{'sub' * (level - 2)}section{{{escape(text)}}}"
        case Paragraph(text):
            return escape(text)
        case Note(text):
            return rf"\begin{{quote}}\itshape {escape(text)}\end{{quote}}"
        case Command(text):
            return rf"\texttt{{{escape(text)}}}"
        case Link():
            return ""
        case Bullets(items):
            lines = (rf"\item {escape(item)}" for item in items)
            return "\n".join([r"\begin{itemize}", *lines, r"\end{itemize}"])
        case Picture():
            size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
            return rf"\includegraphics[{size}]{{{block.path}}}\\*" + f"\n{escape(block.caption)}"
        case Table(_, rows):
            pages = (rows[row : row + ROWS_PER_PAGE] for row in range(0, len(rows), ROWS_PER_PAGE))
            return "\n\n".join(_table(replace(block, rows=page)) for page in pages)


def _table(table: Table) -> str:
    alignment = ("c" if table.groups else "r") * (len(table.header) - 1)
    begin = rf"\fit{{\begin{{tabular}}[t]{{l{alignment}}}"
    lines = [begin, r"\toprule", *_group_headers(table), _row(table.header)]
    for number, row in enumerate(table.rows):
        is_divider = isinstance(row[0], Divider)
        lines += [r"\midrule"] * (is_divider or not number)
        heading = rf"\multicolumn{{{len(row)}}}{{l}}{{\itshape {escape(row[0])}}} \\"
        lines.append(heading if is_divider else _row(row))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}"])


def _group_headers(table: Table) -> Iterator[str]:
    titles, rules, start = [], [], 1
    for title, width in table.spans:
        titles.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(title)}}}")
        rules += [rf"\cmidrule(lr){{{start}-{start + width - 1}}}"] * bool(title)
        start += width
    if titles:
        yield from (" & ".join(titles) + r" \\", " ".join(rules))


def _row(row: Sequence[str]) -> str:
    return " & ".join(map(_entry, row)) + r" \\"


def _entry(text: str) -> str:
    if isinstance(text, Underlined):
        return rf"\underline{{{escape(text)}}}"
    return rf"\textbf{{{escape(text)}}}" if isinstance(text, Bold) else escape(text)
