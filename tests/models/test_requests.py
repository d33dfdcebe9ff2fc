"""What a served model takes from its clients. These call the function behind /invocations."""

import base64
import io
import json
import shutil
import tracemalloc
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations
from PIL import Image

# The folder of a model whose MLmodel file, as it was released, allows paths.
RELEASED = Path(__file__).parents[1] / "stored/model-format-1/from_a_sweep"


@pytest.fixture(scope="module")
def model():
    return mlflow.pyfunc.load_model(RELEASED)


@pytest.fixture
def seven(digits):
    return min(digits.glob("printed/7/*"))


def post(model, body, kind="application/json"):
    body = json.dumps(body) if kind == "application/json" else body
    return json.loads(invocations(body, kind, model, None).response)["predictions"]


def test_a_server_takes_no_path_in_any_form_but_the_users_own_process_does(model, seven):
    table = pd.DataFrame({"image": [str(seven)]})
    for request in [
        ({"inputs": [str(seven)]},),
        ({"inputs": [[str(seven)]]},),
        ({"instances": [{"image": str(seven)}]},),
        ({"dataframe_split": table.to_dict("split")},),
        (table.to_csv(index=False), "text/csv"),
        (table.to_parquet(), "application/vnd.apache.parquet"),
    ]:
        with pytest.raises(MlflowException):
            post(model, *request)
    assert model.predict([str(seven)])["class"].tolist() == ["7"]


def test_a_server_with_a_folder_takes_no_path_that_leads_out(model, seven, tmp_path, monkeypatch):
    (folder := tmp_path / "images").mkdir()
    for path in (folder / "a.png", tmp_path / "secret.png", tmp_path / "images2.png"):
        shutil.copy(seven, path)
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    (folder / "up").symlink_to(tmp_path)
    monkeypatch.setenv("LANDA_IMAGE_FOLDER", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    found = post(model, {"inputs": ["a.png", str(folder / "a.png")]})
    assert [row["class"] for row in found] == ["7", "7"]
    outside = ["../secret.png", "link.png", "up/secret.png", "~/secret.png", "secret.png"]
    for path in [*outside, str(tmp_path / "secret.png"), f"{folder}2.png"]:
        with pytest.raises(MlflowException):
            post(model, {"inputs": [path]})


@pytest.mark.parametrize("size", [300_000_000, 1_000_000_000])
def test_a_large_file_that_is_no_image_is_not_read(model, seven, tmp_path, size):
    model.predict([str(seven)])  # Load the backbone first.
    with (tmp_path / "large.png").open("wb") as file:
        file.truncate(size)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="cannot be read"):
            model.predict([str(tmp_path / "large.png")])
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_plain_base64_is_classified_as_its_data_url_is(model, seven, kind):
    Image.open(seven).save(file := io.BytesIO(), kind)
    plain = base64.b64encode(content := file.getvalue()).decode()
    forms = [plain.rstrip("="), base64.encodebytes(content).decode()]
    forms += [plain, base64.urlsafe_b64encode(content).decode()]
    assert post(model, {"inputs": forms}) == post(model, {"inputs": [f"data:;base64,{plain}"] * 4})


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_nested_lists_of_pixels_are_classified_as_the_image_is(model, seven, mode):
    small = Image.open(seven).convert(mode)
    large = small.resize((64, 64))  # as wide as an embedding
    expected = model.predict([small, large]).to_dict("records")
    pixels = [np.asarray(image).tolist() for image in (small, large)]
    assert post(model, {"dataframe_records": [{"image": image} for image in pixels]}) == expected
    for image, row in zip(pixels, expected, strict=True):
        assert post(model, {"inputs": [image]}) == [pytest.approx(row, abs=1e-5)]
    with pytest.raises(MlflowException):
        post(model, {"inputs": [(np.asarray(small) / 255).tolist()]})
