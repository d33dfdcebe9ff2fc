"""Language-guided multi-source domain adaptation on frozen embeddings.

To train on your own arrays, call `fit(Landa(), sources, ...).predict(x)`. In the lower-level API, a
method takes a task and returns a classifier: `Landa().fit(task, seed=0).predict(x)`.
"""

from landa.classifier import Classifier, Linear, Transform
from landa.experiments import Ablation, Control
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
    M3sdaDigits,
    SourceOnlyDigits,
    Stem,
    StemDigits,
    StemOriginal,
    TextKernel,
    TextKernelEm,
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
    "Ablation",
    "Choice",
    "Classifier",
    "Control",
    "Gda",
    "GeneratedProbe",
    "Lads",
    "Landa",
    "Linear",
    "LinearProbe",
    "M3sda",
    "M3sdaDigits",
    "Method",
    "Model",
    "Range",
    "Source",
    "SourceOnlyDigits",
    "Stem",
    "StemDigits",
    "StemOriginal",
    "Target",
    "Task",
    "TextKernel",
    "TextKernelEm",
    "Transform",
    "WiseFt",
    "ZeroShotAdapted",
    "ZeroShotEnsemble",
    "ZeroShotGeneric",
    "fit",
    "load",
]
