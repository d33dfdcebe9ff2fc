"""Getting a data set end to end, from the download announcement to the loaded images."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from sweeping import resources_of, write_sweep

from harness.cli.terminal import Terminal
from harness.data import catalog
from harness.data.collection import ImageSet
from harness.data.completeness import is_standard
from harness.data.splits import Image as Listed
from harness.errors import InputError
from harness.pipeline import data_summary
from harness.spec.dataset import Dataset
from harness.sweep import main

DOMAINS = ("Art", "Clipart", "Product", "Real World")
SCENARIO = [{"sources": ["art", "clipart", "product"], "target": "real_world"}]


def rows():
    for number in range(48):
        Image.new("RGB", (4, 4), (number, 0, 0)).save(png := io.BytesIO(), "PNG")
        yield DOMAINS[number % 4], ("Alarm_Clock", "TV")[number // 24], png.getvalue()


def parquet(names=("domain", "label", "image")):
    table = pa.table(dict(zip(names, zip(*rows(), strict=True), strict=True)))
    pq.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def office_home(server, monkeypatch, tmp_path):
    monkeypatch.setenv("LANDA_DATA", str(tmp_path / "data"))
    server.publish("flwrlabs/office-home", {"data/train-00000-of-00001.parquet": parquet()})


def test_size_and_terms_are_shown_first_and_a_dry_run_fetches_nothing(server, tmp_path, capsys):
    path = write_sweep(tmp_path, dataset="office_home", scenarios=SCENARIO)
    assert main([str(path), "--dry-run", "--no-estimate", "--workdir", str(tmp_path / "work")]) == 0
    shown = capsys.readouterr().out
    for words in ("office_home will be fetched (", "Terms of use", "0 of 3 cells are done"):
        assert words in shown
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]

    found = resources_of(path, Terminal()).images["office_home"]
    shown = capsys.readouterr().out
    assert shown.index("non-commercial research") < shown.index("Downloading")
    assert (found.classes, len(found.images)) == (("alarm clock", "tv"), 48)
    assert "12 images of art, not 2,427" in next(data_summary.warnings(found))

    asked = len(server.requests)
    assert resources_of(path, Terminal()).images["office_home"] == found
    assert (len(server.requests), capsys.readouterr().out) == (asked, "")


@pytest.mark.parametrize(
    "layout",
    [
        "{domain}/{label}",
        "OfficeHomeDataset_10072016/{domain}/{label}",
        "sets/office-home/{lower}/images/{label}",
        "{lower}/{lower}/{label}",
    ],
)
def test_a_local_copy_in_any_common_layout_needs_no_download(server, tmp_path, layout):
    for number, (domain, label, png) in enumerate(rows()):
        lower = domain.lower().replace(" ", "-")
        folder = tmp_path / "mine" / layout.format(domain=domain, lower=lower, label=label)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.png").write_bytes(png)
    dataset = {"name": "office_home", "root": "mine"}
    found = resources_of(write_sweep(tmp_path, dataset=dataset, scenarios=SCENARIO)).images[
        "office_home"
    ]
    assert (found.classes, len(found.images), server.requests) == (("alarm clock", "tv"), 48, [])


def test_a_custom_parquet_data_set_loads_with_its_own_column_names(tmp_path):
    (tmp_path / "set.parquet").write_bytes(parquet(("style", "kind", "picture")))
    source = {"source": "set.parquet", "domain": "style", "label": "kind", "image": "picture"}
    prompts = {"art": "art of a {}", "product": "a {} for sale"}
    dataset = {"name": "mine", "parquet": source, "prompts": prompts}
    found = resources_of(write_sweep(tmp_path, dataset=dataset, scenarios="leave_one_out")).images[
        "mine"
    ]
    assert (len(found.images), list(data_summary.warnings(found))) == (24, [])


def test_a_wrong_root_is_refused_before_another_set_is_fetched(server, tmp_path):
    write_sweep(tmp_path, dataset="office_home", scenarios=SCENARIO)
    (tmp_path / "own.yaml").write_text("name: own\ndataset: {name: pacs, root: nowhere}")
    (tmp_path / "both.yaml").write_text("name: both\ninclude: [sweep.yaml, own.yaml]")
    with pytest.raises(InputError, match="there is no folder"):
        resources_of(tmp_path / "both.yaml")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("art", "classes", "standard", "warnings"),
    [(2427, 65, True, 0), (2400, 65, True, 1), (2000, 65, False, 1), (2427, 64, False, 1)],
)
def test_an_incomplete_copy_warns_and_is_standard_only_within_tolerance(
    tmp_path, art, classes, standard, warnings
):
    images = (Listed(tmp_path, "art", 0, "", "train"),) * art
    found = ImageSet(
        catalog.complete(Dataset(name="office_home")), tmp_path, ("x",) * classes, images
    )
    assert (is_standard(found), len(list(data_summary.warnings(found)))) == (standard, warnings)
