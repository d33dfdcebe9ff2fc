"""The metadata that a sweep stores with a saved model, under `about` in model.json."""

from pydantic import Field

from harness.spec.cell import Compute
from harness.spec.dataset import PixelRange
from harness.spec.fields import Prompts
from harness.spec.sweep_file import Backbone
from harness.store.records import FrozenModel, Params


class Origin(FrozenModel):
    """How a data set's embeddings were computed with one backbone."""

    backbone: Backbone | None  # None if the embeddings were precomputed
    fingerprint: str | None  # a hash of the backbone's weights and preprocessing
    class_folders: tuple[str, ...]
    # The classes as the user's folders or table spell them, if that differs from the above.
    labels: tuple[str, ...] | None = Field(None, exclude_if=lambda value: value is None)
    # Black and white in images of over 8 bits, if the data set has a range.
    pixel_range: PixelRange | None = Field(None, exclude_if=lambda value: value is None)


class About(Origin):
    """How a saved model was trained, and how it scored."""

    compute: Compute
    method: str
    params: Params
    dataset: str
    sources: tuple[str, ...]
    target: str
    prompts: dict[str, Prompts]
    setting: str
    seed: int
    shots: int | None = None  # the training images for each class and source; None for all
    accuracy: dict[str, float]  # on each domain's test part, in percent
    ledger_key: str
    # The unlabelled images to which it was adapted later. `accuracy` is from before that.
    adapted_images: int | None = Field(None, exclude=True)
