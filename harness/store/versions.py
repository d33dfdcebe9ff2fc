"""The versions of Python and the libraries, which are recorded with each result."""

import platform
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata

PYTHON = "python"
# The libraries that reports and MLflow runs name. A saved model's requirements have all of them.
MAIN_LIBRARIES = ("landa", "torch", "open_clip_torch", "POT", "optuna", "ray", "mlflow", "numpy")


def dependencies() -> list[str]:
    """Return the names of the libraries that landa requires."""
    required = (line for line in metadata.requires("landa") or [] if "extra ==" not in line)
    return [re.split(r"[^\w.-]", line)[0] for line in required]


def installed_versions() -> dict[str, str]:
    """Return the versions of Python, of landa and its dependencies, and of transformers if any."""
    versions = {PYTHON: platform.python_version()}
    for name in ("landa", *dependencies(), "transformers"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def main_versions(records: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Return each main library's versions in `records`, such as "2.14.1 and 2.15.0"."""
    found = {name: dict[str, None]() for name in MAIN_LIBRARIES}
    for record in records:
        for name in found.keys() & record.keys():
            found[name][record[name]] = None
    return {name: " and ".join(sorted(own)) for name, own in found.items() if own}
