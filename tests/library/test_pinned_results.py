"""The built-in code gives the numbers that were pinned for its version."""

import json

import pytest

from harness.store import source_code
from landa import METHODS
from landa.methods import lads
from landa.training import probe
from scripts import pin_results

PINS = json.loads(pin_results.PATH.read_bytes())
PIN_AGAIN = "run python -m scripts.pin_results"


@pytest.mark.parametrize("name", pin_results.NAMES)
def test_the_numbers_change_only_with_the_version(name):
    assert PINS[name]["version"] == pin_results.version(name), PIN_AGAIN
    found = pin_results.compute(name)
    assert found.keys() == PINS[name]["numbers"].keys(), PIN_AGAIN
    changed = pin_results.differences(PINS[name]["numbers"], found)
    assert not changed, f"the results have changed: raise the version, and {PIN_AGAIN}"


def test_the_fingerprints_are_those_of_the_code():
    assert pin_results.fingerprints() == source_code.pinned()["parts"], PIN_AGAIN


@pytest.mark.parametrize(
    ("module", "loss", "name"),
    [(lads, "domain_alignment", "lads"), (probe, "cross_entropy", "linear_probe")],
)
def test_a_small_change_to_a_loss_is_noticed(monkeypatch, module, loss, name):
    original = getattr(module, loss)
    monkeypatch.setattr(module, loss, lambda *given, **named: 1.01 * original(*given, **named))
    assert "defaults" in pin_results.differences(PINS[name]["numbers"], pin_results.compute(name))


@pytest.mark.parametrize("name", METHODS)
def test_every_switch_changes_the_pinned_numbers_so_that_its_code_is_covered(name):
    numbers = PINS[name]["numbers"]
    others = {case: found for case, found in numbers.items() if "=" in case}
    defaults = dict.fromkeys(others, numbers["defaults"])
    assert pin_results.differences(defaults, others) == list(others)
