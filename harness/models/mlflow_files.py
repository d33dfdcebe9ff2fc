"""The files with which MLflow loads and serves a saved model.

`mlflow.pyfunc.save_model` is not used. It records the running Python and not the one that fitted
the model, and copies the current folder's uv.lock and pyproject.toml into the model's. It also
needs MLflow imported, which takes seconds.
"""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import yaml

from harness.store.files import write_atomically
from harness.store.versions import PYTHON, dependencies

MODEL, LOADER = "MLmodel", "harness.models.pyfunc"
REQUIREMENTS, PYTHON_ENV, CONDA_ENV = "requirements.txt", "python_env.yaml", "conda.yaml"
# MLflow ignores any key of `model_config` that the MLmodel file does not declare.
CONFIG = {"backbone": None, "domain": None, "method": None, "allow_paths": True}


def add_mlflow_files(folder: Path, versions: Mapping[str, str]) -> None:
    """Write the files that a model's folder lacks, for a model that was fitted with `versions`.

    Existing files are kept, since the user may have edited them for another machine.
    """
    missing = [
        name for name in (REQUIREMENTS, PYTHON_ENV, CONDA_ENV) if not (folder / name).exists()
    ]
    missing += [] if _is_usable(folder / MODEL) else [MODEL]
    files = _files(versions) if missing else {}
    for name in missing:
        write_atomically(folder / name, files[name])


def _is_usable(path: Path) -> bool:
    """Whether an MLmodel file names the loader, and declares the keys of `model_config`."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        flavour = yaml.safe_load(path.read_bytes())["flavors"]["python_function"]
        return flavour["loader_module"] == LOADER and set(CONFIG) <= set(flavour["config"])
    return False


def _files(versions: Mapping[str, str]) -> dict[str, str]:
    python = versions.get(PYTHON, platform.python_version())
    names = dict.fromkeys([*dependencies(), *versions])
    requirements = [_pinned(n, versions) for n in names if n not in (PYTHON, "landa")] + _landa()
    flavour = {
        "loader_module": LOADER,
        "python_version": python,
        "env": {"virtualenv": PYTHON_ENV, "conda": CONDA_ENV},
        "config": CONFIG,
    }
    documents = {
        MODEL: {"flavors": {"python_function": flavour}},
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


def _pinned(name: str, versions: Mapping[str, str]) -> str:
    """Require a library, in its recorded version if there is one."""
    # PyPI has no local versions, such as torch's 2.14.0+cpu.
    return f"{name}=={versions[name].partition('+')[0]}" if name in versions else name


@cache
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
