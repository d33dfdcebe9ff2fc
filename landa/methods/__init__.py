"""The methods, by the names that sweep files use."""

from landa.method import Method
from landa.methods.lads import Lads
from landa.methods.landa import Landa
from landa.methods.linear_probe import LinearProbe
from landa.methods.zero_shot import ZeroShotAdapted, ZeroShotGeneric

METHODS: dict[str, type[Method]] = {
    "zero_shot_generic": ZeroShotGeneric,
    "zero_shot_adapted": ZeroShotAdapted,
    "linear_probe": LinearProbe,
    "lads": Lads,
    "landa": Landa,
}

__all__ = ["METHODS", "Lads", "Landa", "LinearProbe", "ZeroShotAdapted", "ZeroShotGeneric"]
