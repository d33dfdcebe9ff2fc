"""Saying how to install an optional dependency that is missing."""

import shlex
import sys
from importlib import metadata
from importlib.util import find_spec

from harness.errors import InputError

MODULES = {"transformers": ("transformers",), "generate": ("diffusers", "transformers")}


def require_extra(extra: str, purpose: str) -> None:
    """Raise unless the packages of one of landa's extras are installed.

    The command names them, and not `landa[extra]`, so that it works outside a checkout.
    """
    if missing := [module for module in MODULES[extra] if not find_spec(module)]:
        lines = (line.partition(";") for line in metadata.requires("landa") or ())
        wanted = [own for own, _, marker in lines if marker.endswith(f'"{extra}"')]
        command = shlex.join([sys.executable, "-m", "pip", "install", *wanted])
        raise InputError(f"{purpose} needs {' and '.join(missing)}. Install it with: {command}")
