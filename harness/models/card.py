"""What a sweep adds to a saved model: the `about` of its model.json."""

from harness.schema.cell import Compute, Frozen, Params
from harness.schema.sweep_file import Backbone, Prompts


class Origin(Frozen):
    """How the embeddings of one data set under one backbone were made."""

    backbone: Backbone | None  # None if they were precomputed
    fingerprint: str | None  # of its weights and preprocessing
    class_folders: tuple[str, ...]


class About(Origin):
    compute: Compute
    method: str
    params: Params
    dataset: str
    sources: tuple[str, ...]
    target: str
    prompts: dict[str, Prompts]
    setting: str
    seed: int
    accuracy: dict[str, float]  # on each domain's test part, in percent
    ledger_key: str
