"""Tests of the `landa` command, as an executable and as `python -m harness`."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness.__main__ import NAMES

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SLOW_TO_IMPORT = {"torch", "pandas", "pydantic", "numpy", "rich", "ray"}


@pytest.fixture(scope="module")
def landa(tmp_path_factory):
    """The command line of a script like the one that pip writes for the entry point."""
    module, function = PROJECT["scripts"]["landa"].split(":")
    script = tmp_path_factory.mktemp("bin") / "landa"
    script.write_text(f"import sys\nfrom {module} import {function}\nsys.exit({function}())\n")
    return [sys.executable, script]


def run(*command, cwd=None, **variables):
    env = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, timeout=300)


@pytest.mark.parametrize("arguments", ["", "--help", *(f"{name} --help" for name in NAMES)])
def test_help_imports_no_slow_library(landa, arguments):
    done = run(*landa, *arguments.split(), PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "argparse" in imported
    assert not imported & SLOW_TO_IMPORT
    assert done.stdout.startswith(f"usage: landa {arguments.removesuffix('--help')}")


def test_the_help_lists_every_command(landa):
    sources = {path.stem: path.read_text("utf-8") for path in ROOT.glob("harness/[a-z]*.py")}
    commands = {name for name, source in sources.items() if "__main__" in source}
    assert commands
    assert commands <= set(run(*landa).stdout.split())


def test_version(landa):
    assert run(*landa, "--version").stdout.split() == ["landa", PROJECT["version"]]


def test_a_mistyped_command_gets_a_suggestion(landa):
    done = run(*landa, "swep", "quickstart")
    assert done.returncode == 2
    assert "sweep?" in done.stderr


def test_every_way_to_start_a_command_gives_the_same_path_output_and_status(landa, tmp_path):
    (tmp_path / "sweeps").mkdir()
    (tmp_path / "in_current_folder.py").write_text(
        "import sys\nprint(sys.path[1:], sys.modules['__main__'].__spec__.name)"
    )
    (tmp_path / "sweeps/mine.py").write_text("import in_current_folder")
    (tmp_path / "sweeps/mine.yaml").write_text(
        "name: mine\ndataset: digits\nbackbones: [tiny-digits]\n"
        "methods: {mine: {method: 'mine:Missing'}}"
    )
    first, *others = (
        run(*start, "sweeps/mine.yaml", cwd=tmp_path)
        for start in (
            [sys.executable, "-m", "harness.sweep"],
            [sys.executable, "-m", "harness", "sweep"],
            [*landa, "sweep"],
        )
    )
    assert first.returncode == 2
    assert str(tmp_path) in first.stdout, first.stderr
    for done in others:
        assert (done.returncode, done.stdout, done.stderr) == (2, first.stdout, first.stderr)


def test_a_checkout_in_the_current_folder_is_used_unless_the_path_is_safe(landa, tmp_path):
    (tmp_path / "harness").mkdir()
    (tmp_path / "harness/__init__.py").touch()
    (tmp_path / "harness/sweep.py").write_text("raise SystemExit(7)")
    assert run(*landa, "sweep", "--help", cwd=tmp_path).returncode == 7
    assert run(*landa, "sweep", "--help", cwd=tmp_path, PYTHONSAFEPATH="1").returncode == 0


def test_a_folder_named_landa_does_not_hide_the_package(landa, tmp_path):
    (tmp_path / "landa").mkdir()  # as in the folder above a checkout
    done = run(
        *landa, "sweep", "quickstart", "--set=methods=[unknown]", cwd=tmp_path, PYTHONPATH=""
    )
    assert (done.returncode, "there is no method unknown" in done.stderr) == (2, True)
