"""The files with which MLflow loads a saved model."""

import platform

import yaml

from harness.models.card import About


def mlflow_files(about: About) -> dict[str, str]:
    """Return the text of each file, by its name in the model's folder."""
    flavour = {
        "loader_module": "harness.models.pyfunc",
        "python_version": platform.python_version(),
    }
    return {"MLmodel": yaml.safe_dump({"flavors": {"python_function": flavour}})}
