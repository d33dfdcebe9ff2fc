"""The commands, flags, sweep keys and library names in the released manual are still accepted."""

import argparse
import runpy
import sys
from operator import attrgetter

import pytest

import landa
import landa.contract
from harness.spec import dataset, sweep_file

SWEEP = "SWEEP --workdir=1 --set=1"
CLUSTER = f"{SWEEP} --workers=1 --address=1 --wait=1"
MODEL = "MODEL IMAGES --no-cache --backbone=1 --method=1"
COMMANDS = {
    "sweep": f"{CLUSTER} --only=1 --time-budget=1h --rerun=1 --dry-run --no-estimate",
    "report": f"{SWEEP} --optuna",
    "status": SWEEP,
    "init": "FOLDER --target=1 --prompt=1 --backbone=1 --output=1 --table=1 --column=path=a",
    "predict": f"{MODEL} --accuracy --top-k=1 --min-probability=1 --domain=1",
    "adapt": f"{MODEL} --output=1",
    "trial": f"{SWEEP} --method=1 --target=1 --backbone=1 --trial=1",
    "generate": f"{CLUSTER} --dry-run",
    "embed": CLUSTER,
    "compare": "FIRST SECOND --workdir=1",
}
KEYS = {
    "SweepFile": """name note dataset scenarios backbones methods params trials seeds selection
        window sampler pruner whole_target shots calibrate compare main_comparisons controls
        unrelated_prompt figures device precision trials_per_gpu trial_timeout""",
    "IncludeFile": "name include",
    "Dataset": """name root parquet embeddings prompts lists table classes class_names split_seed
        official_split""",
    "Lists": "train test all labels",
    "Parquet": "source image label domain split",
    "Table": "source path label domain split splits",
    "Backbone": "model name resize note copy_of",
    "Scenario": "sources target backbones",
    "MethodEntry": "method params search compared curves generated",
    "Generated": "folder generator model size steps per_pair seed strength guidance clip lr",
    "Interval": "low high log",
}
METHODS = """zero_shot_generic zero_shot_adapted zero_shot_ensemble linear_probe wise_ft gda
    generated_probe lads landa text_kernel text_kernel_em stem stem_original m3sda
    source_only_digits stem_digits m3sda_digits"""
LIBRARY = """fit load Model Method Task Classifier Linear Transform Range Choice Control Ablation
    contract.check experiments.UNRELATED_PROMPT pixels.to_values
    losses.domain_alignment losses.class_alignment losses.stem.domain_loss losses.stem.teacher
    losses.stem.mimic_loss losses.stem.entropy losses.stem.virtual_adversarial_loss
    losses.stem.discriminator_loss losses.stem.confusion_loss
    transport.Cost transport.distribution_consistency transport.distances.wasserstein
    transport.distances.bound_term transport.distances.source_weights
    training.probe.probe_loss training.aligning.expert_loss training.kernel.kernel
    training.kernel.whitening training.kernel.ridge_weights
    methods.landa.Landa.objective methods.landa.Aggregated
    methods.m3sda.moment_distance methods.text_kernel.residuals methods.text_kernel.CorrectedText"""


@pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_accepts_its_released_flags_and_requires_no_others(command, monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, *arguments):
        parse(parser, *arguments)
        sys.exit("accepted")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    everything = COMMANDS[command].split()
    for given in (everything, [word for word in everything if not word.startswith("--")]):
        monkeypatch.setattr(sys, "argv", [command, *given])
        with pytest.raises(SystemExit, match="accepted"):
            runpy.run_module(f"harness.{command}", run_name="__main__")


@pytest.mark.parametrize("section", KEYS)
def test_a_section_of_the_sweep_file_has_its_released_keys(section):
    kind = getattr(sweep_file, section, None) or getattr(dataset, section)
    assert set(KEYS[section].split()) <= kind.model_fields.keys()


def test_the_library_has_its_released_methods_and_names():
    for key in METHODS.split():
        class_name = "".join(word.capitalize() for word in key.split("_"))
        assert landa.METHODS[key] is getattr(landa, class_name)
    assert all(attrgetter(*LIBRARY.split())(landa))
