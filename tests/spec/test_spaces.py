"""A field's type decides how it is searched, and a faulty space stops no other method."""

import runpy

import pytest
from sweeping import run_in_process, write_embedded_sweep

from harness import sweep
from landa import contract

METHOD = """
from dataclasses import dataclass
import numpy as np
import landa
from landa import Choice, Range

@dataclass(frozen=True, kw_only=True)
class Mine(landa.Gda):
    space = {{"value": {values}}}
    value: {field}

    def __post_init__(self):
        assert {allowed}, "my own check failed"
"""


def write(folder, field, values, allowed="True"):
    (file := folder / "my_space.py").write_text(METHOD.format(**locals()))
    methods = {"mine": {"method": f"{file}:Mine"}, "gda": {}}
    return write_embedded_sweep(folder, methods=methods, trials=8), runpy.run_path(file)["Mine"]


@pytest.mark.parametrize(
    ("field", "values", "kind"),
    [
        ("float = 2.5", "Range(1, 20)", float),
        ("float | None = None", "Range(1, 20, log=True)", float),
        ("int = 2", "Range(0.5, 20.0)", int),
        ("int = 2", "Choice(tuple(np.arange(3)))", int),
    ],
)
def test_the_fields_type_decides_what_is_sampled(tmp_path, field, values, kind):
    state = run_in_process(write(tmp_path, field, values)[0]).cells["mine"]
    assert {type(trial.changed["value"]) for trial in state.search[1:]} == {kind}
    assert [trial.succeeded for trial in state.search] == [True] * 8


@pytest.mark.parametrize(
    "faulty",
    [
        ("str = 'a'", "Range(1, 20)"),
        ("int = 1", "Range(0.2, 0.8)"),
        ("float = 1.0", "Range(0.0, float('inf'))"),
        ("float = 1.0", "Choice((1.0, 'many'))"),
        ("float = 1.0", "Range(1.0, 20.0)", "self.value < 5"),
    ],
    ids=str,
)
def test_a_faulty_space_is_found_early_and_fails_only_its_own_search(tmp_path, capsys, faulty):
    path, kind = write(tmp_path, *faulty)
    cells = run_in_process(path).cells
    assert (cells["gda"].failure, len(cells["gda"].refits("tuned"))) == (None, 1)
    assert "value" in cells["mine"].failure
    assert (len(cells["mine"].refits("default")), cells["mine"].tuned) == (1, ())
    assert sweep.main([str(path), f"--workdir={tmp_path}", "--dry-run", "--no-estimate"]) == 1
    assert "methods.mine" in capsys.readouterr().out
    with pytest.raises(AssertionError, match="cannot be searched: value"):
        contract.check(kind())


def test_values_that_the_method_rejects_inside_its_range_fail_only_their_trials(tmp_path):
    path, _ = write(tmp_path, "float = 1.0", "Range(1.0, 20.0)", "not 2 < self.value < 15")
    state = run_in_process(path).cells["mine"]
    assert (state.finished, state.failure) == (True, None)
    assert any("my own check" in (trial.result.error or "") for trial in state.search)
