"""Imports point one way, and each outside library is met in one place."""

import ast
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# From the ground floor up. A part may import those of its own row and of the rows before it.
FLOORS = [
    "errors names storage digests spreadsheet labels demo paper",
    "schema ledger cluster",
    "images",
    "downloads own_methods variants companions cells plan",
    "embeddings",
    "trials generation",
    "models",
    "tracking reports",
    "terminal receipt starter finding preparation pipeline preview",
    "command sweep report trial generate predict init __init__",
]
HOMES = {
    "ray": "harness/cluster/",
    "optuna": "harness/trials/sampling.py",
    "mlflow": "harness/tracking/store.py",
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


def test_no_import_points_up():
    floor = {part: number for number, row in enumerate(FLOORS) for part in row.split()}
    own = [(path, name[1]) for path, name in imports("harness") if name[0] == "harness"]
    assert own
    assert [
        (p, part) for p, part in own if floor[part] > floor[p.parts[1].removesuffix(".py")]
    ] == []


def test_each_library_is_met_in_one_place():
    for library, home in HOMES.items():
        users = {path.as_posix() for path, name in imports("harness") if name[0] == library}
        assert users
        assert all(user.startswith(home) for user in users), users
