"""The built-in methods, keyed by the names that sweep files use."""

from landa.method import Method
from landa.methods.clap import Clap
from landa.methods.coop import Coop
from landa.methods.digits import M3sdaDigits, SourceOnlyDigits, StemDigits
from landa.methods.gda import Gda
from landa.methods.generated_probe import GeneratedProbe
from landa.methods.inmap import Inmap
from landa.methods.lads import Lads
from landa.methods.landa import Landa
from landa.methods.linear_probe import LinearProbe
from landa.methods.m3sda import M3sda
from landa.methods.proker import Proker
from landa.methods.prompt_styler import PromptStyler
from landa.methods.stata import Stata
from landa.methods.stem import Stem
from landa.methods.stem_original import StemOriginal
from landa.methods.text_kernel import TextKernel
from landa.methods.text_kernel_em import TextKernelEm
from landa.methods.tip_adapter import TipAdapter
from landa.methods.transclip import Transclip
from landa.methods.wise_ft import WiseFt
from landa.methods.zero_shot import ZeroShotAdapted, ZeroShotEnsemble, ZeroShotGeneric

METHODS: dict[str, type[Method]] = {
    "zero_shot_generic": ZeroShotGeneric,
    "zero_shot_adapted": ZeroShotAdapted,
    "zero_shot_ensemble": ZeroShotEnsemble,
    "linear_probe": LinearProbe,
    "wise_ft": WiseFt,
    "gda": Gda,
    "generated_probe": GeneratedProbe,
    "lads": Lads,
    "landa": Landa,
    "text_kernel": TextKernel,
    "text_kernel_em": TextKernelEm,
    "prompt_styler": PromptStyler,
    "coop": Coop,
    "tip_adapter": TipAdapter,
    "proker": Proker,
    "clap": Clap,
    "transclip": Transclip,
    "stata": Stata,
    "inmap": Inmap,
    "stem": Stem,
    "stem_original": StemOriginal,
    "m3sda": M3sda,
    "source_only_digits": SourceOnlyDigits,
    "stem_digits": StemDigits,
    "m3sda_digits": M3sdaDigits,
}
# The methods that appear in every table of the LanDA paper. A sweep runs these by default.
PAPER_METHODS = ("zero_shot_generic", "zero_shot_adapted", "linear_probe", "lads", "landa")
# The method that a report's verdict is about, unless the sweep file names another.
MAIN_METHOD = "landa"

__all__ = [
    "MAIN_METHOD",
    "METHODS",
    "PAPER_METHODS",
    "Clap",
    "Coop",
    "Gda",
    "GeneratedProbe",
    "Inmap",
    "Lads",
    "Landa",
    "LinearProbe",
    "M3sda",
    "M3sdaDigits",
    "Proker",
    "PromptStyler",
    "SourceOnlyDigits",
    "Stata",
    "Stem",
    "StemDigits",
    "StemOriginal",
    "TextKernel",
    "TextKernelEm",
    "TipAdapter",
    "Transclip",
    "WiseFt",
    "ZeroShotAdapted",
    "ZeroShotEnsemble",
    "ZeroShotGeneric",
]
