"""Every name, flag and sweep key that was public at commit 118a51a is still there.

stored/released-api.json was read from that commit's source, and is never made again. In a
signature, `=` marks a parameter that has a default. A dataclass lists only its own fields.
"""

import argparse
import importlib
import inspect
import json
import runpy
import sys
from pathlib import Path

import pytest

import landa
from harness.spec import sweep_file

RELEASED = json.loads((Path(__file__).parents[1] / "stored/released-api.json").read_bytes())


def require_old_parameters(name, function, released):
    signature = inspect.signature(function)
    before, star, after = released.removeprefix("abstract ").strip("()").partition("*")
    positional = before.replace(",", " ").split()
    variadic, *keywords = after.split(", ")
    if inspect.isfunction(function) and "self" in signature.parameters:
        positional.insert(0, "self")
    in_order = [parameter.rstrip("=") for parameter in positional]
    assert list(signature.parameters)[: len(in_order)] == in_order, name

    everything = [parameter.rstrip("=") for parameter in positional + keywords]
    required = [parameter for parameter in positional + keywords if not parameter.endswith("=")]
    try:
        signature.bind(**dict.fromkeys(everything))
        signature.bind(**dict.fromkeys(required))
        signature.bind_partial(*in_order, *(range(3) if star and variadic else ()))
    except TypeError as error:
        pytest.fail(f"{name}{released} no longer takes its old arguments: {error}")


@pytest.mark.parametrize("path", RELEASED["modules"])
def test_a_module_has_its_released_names_and_they_take_their_old_arguments(path):
    module = importlib.import_module(path)
    for name, released in RELEASED["modules"][path].items():
        if released == "attribute":  # Only an instance has it, so test_released_calls.py reads it.
            continue
        found = module
        for step in name.split("."):
            found = getattr(found, step)
        if released == "exported":
            assert name in module.__all__
        elif released == "property":
            assert not callable(found), name
        elif released != "value":
            require_old_parameters(name, found, released)


def test_a_released_module_is_an_attribute_of_its_package():
    for path in RELEASED["modules"]:
        module, (package, _, name) = importlib.import_module(path), path.rpartition(".")
        assert not package or getattr(sys.modules[package], name) is module


@pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")
@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_accepts_its_released_flags_and_requires_no_others(command, monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, *arguments):
        parse(parser, *arguments)
        sys.exit("accepted")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    everything = RELEASED["commands"][command]
    for given in (everything, [word for word in everything if not word.startswith("--")]):
        monkeypatch.setattr(sys, "argv", [command, *" ".join(given).replace("VALUE", "1").split()])
        with pytest.raises(SystemExit, match="accepted"):
            runpy.run_module(f"harness.{command}", run_name="__main__")


@pytest.mark.parametrize("section", RELEASED["keys"])
def test_a_section_of_the_sweep_file_has_its_released_keys(section):
    assert set(RELEASED["keys"][section]) <= set(getattr(sweep_file, section).model_fields)


def test_the_released_keys_of_methods_name_the_same_classes():
    for key, name in RELEASED["methods"].items():
        assert landa.METHODS[key] is getattr(landa, name)
