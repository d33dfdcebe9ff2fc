"""Follow the link that a sweep prints, and the links behind it, in a real browser."""

import io
import re
import shlex
from contextlib import redirect_stdout

import pytest
from browser import CHROMIUM, laptop_page, mlflow_ui
from playwright.sync_api import expect
from processes import needs_proc
from sweeping import write_embedded_sweep
from tracked import run

from harness.cli.summary import show_run
from harness.reports.sections.verdict import leader
from harness.store.workdir import Workdir

pytestmark = [
    pytest.mark.faults,
    needs_proc,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium"),
]
SEARCHED = {"beta": {"low": 0.1, "high": 2}, "gamma": [0, 0.5], "sigma": {"low": 0.5, "high": 2}}
METHODS = {
    "zero_shot_generic": {},
    "gda": {"search": {}},
    "landa": {"params": {"epochs": 1, "probe_epochs": 1}, "search": SEARCHED},
}


def follow(page, name):
    """Click a link of a description, which MLflow opens in a new tab."""
    with page.expect_popup() as opened:
        page.get_by_role("link", name=name, exact=True).click()
    return opened.value


def shows(locator):
    locator.wait_for()
    expect(locator).to_be_in_viewport(ratio=0.9, timeout=30_000)


def test_the_printed_link_shows_the_best_method_and_leads_to_the_charts_and_the_report(tmp_path):
    dataset = {"name": "synthetic", "embeddings": "embeddings.npz", "backbone": "ViT-Z"}
    write_embedded_sweep(tmp_path, dataset=dataset, methods=METHODS, trials=3, scenarios=None)
    done = run(tmp_path)
    with redirect_stdout(output := io.StringIO()):
        show_run(done, Workdir(tmp_path))
    [command], [link] = (re.findall(text, output.getvalue()) for text in ("mlflow ui .*", "http.*"))
    tuned = done.findings.refits.query("setting == 'tuned'")
    scores = [
        *tuned.accuracy,
        *(r.result.accuracy[r.cell.target] for r in done.findings.recommendations),
    ]
    best = tuned.loc[tuned.accuracy.idxmax()]

    with mlflow_ui(shlex.split(command), tmp_path) as port, laptop_page() as page:
        page.goto(link.replace(":5000/", f":{port}/"))
        name = page.get_by_role("link", name=f"{best.title} → {best.target}", exact=True)
        shows(name)
        shows(page.get_by_text(leader(done.findings.refits)))
        number = name.locator("xpath=ancestor::*[@row-index]").get_attribute("row-index")
        expected = {
            "metrics.`target_accuracy`": f"{round(best.accuracy, 2):g}",
            "tags.`method`": best.method,
            "tags.`target`": best.target,
            "tags.`backbone`": "ViT-Z",
        }
        for column, text in expected.items():
            shows(cell := page.locator(f"[row-index='{number}'] [col-id='{column}']"))
            assert cell.inner_text() == text
        column = (f"[row-index='{n}'] [col-id='metrics.`target_accuracy`']" for n in range(12))
        listed = [float(page.locator(cell).inner_text()) for cell in column]
        assert listed == sorted((round(score, 2) for score in scores), reverse=True)

        bars = follow(page, "b").get_by_test_id("experiment-view-compare-runs-card").first
        shows(bars.locator(".barlayer"))
        on_b = {f"{score:.2f}" for score in tuned.accuracy[tuned.target == "b"]}
        labels = bars.locator(".bartext").all_text_contents()
        assert len(labels) == 4
        assert on_b <= {f"{float(label):.2f}" for label in labels}
        bars.page.close()

        report = follow(page, "Report")
        shows(report.frame_locator("iframe").get_by_role("cell", name="GDA", exact=True).first)
        entries = report.frame_locator("iframe").locator("table").first.locator("td")
        in_report = entries.all_text_contents()
        report.get_by_role("tab", name="Overview").click()
        described = report.locator("table", has_text="Rank").locator("td")
        expect(described).to_have_text(in_report, timeout=30_000)
        report.close()

        page.get_by_role("link", name="LanDA → a", exact=True).click()
        axes = follow(page, "Compare this cell's trials").locator(".parcoords .dimension .label")
        shows(axes.first)
        assert axes.all_text_contents() == [*SEARCHED, "selection_score"]
