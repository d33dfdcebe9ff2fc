"""The built-in data sets, and the defaults that `dataset: {name: ...}` gets from each."""

from dataclasses import dataclass, field
from pathlib import Path

from harness import demo
from harness.data.downloads import digits_five
from harness.errors import InputError
from harness.spec.names import normalise_name
from harness.spec.sweep_file import Dataset, Lists, Parquet, Prompts
from harness.store.files import data_folder
from harness.store.records import Params


@dataclass(frozen=True)
class BuiltIn:
    """A built-in data set's prompts, credit, expected size and download source."""

    prompts: dict[str, str]
    credit: str
    terms: str = ""  # terms of use, shown before a download
    counts: dict[str, int] = field(default_factory=dict)  # images per domain in a complete copy
    class_count: int = 0
    classes: tuple[str, ...] | None = None  # set if this is a subset of a larger data set
    # The words for the class folders whose names would be divided wrongly, by normalised name.
    words: dict[str, str] = field(default_factory=dict)
    parquet: Parquet | None = None
    domainnet: bool = False  # whether it uses DomainNet's images, split by list files
    # Parameters published for this data set that differ from a method's defaults, by method.
    published: dict[str, Params] = field(default_factory=dict)


MINI_CLASSES = (
    "airplane", "ambulance", "apple", "backpack", "banana", "bathtub", "bear", "bed", "bee",
    "bicycle", "bird", "book", "bridge", "bus", "butterfly", "cake", "calculator", "camera",
    "car", "cat", "chair", "clock", "cow", "dog", "dolphin", "donut", "drums", "duck",
    "elephant", "fence", "fork", "horse", "house", "rabbit", "scissors", "sheep", "strawberry",
    "table", "telephone", "truck",
)  # fmt: skip
_MINI_PROMPTS = {
    "clipart": "clipart of a {}",
    "infograph": "an infographic of a {}",
    "painting": "a painting of a {}",
    "real": "a realistic photo of a {}",
    "sketch": "a sketch of a {}",
}
_DOMAINNET_SCHEDULES: dict[str, Params] = {
    "landa": {"lr_milestones": [2, 4, 7, 10, 15, 20, 30, 40]},
    "lads": {"lr": 1e-4},
}
_FAIR_USE = (
    "Its authors offer it under fair use, for non-commercial research and education only, and "
    "do not hold the copyright of its images"
)

CATALOG = {
    "office_home": BuiltIn(
        {
            "art": "art of a {}",
            "clipart": "clipart of a {}",
            "product": "a stock photo of a {}",
            "real_world": "a real world photo of a {}",
        },
        credit="Office-Home is by Venkateswara et al. (2017), for research use only.",
        terms=f"{_FAIR_USE}: https://www.hemanthdv.org/officeHomeDataset.html",
        counts={"art": 2427, "clipart": 4365, "product": 4439, "real_world": 4357},
        class_count=65,
        words={"toothbrush": "toothbrush"},  # Its folder is ToothBrush.
        parquet=Parquet(source="hf-hub:flwrlabs/office-home", split="train"),
    ),
    "pacs": BuiltIn(
        {
            "art_painting": "a painting of a {}",
            "cartoon": "a cartoon of a {}",
            "photo": "a photo of a {}",
            "sketch": "a sketch of a {}",
        },
        credit="PACS is by Li, Yang, Song and Hospedales (2017), for research use only.",
        terms="This copy states no licence: https://huggingface.co/datasets/flwrlabs/pacs",
        counts={"art_painting": 2048, "cartoon": 2344, "photo": 1670, "sketch": 3929},
        class_count=7,
        parquet=Parquet(source="hf-hub:flwrlabs/pacs", split="train"),
    ),
    "mini_domainnet": BuiltIn(
        _MINI_PROMPTS,
        credit="Mini-DomainNet is 40 classes of DomainNet (Peng et al., 2019), in SENTRY's lists "
        "and the official ones for infograph, for research use only.",
        terms=f"{_FAIR_USE}: https://ai.bu.edu/M3SDA/",
        counts={
            "clipart": 5323,
            "infograph": 7258,
            "painting": 9636,
            "real": 23084,
            "sketch": 7936,
        },
        class_count=len(MINI_CLASSES),
        classes=MINI_CLASSES,
        domainnet=True,
        published=_DOMAINNET_SCHEDULES,
    ),
    "domainnet": BuiltIn(
        dict(sorted((_MINI_PROMPTS | {"quickdraw": "a doodle of a {}"}).items())),
        credit="DomainNet is by Peng et al. (2019), for research use only.",
        terms=f"{_FAIR_USE}: https://ai.bu.edu/M3SDA/",
        counts={
            "clipart": 48_129,
            "infograph": 51_605,
            "painting": 72_266,
            "quickdraw": 172_500,
            "real": 172_947,
            "sketch": 69_128,
        },
        class_count=345,
        domainnet=True,
        published=_DOMAINNET_SCHEDULES,
    ),
    "office_caltech10": BuiltIn(
        {
            "amazon": "a stock photo of a {}",
            "caltech": "a photo of a {}",
            "dslr": "a sharp photo of a {} in an office",
            "webcam": "a webcam photo of a {}",
        },
        credit="Office-Caltech10 is by Gong, Shi, Sha and Grauman (2012), for research use only.",
        counts={"amazon": 958, "caltech": 1123, "dslr": 157, "webcam": 295},
        class_count=10,
        published={"stem": {"beta": 0.01}},
    ),
    digits_five.NAME: BuiltIn(
        {
            "mnist": "a white handwritten number {} on a black background",
            "mnist_m": "a handwritten number {} on a colourful background",
            "svhn": "a street photo of the house number {}",
            "syn": "the number {} printed in a computer font",
            "usps": "a blurry scan of the handwritten number {}",
        },
        credit="Digits-five was assembled by Xu et al. (2018) and Peng et al. (2019) from MNIST "
        "(LeCun et al.), MNIST-M and Synthetic Digits (Ganin et al.), SVHN (Netzer et al.) and "
        "USPS (Hull), for research use only.",
    ),
    "digits": BuiltIn(
        demo.PROMPTS,
        credit="The handwritten digits are scikit-learn's copy of Alpaydin and Kaynak's; "
        "the others are drawn by the package.",
    ),
}


def complete(dataset: Dataset) -> Dataset:
    """Fill in a built-in data set's defaults, and check that nothing required is missing.

    Values that the user gave take precedence over the defaults.
    """
    builtin = None if is_own_digits_five(dataset) else CATALOG.get(dataset.name)
    if dataset.table and not dataset.root:
        dataset = dataset.model_copy(update={"root": dataset.table.source.parent})
    if not builtin and not (
        (dataset.root or dataset.parquet or dataset.embeddings) and dataset.prompts
    ):
        raise InputError(
            f"dataset: {dataset.name} is not built in ({', '.join(CATALOG)}), "
            "so it needs prompts, and root, table or parquet"
        )
    prompts: dict[str, Prompts] = dict(builtin.prompts if builtin else {})
    spellings = {normalise_name(domain): domain for domain in prompts}
    given: dict[str, str] = {}
    for domain, prompt in dataset.prompts.items():
        if (first := given.setdefault(normalise_name(domain), domain)) != domain:
            raise InputError(f"dataset.prompts: {first} and {domain} are the same domain; keep one")
        prompts[spellings.get(normalise_name(domain), domain)] = prompt
    if len(prompts) < 2:
        raise InputError("dataset.prompts: give at least two domains: a source and a target")
    if not builtin:
        return dataset.model_copy(update={"prompts": prompts})
    has_own_labels = dataset.parquet or dataset.table
    merged = {
        "prompts": prompts,
        "parquet": dataset.parquet or builtin.parquet,
        "lists": dataset.lists or (None if has_own_labels else builtin_lists(dataset.name)),
        "classes": dataset.classes or (builtin.classes and list(builtin.classes)),
    }
    return dataset.model_copy(update=merged)


def builtin_lists(name: str) -> Lists | None:
    """Return the local paths of a built-in data set's list files, or None if it has none."""
    if name not in CATALOG or not CATALOG[name].domainnet:
        return None
    folder = data_folder() / f"{name}_lists"
    return Lists(train=folder / "{domain}_train.txt", test=folder / "{domain}_test.txt")


def is_own_digits_five(dataset: Dataset) -> bool:
    """Whether a data set of that name brings its own domains, as it had to in earlier releases."""
    describes_itself = dataset.embeddings or (len(dataset.prompts) > 1 and not mat_files(dataset))
    return dataset.name == digits_five.NAME and bool(describes_itself)


def mat_files(dataset: Dataset) -> digits_five.MatFiles | None:
    """Return Digits-five's MATLAB files, if the data set is given as those and not as images."""
    if dataset.name != digits_five.NAME or dataset.table or dataset.lists or dataset.parquet:
        return None
    root = dataset.root or data_folder() / dataset.name
    return None if dataset.embeddings else digits_five.MatFiles.find(root)


def folder_of(dataset: Dataset) -> Path:
    """Return the folder for a data set's images. DomainNet and Mini-DomainNet share one."""
    if packed := mat_files(dataset):
        return packed.destination
    shared = builtin_lists(dataset.name) and not dataset.parquet
    return dataset.root or data_folder() / ("domainnet" if shared else dataset.name)


def usual_names(dataset: Dataset) -> dict[str, str]:
    """Return a built-in data set's own words for some of its class folders."""
    return CATALOG[dataset.name].words if dataset.name in CATALOG else {}


def has_custom_classes(dataset: Dataset) -> bool:
    """Whether the user changed a built-in data set's classes, so published figures do not apply."""
    chosen = set(map(normalise_name, dataset.classes or ()))
    return chosen != set(map(normalise_name, CATALOG[dataset.name].classes or ()))
