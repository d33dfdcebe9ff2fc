"""List files as other code bases write them. The images are arbitrary bytes."""

import json

import pytest

from harness.data.collection import load_images
from harness.errors import InputError
from harness.spec.dataset import Dataset

PROMPTS = {"photo": "a photo of a {}", "sketch": "a sketch of a {}"}
CLASSES = ("horse", "dog", "cat")


def write(root, stored, listed=None, parts=("all",), number=lambda i: i % 3):
    """Write 12 images for each domain and part, and lists that give their paths as `listed`."""
    for domain in PROMPTS:
        for part in parts:
            lines = []
            for i in range(12):
                keys = {"domain": domain, "part": part, "label": CLASSES[i % 3], "i": i}
                (path := root / stored.format(**keys)).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{domain} {part} {CLASSES[i % 3]} {i}")
                lines.append(f"{(listed or stored).format(**keys)} {number(i)}\n")
            (root / f"{domain}_{part}.txt").write_text("".join(lines))
    return {part: str(root / f"{{domain}}_{part}.txt") for part in parts}


def load(root, lists, **keys):
    return load_images(Dataset(name="m", root=root, prompts=PROMPTS, lists=lists, **keys), PROMPTS)


def assert_read_correctly(found, count):
    assert len(found.images) == count
    for image in found.images:
        domain, part, label, _ = image.path.read_text().split()
        assert (image.domain, found.classes[image.label]) == (domain, label)
        assert part == "all" or (image.part == "test") == (part == "test")


@pytest.mark.parametrize(
    ("stored", "listed"),
    [
        ("{domain}/{part}_image/{i}.jpg", None),
        ("{domain}/{domain}_{part}/{i}.jpg", None),
        ("{domain}/{part}/{i}.jpg", "{i}.jpg"),
        ("{domain}_{part}/{i}.jpg", "{i}.jpg"),
        ("{domain}/{part}{i}.jpg", "/home/them/{domain}/{part}{i}.jpg"),
        ("images/{domain}{part}{i}.jpg", None),
    ],
)
def test_the_numbers_are_the_classes_of_images_in_flat_folders(tmp_path, stored, listed):
    lists = write(tmp_path, stored, listed, ("train", "test"))
    assert_read_correctly(
        load(tmp_path, lists, class_names=dict(zip("012", CLASSES, strict=True))), 48
    )


@pytest.mark.parametrize(
    "listed",
    [
        "/elsewhere/sets/d/{domain}/{label}/{i}.jpg",
        "/home/photo/test/{domain}/{label}/{i}.jpg",
        "../data/set/{domain}/{label}/{i}.jpg",
        "D:\\sets\\{domain}\\{label}\\{i}.jpg",
        "\\\\server\\share\\{domain}\\{label}\\{i}.JPG",
        "{label}/{i}.jpg",
    ],
)
def test_paths_from_another_machine_or_from_the_domains_folder_are_found(tmp_path, listed):
    lists = write(tmp_path, "{domain}/{label}/{i}.jpg", listed)
    assert_read_correctly(load(tmp_path, lists), 24)


def test_absolute_paths_that_exist_are_used_as_they_are(tmp_path):
    lists = write(tmp_path, f"{tmp_path}/.store/{{domain}}/{{label}}/{{i}}.jpg")
    (tmp_path / "empty").mkdir()
    assert_read_correctly(load(tmp_path / "empty", lists), 24)


def test_paths_that_lead_nowhere_are_blamed_and_not_the_copy(tmp_path):
    lists = write(tmp_path, "{domain}/{label}/{i}.jpg", "/sets/{domain}/{label}s/{i}.jpg")
    with pytest.raises(InputError, match=r"none of its 12 listed images is there, such as /sets/"):
        load(tmp_path, lists)


def test_the_class_folder_can_be_above_the_images_folder(tmp_path):
    assert_read_correctly(load(tmp_path, write(tmp_path, "{domain}/{label}/images/{i}.jpg")), 24)


def test_numbers_that_contradict_the_folders_are_refused_until_one_is_chosen(tmp_path):
    lists = write(tmp_path, "{domain}/{label}/{i}.jpg", number=lambda i: i % 2)
    with pytest.raises(InputError, match="2 class numbers do not agree with its 3 folders"):
        load(tmp_path, lists)
    assert_read_correctly(load(tmp_path, lists | {"labels": "folders"}), 24)
    found = load(tmp_path, lists | {"labels": "numbers"})
    assert all(image.label == int(image.path.stem) % 2 for image in found.images)


def test_folders_that_share_a_number_are_refused_until_one_is_chosen(tmp_path):
    lists = write(tmp_path, "{domain}/{label}/{i}.jpg", number=lambda i: min(i % 3, 1))
    with pytest.raises(InputError, match="`labels: numbers`"):
        load(tmp_path, lists)
    assert_read_correctly(load(tmp_path, lists | {"labels": "folders"}), 24)
    assert len(load(tmp_path, lists | {"labels": "numbers"}).classes) == 2


def test_numbers_can_pair_folders_that_domains_name_differently(tmp_path):
    lists = write(tmp_path, "{domain}/{domain}_{label}/{i}.jpg")
    with pytest.raises(InputError, match=r"`labels: numbers` under dataset\.lists"):
        load(tmp_path, lists)
    assert load(tmp_path, lists | {"labels": "numbers"}).classes == ("0", "1", "2")


def test_a_test_list_of_the_whole_domain_is_refused_with_the_way_out(tmp_path):
    whole = write(tmp_path, "{domain}/{label}/{i}.jpg")["all"]
    for domain in PROMPTS:
        lines = (tmp_path / f"{domain}_all.txt").read_text().splitlines(keepends=True)
        (tmp_path / f"{domain}_train.txt").write_text("".join(lines[:9]))
    train = whole.replace("_all.txt", "_train.txt")
    with pytest.raises(InputError, match=r"\(crossval\) list as `test`.*`whole_target: true`"):
        load(tmp_path, {"train": train, "test": whole})
    assert load(tmp_path, {"all": train}).passed_over == {
        "beside the listed images but not listed": 6
    }


def test_coops_json_gives_the_classes_and_the_split(tmp_path):
    write(tmp_path, "{domain}/{part}{i}.jpg", parts=("train", "val", "test"))
    for domain in PROMPTS:
        split = {
            part: [[f"{part}{i}.jpg", i % 3, CLASSES[i % 3]] for i in range(12)]
            for part in ("train", "val", "test")
        }
        (tmp_path / f"{domain}.json").write_text(json.dumps(split, indent=4))
    template = str(tmp_path / "{domain}.json")
    assert_read_correctly(found := load(tmp_path, {"all": template}), 72)
    assert all((i.part == "validation") == i.path.name.startswith("val") for i in found.images)
    with pytest.raises(InputError, match=r"photo\.json: is JSON, not lines"):
        load(tmp_path, {"train": template, "test": template})


@pytest.mark.parametrize(
    "text",
    ["{", "[]", '{"images": []}', '{"train": [["a.jpg"]]}', '{"train": 1}', "[" * 10**5],
    ids=range(6),
)
def test_other_json_is_refused_in_one_line(tmp_path, text):
    for domain in PROMPTS:
        (tmp_path / f"{domain}.json").write_text(text)
    with pytest.raises(InputError) as caught:
        load(tmp_path, {"all": str(tmp_path / "{domain}.json")})
    assert ["JSON" in line for line in str(caught.value).splitlines()] == [True]


def test_split_folders_inside_the_classes_are_not_the_classes_of_a_list(tmp_path):
    for domain in PROMPTS:
        names = [f"{domain}/{c}/{s}/1.jpg" for c in ("cat", "dog") for s in ("train", "test")]
        (tmp_path / f"{domain}.txt").write_text("\n".join(names))
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True)
            (tmp_path / name).write_text(name)
    assert load(tmp_path, {"all": str(tmp_path / "{domain}.txt")}).classes == ("cat", "dog")
