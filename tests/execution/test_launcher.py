"""What the cluster launcher copies, and the manual's advice on Ray's token. No cluster starts."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.command_runner import SSHCommandRunner

ROOT = Path(__file__).parents[2]
RESULTS = {
    "mlflow.db",
    "runs/ledger.jsonl",
    "runs/.fits/key.safetensors",
    "runs/.artifacts/id/artifacts/model/MLmodel",
    "runs/paper/models/landa/model.json",
    "reports/quickstart/tables.md",
}
needs_rsync = pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")


def copied(source, names):
    """Create files in `source`, copy it with the launcher's filters, and list what arrives."""
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).touch()
    config = yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())
    # Ray passes these arguments to rsync both for uploads and for downloads.
    filters = SSHCommandRunner._create_rsync_filter_args(None, config)
    target = source.with_name("target")
    subprocess.run(["rsync", "-avz", *filters, f"{source}/", f"{target}/"], check=True)
    return {path.relative_to(target).as_posix() for path in target.rglob("*") if path.is_file()}


@needs_rsync
def test_the_upload_has_the_code_and_no_results_or_data(tmp_path):
    (checkout := tmp_path / "checkout").mkdir()
    shutil.copy(ROOT / ".gitignore", checkout)
    code = {".gitignore", "pyproject.toml", "README.md"} | {
        path.relative_to(ROOT).as_posix()
        for package in ("harness", "landa", "sweeps")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    others = {"data/pacs/dog.jpg", "mlflow.db.damaged-20300101-1", ".git/HEAD", ".venv/bin/python"}
    assert copied(checkout, code | RESULTS | others) == code


@needs_rsync
def test_the_download_has_every_result(tmp_path):
    assert copied(tmp_path / "work", RESULTS) == RESULTS


def test_the_manual_agrees_with_ray_that_tokens_are_the_default():
    script = "from ray._raylet import AuthenticationMode as m, get_authentication_mode as mode\n"
    env = {name: value for name, value in os.environ.items() if name != "RAY_AUTH_MODE"}
    command = [sys.executable, "-c", script + "print(mode() == m.TOKEN)"]
    assert subprocess.check_output(command, env=env, text=True).strip() == "True"
    manual = (ROOT / "docs/clusters.md").read_text()
    assert "RAY_AUTH_MODE=disabled" in manual
    assert "RAY_AUTH_MODE=token" not in manual
