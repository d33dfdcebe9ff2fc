"""Compute an image encoder's float32 embeddings faster on a CPU. They differ only by rounding."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils import fuse_conv_bn_eval
from torch.overrides import TorchFunctionMode

QUICK_GELU = 1.702  # OpenAI's activation is x · sigmoid(1.702 x)


class OneDnnLayers(TorchFunctionMode):
    """Runs any model's linear layers and convolutions with oneDNN, without gradients.

    torch gives linear layers to MKL, which is half as fast on AMD's processors. It does give
    convolutions to oneDNN, but rearranges their weights in every call. `packed` keeps those.
    """

    def __init__(self, packed: dict[nn.Parameter, Tensor]) -> None:
        super().__init__()
        self._packed = packed

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # These are the operators that torch.compile emits.
        if func is linear and len(args) == 3 and args[0].dim() > 1:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        if func is torch.conv2d and len(args) == 7 and isinstance(args[1], nn.Parameter):
            x, weight, bias, stride, padding, dilation, groups = args
            if all(isinstance(pair, tuple) for pair in (stride, padding, dilation)):
                settings = padding, stride, dilation, groups
                if weight not in self._packed:
                    pack = torch.ops.mkldnn._reorder_convolution_weight
                    self._packed[weight] = pack(weight, *settings, x.shape)
                convolve = torch.ops.mkldnn._convolution_pointwise
                return convolve(x, self._packed[weight], bias, *settings, "none", [], "")
        return func(*args, **kwargs or {})


@torch.no_grad()
def simplify(tower: Any) -> None:
    """Remove needless work from open_clip's own ResNet and ViT. Other towers stay as they are."""
    for module in list(tower.eval().modules()):
        kind = type(module).__module__.partition(".")[0], type(module).__name__
        if kind in (("open_clip", "ModifiedResNet"), ("open_clip", "Bottleneck")):
            _fold_batch_norms(module)
        elif kind == ("open_clip", "ResidualAttentionBlock"):
            _fold_quick_gelu(module.mlp)
    blocks = getattr(getattr(tower, "transformer", None), "resblocks", [None])
    reads_first = getattr(tower, "pool_type", "") == "tok" and tower.attn_pool is None
    if reads_first and type(blocks[-1]).__name__ == "ResidualAttentionBlock":
        blocks[-1].forward = partial(_first_token, blocks[-1])


def _fold_batch_norms(block: Any) -> None:
    pairs = [(block, f"conv{number}", f"bn{number}") for number in (1, 2, 3)]
    pairs += [(block.downsample, "0", "1")] if getattr(block, "downsample", None) else []
    for owner, convolution, norm in pairs:
        folded = fuse_conv_bn_eval(getattr(owner, convolution), getattr(owner, norm))
        setattr(owner, convolution, folded)
        setattr(owner, norm, nn.Identity())


def _fold_quick_gelu(mlp: Any) -> None:
    """It is SiLU(1.702 x) / 1.702, which takes one pass over the activations instead of three."""
    if type(mlp.gelu).__name__ == "QuickGELU":
        mlp.c_fc.weight.mul_(QUICK_GELU)
        mlp.c_fc.bias.mul_(QUICK_GELU)
        mlp.c_proj.weight.div_(QUICK_GELU)
        mlp.gelu = nn.SiLU(inplace=True)


def _first_token(block: Any, x: Tensor, attn_mask: None = None) -> Tensor:
    """Compute the last block's output for the only token that is read."""
    normalised = block.ln_1(x)
    x = x[:, :1] + block.ls_1(block.attention(normalised[:, :1], normalised, normalised))
    return x + block.ls_2(block.mlp(block.ln_2(x)))
