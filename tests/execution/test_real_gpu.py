"""Sweeps on a real GPU. `test_gpus.py` checks the same decisions on a simulated one."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from sweeping import SHORT, write_embedded_sweep, write_method, write_sweep

from harness import api
from harness.execution import gpus

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_survey_finds_a_gpu_with_its_name_and_memory():
    usable = [gpu for gpu in gpus.survey() if not gpu.problem]
    assert usable[0].name == torch.cuda.get_device_name(usable[0].number)
    assert 0 < usable[0].free < usable[0].total


def test_embeddings_agree_with_the_cpus(digits):
    paths = sorted(digits.glob("printed/3/*"))[:20]
    on_cpu, on_gpu = (
        api.load_backbone("tiny-digits", device=d, cache=False) for d in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu.embed_images(paths), on_cpu.embed_images(paths), atol=1e-5)
    np.testing.assert_allclose(on_gpu.embed_texts(["a 3"]), on_cpu.embed_texts(["a 3"]), atol=1e-5)


def test_a_sweep_uses_the_gpu_unasked_and_scores_as_on_the_cpu(tmp_path, command, own_cache):
    coop = {"params": {"steps": 5}, "search": {}}
    methods = {"gda": {}, "linear_probe": {}, "landa": SHORT, "coop": coop}
    path = write_sweep(tmp_path, methods=methods, trials=2, figures=True, calibrate=True)
    said, scores = {}, {}
    for device in ("auto", "cpu"):
        done = command("sweep", path, "--workdir", tmp_path / device, f"--set=device={device}")
        assert done.returncode == 0, done.stdout + done.stderr
        said[device] = done.stdout + done.stderr
        scores[device] = pd.read_csv(tmp_path / device / "reports/small/results.csv")["accuracy"]
    assert re.search(r"Running on GPUs? \d", said["auto"])
    assert (scores["auto"] - scores["cpu"]).abs().mean() < 0.5


def test_a_job_that_runs_out_of_gpu_memory_is_repeated(tmp_path, command):
    marker = f"open({str(tmp_path / 'tried')!r}, 'a').close()"
    size = f"1 if os.path.exists({str(tmp_path / 'tried')!r}) else 10**13"
    body = f"size = {size}; {marker}; torch.empty(size, device=task.device)"
    methods = {"mine": write_method(tmp_path / "mine.py", body)}
    done = command(
        "sweep", write_embedded_sweep(tmp_path, methods=methods, device="cuda"), cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "tried").exists()
    assert pd.read_csv(tmp_path / "reports/small/results.csv")["accuracy"].min() > 20
