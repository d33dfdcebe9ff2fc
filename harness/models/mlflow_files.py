"""The files with which MLflow loads and serves a saved model."""

import json
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata

import yaml

from harness.models.card import About

REQUIREMENTS, PYTHON_ENV, CONDA_ENV = "requirements.txt", "python_env.yaml", "conda.yaml"
# MLflow ignores any key of `model_config` that the MLmodel file does not declare.
CONFIG = {"backbone": None, "domain": None, "method": None, "allow_paths": True}


def mlflow_files(about: About) -> dict[str, str]:
    """Return the text of each file, by its name in the model's folder."""
    return dict(_files())


@cache
def _files() -> dict[str, str]:
    python, requirements = platform.python_version(), [*_libraries(), *_landa()]
    flavour = {
        "loader_module": "harness.models.pyfunc",
        "python_version": python,
        "env": {"virtualenv": PYTHON_ENV, "conda": CONDA_ENV},
        "config": CONFIG,
    }
    documents = {
        "MLmodel": {"flavors": {"python_function": flavour}},
        PYTHON_ENV: {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": [f"-r {REQUIREMENTS}"],
        },
        CONDA_ENV: {
            "name": "landa-model",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    files = {name: yaml.safe_dump(document) for name, document in documents.items()}
    return files | {REQUIREMENTS: "".join(f"{line}\n" for line in requirements)}


def _libraries() -> Iterator[str]:
    """Pin the installed versions of landa's dependencies, and of transformers if it is there."""
    required = [line for line in metadata.requires("landa") or [] if "extra ==" not in line]
    for name in [*(re.split(r"[^\w.-]", line)[0] for line in required), "transformers"]:
        with suppress(metadata.PackageNotFoundError):
            # PyPI has no local versions, such as torch's 2.14.0+cpu.
            yield f"{name}=={metadata.version(name).partition('+')[0]}"


def _landa() -> list[str]:
    """Require landa from the folder, wheel or repository that pip installed it from (PEP 610).

    It is never required by name alone, because a package of that name on PyPI is not this one.
    """
    # A checkout's landa.egg-info, which records no origin, can precede the installed metadata.
    for distribution in metadata.distributions(name="landa"):
        if text := distribution.read_text("direct_url.json"):
            origin = json.loads(text)
            vcs, url = origin.get("vcs_info"), origin["url"]
            return [f"landa @ {vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else f"landa @ {url}"]
    return []
