"""Import paths of earlier releases, which keep working."""

import importlib
import sys

# From the old module to the one that now has all of its public names.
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
    """Make each old path name the same module object as its new path."""
    for old, new in MOVED.items():
        sys.modules[old] = module = importlib.import_module(new)
        setattr(sys.modules["landa"], old.removeprefix("landa."), module)
