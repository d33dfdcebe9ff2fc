"""Language-guided multi-source domain adaptation on frozen embeddings.

On your own arrays: `fit(Landa(), sources, ...).predict(x)`. Underneath, a method takes a task
and gives a classifier: `Landa().fit(task, seed=0).predict(x)`.
"""

from landa.classifier import Classifier, Linear
from landa.fitting import fit
from landa.method import Method
from landa.methods import (
    METHODS,
    PAPER_METHODS,
    Gda,
    GeneratedProbe,
    Lads,
    Landa,
    LinearProbe,
    M3sda,
    Stem,
    WiseFt,
    ZeroShotAdapted,
    ZeroShotEnsemble,
    ZeroShotGeneric,
)
from landa.model import Model, load
from landa.space import Choice, Range
from landa.task import Source, Target, Task

__all__ = [
    "METHODS",
    "PAPER_METHODS",
    "Choice",
    "Classifier",
    "Gda",
    "GeneratedProbe",
    "Lads",
    "Landa",
    "Linear",
    "LinearProbe",
    "M3sda",
    "Method",
    "Model",
    "Range",
    "Source",
    "Stem",
    "Target",
    "Task",
    "WiseFt",
    "ZeroShotAdapted",
    "ZeroShotEnsemble",
    "ZeroShotGeneric",
    "fit",
    "load",
]
