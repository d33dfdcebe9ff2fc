"""`init` reads what common tools export, and its sweep file gives the same images."""

import json
import re
import shlex
from collections import Counter
from itertools import product

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import CLASSES, DOMAINS, assert_reads, encoded, fill, mask, photograph, start
from PIL import Image


@pytest.mark.parametrize(
    ("images", "tables", "bare"),
    [
        ("images/{n}.png", "{s}.csv", False),
        ("images/{n}.png", "splits/{s}_labels.csv", True),
        ("{s}/{n}.png", "{s}.csv", True),
        ("{s}_images/{d}{c}{i}.png", "labels_{s}.tsv", True),
        ("{s}/{n}.png", "{s}/metadata.csv", True),
        ("data/{s}/{n}.png", "data/{s}/metadata.jsonl", True),
        ("{s}/{n}.png", "{s}.parquet", False),
    ],
)
def test_a_table_for_each_split_is_an_official_split(root, images, tables, bare):
    rows = fill(root, images)
    for split, own in rows.groupby("split"):
        names = own.path.str.rpartition("/")[2] if bare else own.path
        table = own[["label", "domain"]].assign(file_name=names)
        (path := root / tables.format(s=split)).parent.mkdir(exist_ok=True)
        if path.suffix == ".jsonl":
            table.to_json(path, orient="records", lines=True)
        elif path.suffix == ".parquet":
            table.to_parquet(path)
        else:
            table.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    assert_reads(start(root), rows, "domain", "split")


def test_a_table_for_each_domain_and_split_may_repeat_its_file_names(root):
    rows = fill(root, "{d}/{s}/{c}{i}.png")
    for (domain, split), own in rows.groupby(["domain", "split"]):
        table = own[["label"]].assign(file_name=own.path.str.rpartition("/")[2])
        table.to_csv(root / domain / split / "metadata.csv", index=False)
    assert_reads(start(root), rows, "domain", "split")


def test_a_competitions_test_table_without_labels_is_left_out(root):
    rows = fill(root, "{s}/{n}.png", domains=["photo"])
    train = rows[rows.split == "train"]
    train[["path", "label"]].to_csv(root / "train.csv", index=False)
    rows[rows.split == "test"][["path"]].to_csv(root / "test.csv", index=False)
    assert_reads(start(root, "--target=night"), train)


@pytest.mark.parametrize("kind", [int, float, bool])
@pytest.mark.parametrize("name", ["_classes.csv", "GroundTruth.csv"])
def test_a_column_for_each_class_gives_the_labels(root, kind, name):
    rows = fill(root, "{n}.png")
    marks = pd.get_dummies(rows.label).astype(kind).rename(columns=lambda c: f" {c}")
    pd.concat([rows.path.rename("filename"), marks, rows.domain], axis=1).to_csv(root / name)
    assert_reads(start(root), rows, "domain")


@pytest.mark.parametrize(
    "prefix", ["/data/upload/3/{id}-", "/data/local-files/?d=mine/", "s3://b/"]
)
def test_label_studios_export_finds_the_files_that_it_renamed(root, prefix):
    rows = fill(root, "images/{n}.png", domains=["photo"])
    names = [
        prefix.format(id=f"{n * 99991:08x}") + p.split("/")[1] for n, p in enumerate(rows.path)
    ]
    table = {"annotation_id": rows.index, "choice": rows.label, "id": rows.index, "image": names}
    pd.DataFrame(table).to_csv(root / "project-3-at-2026.csv", index=False)
    assert_reads(start(root, "--target=night"), rows)


@pytest.mark.parametrize(
    "layout",
    [
        "{letter}/{c}/{i}.png",
        "SUN/{letter}/{c}/{i}.png",
        "{d}/{letter}/{c}/{i}.png",
        "{s}/{letter}/{c}/{i}.png",
    ],
)
def test_classes_may_be_grouped_by_their_first_letter(root, layout):
    rows = fill(
        root, layout, domains=["photo"], classes=("abbey", "alley", "barn", "beach", "cave")
    )
    assert_reads(start(root, "--target=night"), rows)


@pytest.mark.parametrize(
    ("files", "columns"),
    [
        ("data/{s}-0000{half}-of-00002.parquet", ["label", "domain"]),
        ("data/{s}-0000{half}-of-00002.parquet", ["label"]),
        ("all.parquet", ["label"]),
        ("{d}/{s}-00000-of-00001.parquet", ["label"]),
        ("data/{d}-0000{half}-of-00002.parquet", ["label"]),
        ("all.parquet", ["label", "split"]),
        ("default/{s}/000{half}.parquet", ["label"]),
        ("x.parquet/domain={d}/part-{half}.parquet", ["label"]),
    ],
)
def test_parquet_sets_are_read_with_or_without_domains_from_any_number_of_files(
    root, files, columns
):
    groups = {}
    for d, c, i in product(DOMAINS, range(3), range(6)):
        name = files.format(d=d, s="train" if i < 4 else "test", half=i % 2)
        row = {"label": c, "domain": d, "split": "train" if i < 4 else "test"}
        image = {"bytes": encoded(photograph(f"{d}{c}{i}")), "path": None}
        groups.setdefault(name, []).append(
            {"mask": encoded(mask(i)), "image": image} | {k: row[k] for k in columns}
        )
    features = {"label": {"_type": "ClassLabel", "names": CLASSES}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    for name, rows in groups.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), root / name)
    found = start(root, "--target=night")
    assert found.classes == CLASSES
    has_domains = "domain" in columns or "{d}" in files
    expected = dict.fromkeys(DOMAINS, 18) if has_domains else {"set": 36}
    assert Counter(image.domain for image in found.images) == expected
    assert bool(found.official) == ("{s}" in files or "split" in columns)
    assert all(Image.open(image.path).mode == "RGB" for image in found.images)


def test_a_partitioned_table_of_labels_is_one_table(root):
    rows = fill(root, "images/{n}.png")
    rows.to_parquet(root / "labels.parquet", partition_cols=["domain"])
    assert_reads(start(root), rows, "domain", "split")


def test_a_very_long_cell_is_read(root):
    rows = fill(root, "{n}.png")
    rows.assign(outline="1 " * 70_000).to_csv(root / "labels.csv", index=False)
    assert_reads(start(root), rows, "domain", "split")


def test_each_layout_that_init_offers_is_accepted(root, capsys):
    fill(root, "animals/{c}/{n}.png", domains=["photo"])
    fill(root, "plants/{c}/{n}.png", domains=["sketch"], classes=("fern", "oak"))
    assert start(root, "--target=night") is None
    offers = dict(re.findall(r'(".+") if (.*)', capsys.readouterr().err))
    classes = [
        found and found.classes
        for layout in list(offers)[1:]
        for found in [start(root, "--target=night", "--layout", *shlex.split(layout))]
    ]
    assert classes == [("animals", "plants"), ("cat", "dog", "fern", "fox", "oak")]


def test_classes_in_file_names_are_read_by_the_layout_that_the_refusal_suggests(root, capsys):
    rows = fill(root, "images/{c}_{i}.png", domains=["photo"])
    assert start(root, "--target=night") is None
    [layout] = re.findall(r'--layout such as "(.+?)"', capsys.readouterr().err)
    assert_reads(start(root, "--target=night", f"--layout={layout}"), rows)


def test_init_shows_each_domains_counts_classes_and_a_path(root, capsys):
    fill(root, "{d}/{c}/{i}.png")
    start(root)
    shown = " ".join(capsys.readouterr().out.split())
    for domain in DOMAINS:
        assert re.search(
            rf"{domain} has cat \(6\), dog \(6\).*?{domain}/dog/\d\.png is “dog”", shown
        )


def test_class_folders_are_joined_with_a_table_of_the_test_images(root):
    train = fill(root, "train/{c}/{i}.png", domains=["photo"]).assign(split="train")
    test = fill(root, "test/{n}.png", domains=["sketch"]).assign(split="test")
    test[["path", "label"]].to_csv(root / "test_labels.csv", index=False)
    assert_reads(start(root, "--target=night"), pd.concat([train, test]), "split")


@pytest.mark.parametrize("images", ["{d}/{c}/{i}.png", "{s}/{n}.png"])
def test_a_split_that_only_the_table_or_its_paths_give_is_kept(root, images):
    rows = fill(root, images)
    coded = rows.assign(label=rows.label.map(CLASSES.index)) if "{c}" in images else rows
    coded.drop(columns=["split"] * ("{s}" in images)).to_csv(root / "metadata.csv", index=False)
    assert_reads(start(root), rows, "domain", "split")


@pytest.mark.parametrize("tables", ["{domain}.csv", "{domain}_{split}.csv", "lists/{split}.csv"])
def test_the_domains_come_from_the_tables_names_or_else_from_their_paths(root, tables):
    rows = fill(root, "{d}/{n}.png")
    (root / "lists").mkdir()
    for name, own in rows.groupby([tables.format(**row) for row in rows.to_dict("records")]):
        own[["path", "label"]].to_csv(root / name, index=False)
    assert_reads(start(root), rows, "domain", *["split"] * ("split" in tables))


@pytest.mark.parametrize("images", ["{n}.png", "{c}/{n}.png"])
def test_a_column_is_not_the_labels_just_because_no_other_is_left(root, images):
    rows = fill(root, images, domains=["photo"])
    is_flat = "{c}" not in images
    other = [f"A caption, {n}." if is_flat else "xy"[n % 2] for n in rows.index]
    rows[["path"]].assign(note=other).to_csv(root / "train.csv", index=False)
    found = start(root, "--target=night")
    assert (found and found.classes) == (None if is_flat else CLASSES)


@pytest.mark.parametrize("spare", ["{d}/cat/cover{i}.png", "{d}/test2/{c}/{i}.png"])
def test_an_unclear_split_is_asked_about_and_the_answer_keeps_it(root, capsys, spare):
    rows = fill(root, "{d}/{c}/{s}/{i}.png" if "cover" in spare else "{d}/{s}1/{c}/{i}.png")
    more = fill(root, spare).assign(split="test")
    assert start(root) is None
    layout = re.search(r'"(.+)" if .* are splits', capsys.readouterr().err)[1]
    expected = rows if "cover" in spare else pd.concat([rows, more])
    assert_reads(start(root, f"--layout={layout}"), expected, "domain", "split")
