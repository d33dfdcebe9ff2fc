"""The shipped leaderboard's protocol, and the sweeps written in place that it is made of."""

import pytest
from sweeping import plan, write_method

from harness.errors import InputError
from harness.spec.filters import choose_cells
from landa import METHODS


@pytest.fixture(scope="module")
def cells():
    return [cell for cell in plan("leaderboard") if cell.keeps_model]


def by_benchmark(cells):
    found = {}
    for cell in cells:
        found.setdefault((cell.dataset, cell.backbone), []).append(cell)
    return found


def test_every_method_on_embeddings_runs_on_every_benchmark_with_the_same_parameters(cells):
    needs_more = {n for n, m in METHODS.items() if m.reads_pixels or m.reads_words}
    expected = METHODS.keys() - needs_more - {"generated_probe", "stem_original"}
    benchmarks = by_benchmark(cells)
    assert len(benchmarks) == 6 + 2 * 3
    for own in benchmarks.values():
        assert {cell.method for cell in own} >= expected
        assert {cell.target for cell in own} == set(own[0].prompts)
    assert len({(c.label, str(c.fixed), c.seeds) for c in cells}) == len({c.label for c in cells})


def test_methods_that_see_no_target_image_get_the_same_search(cells):
    searched = [c for c in cells if c.declared and not c.sees_target]
    for (_, backbone), own in by_benchmark(searched).items():
        assert len({(cell.trials, cell.rule, cell.pruned) for cell in own if cell.space}) <= 1
        tuned = {cell.label for cell in own if cell.space}
        assert tuned in ({cell.label for cell in own}, set())
        assert backbone != "SigLIP 2" or tuned <= {"linear_probe", "lads", "landa"}


def test_development_and_test_data_are_in_different_sweeps():
    for part in ("development", "prompt_learning", "test"):
        own = plan(f"leaderboard_{part}")
        found = {cell.dataset == "photo_art_50" or cell.backbone == "SigLIP 2" for cell in own}
        assert found == {part == "test"}


def test_the_methods_that_learn_prompts_are_ranked_with_the_others_on_four_sets(cells):
    for method in ("coop", "prompt_styler"):
        own = [cell for cell in cells if cell.method == method and cell.compared]
        sets = ("pacs", "aerial6", "office_caltech10", "domainnet_sample")
        assert by_benchmark(own).keys() == {(name, "RN50") for name in sets}


def test_one_entry_adds_a_method_to_every_benchmark(cells, tmp_path):
    entry = write_method(tmp_path / "mine.py")["method"]
    extended = plan("leaderboard", f"methods.mine={{method: '{entry}'}}")
    mine = choose_cells(extended, ["method=mine"], "--only")
    assert len(mine) == sum(cell.label == "gda" for cell in cells)
    on_one_set = choose_cells(extended, ["method=mine", "dataset=pacs"], "--only")
    assert {(cell.dataset, cell.trials) for cell in on_one_set} == {("pacs", 12)}


def test_a_sweep_in_place_finds_files_beside_its_own_and_is_named_in_errors(tmp_path):
    write_method(tmp_path / "beside.py")
    part = "{dataset: digits, backbones: tiny-digits, methods: {mine: {method: 'beside.py:Mine'}}}"
    (path := tmp_path / "both.yaml").write_text(f"name: both\ninclude: [quickstart, {part}]")
    assert len(plan(path)) == len(plan("quickstart")) + 4
    path.write_text(f"name: both\ninclude: [{part}, {{dataset: digits, trails: 3}}]")
    with pytest.raises(InputError, match=r"both\.yaml, include\.1: trails: .* trials"):
        plan(path)
