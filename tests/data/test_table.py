"""Tables of labels. The images are arbitrary bytes."""

import csv
import io
import json
import os
import random
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sweeping import write_sweep

from harness.data import catalog
from harness.data.collection import load_images
from harness.data.read.sheets import MAX_TEXT_BYTES
from harness.data.read.tables import open_table, read_rows
from harness.errors import InputError
from harness.pipeline.data_summary import describe, warnings
from harness.spec.dataset import Dataset, Table
from harness.spec.loading import validate

PROMPTS = {"day": "a photo of a {}", "night": "a photo of a {} at night"}
HEADER = ("path", "label", "domain", "split")
ROWS = [
    (
        f"images/é{i}.jpg",
        ("café", "NA")[i % 2],
        ("day", "night")[i // 2 % 2],
        ("train", "test")[i // 16],
    )
    for i in range(24)
]


def as_csv(rows, **options):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


CLEAN = as_csv([HEADER, *ROWS])


@pytest.fixture
def root(tmp_path):
    (tmp_path / "images").mkdir()
    for path, *_ in ROWS:
        (tmp_path / path).write_text(path, encoding="utf-8")
    return tmp_path


def load(root, content=CLEAN, name="labels.csv", needed=PROMPTS, prompts=PROMPTS, **keys):
    if content is not None:
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = {"source": name, **keys} if keys else name
    spec = validate(Dataset, {"name": "m", "table": table, "prompts": prompts}, "", root)
    return load_images(catalog.complete(spec), needed, set(prompts) - set(needed))


def rows_of(found):
    return sorted(
        (
            found.relative(i.path),
            found.classes[i.label],
            i.domain,
            i.part.replace("validation", "train"),
        )
        for i in found.images
    )


EXPECTED = sorted((path, label.lower(), *rest) for path, label, *rest in ROWS)
SAVED = {
    "clean": CLEAN,
    "excel": "\ufeff" + as_csv([HEADER, *ROWS], delimiter=";", lineterminator="\r\n") + ";;;\r\n",
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t", lineterminator="\r"),
    "quoted": as_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace(",", ", "),
    "titled": "sep=,\nMy labels, second try\n\n" + CLEAN,
    "headers": CLEAN.replace("path,label,domain", "Path ,LABEL, Domain"),
    "index": as_csv([("", *HEADER[::-1]), *((n, *row[::-1]) for n, row in enumerate(ROWS))]),
    "typed": CLEAN.replace("café,day,train", " Café. ,DAY,Training", 1).replace("\n", "\n \n"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "windows-paths": CLEAN.replace("images/", "C:\\Users\\me\\images\\"),
    "two-machines": CLEAN.replace("images/", "/mnt/a/images/", 23).replace("/a/", "/b/c/", 9),
    "urls": CLEAN.replace("images/é", "https://example.org/images/%C3%A9"),
    "wrapped-header": CLEAN.replace("\n", ",\n").replace("split,", 'split,"Who\nchecked"'),
    "empty-columns": CLEAN.replace("train\n", "train" + "," * 30 + "\n"),
    "bare-ids": CLEAN.replace("images/", "").replace(".jpg", ""),
    "fenced": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,24,,\n",
    "repeated-row": CLEAN + CLEAN.splitlines()[1],
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_labels_and_the_split(root, form):
    found = load(root, SAVED[form])
    assert rows_of(found) == EXPECTED
    assert "split by its table." in next(describe(found))
    doubt, *others = (line for line in warnings(found) if "read as one class" not in line)
    assert "may mean no label: NA (12 rows)" in doubt
    assert (others, found.passed_over) == ([], {})


def test_parquet_gives_the_same_with_its_class_labels_and_categories(root):
    paths, labels, domains, splits = map(list, zip(*ROWS, strict=True))
    columns = [
        paths,
        [int(n == "NA") for n in labels],
        pa.array(domains).dictionary_encode(),
        splits,
    ]
    features = {"label": {"_type": "ClassLabel", "names": ["café", "NA"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, HEADER, metadata=metadata), root / "labels.parquet")
    assert rows_of(load(root, None, "labels.parquet")) == EXPECTED
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        load(root, CLEAN, "labels.parquet")


def test_a_table_is_split_as_the_same_images_in_folders_are(tmp_path):
    rows = [(f"{d}/{c}/{i}.jpg", c) for d in PROMPTS for c in ("cat", "dog") for i in range(9)]
    for path, _ in rows:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path)
    folders = load_images(Dataset(name="m", root=tmp_path, prompts=PROMPTS), PROMPTS)
    assert load(tmp_path, as_csv([HEADER[:2], *rows[::-1]])).images == folders.images


def test_a_competitions_flat_folder_is_the_only_source(tmp_path):
    for part in ("train", "test"):
        (tmp_path / part).mkdir()
        for i in range(11):
            (tmp_path / part / f"{i:03}.jpg").write_text(f"{part}{i}")
    text = as_csv([("id", "breed"), *((f"{i:03}", ("pug", "lab")[i % 2]) for i in range(10))])
    found = load(tmp_path, text, "train.csv", ["day"], path="id", label="breed")
    assert {(i.domain, i.path.parent.name) for i in found.images} == {("day", "train")}
    assert (len(found.images), found.absent, sum(found.passed_over.values())) == (10, ("night",), 1)
    with pytest.raises(InputError, match=r"000, are in test and in train.*`folder: "):
        load(tmp_path, text, "labels.csv", ["day"], path="id", label="breed")
    chosen = load(tmp_path, None, "labels.csv", ["day"], path="id", label="breed", folder="train")
    assert chosen.images == found.images
    with pytest.raises(InputError, match="of one source, but the sweep needs day, night"):
        load(tmp_path, text, "train.csv", path="id", label="breed")


def test_a_template_builds_paths_and_numbers_name_domains_and_splits(tmp_path):
    rows = [(f"00{i % 3}", i, i % 2, i // 2 % 3, int(i >= 18)) for i in range(24)]
    for patient, x, *_ in rows:
        (tmp_path / f"p_{patient}").mkdir(exist_ok=True)
        (tmp_path / f"p_{patient}/{x}_{x}.png").write_text(str(x))
    text = as_csv([("patient", "x", "tumor", "center", "split"), *rows])
    keys = {"path": "p_{patient}/{x}_{row}.png", "label": "tumor", "domain": "center"}
    prompts = {"0": "a {}", "1": "one {}"}
    with pytest.raises(InputError, match=r"`splits: \{0: train"):  # They could be folds.
        load(tmp_path, text, needed=prompts, prompts=prompts, **keys)
    found = load(
        tmp_path, text, needed=prompts, prompts=prompts, splits={"0": "train", "1": "test"}, **keys
    )
    assert sorted(i.path.name for i in found.images if i.part == "test") == [
        f"{x}_{x}.png" for x in range(18, 22)
    ]
    assert any("8 of domains that have no prompt (2)" in line for line in warnings(found))


def test_other_values_of_the_split_column_must_be_explained(root):
    text = CLEAN.replace("train", "1").replace("test", "0").replace("night,1", "night,x", 1)
    with pytest.raises(InputError, match=r"row 4: the column split has x \(1 of 24.*`splits: "):
        load(root, text)
    found = load(root, text, splits={"1": "train", "0": "test", "x": None})
    assert rows_of(found) == [row for row in EXPECTED if row[0] != "images/é2.jpg"]
    assert any("1 of no part of the split" in line for line in warnings(found))
    assert not load(root, text, split=None).official


def test_rows_without_a_label_or_with_an_unknown_domain_are_counted(root):
    found = load(root, CLEAN.replace("café", "", 1).replace("night", "nihgt", 1))
    left_out = list(warnings(found))[-1]
    assert "1 with no label or several, 1 of domains that have no prompt (nihgt)" in left_out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (as_csv([HEADER]), "has no rows"),
        (CLEAN.replace("label", "kind"), "no column label; .* are path, kind, domain"),
        (CLEAN.replace("day", "noon"), r"(?s)no labelled image of day.*\(noon\)"),
        (CLEAN.replace("split", "label"), "has 2 columns named label"),
        (CLEAN.replace("domain", "time"), "write `domain: time`"),
        (CLEAN.replace("café", "").replace("NA", ""), "the column label has no values"),
        (CLEAN.replace("NA", "cat, big", 1), "row 3: has more cells than there are columns"),
        (CLEAN.replace("NA", '"NA', 1), "row 3: .* needs quotes"),
        (CLEAN.replace("NA", "NA\0", 1), "row 3: is not UTF-8 text"),
        (CLEAN.replace("NA", "NA\x07", 1), "row 3: .* has a control character"),
        (CLEAN.replace("images/é1.jpg", ""), "row 3: has the label NA but no path"),
        (CLEAN + "images/é0.jpg,NA,day,train", "rows 2 and 26 give images/é0.jpg different"),
        (CLEAN.replace(".jpg", "x.jpg"), "none of its 12 listed images is there"),
        (CLEAN.encode("cp1252"), "save it as CSV UTF-8"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
    ids=range(16),
)
def test_a_bad_table_is_refused_with_its_cause(root, content, message):
    with pytest.raises(InputError, match=message):
        load(root, content, needed=["day"])


def test_a_workbook_a_missing_file_and_an_oversized_one_are_refused(root):
    with pytest.raises(InputError, match="is a workbook"):
        load(root, b"PK", "labels.xlsx")
    with pytest.raises(InputError, match="No such file"):
        load(root, None)
    (root / "labels.csv").touch()
    os.truncate(root / "labels.csv", MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="over 500,000,000 bytes"):
        load(root, None)


@pytest.mark.parametrize("seed", range(20))
def test_cells_come_back_as_they_were_written(tmp_path, seed):
    draw = random.Random(seed)
    words = [
        "007",
        "null",
        "a,b",
        "a;b",
        'say "x"',
        "a|b",
        "猫",
        "=1+1",
        "#1",
        "{y}",
        "1e3",
        "it's",
    ]
    rows = [tuple(" ".join(draw.choices(words, k=2)) for _ in HEADER) for _ in range(30)]
    options = {
        "delimiter": draw.choice(",;\t|"),
        "lineterminator": draw.choice(["\n", "\r\n", "\r"]),
        "quoting": draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    }
    content = as_csv([HEADER, *rows], **options).encode(draw.choice(["utf-8", "utf-8-sig"]))
    (path := tmp_path / "labels.csv").write_bytes(content)
    table = Table(source=path)
    assert read_rows(open_table(table), table) == [(n, *row) for n, row in enumerate(rows, 2)]


def test_numbers_match_in_any_notation_and_marks_for_missing_values_are_not_classes(root):
    text = CLEAN.replace("café", "1001").replace("NA", "2")
    for written in ("1001.0", "1.001e+03", "1 001", "#N/A", "#DIV/0!", "NA"):
        text = text.replace(",1001,", f",{written},", 1)
    found = load(root, text)
    assert found.classes == ("1001", "2")
    assert load(root, CLEAN.replace("café", '"2,000"').replace("NA", "2")).classes == ("2", "2,000")
    assert len(found.images) == 21


def test_paths_with_accents_are_found_in_an_ascii_locale(root, command):
    (root / "labels.csv").write_text(CLEAN, encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    dataset = {"name": "m", "table": "labels.csv", "prompts": PROMPTS}
    path = write_sweep(root, dataset=dataset, scenarios="leave_one_out", methods=["gda"], trials=1)
    done = command("sweep", path, "--dry-run", "--no-estimate", cwd=root, env=locale)
    assert "24 images of 2 classes" in done.stdout, done.stderr


def relabelled(labels):
    return as_csv(
        [HEADER, *((p, labels[n % len(labels)], *r) for n, (p, _, *r) in enumerate(ROWS))]
    )


def test_labels_that_differ_only_in_case_are_merged_with_a_warning(root):
    found = load(root, relabelled(["a", "A", "b"]))
    assert len(found.classes) == 2
    assert any("read as one class: A = a" in line for line in warnings(found))


def test_a_mark_among_numbers_is_no_label_unless_it_is_named_as_a_class(root):
    found = load(root, relabelled(["1", "2", "none"]))
    assert found.classes == ("1", "2")
    assert any("read as no label: none (8 rows)" in line for line in warnings(found))
    spec = found.spec.model_copy(update={"class_names": {"none": "healthy"}})
    assert "healthy" in load_images(spec, PROMPTS).classes


def test_a_domain_whose_split_cells_are_all_blank_is_split_by_the_seed(root):
    rows = [(*row[:3], row[3] * (row[2] == "day")) for row in ROWS]
    found = load(root, as_csv([HEADER, *rows]))
    assert (len(found.images), found.official) == (24, {"day"})


def test_other_encodings_are_refused_only_in_the_columns_that_are_used(root):
    lines = [line + b",Z\xfcrich" for line in CLEAN.encode().splitlines()]
    assert rows_of(load(root, b"\n".join(lines))) == EXPECTED
    with pytest.raises(InputError, match=r"row 2: .* is not UTF-8"):
        load(root, CLEAN.encode("cp1252"))


@pytest.mark.parametrize("folders", [["scans"], ["train", "test"], ["batch_1", "more/batch_2"]])
def test_bare_file_names_are_found_in_any_folders(tmp_path, folders):
    rows = [(f"{n}.jpg", *row[1:]) for n, row in enumerate(ROWS)]
    for n, (name, *_) in enumerate(rows):
        (folder := tmp_path / folders[n % len(folders)]).mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    found = load(tmp_path, as_csv([HEADER, *rows]), name="latest.csv")
    assert (len(found.images), found.skipped) == (24, ())


@pytest.mark.parametrize("marks", [("1", "0"), ("1.0E0", "0e0"), ("TRUE", ""), ("１", "０")])
def test_a_column_for_each_class_may_be_marked_in_any_notation(root, marks):
    rows = [(path, *marks[:: 1 if label == "café" else -1], *rest) for path, label, *rest in ROWS]
    text = as_csv([("path", "café", "NA", "domain", "split"), *rows])
    assert rows_of(load(root, text, label=["café", "NA"])) == EXPECTED
