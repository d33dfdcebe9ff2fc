"""Imports point one way, and each outside library is met in one place."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from landa import METHODS

ROOT = Path(__file__).parents[2]
HOMES = {
    "ray": "harness/execution/ray/",
    "optuna": ("harness/search/sampling.py", "harness/search/studies.py"),
    "mlflow": "harness/export/tracking/client.py",
    "timm": "harness/embeddings/image_only.py",
    "diffusers": "harness/generation/",
    "open_clip": "harness/embeddings/clip.py",
}


def imports(package):
    for path in sorted((ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(ROOT), (prefix + alias.name).split(".")


def test_the_science_needs_only_torch_and_pot():
    assert {name[0] for _, name in imports("landa")} - sys.stdlib_module_names == {
        "landa",
        "torch",
        "ot",
        "safetensors",  # imported only to save or load
    }


def documented(package):
    """The names in each row of the manual's table for `package`, from the first row down."""
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    _, *rows = page.partition(f"| In `{package}/` |")[2].partition("\n\n")[0].splitlines()[1:]
    return [re.findall(r"`([\w./]+)`", row.split("|")[1]) for row in rows]


def listing(package):
    paths = (path for path in (ROOT / package).iterdir() if not path.name.startswith(("_", ".")))
    return {path.name + "/" * path.is_dir() for path in paths} - {"py.typed"}


@pytest.mark.parametrize("package", ["harness", "landa"])
def test_the_manual_lists_exactly_what_is_in_the_package(package):
    assert sorted(name for row in documented(package) for name in row) == sorted(listing(package))


def test_no_import_points_up_the_manuals_table():
    rows = documented("harness")
    row_of = {Path(name).stem: number for number, row in enumerate(rows) for name in row}
    row_of["__main__"] = 0
    own = [(path, name[1]) for path, name in imports("harness") if name[0] == "harness"]
    assert own
    assert [(p, part) for p, part in own if row_of[part] < row_of[Path(p.parts[1]).stem]] == []


def test_the_harness_names_no_method():
    classes = {kind.__name__ for kind in METHODS.values()}
    assert [(path, name) for path, name in imports("harness") if name[-1] in classes] == []
    for path in ROOT.glob("harness/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare):
                compared = [getattr(side, "value", None) for side in (node.left, *node.comparators)]
                assert not any(value in METHODS for value in compared), (path, node.lineno)


def test_only_one_module_imports_private_parts_of_ray_or_torch():
    private = {
        path.as_posix()
        for package in ("harness", "landa")
        for path, name in imports(package)
        if name[0] in ("ray", "torch")
        and any(step.startswith("_") or step in ("experimental", "generated") for step in name)
    }
    assert private == {"harness/execution/ray/autoscaler.py"}


def test_each_dependency_is_bounded_and_its_tested_version_is_within_the_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    extras = (line for extra in project["optional-dependencies"].values() for line in extra)
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        assert "<" in {bound.operator for bound in requirement.specifier}, requirement
        if requirement.name != "boto3":  # No test uses it.
            assert pins[requirement.name] in requirement.specifier


def test_each_library_is_met_in_one_place():
    for library, home in HOMES.items():
        users = {path.as_posix() for path, name in imports("harness") if name[0] == library}
        assert users
        assert all(user.startswith(home) for user in users), users
