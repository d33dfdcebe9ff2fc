"""The faster forms of the image encoders give the embeddings of the original models."""

from copy import deepcopy

import numpy as np
import open_clip
import pytest
import timm
import torch
from sweeping import CPU
from torch.nn.functional import normalize

from harness.embeddings import clip
from harness.embeddings.encoder import BaseEncoder

VIT = {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 2}
TEXT = {"context_length": 8, "vocab_size": 16, "width": 16, "heads": 1, "layers": 1}


def randomised(model):
    """Give the norms and the biases values that folding them wrongly would show."""
    with torch.no_grad():
        for values in (own for own in model.state_dict().values() if own.dim() == 1):
            values.add_(torch.rand_like(values) / 4)
    return model.eval()


def assert_same(encoder, original):
    pixels = 10 * torch.randn(5, 3, 32, 32)
    with torch.no_grad():
        expected = normalize(original(pixels)).numpy()
    assert np.abs(expected[0] - expected[1]).max() > 1e-3
    np.testing.assert_allclose(encoder.embed_pixels(list(pixels)), expected, atol=1e-5)


@pytest.mark.parametrize("quick_gelu", [False, True])
@pytest.mark.parametrize(
    "vision",
    [
        VIT,
        VIT | {"pool_type": "avg"},
        VIT | {"ls_init_value": 0.5, "final_ln_after_pool": True},
        VIT | {"attentional_pool": True, "attn_pooler_heads": 2, "attn_pooler_queries": 4},
        VIT | {"qk_norm": True},
        {"image_size": 32, "width": 8, "layers": (1, 2, 1, 1)},
    ],
)
def test_open_clips_towers_give_the_same_embeddings(vision, quick_gelu):
    torch.manual_seed(0)
    model = randomised(open_clip.CLIP(16, vision, TEXT, quick_gelu=quick_gelu))
    assert_same(clip.Encoder(deepcopy(model), None, None, CPU), model.encode_image)


@pytest.mark.parametrize(
    "name", ["test_resnet", "test_efficientnet", "test_convnext", "test_nfnet", "lambda_resnet26t"]
)
def test_timms_models_give_the_same_embeddings(name):
    class Encoder(BaseEncoder):
        def encode_image(self, batch):
            return own(batch)

    torch.manual_seed(0)
    model = randomised(timm.create_model(name, num_classes=0))
    assert_same(Encoder(own := deepcopy(model), None, CPU), model)
