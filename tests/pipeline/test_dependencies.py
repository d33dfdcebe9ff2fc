"""Tests that a change reruns the cells that depend on it, and no others."""

import shutil

import pytest
from PIL import Image
from sweeping import SHORT, embed, resources_of, run_schedule, write_sweep

from harness.store.ledger import Ledger

SCENARIOS = [
    {"sources": ["printed", "coloured"], "target": "outlined"},
    {"sources": ["printed", "coloured"], "target": "handwritten"},
]
METHODS = ["zero_shot_generic", "zero_shot_adapted", "linear_probe", "lads", "landa"]
TARGETS = ["outlined", "handwritten"]


@pytest.fixture(scope="module")
def before(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("before")
    resources = resources_of(sweep_in(folder))
    run_schedule(*embed(resources, cluster), Ledger(folder / "ledger.jsonl"))
    return folder / "ledger.jsonl", resources.images["digits"]


def sweep_in(folder, **keys):
    sweep = {"scenarios": SCENARIOS, "methods": METHODS, "trials": 2, "seeds": [0], **SHORT}
    return write_sweep(folder, **sweep | keys)


@pytest.fixture
def rerun(before, tmp_path, cluster):
    """A function that returns the (target, method, stage) of the jobs that a change reruns."""

    def rerun(**keys):
        ledger = Ledger(shutil.copy(before[0], tmp_path / "ledger.jsonl"))
        schedule = run_schedule(
            *embed(resources_of(sweep_in(tmp_path, **keys)), cluster), ledger, limit=0
        )
        return {
            (state.cell.target, state.cell.label, entry.stage)
            for state in schedule.states.values()
            for entry in state.default + state.search
            if not entry.result
        }

    return rerun


def all_of(targets, methods, stages):
    return {(t, m, s) for t in targets for m in methods for s in stages}


def test_changing_a_prompt_reruns_only_the_jobs_that_read_it(rerun):
    def dataset(domain):
        return {"name": "digits", "prompts": {domain: "{}"}}

    assert rerun() == set()
    prompted = ["zero_shot_adapted", "lads", "landa"]
    assert rerun(dataset=dataset("outlined")) == (
        all_of(["outlined"], prompted, ["default"]) | all_of(["outlined"], prompted[1:], ["search"])
    )
    assert rerun(dataset=dataset("printed")) == all_of(TARGETS, prompted, ["default"]) | all_of(
        TARGETS, prompted[1:], ["search"]
    )


def test_changing_a_parameter_reruns_only_its_method(rerun):
    methods = dict.fromkeys(METHODS) | {"lads": {"params": {"lr": 0.1}}}
    assert rerun(methods=methods) == all_of(TARGETS, ["lads"], ["default", "search"])


@pytest.mark.parametrize(
    ("domain", "part", "expected"),
    [
        ("printed", "train", all_of(TARGETS, METHODS[2:], ["default", "search"])),
        ("printed", "test", all_of(TARGETS, METHODS, ["default"])),
        ("outlined", "test", all_of(["outlined"], METHODS, ["default"])),
        ("outlined", "train", set()),
    ],
)
def test_changing_an_image_reruns_only_the_jobs_that_read_it(
    before, rerun, tmp_path, domain, part, expected
):
    found = before[1]
    image = next(image for image in found.images if (image.domain, image.part) == (domain, part))
    root = shutil.copytree(found.root, tmp_path / "copy")
    Image.new("RGB", (32, 32), "navy").save(root / found.relative(image.path))
    assert rerun(dataset={"name": "digits", "root": "copy"}) == expected
