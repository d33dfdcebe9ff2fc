"""Users' text stays text in Markdown, LaTeX and CSV."""

import csv
import io
import random
import shutil
import subprocess

import pytest
from invented import invent
from markdown_it import MarkdownIt

from harness.reports.blocks import Bold, Bullets, Heading, Note, Paragraph, Table
from harness.reports.render.latex import to_latex
from harness.reports.render.markdown import to_markdown
from harness.reports.results import results_csv
from harness.reports.statistics.comparisons import compare_methods
from harness.reports.writing import write_report
from harness.store.workdir import Workdir

SPECIAL_CHARACTERS = r"a|b _c_ 50% <b> &amp; $x^2$ \end{x} #1 ~ *y* [z](u) `q` -- é 猫"


@pytest.mark.parametrize("seed", range(20))
def test_escaped_text_round_trips_through_a_markdown_parser(seed):
    rng = random.Random(seed)
    pieces = [*SPECIAL_CHARACTERS.split(), *"-+_*#>|\\!=", "1.", "2)", "---", "x", " ", " "]
    texts = [
        " ".join("".join(rng.choices(pieces, k=rng.randint(1, 5))).split()) or "x" for _ in range(7)
    ]
    blocks = [Heading(2, texts[0]), Note(texts[1]), Paragraph(texts[2]), Bullets(texts[3:5])]
    blocks.append(Table([texts[5]], [[texts[6]]]))
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(to_markdown(blocks))
    read = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert read == [[("text", text)] for text in texts]


def test_latex_special_characters_are_escaped():
    body = to_latex([Table(["a_b", "50%"], [["[1]", Bold("−1 ± 2")]])]).split("\\toprule")[1]
    assert r"a\_b & 50\% \\" in body
    assert r"{[}1{]} & \textbf{$-$1 $\pm$ 2} \\" in body


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_report_and_its_fragments_compile_with_special_characters_in_names(plans, tmp_path):
    methods = {SPECIAL_CHARACTERS: {"method": "landa"}, "[x]": {"method": "lads"}}
    cells = plans(methods=methods, figures=True)
    report = invent(
        cells, lambda *_: 50, compare=SPECIAL_CHARACTERS, notes=(SPECIAL_CHARACTERS + "\x07",)
    )
    write_report(compare_methods(*report), Workdir(tmp_path))
    folder = tmp_path / "reports/invented"
    inputs = "".join(rf"\input{{tables/{path.stem}}}" for path in folder.glob("tables/*.tex"))
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,lmodern}\usepackage[T1]{fontenc}"
        rf"\begin{{document}}{inputs}\includegraphics{{figures/gains.pdf}}\end{{document}}"
    )
    for name in ("tables.tex", "paper.tex"):
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name],
            cwd=folder,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout[-1500:]


def test_names_that_look_like_formulas_are_escaped_in_the_csv(plans):
    names = ["=1+1", "@x", 'a,"b"|_%<']
    _, states = invent(plans(methods={n: {"method": "lads"} for n in names}), lambda *_: 50)
    rows = csv.DictReader(io.StringIO(results_csv(states)))
    assert {row["method"] for row in rows} == {"'=1+1", "'@x", names[2]}
