"""A text that the encoder would cut short is refused."""

import numpy as np
import pytest
from sweeping import embed, resources_of, write_sweep

from harness import api
from harness.embeddings.cache import EmbeddingCache, Shard, text_key
from harness.embeddings.resolving import resolve
from harness.errors import InputError
from harness.spec.sweep_file import Backbone

LONG = "a dark, blurry and grainy picture, taken from far away late at night, of a {}"


@pytest.mark.parametrize(
    "keys",
    [
        {"dataset": {"name": "digits", "prompts": {"outlined": ["an outlined {}", LONG]}}},
        {"dataset": {"name": "digits", "class_names": {"7": "very " * 14 + "seven"}}},
        {"controls": True, "unrelated_prompt": LONG},
    ],
    ids=["prompt", "class name", "control"],
)
def test_a_sweep_refuses_a_text_that_is_too_long(tmp_path, cluster, keys):
    with pytest.raises(InputError, match=r"too long.* 16 tokens"):
        embed(resources_of(write_sweep(tmp_path, **keys)), cluster)


def test_the_longest_text_that_fits_is_embedded_and_a_cached_longer_one_is_refused(own_cache):
    fits, cut = ("a " * words + "7" for words in (13, 14))  # with a start and an end token
    cache = EmbeddingCache(resolve(Backbone(model="tiny-digits")).fingerprint(), "float32")
    cache.add(Shard([text_key(cut)], np.eye(1, 64, dtype=np.float32)))
    clip = api.load_backbone("tiny-digits", device="cpu")
    seven, one = clip.embed_texts([fits, fits.replace("7", "1")])
    assert not np.allclose(seven, one, atol=1e-3)
    with pytest.raises(ValueError, match="too long"):
        clip.embed_texts([fits, cut])
