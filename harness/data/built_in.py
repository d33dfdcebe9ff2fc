"""The built-in data sets, which built_in.yaml lists."""

from importlib.resources import files

import yaml

from harness import demo
from harness.spec.dataset import Files, Parquet
from harness.store.records import FrozenModel, Params


class BuiltIn(FrozenModel):
    prompts: dict[str, str]
    credit: str
    terms: str = ""  # terms of use, shown before a download
    counts: dict[str, int] = {}  # images per domain in a complete copy
    class_count: int = 0
    classes: list[str] | None = None  # set if this is a subset of a larger data set
    words: dict[str, str] = {}  # for the class folders whose names would be divided wrongly
    parquet: Parquet | None = None
    obtain: str = ""  # where to get it, if it is not downloaded
    layout: list[Files] | None = None  # if it cannot be detected
    # Whether a data set of this name that has embeddings, or other domains, is the user's own.
    yields_name: bool = False
    domainnet: bool = False  # whether it uses DomainNet's images, split by list files
    published: dict[str, Params] = {}  # by method: those that differ from its defaults


_LISTED = yaml.safe_load(files("harness.data").joinpath("built_in.yaml").read_bytes())
CATALOG = {name: BuiltIn(**keys) for name, keys in _LISTED.items()}
CATALOG["digits"] = BuiltIn(
    prompts=demo.PROMPTS,
    credit="The handwritten digits are scikit-learn's copy of Alpaydin and Kaynak's; "
    "the others are drawn by the package.",
)
