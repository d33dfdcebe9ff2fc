"""The commented starter sweep file that `harness.init` writes."""

import json
import os
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from harness.data.catalog import CATALOG
from harness.data.names import as_words, normalise_name
from harness.schema.sweep_file import TIMM

_TEMPLATE = """\
# yaml-language-server: $schema={schema}
name: {name}

dataset:
  name: {dataset}
  root: {root}  # <domain>/<class>/<image>
  # Describe each domain's look in your own words, with {{}} for the class. These prompts were
  # guessed from the folder names. A domain can have a list of prompts. A target needs no images.
  prompts:
{prompts}
  # The name of a class in prompts, if its folder's name is not suitable:
  # class_names: {{{example}: "better words"}}

{scenarios}

# Or ViT-L/14, which is more accurate and about five times as slow, or any open_clip model.
backbones: [{backbone}]

methods:  # docs/methods.md lists all methods and their parameters
  linear_probe: {{}}
{methods}
trials: 6  # per method, scored on the sources. You can raise it later: finished work is kept
seeds: [0, 1, 2]
"""
_METHODS_NEEDING_TEXT = """\
  zero_shot_generic: {}  # the class names alone
  zero_shot_adapted: {}  # the class names in the target's prompt
  wise_ft: {}
  gda: {}
  lads: {}
  landa: {}
"""


def guess_prompt(domain: str) -> str:
    """Return the built-in prompt of a domain with this name, or else make one from the name."""
    known = {
        normalise_name(d): p
        for name in ("domainnet", "pacs")
        for d, p in CATALOG[name].prompts.items()
    }
    words = as_words(domain)
    return known.get(
        normalise_name(domain), f"a{'n' * (words[:1] in 'aeiou')} {words} photo of a {{}}"
    )


def sweep_text(
    path: Path,
    root: Path,
    prompts: Mapping[str, str],
    target: str | None,
    backbone: str,
    example: str,
) -> str:
    """Return the text of a sweep file that will be saved at `path`.

    Without a `target`, each domain is the target in turn.
    """
    name = re.sub(r"[^\w +-]", "_", path.stem).strip(" +-")[:90] or "my_sweep"
    sources = ", ".join(_quoted(domain) for domain in prompts if domain != target)
    scenarios = (
        f"scenarios:\n  - {{sources: [{sources}], target: {_quoted(target)}}}\n"
        "whole_target: true  # all target images, now or added later, are used for testing"
        if target
        else "# Each domain is the target in turn. For a domain of which you have no images, add\n"
        f"# its prompt above, and write: scenarios: [{{sources: [{sources}], target: ITS_NAME}}]\n"
        "scenarios: leave_one_out"
    )
    relative = root.is_relative_to(path.parent.resolve())
    return _TEMPLATE.format(
        schema=Path(str(files("harness.shipped")), "sweep.schema.json").as_uri(),
        name=_quoted(name),
        dataset=_quoted(f"my_{name}" if name in CATALOG else name),
        root=_quoted(os.path.relpath(root, path.parent.resolve()) if relative else str(root)),
        prompts="\n".join(f"    {_quoted(d)}: {_quoted(p)}" for d, p in prompts.items()),
        example=_quoted(example),
        scenarios=scenarios,
        backbone=_quoted(backbone),
        methods="" if backbone.startswith(TIMM) else _METHODS_NEEDING_TEXT,
    )


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w/-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())
