"""Real images and a real model, through the real loading path.

LANDA_TEST_PACS names the PACS subset of the committed report, and LANDA_TEST_STANDIN the folder
of its stand-in model.
"""

import os
from pathlib import Path

import pytest
from sweeping import drain, embed, prepare, write_sweep

from harness.ledger import Ledger

PACS, STANDIN = os.environ.get("LANDA_TEST_PACS"), os.environ.get("LANDA_TEST_STANDIN")


@pytest.mark.skipif(not (PACS and STANDIN), reason="needs LANDA_TEST_PACS and LANDA_TEST_STANDIN")
def test_zero_shot_on_every_sketch_is_what_plain_open_clip_gives(tmp_path, cluster):
    # Zero-shot learns nothing from its source, so a few photos of each class will do.
    (root := tmp_path / "pacs").mkdir()
    (root / "sketch").symlink_to(Path(PACS, "sketch").resolve())
    for folder in (root / "sketch").resolve().parent.glob("photo/*"):
        (root / "photo" / folder.name).mkdir(parents=True)
        for image in sorted(folder.iterdir())[:4]:
            (root / "photo" / folder.name / image.name).symlink_to(image)
    path = write_sweep(
        tmp_path,
        dataset={"name": "pacs", "root": "pacs"},
        scenarios=[{"sources": ["photo"], "target": "sketch"}],
        backbones=[f"local-dir:{Path(STANDIN).resolve()}"],
        methods=["zero_shot_generic", "zero_shot_adapted"],
        whole_target=True,
    )
    schedule = drain(*embed(prepare(path), cluster), Ledger(tmp_path / "ledger.jsonl"))
    found = [standing.default[0].accuracy["sketch"] for standing in schedule.standings.values()]
    assert found == pytest.approx([66.98, 66.36], abs=0.3)
