"""The commented starter sweep file that `landa init` writes."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from textwrap import indent

import yaml

from harness.data.built_in import CATALOG
from harness.data.detect.proposal import Proposal
from harness.pipeline.data_summary import description
from harness.spec.dataset import Dataset
from harness.spec.sweep_file import Backbone

_TEMPLATE = """\
# yaml-language-server: $schema={schema}
name: {name}

dataset:
  name: {dataset}
  # Where the images and their labels are. docs/data.md explains these keys.
{description}
  # Describe each domain's look in your own words, with {{}} for the class. These prompts were
  # guessed from their names. A domain can have a list of prompts. A target needs no images.
  prompts:
{prompts}
  # The name of a class in prompts, if its folder's name or its label is not suitable:
  # class_names: {{n0212: "tabby cat"}}

{scenarios}

# Or ViT-L/14, which is more accurate and about five times as slow, or any open_clip model.
backbones: [{backbone}]

# The recommended model averages these methods. docs/methods.md lists all that there are.
methods:
  linear_probe: {{}}
{methods}
# These give a first model quickly. You can raise them later: finished work is kept.
trials: 1  # only the defaults. With 20, each method's parameters are searched on the sources
pruner: halving  # in a search, a trial stops when its first held-out sources score badly
seeds: [0]  # to tell whether one method beats another on a target, give [0, 1, 2]
"""
_METHODS_NEEDING_TEXT = """\
  zero_shot_ensemble: {}  # the class names in 80 prompts
  zero_shot_adapted: {}  # the class names in the target's prompt
  wise_ft: {}
  text_kernel: {}  # zero-shot, corrected on the sources
  landa: {}
  # zero_shot_generic: {}  # the class names alone
  # gda: {}
  # proker: {}
  # lads: {}
"""


def sweep_text(
    path: Path, proposal: Proposal, prompts: Mapping[str, str], target: str | None, backbone: str
) -> str:
    """Return the text of a sweep file that will be saved at `path`.

    Without a `target`, the targets are the domains that have only test images, if there are any.
    Otherwise, each domain is the target in turn.
    """
    name = re.sub(r"[^\w +-]", "_", path.stem).strip(" +-")[:90] or "my_sweep"
    test_only = [domain for domain, is_trained in proposal.domains.items() if not is_trained]
    targets = [target] if target else test_only
    sources = ", ".join(_quoted(d) for d in prompts if d not in (*targets, *test_only))
    scenarios = (
        "scenarios:\n"
        + "".join(f"  - {{sources: [{sources}], target: {_quoted(one)}}}\n" for one in targets)
        + "whole_target: true  # all target images, now or added later, are used for testing"
        if targets
        else "# Each domain is the target in turn. For a domain of which you have no images, add\n"
        f"# its prompt above, and write: scenarios: [{{sources: [{sources}], target: ITS_NAME}}]\n"
        "scenarios: leave_one_out"
    )
    return _TEMPLATE.format(
        schema=Path(str(files("harness.shipped")), "sweep.schema.json").as_uri(),
        name=_quoted(name),
        dataset=_quoted(f"my_{name}" if name in CATALOG else name),
        description=description_text(proposal.spec, path),
        prompts="\n".join(f"    {_quoted(d)}: {_quoted(p)}" for d, p in prompts.items()),
        scenarios=scenarios,
        backbone=_quoted(backbone),
        methods=_METHODS_NEEDING_TEXT if Backbone(model=backbone).has_text else "",
    )


def description_text(spec: Dataset, sweep_file: Path) -> str:
    """Write a description's keys. Paths are relative if they are in the sweep file's folder."""
    keys = description(spec, sweep_file.parent.resolve(), with_root=True)
    keys |= {"ignore": keys.get("ignore", [])} if spec.layout else {}
    text = yaml.safe_dump(
        keys, default_flow_style=None, sort_keys=False, allow_unicode=True, width=98
    )
    return indent(text, "  ").rstrip()


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w/-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())
