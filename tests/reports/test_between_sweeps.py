"""Tests of `harness.compare`."""

import re

import pandas as pd
import pytest
from sweeping import run_in_process, write_embedded_sweep

from harness import compare

KEYS = {"methods": ["gda", "linear_probe"], "seeds": [0, 1, 2], "whole_target": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = write_embedded_sweep(tmp_path_factory.mktemp("compared"), **KEYS)
    run_in_process(path)
    run_in_process(path, "name=untrained", "params={probe: random, probe_lr: 1e-9}")
    run_in_process(path, "name=test_part", "whole_target=false")
    run_in_process(path, "name=other", "methods=[zero_shot_generic]")
    return path.parent


def test_the_difference_is_that_of_the_results_and_changes_sign_with_the_order(folder, capsys):
    def probe(name):
        results = pd.read_csv(folder / f"reports/{name}/results.csv")
        return results.query("method == 'linear_probe' and domain == target").accuracy.mean()

    assert compare.main(["small", "untrained", f"--workdir={folder}"]) == 0
    shown = capsys.readouterr().out
    gain = float(re.search(r"small is ahead with CLIP LP \(\+([\d.]+)\)\.", shown)[1])
    assert gain == pytest.approx(probe("small") - probe("untrained"), abs=0.011)
    assert compare.main([str(folder / "runs/untrained"), str(folder / "runs/small")]) == 0
    assert f"is behind with CLIP LP (−{gain:.2f})." in capsys.readouterr().out


def test_a_sweep_does_not_differ_from_itself(folder, capsys):
    run_in_process(folder / "sweep.yaml", "name=copy")
    assert compare.main([str(folder / "sweep.yaml"), "copy", f"--workdir={folder}"]) == 0
    assert "No difference is shown." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("test_part", "different images"),
        ("other", "no finished result in common"),
        ("small", "another `name`"),
    ],
)
def test_sweeps_that_cannot_be_paired_are_refused(folder, capsys, second, message):
    assert compare.main(["small", second, f"--workdir={folder}"]) == 2
    assert message in capsys.readouterr().err
