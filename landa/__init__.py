"""Language-guided multi-source domain adaptation on frozen embeddings.

Tensors in, a fitted classifier out: `Landa().fit(task, seed=0).predict(x)`.
"""

from landa.classifier import Classifier
from landa.method import Method
from landa.methods import METHODS, Lads, Landa, LinearProbe, ZeroShotAdapted, ZeroShotGeneric
from landa.space import Choice, Range
from landa.task import Source, Target, Task

__all__ = [
    "METHODS",
    "Choice",
    "Classifier",
    "Lads",
    "Landa",
    "LinearProbe",
    "Method",
    "Range",
    "Source",
    "Target",
    "Task",
    "ZeroShotAdapted",
    "ZeroShotGeneric",
]
