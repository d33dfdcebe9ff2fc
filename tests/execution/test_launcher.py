"""What the cluster launcher copies, and the manual's advice on Ray's token. No cluster starts."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.command_runner import SSHCommandRunner
from ray.autoscaler._private.util import hash_runtime_conf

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


def test_the_upload_has_all_that_is_installed_and_nothing_large_is_hashed(tmp_path, monkeypatch):
    config = yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    mounts = config["file_mounts"]
    needed = {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    assert set(mounts.values()) == needed | {"pyproject.toml", "constraints.txt"}
    assert all(target == f"~/landa/{source}" for target, source in mounts.items())
    for name in mounts.values():
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    before = hash_runtime_conf(mounts, None, ["first"], generate_file_mounts_contents_hash=True)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/dog.jpg").write_text("an image")
    assert hash_runtime_conf(mounts, None, ["next"], True)[1] == before[1]


def test_the_setup_waits_for_apts_lock_and_installs_the_pinned_versions(tmp_path):
    """Run the real commands, with programs that only record their arguments."""
    programs = {
        "bin/cloud-init": "exit 2",
        "bin/sleep": "",
        "bin/python3": "",
        "bin/sudo": 'echo "$@" >> ~/calls; [ $(wc -l < ~/calls) -gt 2 ]',  # locked at first
        "venv/bin/pip": 'echo "$@" >> ~/calls',
    }
    for name, body in programs.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
    for line in yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())["setup_commands"]:
        subprocess.run(["bash", "-c", line], env=env, check=True)
    *_, apt, pip = (tmp_path / "calls").read_text().splitlines()
    assert apt.endswith("install -y python3-venv")
    assert f"--constraint {tmp_path}/landa/constraints.txt" in pip
    assert "\nray==" in (ROOT / "constraints.txt").read_text()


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


def test_the_slurm_script_gives_srun_its_cores_and_uses_slurms_names(tmp_path):
    """Run the real script, with programs that only record their arguments."""
    record = f'echo "$(basename $0) $* $(ls $HOME | grep bootstrap)" >> {tmp_path}/calls'
    programs = {
        "scontrol": '[ "$3" = gpu01 ] && echo "  NodeAddr=10.1.2.3 NodeHostName=other"',
        "ray": f'[ "$1" = health-check ] || {{ {record}; exec sleep 60; }}',
        "srun": f'{record}; while [ "$1" != env ]; do shift; done; exec "$@"',
        "landa": f"until [ $(grep -c ^ray calls) = 2 ]; do sleep 0.05; done; {record}; exit 2",
    }
    for name, body in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "calls").touch()
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:{Path(sys.executable).parent}:/usr/bin:/bin"}
    env |= {"SLURMD_NODENAME": "gpu01", "SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "3"}
    env |= {"SLURM_CPUS_PER_TASK": "16", "SLURM_GPUS_ON_NODE": "4"}
    command = ["bash", ROOT / "scripts/sweep.sbatch", "paper"]
    assert subprocess.run(command, env=env, cwd=tmp_path, timeout=50).returncode == 2
    sweep, *nodes, srun = map(str.split, sorted((tmp_path / "calls").read_text().splitlines()))
    assert {"--nodes=2", "--cpus-per-task=16", "--exclude=gpu01"} <= set(srun)
    assert sweep == ["landa", "sweep", "paper", "--address", "10.1.2.3:20007"]
    # Without the last, Ray would query the cloud metadata addresses.
    expected = {"--num-cpus=16", "--num-gpus=4", "ray_bootstrap_config.yaml"}
    assert [expected <= set(node) for node in nodes] == [True, True]
    assert not list(tmp_path.glob(".landa-ray-*"))
