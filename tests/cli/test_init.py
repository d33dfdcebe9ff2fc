"""Tests of `init`, which writes a sweep file for a folder of images."""

import json
import shlex
import shutil

from sweeping import SHORT, plan, run_in_process

from harness import init

SOURCES = ["handwritten", "printed", "coloured"]


def test_init_reports_on_a_folder_and_writes_a_sweep_that_runs(
    tmp_path, digits, cluster, capsys, monkeypatch
):
    for domain, name in zip(SOURCES, ("no", "Day: light", "007"), strict=True):
        shutil.copytree(digits / domain, tmp_path / "my #data/unzipped" / name)
    (tmp_path / "my #data/unzipped/notes").mkdir()
    (tmp_path / "my #data/unzipped/no/3/cut.png").write_bytes(b"\x89PNG")
    monkeypatch.chdir(tmp_path)
    arguments = [
        "my #data",
        "--backbone=tiny-digits",
        "--target=night",
        '--prompt=an "outlined" {}',
    ]
    assert init.main(arguments) == 0
    shown = capsys.readouterr().out
    for text in (
        "600 images of 10 classes",
        "Day: light",
        "no/3/cut.png (not an image)",
        "folders: notes",
    ):
        assert text in shown
    path = tmp_path / shlex.split(shown.splitlines()[-1])[-1]
    done = run_in_process(
        path, cluster, "trials=2", "seeds=[0]", f"params={json.dumps(SHORT['params'])}"
    )
    assert "Which model to use for 007+Day: light+no → night" in done.tables
    assert done.cells["landa"].cell.prompts["night"] == 'an "outlined" {}'

    assert init.main(arguments) == 2
    assert "already exists" in capsys.readouterr().err
    assert init.main(["my #data", "--output=other/all.yaml"]) == 0
    assert {cell.target for cell in plan(tmp_path / "other/all.yaml")} == {
        "no",
        "Day: light",
        "007",
    }


def test_init_accepts_a_single_domain_if_a_target_is_given(tmp_path, digits, capsys):
    arguments = [str(digits / "printed"), f"--output={tmp_path}/one.yaml"]
    assert init.main(arguments) == 2
    assert "--target night" in capsys.readouterr().err
    assert init.main([str(tmp_path), *arguments[1:]]) == 2
    assert not any(tmp_path.iterdir())
    assert init.main([*arguments, "--target=sketch"]) == 0
    assert plan(tmp_path / "one.yaml")[0].prompts["sketch"] == "a sketch of a {}"


def test_init_handles_class_subfolders_split_folders_and_image_only_backbones(
    tmp_path, digits, capsys
):
    shutil.copytree(digits / "printed", day := tmp_path / "one/day")
    shutil.copytree(digits / "coloured/0", day / "0/extra")
    options = ["--target=night", "--backbone=timm:resnet18"]
    assert init.main([str(day.parent), *options, f"--output={tmp_path}/a.yaml"]) == 0
    assert [(c.sources, c.label) for c in plan(tmp_path / "a.yaml")] == [(("day",), "linear_probe")]
    shutil.copytree(digits / "coloured", tmp_path / "one/test")
    assert init.main([str(day.parent), *options, f"--output={tmp_path}/b.yaml"]) == 0
    assert "named like a split: test" in capsys.readouterr().out
