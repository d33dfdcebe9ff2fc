"""The Python interface: embed, classify and run sweeps without Ray. See docs/python.md."""

from harness.api.loading import load_backbone, load_model
from harness.api.results import SweepResults
from harness.api.sweeps import run_sweep
from harness.embeddings.embedder import Embedder
from harness.errors import InputError
from harness.models.predictor import Predictor

__all__ = [
    "Embedder",
    "InputError",
    "Predictor",
    "SweepResults",
    "load_backbone",
    "load_model",
    "run_sweep",
]
