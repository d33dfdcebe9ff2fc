"""Language-guided multi-source domain adaptation on frozen embeddings.

To train on your own arrays, call `fit(Landa(), sources, ...).predict(x)`. In the lower-level API, a
method takes a task and returns a classifier: `Landa().fit(task, seed=0).predict(x)`.
"""

from landa.averaging import CalibratedAverage
from landa.classifier import Classifier, Linear, Transform
from landa.experiments import Ablation, Control
from landa.fitting import fit
from landa.method import Method
from landa.methods import (
    METHODS,
    PAPER_METHODS,
    Clap,
    Coop,
    Gda,
    GeneratedProbe,
    Inmap,
    Lads,
    Landa,
    LinearProbe,
    M3sda,
    M3sdaDigits,
    Proker,
    PromptStyler,
    SourceOnlyDigits,
    Stata,
    Stem,
    StemDigits,
    StemOriginal,
    TextKernel,
    TextKernelEm,
    TipAdapter,
    Transclip,
    WiseFt,
    ZeroShotAdapted,
    ZeroShotEnsemble,
    ZeroShotGeneric,
)
from landa.model import Model, load
from landa.space import Choice, Range
from landa.task import Source, Target, Task
from landa.words import TextEncoder, Words

__all__ = [
    "METHODS",
    "PAPER_METHODS",
    "Ablation",
    "CalibratedAverage",
    "Choice",
    "Clap",
    "Classifier",
    "Control",
    "Coop",
    "Gda",
    "GeneratedProbe",
    "Inmap",
    "Lads",
    "Landa",
    "Linear",
    "LinearProbe",
    "M3sda",
    "M3sdaDigits",
    "Method",
    "Model",
    "Proker",
    "PromptStyler",
    "Range",
    "Source",
    "SourceOnlyDigits",
    "Stata",
    "Stem",
    "StemDigits",
    "StemOriginal",
    "Target",
    "Task",
    "TextEncoder",
    "TextKernel",
    "TextKernelEm",
    "TipAdapter",
    "Transclip",
    "Transform",
    "WiseFt",
    "Words",
    "ZeroShotAdapted",
    "ZeroShotEnsemble",
    "ZeroShotGeneric",
    "fit",
    "load",
]
