"""Train the quickstart's model and write it to harness/demo/tiny_clip.

Run from the checkout root: `python -m scripts.train_tiny_clip`. It is seeded and uses one thread,
so the output is byte-identical given the same processor and library versions.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

import open_clip
import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from harness.demo import MODEL_FOLDER, PROMPTS
from harness.demo.digits import SIZE, draw_digits

SEED = 0
PER_CLASS = 400
STEPS = 1000
IMAGE_ONLY_STEPS = 400
BATCH = 64
LEARNING_RATE = 0.003

CONFIG: dict[str, Any] = {
    "model_cfg": {
        "embed_dim": 64,
        "vision_cfg": {"image_size": SIZE, "width": 8, "layers": [1, 1, 1, 1]},
        # The embedding table for 49,408 tokens is most of the file, so keep the text tower narrow.
        "text_cfg": {"context_length": 16, "width": 32, "heads": 2, "layers": 1},
    },
    "preprocess_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3},
}

# Use several phrasings, so that the model learns from the words and not from their positions.
PLAIN = ["{}", "a photo of a {}", "a {}", "the digit {}", "an image of the number {}"]
FRAMES = ["{}", "a photo of {}", "an image of {}"]


def pretraining_set(transform: Any) -> tuple[Tensor, Tensor]:
    """Return images, (n, 3, SIZE, SIZE), and labels, (n,), encoded as 10 × domain + digit."""
    images = [
        transform(image)
        for domain, digit in product(PROMPTS, range(10))
        for image in draw_digits("pretraining", domain, digit, PER_CLASS)
    ]
    return torch.stack(images), torch.arange(len(images)) // PER_CLASS


def contrastive_loss(logits: Tensor, caption: Tensor) -> Tensor:
    """CLIP's symmetric loss on logits (images, distinct captions), where images share captions."""
    matches = (caption == torch.arange(logits.shape[1])[:, None]).float()
    shares = matches / matches.sum(dim=1, keepdim=True).clamp(min=1)
    return (cross_entropy(logits, caption) + cross_entropy(logits.T, shares)) / 2


def train(model: Any, tokenizer: Any, images: Tensor, labels: Tensor) -> None:
    rng = Random(SEED)
    # No weight decay, because it would shrink the embeddings of unseen words until all are alike.
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    for step in range(1, STEPS + 1):
        batch = torch.randint(len(images), (BATCH,))
        frame, template = rng.choice(FRAMES), rng.choice(PLAIN)
        styled = [frame.format(p.format(d)) for p, d in product(PROMPTS.values(), range(10))]
        plain = [template.format(digit) for digit in range(10)]
        # Freeze the text tower at first. Until the image tower can tell digits apart, the text
        # tower would do best by giving all ten the same embedding, and training never recovers from
        # that.
        with torch.set_grad_enabled(step > IMAGE_ONLY_STEPS):
            text = normalize(model.encode_text(tokenizer(styled + plain)))
        logits = model.logit_scale.exp() * normalize(model.encode_image(images[batch])) @ text.T
        # "7" and "a printed 7" both describe one image, so each kind of caption has its own loss.
        styled_logits, plain_logits = logits.split([len(styled), len(plain)], dim=1)
        loss = contrastive_loss(styled_logits, labels[batch])
        loss = loss + contrastive_loss(plain_logits, labels[batch] % 10)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}/{STEPS}: loss {loss.item():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=MODEL_FOLDER, help="where to write")
    folder: Path = parser.parse_args().folder

    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    model = open_clip.CLIP(**CONFIG["model_cfg"])
    tokenizer = open_clip.SimpleTokenizer(context_length=model.context_length)
    transform = open_clip.image_transform(SIZE, is_train=False, **CONFIG["preprocess_cfg"])
    train(model, tokenizer, *pretraining_set(transform))

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "open_clip_config.json").write_text(json.dumps(CONFIG, indent=2) + "\n")
    (folder / "open_clip_model.safetensors").write_bytes(save(model.half().state_dict()))


if __name__ == "__main__":
    main()
