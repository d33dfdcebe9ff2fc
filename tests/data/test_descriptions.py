"""A written description is followed strictly, and can state any layout."""

import fnmatch
import random
from itertools import product

import pytest
from sweeping import resources_of, write_sweep
from test_layouts import PROMPTS, build, load

from harness.data.collection import load_images
from harness.data.read.templates import matcher
from harness.errors import InputError
from harness.pipeline.data_summary import describe, warnings
from harness.spec.dataset import Dataset
from harness.spec.documents import parse_document
from harness.spec.loading import validate


def rows_of(found):
    return {i.path: (found.classes[i.label], i.domain, i.part == "test") for i in found.images}


@pytest.mark.parametrize("seed", range(25))
def test_a_template_reads_back_the_fields_that_were_put_into_it(tmp_path, seed):
    draw = random.Random(seed)
    fields = draw.sample(["{domain}", "{split}", "{class}", "data", "[v1.0]"], 5)
    template = "".join(field + draw.choice(["/", "/", "=", "/x+"]) for field in fields) + "*.png"
    expected = {}
    for domain, split, label, n in product(PROMPTS, ("train", "test"), ("ox", "train"), range(3)):
        values = {"domain": domain, "split": split, "class": label}
        path = tmp_path / template.replace("*", str(n)).format(**values)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))
        expected[path] = label, domain, split == "test"
    assert rows_of(load(tmp_path, layout=template)) == expected


@pytest.mark.parametrize("seed", range(25))
def test_a_pattern_without_a_slash_matches_a_name_at_any_depth_as_the_shell_would(seed):
    draw = random.Random(seed)
    for _ in range(200):
        pattern = "".join(draw.choices("ab.?*", k=draw.randint(1, 4))).replace("**", "*a")
        steps = ["".join(draw.choices("ab.", k=draw.randint(1, 3))) for _ in range(3)]
        expected = any(fnmatch.fnmatchcase(step, pattern) for step in steps)
        assert bool(matcher([pattern]).search("/".join(steps))) == expected


def test_a_new_folder_does_not_change_what_a_description_reads(tmp_path):
    keys = {"layout": "{domain}/{split}/{class}/*", "ignore": []}
    before = load(build(tmp_path, "{domain}/{split}/{label}", ("train", "test")), **keys)
    build(tmp_path, "{domain}/{label}", classes=("cat", "fox", "owl"))
    after = load(tmp_path, **keys)
    assert (after.images, after.detected) == (before.images, None)
    assert "60 that dataset.layout does not match" in next(warnings(after))


def test_the_detected_description_is_printed_and_gives_the_same_images(tmp_path):
    build(tmp_path, "{domain}/{split}/{label}", ("train", "val", "full"))
    found = load(tmp_path)
    [line] = (line for line in describe(found) if "description" in line)
    keys = parse_document(line[line.index("{") : -1], "the report")
    assert load(tmp_path, **keys).images == found.images


def test_each_domain_can_have_its_own_root_and_several_folders_can_be_one_class(tmp_path):
    build(tmp_path, "a/Photos/{label}", classes=("River", "Pond", "Forest", "Beach"))
    build(tmp_path, "b/{label}/scans", classes=("dLake", "eWood"))
    dataset = {
        "name": "mine",
        "prompts": PROMPTS,
        "layout": [
            {"domain": "photo", "path": "a/Photos/{class}/*"},
            {"domain": "sketch", "path": f"{tmp_path}/b/?{{class}}/scans"},
        ],
        "class_names": {"River": "water", "Pond": "water", "Lake": "water", "Wood": "forest"},
        "classes": ["water", "forest"],
    }
    path = write_sweep(tmp_path, dataset=dataset, scenarios="leave_one_out")
    found = resources_of(path).images["mine"]
    assert sorted(found.classes) == ["forest", "water"]
    assert [len(found.of(domain)) for domain in PROMPTS] == [30, 20]


def test_a_file_that_two_templates_read_differently_is_refused(tmp_path):
    layout = ["{domain}/{class}/*", {"path": "{domain}/dog/0.jpg", "label": "cat"}]
    with pytest.raises(InputError, match=r"dog/0\.jpg: .* both as dog photo and as cat photo"):
        load(build(tmp_path, "{domain}/{label}"), layout=layout)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("{domain}/*", "needs {class}"),
        ("{domain}/{label}/*", "has {label}, but only"),
        ("*a*a*a*a*{class}", "over 4 wildcards"),
        ({"path": "{domain}/{class}", "domain": "photo"}, "keep one"),
    ],
)
def test_a_wrong_template_is_refused(layout, message):
    with pytest.raises(InputError, match=message):
        validate(Dataset, {"name": "mine", "layout": layout}, "")


@pytest.mark.parametrize("line", ["layout: {domain}/{class}/*", "ignore: [*_mask.png]"])
def test_a_template_without_quotes_is_explained(line):
    with pytest.raises(InputError, match="in quotes"):
        parse_document(f"dataset:\n  {line}\n", "sweep.yaml")


@pytest.mark.parametrize(
    "template", ["{domain}_{class}_*", "{class}_{domain}_*", "{domain}/{class}.*"]
)
def test_names_with_the_templates_own_separator_are_divided_at_the_known_domains(
    tmp_path, template
):
    prompts, expected = {"art": "a {}", "real_world": "one {}"}, {}
    for domain, label, n in product(prompts, ("alarm_clock", "bed"), range(3)):
        path = tmp_path / template.replace("*", f"{n}.jpg").format(
            domain=domain, **{"class": label}
        )
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(path))
        expected[path] = label.replace("_", " "), domain, False
    spec = Dataset(name="mine", root=tmp_path, layout=template, prompts=prompts)
    assert rows_of(load_images(spec, prompts)) == expected


def test_a_template_that_matches_nothing_is_warned_of(tmp_path):
    layout = ["{domain}/{class}/*", "mroe/{domain}/{class}/*"]
    assert "mroe" in next(warnings(load(build(tmp_path, "{domain}/{label}"), layout=layout)))
