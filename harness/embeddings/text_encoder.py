"""An open_clip model's text encoder, as a differentiable function of learned token vectors."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import embedding, linear, normalize
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from harness.embeddings.clip import ignores_padding, too_long
from landa.matmul import inner
from landa.words import Text, TextEncoder

CHUNK = 512  # about the most tokens in one pass through the encoder
# With more chunks than this, the backward pass computes each again, so that memory stays bounded.
KEPT_CHUNKS = 2
CLIP_TOKEN_SIZE = 0.015  # about the root mean square of the values in CLIP's token vectors
# Two words of one token each. A text is tokenised with each in place of its vectors, and the
# tokens that differ are where the vectors go.
PLACEHOLDERS = ("one", "two")
# A text whose vectors are given by their rows in a table of all the vectors of one call.
Layout = tuple[str | range, ...]
Token = tuple[int, int]  # its ID, and the row of the vector that replaces it, or -1


@dataclass(frozen=True)
class _Chunk:
    """The input of one pass: padded texts, (texts, length), or one tree of tokens, (1, nodes)."""

    tokens: Tensor
    rows: Tensor  # for each token, the row of its vector, or -1
    # For a tree: each node's position in its texts, the nodes that it sees, and the end nodes.
    tree: tuple[Tensor, Tensor, Tensor] | None = None


class OpenClipTextEncoder(TextEncoder):
    """Embeds texts as the model's `encode_text` does, in float32.

    In a causal encoder a token depends only on those before it. So padding is skipped, and texts
    share the tokens that they start with, such as a learned prompt.

    Vectors are given and taken in a unit that makes them about as long as CLIP's, so that published
    starts and learning rates carry over. SigLIP's own are some 30 times as long.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        model.visual = None
        self._model, self._tokenizer = model.eval().requires_grad_(False), tokenizer
        tower = getattr(model, "text", model)
        has_own = hasattr(tower, "token_embedding")
        self._table = tower.token_embedding if has_own else tower.transformer.get_input_embeddings()
        self.width = self._table.embedding_dim
        # A power of 4 divides exactly, and is 1 for all of OpenAI's models.
        size = self._table.weight.norm().item() / self._table.weight.numel() ** 0.5
        self._unit = 4.0 ** round(math.log(size / CLIP_TOKEN_SIZE, 4))
        self._chunks = lru_cache(16)(self._plan)

    def to(self, device: str) -> Self:
        """Move the encoder to `device`."""
        self._model.to(device)
        self._chunks.cache_clear()
        return self

    def token_vectors(self, text: str) -> Tensor:
        self._require_short([text])
        empty, one, two, own = self._tokenizer(["", *PLACEHOLDERS, text])
        start = int((one != two).nonzero()[0])
        # The tokens that end a text make it differ from an empty one beyond its words.
        last_of_one, last = ([0, *(t != empty).nonzero()[:, 0].tolist()][-1] for t in (one, own))
        tokens = own[start : max(start, start + 1 + last - last_of_one)]
        return self._table(tokens.to(self._table.weight.device)) / self._unit

    def __call__(self, texts: Sequence[Text]) -> Tensor:
        layouts, vectors = self._separated(texts)
        chunks = self._chunks(layouts)
        if vectors.requires_grad and len(chunks) > KEPT_CHUNKS:
            parts = [checkpoint(self._encode, c, vectors, use_reentrant=False) for c in chunks]
        else:
            parts = [self._encode(chunk, vectors) for chunk in chunks]
        return normalize(torch.cat(parts), dim=1)

    def _separated(self, texts: Sequence[Text]) -> tuple[tuple[Layout, ...], Tensor]:
        """Return the texts' layouts, and one table of their vectors that has each tensor once."""
        rows: dict[int, range] = {}
        tensors = [self._table.weight.new_zeros(1, self.width)]  # so that the table is never empty
        count = 1

        def layout(part: str | Tensor) -> str | range:
            nonlocal count
            if isinstance(part, str):
                return part
            if not isinstance(part, Tensor) or part.shape[1:] != (self.width,):
                raise ValueError(f"a text's parts should be strings, or (tokens, {self.width})")
            if id(part) not in rows:
                rows[id(part)] = range(count, count := count + len(part))
                tensors.append(part)
            return rows[id(part)]

        layouts = tuple((t,) if isinstance(t, str) else tuple(map(layout, t)) for t in texts)
        return layouts, self._unit * torch.cat(tensors)

    def _plan(self, layouts: tuple[Layout, ...]) -> list[_Chunk]:
        """Tokenise texts, and divide them into passes through the encoder."""
        texts, others = ([_spelt(layout, word) for layout in layouts] for word in PLACEHOLDERS)
        self._require_short(texts, layouts)
        device = self._table.weight.device
        tokens, rows = self._tokenizer(texts), torch.tensor(-1)
        wanted = [row for one in layouts for p in one if isinstance(p, range) for row in p]
        is_vector = tokens != self._tokenizer(others)
        if is_vector.sum() != len(wanted):
            raise ValueError("this backbone's tokenizer cannot mark the places of learned vectors")
        rows = rows.expand_as(tokens).masked_scatter(is_vector, rows.new_tensor(wanted))
        if not ignores_padding(self._model):
            size = max(1, CHUNK // tokens.shape[1])
            parts = (tensor.to(device).split(size) for tensor in (tokens, rows))
            return list(map(_Chunk, *parts))
        lengths = (tokens.argmax(dim=1) + 1).tolist()
        pairs = zip(tokens.tolist(), rows.tolist(), lengths, strict=True)
        return list(_trees([list(zip(t[:n], r[:n], strict=True)) for t, r, n in pairs], device))

    def _require_short(self, texts: Sequence[str], layouts: Sequence[Layout] = ()) -> None:
        if cut := too_long(self._tokenizer, texts):
            shown = _spelt(layouts[texts.index(cut[0])], "□") if layouts else cut[0]
            raise ValueError(
                f"“{shown[:500]}” is too long: the text encoder reads only "
                f"{self._tokenizer.context_length} tokens"
                + ", and each □ is a learned one"
                * ("□" in shown)
            )

    def _encode(self, chunk: _Chunk, vectors: Tensor) -> Tensor:
        def with_vectors(x: Tensor) -> Tensor:
            return x.where(chunk.rows[..., None] < 0, embedding(chunk.rows.clamp_min(0), vectors))

        model = self._model
        # On a GPU, the backward passes of the other kernels of attention are not deterministic.
        with _FastLinear(), nullcontext() if vectors.is_cpu else sdpa_kernel(SDPBackend.MATH):
            if chunk.tree is None:
                with self._table.register_forward_hook(lambda _, __, x: with_vectors(x)):
                    return model.encode_text(chunk.tokens)
            positions, visible, ends = chunk.tree
            x = with_vectors(self._table(chunk.tokens)) + model.positional_embedding[positions]
            x = model.transformer(x, attn_mask=visible)
            return model.ln_final(embedding(ends, x[0])) @ model.text_projection


def _spelt(layout: Layout, word: str) -> str:
    """Write a text out, with `word` in place of each of its vectors."""
    return " ".join(w for p in layout for w in ([p] if isinstance(p, str) else [word] * len(p)))


def _trees(texts: Sequence[Sequence[Token]], device: torch.device) -> Iterator[_Chunk]:
    """Merge consecutive texts into prefix trees, in which a node sees the nodes above it."""
    nodes: dict[tuple[int, Token], int] = {}  # by its parent and its token
    paths: list[list[int]] = []
    for number, text in enumerate(texts, 1):
        path = [-1]
        for token in text:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(path[1:])
        if len(nodes) >= CHUNK or number == len(texts):
            tokens, rows = torch.tensor([[token for _, token in nodes]], device=device).unbind(2)
            visible = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
            for own in map(torch.tensor, paths):
                visible[own[:, None], own] = True
            visible = visible.tril().to(device)  # A node is numbered after those above it.
            ends = torch.tensor([own[-1] for own in paths], device=device)
            yield _Chunk(tokens, rows, (visible.sum(dim=1) - 1, visible, ends))
            nodes, paths = {}, []


class _FastLinear(TorchFunctionMode):
    """Computes linear layers with `inner`, which on some CPUs is over twice as fast."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs and len(args) == 3 and args[2] is not None:
            return inner(args[0], args[1]) + args[2]
        return func(*args, **kwargs or {})
