"""Aliases that keep the import paths of earlier releases working."""

import importlib
import sys

# Maps each old module to the module that now holds all of its public names.
MOVED = {
    "landa.aligning": "landa.training.aligning",
    "landa.augmenters": "landa.training.augmenters",
    "landa.distances": "landa.transport.distances",
    "landa.probe": "landa.training.probe",
    "landa.products": "landa.losses.products",
    "landa.sinkhorn": "landa.transport.sinkhorn",
    "landa.stem_losses": "landa.losses.stem",
}


def install() -> None:
    """Register each old import path as an alias of the new module."""
    for old, new in MOVED.items():
        sys.modules[old] = module = importlib.import_module(new)
        setattr(sys.modules["landa"], old.removeprefix("landa."), module)
