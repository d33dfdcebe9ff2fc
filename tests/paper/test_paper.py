"""Checks of the bundled sweeps and of the reports against the published tables."""

from types import SimpleNamespace

import numpy as np
import pytest
from invented import as_cell, state_of
from sweeping import CPU, embed, plan, resources_of, write_sweep

from harness import paper
from harness.data import catalog
from harness.embeddings import zero_shot_check
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.manifest import build_manifest
from harness.reports.blocks import Bold, Heading, Table
from harness.reports.frames import refits_frame
from harness.reports.sections.paper_tables import panel_of, paper_tables
from harness.reports.sections.summary import summary
from harness.spec.cell import Regular
from harness.spec.dataset import Dataset

INCONSISTENT_ROWS = {
    (4, "real+painting+clipart → sketch", "CLIP ZS(G)"),
    (6, "clipart+product → real_world", "CLIP LP"),
    (6, "clipart+real_world → product", "LADS"),
    (7, "real+sketch → infograph", "CLIP ZS(G)"),
    (8, "real+clipart → painting", "CLIP LP"),
    (9, "real+painting+clipart → sketch", "CLIP ZS(A)"),
}


def setting_of(thing):
    return thing.dataset, thing.backbone, thing.sources, thing.target


def test_the_paper_sweep_has_exactly_the_papers_scenarios_and_rows():
    cells = [cell for cell in plan("paper") if not cell.control]
    printed = {
        (*setting_of(p), title) for p in paper.panels() for title in p.rows if "+CLIP" not in title
    }
    assert {(*setting_of(cell), cell.title) for cell in cells} == printed
    assert len(set(map(setting_of, cells))) == 28
    assert len({(cell.dataset, cell.scenario) for cell in cells}) == 22
    own = {(p.sources, p.target) for p in paper.panels() if p.dataset == "office_home"}
    assert set(map(setting_of, plan("office_home"))) == {
        ("office_home", backbone, *scenario) for backbone in paper.BACKBONES for scenario in own
    }


def test_each_data_set_has_its_own_schedule_and_the_ablation_its_losses():
    cells = {(cell.dataset, cell.title): cell for cell in plan("paper")}
    for dataset, first_drop, lads in [("office_home", 5, 1e-3), ("mini_domainnet", 2, 1e-4)]:
        assert cells[dataset, "LanDA"].defaults["lr_milestones"][0] == first_drop
        assert cells[dataset, "LADS"].defaults["lr"] == lads
        assert not cells[dataset, "LanDA"].fixed
    rows = [cell.defaults for cell in cells.values() if not cell.compared]
    assert [(row["beta"], row["gamma"], row["head"]) for row in rows] == [
        (0, 0, "text"),
        (1, 0, "text"),
        (1, 0.05, "text"),
        (1, 0.05, "probe"),
    ]
    assert rows[-1] == cells["mini_domainnet", "LanDA"].defaults


def test_published_figures_reproduce_the_ten_tables_with_six_rows_flagged():
    first = {setting_of(cell): cell for cell in plan("paper", "trials=1", "seeds=0")}
    states = [
        state_of(
            as_cell(
                first[setting_of(panel)].model_copy(
                    update={"label": title, "title": title, "role": Regular()}
                )
            ),
            lambda cell, seed, domain, row=row: row[domain],
        )
        for panel in paper.panels()
        for title, row in panel.rows.items()
    ]
    blocks = list(paper_tables(refits_frame(states)))
    numbers = [block.text for block in blocks if isinstance(block, Heading) and block.level == 3]
    assert numbers == [f"Table {number}" for number in range(1, 11)]

    marked, figures = set(), 0
    tables = [block for block in blocks if isinstance(block, Table)]
    for panel, table in zip(paper.panels(), tables, strict=True):
        assert [row[0] for row in table.rows[::4]] == list(panel.rows)
        for index, (title, printed) in enumerate(panel.rows.items()):
            ours, published, difference, within = (row[1:] for row in table.rows[4 * index :][:4])
            expected = [f"{printed[name]:.2f}" for name in (*panel.sources, panel.target, "EXT")]
            assert ours[:-1] == expected[:-1]
            assert [text.rstrip("†") for text in published] == expected
            assert set(difference[:-1]) == {"+0.00"}
            assert all(text.startswith("yes") for text in within[:-1])
            # The paper's EXT came from unrounded figures.
            agrees = abs(float(ours[-1]) - printed["EXT"]) < 0.0201
            assert agrees != published[-1].endswith("†")
            if not agrees:
                marked.add((panel.table, f"{'+'.join(panel.sources)} → {panel.target}", title))
            figures += len(expected)
        assert [row[0] for row in table.rows if isinstance(row[-2], Bold)] in (
            ["LanDA"],
            ["D: full"],
        )
    assert (marked, figures) == (INCONSISTENT_ROWS, 804)


@pytest.mark.parametrize(
    ("change", "table"),
    [
        ("trials=1", 2),
        ("scenarios.0.sources=[RealWorld, product, clipart]", 2),
        ("backbones=ViT-L-14-quickgelu/openai", 2),
        ("backbones={model: 'local-dir:mine', copy_of: ViT-L/14}", 2),
        ("backbones={model: 'local-dir:mine', name: ViT-L/14}", None),
        ("backbones=ViT-L-14/laion2b_s32b_b82k", None),
        ("backbones=RN50", None),
        ("scenarios.0.sources=[clipart, product]", None),
        ("whole_target=true", None),
    ],
)
def test_published_figures_are_shown_only_for_the_papers_setting(change, table):
    first = plan("office_home", change)[0]
    panel = panel_of(as_cell(first))
    assert (panel and panel.table) == table
    assert panel_of(as_cell(first, standard_data=False)) is None


@pytest.mark.parametrize(("known", "warned"), [(81.5, False), (83.0, True), (77.0, True)])
def test_zero_shot_over_two_points_off_warns_in_the_terminal_and_the_report(
    known, warned, tmp_path, cluster, monkeypatch
):
    backbone = {"model": "tiny-digits", "copy_of": "RN50"}
    path = write_sweep(tmp_path, backbones=[backbone], methods=["zero_shot_generic"], note="Mine.")
    cells, blocks = embed(resources_of(path), cluster)
    text, tests = blocks[cells[0].inputs.class_text]["x"], cells[0].inputs.test
    ours = {
        d: 100 * ((blocks[b]["x"] @ text.T).argmax(1) == blocks[b]["y"]).mean()
        for d, b in tests.items()
    }
    # Shift the published figures so that they exceed the measured ones by `known` - 80.
    monkeypatch.setattr(paper, "zero_shot", lambda *_: {d: a + known - 80 for d, a in ours.items()})

    display, warnings = Display(), []
    display.warn = warnings.append
    manifest = build_manifest(prepare(resources_of(path), CPU, cluster, display))
    assert ["probably not the paper's" in line for line in warnings] == [True] * warned
    message = manifest.notes[0] if warned else manifest.data[-1]
    assert f"is {sum(ours.values()) / 4:.1f}; the LanDA paper published" in message
    assert len(manifest.notes) == 1 + warned


def test_known_figures_require_the_full_data_set_and_a_model_from_the_paper():
    office, mini = (catalog.complete(Dataset(name=n)) for n in ("office_home", "mini_domainnet"))
    found = zero_shot_check.known_figure(office, "ViT-B/16", office.prompts)
    assert (found.accuracy, found.template, len(found.parts)) == (82.3, "a photo of a {}", 3)
    found = zero_shot_check.known_figure(mini, "ViT-L/14", ["real", "clipart"])
    assert (found.template, found.parts) == ("{}", ("test",))
    assert found.accuracy == pytest.approx((96.65 + 94.86) / 2)
    assert zero_shot_check.known_figure(mini, None, mini.prompts) is None
    narrowed = office.model_copy(update={"classes": ["Bed", "TV"]})
    assert zero_shot_check.known_figure(narrowed, "RN50", office.prompts) is None


@pytest.mark.parametrize(("sketch", "passed"), [(797, True), (786, False)])
def test_on_pacs_zero_shot_is_checked_per_domain(sketch, passed):
    pacs = catalog.complete(Dataset(name="pacs"))
    known = zero_shot_check.known_figure(pacs, "RN50", pacs.prompts)
    correct = {"art_painting": 889, "cartoon": 944, "photo": 993, "sketch": sketch}  # of 1,000
    embedded = SimpleNamespace(
        images=SimpleNamespace(spec=pacs),
        text_block=lambda template: {"x": np.eye(2)},
        image_block=lambda d, parts: {
            "x": np.eye(2)[[1] * 1000],
            "y": np.arange(1000) < correct[d],
        },
    )
    outcome = zero_shot_check.check(known, embedded, "RN50")
    assert outcome.passed == passed
    assert f"99.30 against 99.3, {sketch / 10:.2f} against 79.8." in outcome.sentence


@pytest.mark.parametrize(
    ("change", "standard", "shown"),
    [
        ("trials=1", True, ["93.7", "94.7", "99.4", "84.9", "93.2"]),
        ("backbones=[RN50, tiny-digits]", True, ["93.2", "–", "–"]),
        ("trials=1", False, None),
        ("whole_target=false", True, None),
        ("backbones=RN50/cc12m", True, None),
    ],
)
def test_promptstylers_figures_are_shown_only_for_its_setting(change, standard, shown):
    cells = plan("pacs", "backbones=RN50", "whole_target=true", "methods=[gda]", change)
    states = [state_of(as_cell(cell, standard), lambda *_: 50) for cell in cells]
    rows = {title: figures for title, *figures in summary(refits_frame(states)).table.rows}
    assert rows.get("PromptStyler (published)") == (shown and [*shown, "–"])  # It has no time.
