"""Whether results agree with the paper's, on results that are constructed to agree or not."""

import numpy as np
import pytest
from invented import invent
from sweeping import both_pages, plan

from harness.reports.blocks import Table
from harness.reports.frames import refits_frame
from harness.reports.sections.paper_tables import agreement_section, panel_of, paper_tables
from harness.reports.statistics.agreement import agreement, image_variance
from harness.reports.statistics.comparisons import compare_methods
from harness.reports.writing import write_report
from harness.store.workdir import Workdir


def constructed(shift):
    """The Office-Home sweep, with the published accuracies plus `shift(cell, seed, domain)`."""

    def accuracy(cell, seed, domain):
        panel = panel_of(cell)
        return panel.rows[cell.title][domain] + shift(cell, seed, domain) if panel else 50

    return invent(plan("office_home", "trials=1", "controls=false", "figures=false"), accuracy)


def tables(blocks):
    return [block for block in blocks if isinstance(block, Table)]


def test_only_the_figures_that_were_moved_beyond_the_error_disagree(tmp_path):
    def shift(cell, seed, domain):
        is_moved = cell.label == "landa" and domain == cell.target == "art"
        return -4.5 if is_moved else 0.5 + 0.1 * (seed - 1) * cell.seeded

    manifest, states = constructed(shift)
    refits, disagreeing, figures = refits_frame(states), [], 0
    for table in tables(paper_tables(refits)):
        for ours, answers in zip(table.rows[::4], table.rows[3::4], strict=True):
            pairs = zip(table.header[1:-1], answers[1:-1], strict=True)
            disagreeing += [(ours[0], name) for name, text in pairs if text.startswith("no")]
            figures += len(answers) - 1
    moved = sum(
        bool(panel_of(c)) for c in manifest.cells if (c.label, c.target) == ("landa", "art")
    )
    assert disagreeing == [("LanDA", "art (OD)")] * moved

    [table] = tables(agreement_section(refits))
    counts = {title: [*map(int, count.split(" of "))] for title, count, _ in table.rows}
    assert sum(total for _, total in counts.values()) == figures
    assert counts["CLIP ZS(G)"][0] == counts["CLIP ZS(G)"][1]
    assert counts["LanDA"][0] <= counts["LanDA"][1] - moved
    assert table.rows[0][2] == "+0.50"

    write_report(compare_methods(manifest, states), Workdir(tmp_path))
    assert table.rows[-1][1] in both_pages(tmp_path / "reports/invented")


def test_an_unfinished_cell_neither_agrees_nor_disagrees():
    refits = refits_frame(invent(plan("office_home", "trials=1")[:5], lambda *_: None)[1])
    [table] = tables(paper_tables(refits))
    assert {row[0] for row in table.rows[1::2]} == {"↳ published"}
    assert not list(agreement_section(refits))


@pytest.mark.parametrize(("accuracy", "training"), [(75, 0), (75, 0.5), (90, 1.5), (99, 0)])
def test_two_splits_of_one_domain_agree_19_times_in_20(accuracy, training):
    random, images, scored = np.random.default_rng(0), 2427, 728
    right = round(images * accuracy / 100)

    def share_that_agrees(shift):
        splits = 100 * random.hypergeometric(right, images - right, scored, (4000, 2)) / scored
        found = []
        for ours, theirs in splits:
            *seeds, published = random.normal([*[ours + shift] * 3, theirs], training)
            variance = image_variance((ours + theirs) / 2, scored, 0.3)
            found.append(agreement(seeds, published, variance).holds)
        return np.mean(found)

    assert 0.94 < share_that_agrees(0) < 0.995
    assert share_that_agrees(-8 - 5 * training) < 0.1
