"""A saved model in MLflow: its inputs, its requirements, and `mlflow models serve`."""

import base64
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
import yaml
from packaging.requirements import Requirement
from PIL import Image
from processes import ProcessGroup, free_port
from sweeping import run_in_process, write_sweep

from harness import api, demo

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, digits):
    root = tmp_path_factory.mktemp("served")
    path = write_sweep(root, methods=["gda"], trials=1, seeds=[0], device="cpu")
    return Path(api.run_sweep(path, workdir=root, mlflow=False).models["folder"].item())


@pytest.fixture
def paths(digits):
    return [str(sorted(digits.glob(f"printed/{digit}/*"))[0]) for digit in (7, 1)]


def data_url(path):
    return "data:image/png;base64," + base64.b64encode(Path(path).read_bytes()).decode()


def test_every_kind_of_input_gives_the_same_table_and_none_is_cached(folder, paths, own_cache):
    model, ours = mlflow.pyfunc.load_model(folder), api.load_model(folder)
    expected, x = ours.predict(paths), ours.backbone.embed_images(paths)
    contents = [Path(path).read_bytes() for path in paths]
    opened = [Image.open(path).convert("RGB") for path in paths]
    columns = [paths, list(map(Path, paths)), contents, list(map(data_url, paths)), x.tolist()]
    for given in [
        *columns,
        *(pd.DataFrame({"image": column}) for column in columns),
        *([{"image": item} for item in column] for column in columns),
        *(opened, np.stack(opened), np.array(paths), pd.Series(paths), [[p] for p in paths]),
        *({"image": np.array(paths)}, x, pd.DataFrame(x), pd.DataFrame(x, dtype=object)),
    ]:
        pd.testing.assert_frame_equal(model.predict(given), expected)
    assert len(model.predict([])) == 0
    assert not list(own_cache.glob("embeddings-*"))
    with pytest.raises(ValueError, match="image 1 cannot be read: No such file"):
        model.predict([paths[0], "gone.jpg"])


def test_a_server_loads_the_backbone_before_its_first_request(folder, paths, monkeypatch):
    from mlflow.pyfunc import scoring_server

    served, own = (
        scoring_server.load_model_with_mlflow_config(folder),
        mlflow.pyfunc.load_model(folder),
    )
    monkeypatch.setattr("open_clip.create_model_from_pretrained", None)
    assert len(served.predict([data_url(paths[0])])) == 1
    with pytest.raises(api.InputError, match="cannot load"):
        own.predict([data_url(paths[0])])


@pytest.mark.parametrize(("native", "used"), [(True, "bfloat16"), (False, "float32")])
def test_bfloat16_is_not_emulated(tmp_path, digits, monkeypatch, native, used):
    path = write_sweep(tmp_path, methods=["gda"], trials=1, seeds=[0])
    [model] = run_in_process(path, "precision=bfloat16").models.values()
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": native, "avx2": True})
    assert api.load_model(model).backbone.compute.precision == used


def test_model_config_reaches_the_model(folder, paths, tmp_path):
    def load(**config):
        return mlflow.pyfunc.load_model(folder, model_config=config)

    with pytest.raises(api.InputError, match="is not an open_clip folder"):
        load(backbone=f"local-dir:{tmp_path}").predict(paths)
    moved = shutil.copytree(demo.MODEL_FOLDER, tmp_path / "moved")
    closed = load(backbone=f"local-dir:{moved}", allow_paths=False)
    assert closed.predict([data_url(paths[0])])["class"].tolist() == ["7"]
    for given in (paths, [[paths[0]]], np.array(paths), pd.DataFrame({"image": paths})):
        with pytest.raises(ValueError, match="allow_paths is false"):
            closed.predict(given)
    with pytest.raises(ValueError, match="should be true or false"):
        load(allow_paths="false")
    with pytest.raises(api.InputError, match="did you mean printed"):
        load(domain="printd")


def test_a_model_without_requirements_still_loads(paths):
    model = mlflow.pyfunc.load_model(ROOT / "tests/stored/model-format-1/from_a_sweep")
    assert model.predict(paths)["class"].tolist() == ["7", "1"]


def test_the_requirements_pin_the_libraries_and_never_ask_an_index_for_landa(folder):
    lines = Path(mlflow.pyfunc.get_model_dependencies(str(folder))).read_text().splitlines()
    requirements = {requirement.name: requirement for requirement in map(Requirement, lines)}
    assert requirements.pop("landa").url
    assert {"mlflow", "torch", "open_clip_torch"} <= requirements.keys()
    assert "pytest" not in requirements
    for name, requirement in requirements.items():
        assert metadata.version(name) in requirement.specifier
        assert "+" not in str(requirement)
    conda = Path(mlflow.pyfunc.get_model_dependencies(str(folder), "conda"))
    assert yaml.safe_load(conda.read_text())["dependencies"][-1] == {"pip": lines}


@pytest.mark.faults
@pytest.mark.skipif(not shutil.which("curl"), reason="the manual's requests use curl")
def test_the_manuals_server_answers_its_requests(folder, paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "new_photos").mkdir()
    inside = [f"00{number}.jpg" for number in (1, 2)]
    for path, name in zip(paths, inside, strict=True):
        shutil.copy(path, tmp_path / "new_photos" / name)
    port = str(free_port())
    page = (ROOT / "docs/mlflow.md").read_text("utf-8").replace("5001", port)
    serve, *examples = re.findall(r"```bash\n(.*?)```", page, re.DOTALL)
    model, url = api.load_model(folder), f"http://127.0.0.1:{port}"
    expected = model.predict(paths)

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/ping", timeout=60).ok

    def post(**request):
        return requests.post(f"{url}/invocations", timeout=120, **request)

    command = ["env", *(folder if word == "MODEL" else word for word in shlex.split(serve))]
    with ProcessGroup(command) as server:
        server.wait_until(is_up)
        assert len(examples) == 2
        for example in examples:
            reply = subprocess.run(example, shell=True, capture_output=True, text=True).stdout
            assert reply.startswith('{"predictions": [{"class": "7", "probability": ')

        assert post(json={"inputs": ["gone.jpg"]}).status_code == 400
        assert "image 0 cannot be read: No such file" in server.shown
        assert post(json={"inputs": paths}).status_code == 400
        contents = pd.DataFrame({"image": [Path(path).read_bytes() for path in paths]})
        parquet = {"Content-Type": "application/vnd.apache.parquet"}
        for reply in [
            post(json={"inputs": [inside[0], data_url(paths[1])]}),
            post(json={"dataframe_records": [{"path": path} for path in inside]}),
            post(json={"inputs": model.backbone.embed_images(paths).tolist()}),
            post(data=contents.to_parquet(), headers=parquet),
        ]:
            found = pd.DataFrame(reply.json()["predictions"])
            pd.testing.assert_frame_equal(found, expected, check_dtype=False)
